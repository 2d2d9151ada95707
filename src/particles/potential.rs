//! The terms that a pair's energy is made of.

use std::fmt::Debug;

use crate::Json;

/// A pair potential u(r) of finite range. With these few methods, every sampler takes it exactly.
///
/// It must be continuous from its core to its range. It is zero beyond, and may jump there. For a tail that never
/// ends, add an [`Interaction::InversePower`](crate::Interaction::InversePower). `examples/own_potential.rs`
/// implements one.
pub trait PairPotential: Debug + Send + Sync {
    /// What a checkpoint knows it by: its name and parameters.
    fn describe(&self) -> Json;

    /// The distance from which it is zero.
    fn range(&self) -> f64;

    /// The distance below which it is infinite.
    fn core(&self) -> f64 {
        0.0
    }

    /// u(r), for r from the core up to and including the range. It must be bounded from below.
    fn energy(&self, r: f64) -> f64;

    /// du/dr, for the same r.
    fn slope(&self, r: f64) -> f64;

    /// A lower and an upper bound on [`PairPotential::slope`] from `from` to `to`. They must be proved: a run that
    /// meets a slope outside them ends with an error. They should close in on the slope as the interval shrinks.
    fn slope_bounds(&self, from: f64, to: f64) -> (f64, f64);
}

/// epsilon (sigma / r)^exponent, up to a cutoff that may be infinite.
#[derive(Clone, Copy, Debug)]
pub struct Power {
    pub epsilon: f64,
    pub sigma: f64,
    pub exponent: f64,
    pub cutoff: f64,
}

impl Power {
    #[inline(always)]
    #[allow(clippy::float_cmp, reason = "other exponents take the general way")]
    pub fn energy(&self, r: f64) -> f64 {
        let x = self.sigma * r.recip();
        let sixth = (x * x * x).powi(2);
        self.epsilon
            * if self.exponent == 12.0 {
                sixth * sixth
            } else if self.exponent == 6.0 {
                sixth
            } else if self.exponent == f64::from(self.exponent as i32) {
                x.powi(self.exponent as i32)
            } else {
                x.powf(self.exponent)
            }
    }

    /// It is monotonic in r.
    #[inline(always)]
    pub fn slope(&self, r: f64) -> f64 {
        -self.exponent * r.recip() * self.energy(r)
    }
}
