//! Perfect samples, by coupling from the past (Propp and Wilson 1996).
//!
//! All starts at some time in the past follow the same random moves. If they have met by the time zero, so has a chain
//! that began infinitely long ago, and its state is an exact draw. If not, an earlier time is tried with the same moves
//! for the later steps. Those are a hash of the draw and the step, so nothing is stored, and the draw does not depend on
//! which times were tried.
//!
//! ```
//! use nrmc::Stop;
//! use nrmc::perfect::{Options, Strauss};
//!
//! // Hard disks of diameter 0.05 in the unit square.
//! let disks = Strauss::new(100.0, 0.05, 0.0, &[1.0, 1.0])?;
//! let draws = disks.sample(&Options::new(10, 1), &Stop::default(), Ok)?;
//! assert!(draws.iter().all(|points| (30..90).contains(&(points.len() / 2))));
//! # Ok::<(), nrmc::Error>(())
//! ```

mod bonds;
mod driver;
mod finite;
mod ising;
mod strauss;

pub use driver::Options;
pub use finite::FiniteChain;
pub use ising::ising;
pub use strauss::Strauss;
