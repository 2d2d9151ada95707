//! The [`Chain`] of spins: their vectors, and one of the ways to move them.

use std::any::Any;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::bias::Total;
use super::observe::{Probe, energy};
use super::system::System;
use crate::engine::{Vector, after_format};
use crate::error::ensure;
use crate::{Chain, Configuration, Counters, Error, Random, Result, Stop, Streams};

/// What every sampler changes as it goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample<const K: usize> {
    pub spins: Vec<Vector<K>>,
    pub random: Random,
    pub counters: Counters,
    /// Kept up only under a bias.
    #[serde(skip)]
    pub total: Total,
}

impl<const K: usize> Sample<K> {
    fn recount(&mut self, system: &System) {
        self.total = system.tether.map_or_else(Total::default, |_| Total::of(&self.spins));
    }
}

/// A sampler's own state and its move rule.
pub trait Motion<const K: usize>: Send + Serialize + DeserializeOwned {
    /// The name and version of the saved state. It is positional, so any change to the fields needs a new one.
    const FORMAT: &'static str;
    /// What it keeps at hand, and can make again from its state and the spins.
    type Cache: Send;

    fn cache(&self, system: &System, spins: &[Vector<K>]) -> Self::Cache;

    /// Forgets what it knew of the spins, and draws the lifting variables afresh. Called between sweeps.
    fn restart(&mut self, _system: &System, _random: &mut Random) {}

    /// Works until the sweep ends, and says so; or pauses once it has spent `budget`, which counts what takes about as
    /// long as a trial with few couplings.
    fn sweep(
        &mut self,
        system: &System,
        sample: &mut Sample<K>,
        cache: &mut Self::Cache,
        budget: &mut i64,
    ) -> Result<bool>;

    /// Brings the spins up to date, if sweeps change only the cache.
    fn publish(_cache: &Self::Cache, _spins: &mut [Vector<K>]) {}

    /// Adapts to the work done in the last `sweeps` sweeps.
    fn tune(&mut self, system: &System, sample: &mut Sample<K>, work: Counters, sweeps: u64);

    fn tuned(&self) -> Vec<(&'static str, f64)>;
}

/// The share of a budget that a move spends if it looks at so many couplings.
#[inline(always)]
pub fn effort(couplings: usize) -> i64 {
    1 + (couplings / 16) as i64
}

#[derive(Serialize, Deserialize)]
struct State<const K: usize, M> {
    sample: Sample<K>,
    motion: M,
    /// The counters at the last tuning, and the sweeps since.
    tuning: (Counters, u64),
}

pub struct SpinChain<const K: usize, M: Motion<K>> {
    system: Arc<System>,
    state: State<K, M>,
    /// Made by the next sweep if there is none.
    cache: Option<M::Cache>,
}

impl<const K: usize, M: Motion<K>> SpinChain<K, M> {
    pub fn new(system: Arc<System>, spins: Vec<Vector<K>>, mut motion: M, mut random: Random) -> Self {
        motion.restart(&system, &mut random);
        let mut sample = Sample { spins, random, counters: Counters::default(), total: Total::default() };
        sample.recount(&system);
        Self { system, state: State { sample, motion, tuning: Default::default() }, cache: None }
    }

    pub fn restore(system: Arc<System>, bytes: &[u8]) -> Result<Self> {
        let mut state: State<K, M> = postcard::from_bytes(after_format(M::FORMAT, bytes)?)?;
        ensure!(state.sample.spins.len() == system.n, "the saved state is not of {} spins", system.n);
        state.sample.recount(&system);
        Ok(Self { system, state, cache: None })
    }
}

pub fn shape_of<const K: usize>(n: usize) -> Vec<usize> {
    if K == 1 { vec![n] } else { vec![n, K] }
}

pub fn configuration_of<const K: usize>(spins: &[Vector<K>]) -> Configuration {
    let mut values = Vec::with_capacity(K * spins.len());
    values.extend(spins.iter().flat_map(|spin| spin.0));
    Configuration { values, shape: shape_of::<K>(spins.len()), sides: None }
}

pub fn spins_of<const K: usize>(admitted: &Configuration) -> Vec<Vector<K>> {
    admitted.values.as_chunks().0.iter().copied().map(Vector).collect()
}

impl<const K: usize, M: Motion<K>> Chain for SpinChain<K, M> {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let State { sample, motion, tuning } = &mut self.state;
        let cache = self.cache.get_or_insert_with(|| motion.cache(&self.system, &sample.spins));
        let (mut ended, mut budget) = (0, budget.min(i64::MAX as u64) as i64);
        while ended < sweeps && budget > 0 {
            ended += u64::from(motion.sweep(&self.system, sample, cache, &mut budget)?);
        }
        M::publish(cache, &mut sample.spins);
        tuning.1 += ended;
        Ok(ended)
    }

    fn tune(&mut self) {
        let State { sample, motion, tuning } = &mut self.state;
        motion.tune(&self.system, sample, sample.counters.since(tuning.0), tuning.1);
        *tuning = (sample.counters, 0);
        // Before the old one is dropped, so that the tables that it shares are not built again.
        self.cache = Some(motion.cache(&self.system, &sample.spins));
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.state.motion.tuned()
    }

    fn counters(&self) -> Counters {
        self.state.sample.counters
    }

    fn integrals(&self) -> Vec<f64> {
        Vec::new()
    }

    fn clear_integrals(&mut self) {}

    fn observe(&self, probe: &dyn Any, out: &mut [f64], stop: &Stop) -> Result<()> {
        let probe = probe.downcast_ref::<Probe>();
        let probe = probe.ok_or_else(Error::foreign_probe)?;
        probe.measure(&self.system, &self.state.sample, out, stop)
    }

    fn energy(&self, stop: &Stop) -> Result<Option<f64>> {
        energy(&self.system, &self.state.sample.spins, stop).map(Some)
    }

    fn configuration(&self) -> Configuration {
        configuration_of(&self.state.sample.spins)
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        let State { sample, motion, .. } = &mut self.state;
        sample.spins = spins_of(configuration);
        sample.recount(&self.system);
        motion.restart(&self.system, &mut sample.random);
        self.cache = Some(motion.cache(&self.system, &sample.spins));
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.sample.random = streams.open("moves");
        self.state.motion.restart(&self.system, &mut self.state.sample.random);
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_vec(&(M::FORMAT, &self.state))?)
    }
}
