//! The [`Chain`] of hard particles: a packing, and one of the ways to move it.

use std::any::Any;

use fearless_simd::Simd;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::packing::Packing;
use super::shape::Shape;

use crate::engine::machine::vectorized;

use crate::engine::Vector;
use crate::space::observe::Geometric;
use crate::space::{decode, encode};
use crate::{Chain, Configuration, Counters, Error, Random, Result, Stop, Streams};

/// A sampler's own state and its move rule.
pub trait Motion<const D: usize>: Clone + Send + Serialize + DeserializeOwned {
    /// The name and version of the saved state. It is positional, so any change to the fields needs a new one.
    const FORMAT: &'static str;

    /// Draws the lifting variables afresh, between sweeps.
    fn restart(&mut self, packing: &Packing<D>, random: &mut Random);

    /// Works until the sweep ends, and returns its unbiased estimate of beta P V / N - 1; or pauses once
    /// `counters.proposals` reaches `pause`. `PLAIN` is [`Packing::is_plain`].
    fn sweep<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        counters: &mut Counters,
        pause: u64,
    ) -> Result<Option<f64>>;

    /// Adapts to the work done in the last `sweeps` sweeps of `n` particles.
    fn tune(&mut self, packing: &Packing<D>, work: Counters, sweeps: u64);

    fn tuned(&self) -> Vec<(&'static str, f64)>;

    /// How far a particle has moved beyond its point in the packing. Zero between sweeps.
    fn lag(&self, _index: usize) -> Vector<D> {
        Vector::ZERO
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct State<M> {
    motion: M,
    random: Random,
    counters: Counters,
    /// The sum of the pressures of the sweeps that ended since it was cleared.
    pressure_integral: f64,
    /// The counters at the last tuning, and the sweeps since.
    tuning: (Counters, u64),
}

pub struct HardChain<const D: usize, M> {
    packing: Packing<D>,
    state: State<M>,
}

impl<const D: usize, M: Motion<D>> HardChain<D, M> {
    pub fn new(packing: Packing<D>, mut motion: M, mut random: Random) -> Self {
        motion.restart(&packing, &mut random);
        let counters = Counters::default();
        Self {
            packing,
            state: State { motion, random, counters, pressure_integral: 0.0, tuning: (counters, 0) },
        }
    }

    pub fn restore(shape: &Shape<D>, bytes: &[u8]) -> Result<Self> {
        let (points, wraps, state) = decode(M::FORMAT, shape.n, bytes)?;
        let mut packing = Packing::new(shape, points);
        packing.wraps = wraps;
        Ok(Self { packing, state })
    }
}

impl<const D: usize, M: Motion<D>> Chain for HardChain<D, M> {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let (packing, State { motion, random, counters, pressure_integral, tuning }) =
            (&mut self.packing, &mut self.state);
        let pause = counters.proposals.saturating_add(budget);
        let density = packing.shape.n as f64 / packing.shape.space.volume();
        for ended in 0..sweeps {
            let outcome = if packing.is_plain() {
                vectorized!(simd => motion.sweep::<_, true>(simd, packing, random, counters, pause))
            } else {
                vectorized!(simd => motion.sweep::<_, false>(simd, packing, random, counters, pause))
            };
            match outcome? {
                Some(excess) => *pressure_integral += density * (1.0 + excess),
                None => return Ok(ended),
            }
            tuning.1 += 1;
        }
        Ok(sweeps)
    }

    fn tune(&mut self) {
        let State { motion, counters, tuning, .. } = &mut self.state;
        motion.tune(&self.packing, counters.since(tuning.0), tuning.1);
        *tuning = (*counters, 0);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.state.motion.tuned()
    }

    fn counters(&self) -> Counters {
        self.state.counters
    }

    fn integrals(&self) -> Vec<f64> {
        vec![self.state.pressure_integral]
    }

    fn clear_integrals(&mut self) {
        self.state.pressure_integral = 0.0;
    }

    fn observe(&self, probe: &dyn Any, out: &mut [f64], stop: &Stop) -> Result<()> {
        let probe = probe.downcast_ref::<Geometric<D>>().ok_or_else(Error::foreign_probe)?;
        probe.measure(&self.packing.grid, &self.packing.wraps, out, stop)
    }

    fn configuration(&self) -> Configuration {
        let (packing, motion) = (&self.packing, &self.state.motion);
        let current = |index| packing.shape.space.translate(packing.point(index), motion.lag(index)).0;
        packing.shape.space.configuration((0..packing.shape.n).map(current))
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        self.packing =
            Packing::new(&self.packing.shape, self.packing.shape.space.points(&configuration.values));
        self.state.motion.restart(&self.packing, &mut self.state.random);
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.random = streams.open("moves");
        self.state.motion.restart(&self.packing, &mut self.state.random);
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(M::FORMAT, self.packing.grid.points(), &self.packing.wraps, &self.state)
    }
}
