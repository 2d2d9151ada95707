//! Running chains: warm-up, replicas, scans and traces. Nothing here knows any physics.

mod chain;
mod driver;
mod job;
mod memory;
mod model;
mod observable;
mod replica;
mod sampler;
mod settings;
mod simulation;
mod sink;
mod trace;
mod warmup;

pub use chain::{Chain, Configuration, Counters};
pub use driver::{Progress, drive, sample, scan};
pub use job::Run;
pub use model::{Model, Thermal};
pub use observable::{Callback, Cost, Dtype, Layout, Measurement, Observable, Source};
pub use sampler::{EventChain, Metropolis, Sampler, Variant};
pub use settings::Settings;
pub use simulation::Simulation;
pub use trace::{ReplicaStats, Series, Trace};
#[cfg(feature = "python")]
pub(crate) use {driver::ensure_runs_fit, settings::resolve_seed};
