//! Means of correlated draws, with errors that hold for non-reversible chains.

mod estimate;
mod spectrum;

pub use estimate::{Estimate, estimate};
