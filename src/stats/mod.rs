//! Means of correlated draws, with errors that hold for non-reversible chains.

mod bennett;
mod estimate;
mod spectrum;

pub(crate) use bennett::Bennett;
pub use estimate::{Estimate, estimate};
