//! The [`Chain`] of hard particles: a packing, and one of the ways to move it.

use std::any::Any;

use fearless_simd::Simd;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::packing::Packing;
use super::shape::Shape;
use super::start::points_of;
use crate::engine::machine::vectorized;
use crate::error::ensure;
use crate::space::observe::Geometric;
use crate::space::{Point, Vector};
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

/// The duration of a sweep that gives one event per particle, where `sweeps` of the duration `old` gave `work`.
///
/// The added events damp the noise of small systems, and allow for a sweep with none. Growth beyond the model's
/// `guess` is limited: where events come in bursts, a few quiet sweeps would otherwise make the next one endless.
pub fn retimed((old, guess): (f64, f64), n: usize, work: Counters, sweeps: u64) -> f64 {
    (old * (n as f64 * sweeps as f64 + 2.0) / (work.events as f64 + 2.0)).min(guess.max(3.0 * old))
}

/// Notices when events go on but time stands still, as in a ring of touching particles.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Watchdog {
    events: u64,
    path: f64,
}

impl Watchdog {
    /// Books `events`, during which all particles together flew about the distance `path`.
    pub fn check<const D: usize>(&mut self, packing: &Packing<D>, events: u64, path: f64) -> Result<()> {
        (self.events, self.path) = (self.events + events, self.path + path);
        if self.events < 1 << 20 {
            return Ok(());
        }
        if self.path / (self.events as f64) < 1e-11 * packing.shape.smallest_radius {
            return Err(Error::Stuck(
                "the particles are jammed: so many touch that collisions go on while nothing moves. Leave a little \
                 room between them".to_owned(),
            ));
        }
        *self = Self::default();
        Ok(())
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
        let (format, rest): (&str, _) = postcard::take_from_bytes(bytes)?;
        ensure!(format == M::FORMAT, "the saved state is of format '{format}', not '{}'", M::FORMAT);
        let (points, rest) = rest.split_at(rest.len().min(shape.n * size_of::<Point<D>>()));
        let (wraps, state): (Vec<i64>, _) = postcard::from_bytes(rest)?;
        ensure!(wraps.len() == shape.n * D, "the saved state is not of {} particles", shape.n);
        let points = points.chunks_exact(size_of::<Point<D>>()).map(bytemuck::pod_read_unaligned);
        let mut packing = Packing::new(shape, points.collect());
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
        let foreign = || Error::Invalid("the observable belongs to another model".to_owned());
        let probe = probe.downcast_ref::<Geometric<D>>().ok_or_else(foreign)?;
        probe.measure(&self.packing.grid, &self.packing.wraps, out, stop)
    }

    fn configuration(&self) -> Configuration {
        let (packing, motion) = (&self.packing, &self.state.motion);
        let current = |index| packing.shape.space.translate(packing.point(index), motion.lag(index)).0;
        super::start::configuration_of(&packing.shape, (0..packing.shape.n).map(current))
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        self.packing =
            Packing::new(&self.packing.shape, points_of(&self.packing.shape, &configuration.values));
        self.state.motion.restart(&self.packing, &mut self.state.random);
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.random = streams.open("moves");
        self.state.motion.restart(&self.packing, &mut self.state.random);
    }

    fn save(&self) -> Result<Vec<u8>> {
        let points: &[u8] = bytemuck::cast_slice(self.packing.grid.points());
        let mut bytes = postcard::to_io(&M::FORMAT, Vec::with_capacity(3 * points.len()))?;
        bytes.extend_from_slice(points);
        Ok(postcard::to_io(&(&self.packing.wraps, &self.state), bytes)?)
    }
}
