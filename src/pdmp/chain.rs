//! The [`Chain`] of a density: a point, a velocity, and one of the ways to move them.

use std::any::Any;
use std::borrow::Cow;
use std::cell::OnceCell;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Density;
use super::kernel::Kernel;
use super::observe::Probe;
use crate::engine::linear::add_scaled;
use crate::engine::{Beginning, after_format};
use crate::error::ensure;
use crate::{
    Chain, Configuration, Counters, Error, Metropolis, Preconditioner, Process, Random, Refreshment, Result,
    Sampler, Stop, Streams,
};

/// What every sampler changes as it goes. The point `z` is in the coordinates of its [`Ground`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    pub z: Vec<f64>,
    pub v: Vec<f64>,
    pub random: Random,
    pub counters: Counters,
}

impl Sample {
    /// Flies to an event and turns there, or with none flies for `limit`. Returns the time. An event is its time, a level
    /// that is uniform below its rate, and the gradient.
    #[inline(always)]
    pub fn fly(&mut self, kernel: Kernel, event: Option<(f64, f64, impl AsRef<[f64]>)>, limit: f64) -> f64 {
        let time = event.as_ref().map_or(limit, |event| event.0);
        add_scaled(&mut self.z, time, &self.v);
        if let Some((_, level, gradient)) = event {
            kernel.turn(&mut self.v, gradient.as_ref(), level, &mut self.random);
            self.counters.events += 1;
        }
        time
    }
}

/// A density at a temperature, in the coordinates that a sampler works in.
pub trait Ground: Send + Sync {
    /// The density's own coordinates of the point `z`.
    fn place(&self, z: &[f64], x: &mut [f64]);

    /// The way back.
    fn locate(&self, x: &[f64]) -> Vec<f64>;

    /// Where a chain starts.
    fn start(&self, random: &mut Random) -> Result<Vec<f64>>;

    /// The energy over the temperature, if it comes cheaper from `z` than from the density.
    fn potential(&self, _z: &[f64]) -> Option<f64> {
        None
    }
}

/// A resolved sampler.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub kernel: Kernel,
    pub process: Process,
    /// For the Metropolis algorithm, which runs no process.
    pub walk: Option<Metropolis>,
}

impl Rules {
    pub fn of(sampler: &Sampler) -> Self {
        let walk = if let Sampler::Metropolis(walk) = *sampler { Some(walk) } else { None };
        let plain =
            walk.and_then(|walk| walk.step).map_or(Preconditioner::Dense, |_| Preconditioner::Identity);
        let process =
            sampler.process().unwrap_or(Process { preconditioner: Some(plain), ..Process::default() });
        let kernel = match sampler {
            Sampler::ZigZag(_) => Kernel::Flip,
            Sampler::BouncyParticle(_) => Kernel::Reflect,
            _ => Kernel::Forward { switch: process.refreshment == Some(Refreshment::Switch) },
        };
        Self { kernel, process, walk }
    }

    /// Whether its event times are exact.
    pub fn is_exact(&self) -> bool {
        self.process.corrected == Some(false)
    }

    /// The time in which a normal law of this deviation forgets its start. Under a global process a coordinate swings
    /// like a pendulum, and that is a quarter of a swing. One that turns at events of its own takes longer.
    pub fn crossing(&self, spread: f64) -> f64 {
        let turns_alone = self.kernel == Kernel::Flip || self.process.local == Some(true);
        spread * if turns_alone { 2.2 } else { std::f64::consts::FRAC_PI_2 }
    }
}

/// A sampler's own state and its move rule.
pub trait Motion: Send + Serialize + DeserializeOwned {
    /// The name and version of the saved state. It is positional, so any change to the fields needs a new one.
    const FORMAT: &'static str;
    type Ground: Ground;

    fn new(ground: &Self::Ground, rules: &Rules) -> Self;

    /// Forgets what it knew of the point, and draws the lifting variables afresh. Called between sweeps.
    fn restart(&mut self, rules: &Rules, sample: &mut Sample);

    /// Works until the sweep ends, and says so; or pauses once it has spent `budget`, in units of about 100 ns.
    fn sweep(
        &mut self,
        ground: &Self::Ground,
        rules: &Rules,
        sample: &mut Sample,
        budget: &mut i64,
    ) -> Result<bool>;

    fn tune(&mut self, ground: &Self::Ground, rules: &Rules);

    /// Whether [`Motion::sweep`] has work of the last tuning to do. It returns once that is done.
    fn is_tuning(&self) -> bool {
        false
    }

    fn tuned(&self, rules: &Rules) -> Vec<(&'static str, f64)>;

    /// The point, inside a sweep too.
    fn point<'a>(&self, sample: &'a Sample) -> Cow<'a, [f64]> {
        Cow::Borrowed(&sample.z)
    }

    /// The energy over the temperature at the end of a sweep, if it is at hand.
    fn potential(&self) -> Option<f64> {
        None
    }

    /// Figures on its work since the last [`Motion::clear_diagnostics`].
    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn clear_diagnostics(&mut self) {}
}

/// The share of a budget that a pass over so many numbers spends.
#[inline(always)]
pub fn effort(numbers: usize) -> i64 {
    1 + (numbers / 128) as i64
}

pub struct DensityChain<M: Motion> {
    density: Density,
    ground: M::Ground,
    rules: Rules,
    sample: Sample,
    motion: M,
    /// The density's named variables at the point, once one of them is asked for.
    variables: OnceCell<Vec<f64>>,
    /// An error that waits for the next call, so that the sweeps before it are counted.
    failure: Option<Error>,
}

impl<M: Motion + 'static> DensityChain<M> {
    /// A fresh beginning with no coordinates is the ground's own start.
    pub fn build(
        density: &Density,
        ground: M::Ground,
        rules: Rules,
        from: Beginning<f64>,
    ) -> Result<Box<dyn Chain>> {
        let (sample, motion): (Sample, M) = match from {
            Beginning::Saved(state) => postcard::from_bytes(after_format(M::FORMAT, state)?)?,
            Beginning::Fresh(x, streams) => {
                let z =
                    if x.is_empty() { ground.start(&mut streams.open("start"))? } else { ground.locate(&x) };
                let (v, random) = (vec![0.0; z.len()], streams.open("moves"));
                let mut sample = Sample { z, v, random, counters: Counters::default() };
                let mut motion = M::new(&ground, &rules);
                motion.restart(&rules, &mut sample);
                (sample, motion)
            }
        };
        let dimension = density.dimension();
        ensure!(sample.z.len() == dimension, "the saved state is not of {dimension} coordinates");
        Ok(Box::new(Self {
            density: density.clone(),
            ground,
            rules,
            sample,
            motion,
            variables: OnceCell::new(),
            failure: None,
        }))
    }

    fn current_energy(&self) -> Result<f64> {
        match self.motion.potential().or_else(|| self.ground.potential(&self.sample.z)) {
            Some(potential) => Ok(potential * self.density.temperature),
            None => self.density.energy_at(&self.x()),
        }
    }

    fn x(&self) -> Vec<f64> {
        let mut x = vec![0.0; self.sample.z.len()];
        self.ground.place(&self.motion.point(&self.sample), &mut x);
        x
    }
}

impl<M: Motion + 'static> Chain for DensityChain<M> {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let (mut ended, mut budget) = (0, budget.min(i64::MAX as u64) as i64);
        self.variables.take();
        self.failure.take().map_or(Ok(()), Err)?;
        let outcome = self.density.function().exclusively(&mut || {
            while (ended < sweeps || self.motion.is_tuning()) && budget > 0 {
                ended +=
                    u64::from(self.motion.sweep(&self.ground, &self.rules, &mut self.sample, &mut budget)?);
            }
            Ok(())
        });
        if ended == 0 {
            return outcome.map(|()| 0);
        }
        self.failure = outcome.err();
        Ok(ended)
    }

    fn tune(&mut self) {
        self.motion.tune(&self.ground, &self.rules);
    }

    fn is_tuning(&self) -> bool {
        self.motion.is_tuning()
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.motion.tuned(&self.rules)
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        self.motion.diagnostics()
    }

    fn counters(&self) -> Counters {
        self.sample.counters
    }

    fn integrals(&self) -> Vec<f64> {
        Vec::new()
    }

    fn clear_integrals(&mut self) {
        self.motion.clear_diagnostics();
    }

    fn observe(&self, probe: &dyn Any, out: &mut [f64], _: &Stop) -> Result<()> {
        match *probe.downcast_ref::<Probe>().ok_or_else(Error::foreign_probe)? {
            Probe::Point => self.ground.place(&self.sample.z, out),
            Probe::Coordinate(k) => out[0] = self.x()[k],
            Probe::Distance => out[0] = self.density.distance(&self.x()),
            Probe::Energy => out[0] = self.current_energy()?,
            Probe::Variable(first) => {
                let all = match self.variables.get() {
                    Some(all) => all,
                    None => {
                        self.density.variables_at(&self.x()).map(|all| self.variables.get_or_init(|| all))?
                    }
                };
                out.copy_from_slice(&all[first..][..out.len()]);
            }
        }
        Ok(())
    }

    fn energy(&self, _: &Stop) -> Result<Option<f64>> {
        self.current_energy().map(Some)
    }

    fn configuration(&self) -> Configuration {
        Configuration { values: self.x(), shape: vec![self.sample.z.len()], sides: None }
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        self.variables.take();
        self.sample.z = self.ground.locate(&configuration.values);
        self.motion.restart(&self.rules, &mut self.sample);
    }

    fn reseed(&mut self, streams: &Streams) {
        self.sample.random = streams.open("moves");
        self.motion.restart(&self.rules, &mut self.sample);
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_vec(&(M::FORMAT, &self.sample, &self.motion))?)
    }
}
