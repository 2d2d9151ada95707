//! The settings of a run.

use std::path::PathBuf;

use super::{Configuration, Observable};
use crate::Result;
use crate::error::{ensure, ensure_positive};

const MOST_REPLICAS: usize = 1 << 16;
const MOST_THREADS: usize = 1 << 12;
/// Keeps sweep counts far from overflow. At one sweep a microsecond this is thirty years.
pub(super) const MOST_SWEEPS: u64 = 1 << 50;

/// How long to run and what to record. `None` means chosen automatically.
#[derive(Clone)]
pub struct Settings {
    /// Draws per replica.
    pub draws: u64,
    /// Sweeps between draws.
    pub interval: Option<u64>,
    /// Sweeps before the first interval, during which the sampler is tuned.
    pub warmup: Option<u64>,
    /// Independent chains.
    pub replicas: usize,
    /// What to record; by default, the model's cheap observables.
    pub observe: Option<Vec<Observable>>,
    /// The seed; by default a fresh one, which the trace records.
    pub seed: Option<u64>,
    /// Where to start: no configuration, one for all replicas, or one for each.
    pub initial: Vec<Configuration>,
    /// Threads; by default as many as CPU affinity and control groups allow. Results do not depend on it.
    pub threads: Option<usize>,
    /// A folder to save the run in, and to resume it from. Draws then stream to the disk.
    pub checkpoint: Option<PathBuf>,
    /// Seconds between saves; by default from 1 to 300, growing with the run.
    pub checkpoint_every: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            draws: 1000,
            interval: None,
            warmup: None,
            replicas: 4,
            observe: None,
            seed: None,
            initial: Vec::new(),
            threads: None,
            checkpoint: None,
            checkpoint_every: None,
        }
    }
}

impl Settings {
    pub(super) fn validate(&self) -> Result<()> {
        let Self { draws, replicas, .. } = *self;
        let (interval, warmup) = (self.interval.unwrap_or(1), self.warmup.unwrap_or(0));
        ensure!(draws >= 1, "draws must be at least 1, got 0");
        ensure!(interval >= 1, "interval must be at least 1 sweep, got 0");
        ensure!(
            draws.saturating_mul(interval).saturating_add(warmup) <= MOST_SWEEPS,
            "{draws} draws at interval {interval} after warmup {warmup} exceed the limit of 2^50 sweeps"
        );
        ensure!(
            (1..=MOST_REPLICAS).contains(&replicas),
            "replicas must be 1 to {MOST_REPLICAS}, got {replicas}"
        );
        ensure_threads(self.threads)?;
        if let Some(seconds) = self.checkpoint_every {
            ensure!(self.checkpoint.is_some(), "checkpoint_every needs a checkpoint to save to");
            ensure_positive("checkpoint_every", seconds)?;
        }
        let given = self.initial.len();
        ensure!(
            given <= 1 || given == replicas,
            "initial holds {given} configurations: give one, or one for each of the {replicas} replicas"
        );
        Ok(())
    }
}

pub(super) fn ensure_threads(threads: Option<usize>) -> Result<()> {
    let threads = threads.unwrap_or(1);
    ensure!((1..=MOST_THREADS).contains(&threads), "threads must be 1 to {MOST_THREADS}, got {threads}");
    Ok(())
}

/// The seed itself, or a fresh one from the operating system.
pub(crate) fn resolve_seed(seed: Option<u64>) -> Result<u64> {
    seed.map_or_else(crate::engine::fresh_seed, Ok)
}
