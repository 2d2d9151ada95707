//! Ising, XY and Heisenberg spins. A spin is a unit vector of `K` components.

mod bias;
mod chain;
mod clock;
mod clusters;
mod couplings;
mod event_chain;
mod flood;
mod ladder;
mod local;
mod model;
mod observe;
mod system;

pub use couplings::{Couplings, LatticeOptions};
pub use model::{Heisenberg, Ising, Spins, XY};
pub(crate) use system::System;
