//! Running chains: warm-up, replicas, scans and traces. Nothing here knows any physics.

mod board;
mod chain;
mod checkpoint;
mod driver;
mod job;
mod memory;
mod model;
mod observable;
mod plan;
mod replica;
mod sampler;
mod settings;
mod shelf;
mod simulation;
mod sink;
mod trace;
mod warmup;

pub use chain::{Chain, Configuration, Counters};
pub use checkpoint::Checkpoint;
pub(crate) use driver::thread_pool;
pub use driver::{Progress, drive, sample, scan};
pub use job::Run;
pub(crate) use memory::ensure_fits;
pub use model::{Model, Thermal};
pub use observable::{Callback, Cost, Dtype, Function, Layout, Measurement, Observable, Source};
pub use sampler::{Clusters, EventChain, Metropolis, Preconditioner, Process, Refreshment, Sampler, Variant};
pub use settings::Settings;
#[cfg(feature = "python")]
pub(crate) use settings::resolve_seed;
pub use simulation::{SavedSimulation, Simulation};
pub use trace::{ReplicaStats, Series, Trace, Values};
