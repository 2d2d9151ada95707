//! Exclusion processes on a ring.

mod chain;
mod matrix;
mod model;
mod ring;

pub use matrix::Transitions;
pub use model::LatticeGas;
