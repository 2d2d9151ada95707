//! Sums over all periodic images, by Ewald's method for any inverse power.
//!
//! With x = (alpha r)^2 and a = p / 2, the power x^-a is a smooth part, [`smooth`]`(a, x)`, plus a rest that falls
//! like exp(-x). The rest is summed over near pairs, and the smooth part over waves.

mod field;
mod powers;
mod special;
mod sum;
mod waves;

pub use field::CoulombField;
pub use sum::{Amplitudes, Ewald, Room, Totals};
pub use waves::{Octet, Waves, contract};

/// Both sums of the energy end where their terms have fallen by about exp(-DEPTH), which is 1e-10.
const DEPTH: f64 = 23.0;
