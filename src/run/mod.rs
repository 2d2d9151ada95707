//! Running chains: warm-up, replicas, scans, tempering, annealing and traces. Nothing here knows any physics.

mod annealing;
mod bias;
mod board;
mod chain;
mod checkpoint;
mod driver;
mod job;
mod measure;
mod memory;
mod model;
mod observable;
mod plan;
mod pool;
mod replica;
mod sampler;
mod settings;
mod shelf;
mod simulation;
mod sink;
mod tempering;
mod thermal;
mod trace;
mod warmup;

pub use annealing::{Annealed, Annealing, Stage, population_annealing};
pub use bias::{Along, Bias};
pub use chain::{Chain, Configuration};
pub use checkpoint::Checkpoint;
pub use driver::{Progress, drive, sample, scan};
pub use job::Run;
pub(crate) use memory::ensure_fits;
pub use model::Model;
pub use observable::{Callback, Cost, Dtype, Function, Layout, Measurement, Observable, Source};
pub(crate) use pool::{Team, teamwork};
pub use sampler::{Clusters, Metropolis, Preconditioner, Process, Refreshment, Sampler};
pub use settings::Settings;
#[cfg(feature = "python")]
pub(crate) use settings::resolve_seed;
pub use simulation::{SavedSimulation, Simulation};
pub use tempering::{Rungs, Tempered, Tempering, parallel_tempering};
pub use thermal::{Domain, Normal, Thermal};
pub(crate) use trace::Values;
pub use trace::{ReplicaStats, Series, Trace};
#[cfg(feature = "python")]
pub(crate) use {annealing::anneal, measure::Gauge, tempering::temper, thermal::thermal};
