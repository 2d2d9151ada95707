//! Exact non-reversible Monte Carlo.
//!
//! A [`Model`] says what to sample and a [`Sampler`] how to move. Together they build a [`Chain`]. [`sample`]
//! and [`scan`] run replicas of it in parallel, tune it, and return a [`Trace`] whose means have error bars.
//!
//! Two hard disks in a periodic box of area V have the pressure 1 / V + 1 / (V - pi), exactly:
//!
//! ```
//! use nrmc::{HardDisks, Settings, sample};
//!
//! let disks = HardDisks::new(2, 0.2)?;
//! let settings = Settings { draws: 20_000, seed: Some(1), ..Settings::default() };
//! let pressure = sample(&disks, None, &settings)?.estimate("pressure")?;
//!
//! let area: f64 = disks.sides().iter().product();
//! let exact = 1.0 / area + 1.0 / (area - std::f64::consts::PI);
//! assert!(pressure.reliable && pressure.error < 1e-3);
//! assert!((pressure.mean - exact).abs() < 4.0 * pressure.error);
//! # Ok::<(), nrmc::Error>(())
//! ```

pub mod catalog;
mod engine;
mod error;
mod hard;
mod lattice;
mod particles;
mod pdmp;
pub mod perfect;
#[cfg(feature = "python")]
mod python;
mod run;
mod space;
mod spins;
mod stats;
mod store;

pub use engine::{Counters, EventChain, Lifting, Random, Stop, Streams, Variant};
pub use error::{Error, Result};
pub use hard::{HardDisks, HardParticles, HardSpheres};
pub use lattice::{LatticeGas, Transitions};
pub use particles::{
    Angles, Bonds, Dihedrals, Interaction, PairPotential, Particles, PerPair, Substance, Tabulated,
};
pub use pdmp::{Density, LogDensity, Variable};
pub use run::{
    Along, Annealed, Annealing, Bias, Callback, Chain, Checkpoint, Clusters, Configuration, Cost, Domain,
    Dtype, Function, Layout, Measurement, Metropolis, Model, Normal, Observable, Preconditioner, Process,
    Progress, Refreshment, ReplicaStats, Run, Rungs, Sampler, SavedSimulation, Series, Settings, Simulation,
    Source, Stage, Tempered, Tempering, Thermal, Trace, drive, parallel_tempering, population_annealing,
    sample, scan,
};
pub use serde_json::{Value as Json, json};
pub use space::{Aspect, Start};
pub use spins::{Couplings, Heisenberg, Ising, LatticeOptions, Spins, XY};
pub use stats::{Estimate, estimate};
pub use store::fingerprint;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_cases(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
