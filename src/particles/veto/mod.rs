//! Finding the factor that stops a particle on a straight segment, in a time that does not depend on N.
//!
//! The energy is a sum of factors, each of two particles:
//!
//! - per periodic image, the continuous part of their [`Radial`](super::radial::Radial), its steps and its core;
//! - for charges, the potential of a point inside an opposite uniform ball, which is zero outside the ball;
//! - and the rest of their Coulomb energy, all images together, whose gradient is bounded.
//!
//! On a flight, a factor has events at the rate at which its energy rises, over kT. It vetoes a finite move with
//! probability 1 - exp(-rise / kT). Pairs near the segment are looked at one by one, and all others are drawn from
//! tables of cells. That choice only decides how a factor's events are found, never their rate.

mod bins;
#[cfg(test)]
mod bounds;
mod charges;
mod coulomb;
mod far;
mod near;
#[cfg(test)]
mod rates;
mod scan;
mod tables;
mod tail;

pub use far::{CellTable, Veto};
pub use near::Passage;
pub use scan::{Hit, Room, Scan, Tally};
pub use tables::{Library, Tables, Tuning};
pub use tail::Tail;
