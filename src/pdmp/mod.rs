//! Densities on R^d, and the piecewise deterministic processes that sample them.
//!
//! A process flies straight, turns at events by a [`kernel`], and now and then refreshes its velocity. Where the rate
//! of events has a proved bound, it runs [exactly](exact). Where it has none, it runs in steps that a Metropolis
//! test [corrects](opaque).

mod chain;
mod choice;
mod exact;
mod gaussian;
mod kernel;
mod model;
mod observe;
mod opaque;
mod regression;
mod tilt;
mod window;

pub use model::Density;
pub use opaque::{LogDensity, Variable};
