//! The umbrella bias on the magnetization, as one more factor of a spin's move.

use crate::Bias;
use crate::engine::Vector;

/// The unit of a [`Total`]. That of the most spins still fits.
const UNIT: f64 = 1.0 / (1u64 << 36) as f64;

/// The sum of the first components, in fixed point: kept up over any number of moves, it is what summing afresh gives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total(i64);

impl Total {
    #[inline(always)]
    fn term<const K: usize>(spin: Vector<K>) -> i64 {
        (spin[0] * UNIT.recip()) as i64
    }

    pub fn of<const K: usize>(spins: &[Vector<K>]) -> Self {
        Self(spins.iter().copied().map(Self::term).sum())
    }

    #[inline(always)]
    #[must_use]
    pub fn after<const K: usize>(self, from: Vector<K>, to: Vector<K>) -> Self {
        Self(self.0 + Self::term(to) - Self::term(from))
    }
}

/// A bias on so many spins.
#[derive(Clone, Copy, Debug)]
pub struct Tether {
    pub bias: Bias,
    per_spin: f64,
}

impl Tether {
    pub fn new(bias: Bias, n: usize) -> Self {
        Self { bias, per_spin: (n as f64).recip() }
    }

    #[inline(always)]
    pub fn magnetization(&self, total: Total) -> f64 {
        total.0 as f64 * UNIT * self.per_spin
    }

    #[inline(always)]
    pub fn energy(&self, total: Total) -> f64 {
        self.bias.energy(self.magnetization(total))
    }

    /// The rise of its energy if one spin moves.
    #[inline(always)]
    pub fn rise<const K: usize>(&self, total: Total, from: Vector<K>, to: Vector<K>) -> f64 {
        self.energy(total.after(from, to)) - self.energy(total)
    }

    /// The field that it exerts on every spin, along the first component.
    #[inline(always)]
    pub fn field(&self, total: Total) -> f64 {
        -self.bias.slope(self.magnetization(total)) * self.per_spin
    }

    /// By how much that field falls if a spin's first component rises by 1.
    #[inline(always)]
    pub fn curvature(&self) -> f64 {
        self.bias.stiffness * self.per_spin * self.per_spin
    }
}
