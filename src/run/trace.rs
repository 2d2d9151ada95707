//! The result of a run.

use std::sync::Arc;

use super::{Configuration, Layout, Sampler};
use crate::error::{ensure, unknown_name};
use crate::{Counters, Estimate, Result, estimate};

/// Where the values of a [`Series`] are.
#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// In memory, in row-major order of (replica, draw, entry).
    Memory(Vec<f64>),
    /// In a file of a checkpoint, in row-major order of (draw, replica, entry).
    Mapped(Arc<memmap2::Mmap>),
}

/// The draws of one observable.
#[derive(Clone, Debug)]
pub struct Series {
    /// The observable's name.
    pub name: String,
    /// It was recorded at every `every`-th draw.
    pub every: u64,
    /// The form of one draw.
    pub layout: Layout,
    /// The number of replicas.
    pub replicas: usize,
    /// Its draws per replica.
    pub draws: usize,
    /// The values. [`Series::draw`] reads them wherever they are.
    pub(crate) values: Values,
}

impl Series {
    /// The values of one draw.
    ///
    /// # Panics
    /// If an index is out of range.
    pub fn draw(&self, replica: usize, draw: usize) -> &[f64] {
        assert!(replica < self.replicas && draw < self.draws, "no draw {draw} of replica {replica}");
        let (values, place) = match &self.values {
            Values::Memory(values) => (&values[..], replica * self.draws + draw),
            Values::Mapped(map) => (bytemuck::cast_slice(map), draw * self.replicas + replica),
        };
        let width = self.layout.width();
        &values[place * width..][..width]
    }

    /// All draws, one replica after the other.
    pub fn all_draws(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.replicas).flat_map(move |replica| (0..self.draws).map(move |draw| self.draw(replica, draw)))
    }
}

impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.every, &self.layout, self.draws)
            == (&other.name, other.every, &other.layout, other.draws)
            && self.all_draws().eq(other.all_draws())
    }
}

/// What one replica did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplicaStats {
    /// Its work after warm-up.
    pub counters: Counters,
    /// Its CPU time after warm-up, observables included.
    pub cpu_seconds: f64,
    /// Its CPU time for finding a start and warming up.
    pub warmup_cpu_seconds: f64,
    /// The settings that warm-up froze.
    pub tuned: Vec<(&'static str, f64)>,
    /// The sampler's own figures on its work after warm-up.
    pub diagnostics: Vec<(&'static str, f64)>,
    /// The same for each of the chains that it is made of, if it is.
    pub parts: Vec<Self>,
}

/// The draws of all replicas, and how they were made.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// One series per observable.
    pub series: Vec<Series>,
    /// The number of replicas.
    pub replicas: usize,
    /// Draws per replica.
    pub draws: u64,
    /// The seed that reproduces the run.
    pub seed: u64,
    /// The sampler, with the model's choices filled in.
    pub sampler: Sampler,
    /// Sweeps of warm-up, unless the run was interrupted before that was decided.
    pub warmup: Option<u64>,
    /// Sweeps between draws, likewise.
    pub interval: Option<u64>,
    /// Per replica; empty if the run was interrupted before all had started.
    pub stats: Vec<ReplicaStats>,
    /// Each replica's last configuration; likewise.
    pub last: Vec<Configuration>,
    /// Reasons to trust no estimate, however well the draws behave. With any, all are marked unreliable.
    pub doubts: Vec<String>,
}

impl Trace {
    /// The draws of an observable.
    ///
    /// # Errors
    /// If it was not recorded.
    pub fn series(&self, name: &str) -> Result<&Series> {
        let known = || self.series.iter().map(|series| series.name.as_str()).collect::<Vec<_>>();
        let found = self.series.iter().find(|series| series.name == name);
        found.ok_or_else(|| unknown_name("observable in this trace:", name, &known()))
    }

    /// The mean of an observable that is one real number.
    ///
    /// # Errors
    /// If it was not recorded, or is not one real number.
    pub fn estimate(&self, name: &str) -> Result<Estimate> {
        let width = self.series(name)?.layout.width();
        ensure!(width == 1, "'{name}' has {width} values a draw: reduce them to one with estimate_with");
        self.estimate_with(name, |draw| draw[0])
    }

    /// The mean of a function of an observable's values in one draw.
    ///
    /// # Errors
    /// If it was not recorded, or the function's value is not finite.
    pub fn estimate_with(&self, name: &str, function: impl Fn(&[f64]) -> f64) -> Result<Estimate> {
        let draws = self.series(name)?.all_draws();
        let found = estimate(&draws.map(function).collect::<Vec<_>>(), self.replicas)?;
        Ok(Estimate { reliable: found.reliable && self.doubts.is_empty(), ..found })
    }
}
