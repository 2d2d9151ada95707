//! Liftings for factors of three or more particles.
//!
//! Each way to go on, a particle with a set of velocities, has the rate at which its motion raises the factor's energy.
//! If those rates sum to zero, global balance holds when the flow out of the rising ways, each at its own rate, is
//! shared among the falling ways so that each receives its own (Harland, Michel, Kampmann and Kierfeld 2017).

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Vector;
use crate::error::named;
use crate::{Error, Result};

/// How the flow is shared where a factor has more than two particles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifting {
    /// In proportion to what each must receive.
    #[default]
    Ratio,
    /// In the order of the factor's particles, so that as much as possible stays among those listed together.
    InsideFirst,
    /// In the reverse order, so that as little as possible does.
    OutsideFirst,
}

impl Lifting {
    /// Every rule.
    pub const ALL: [Self; 3] = [Self::Ratio, Self::InsideFirst, Self::OutsideFirst];

    /// The name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        ["ratio", "inside_first", "outside_first"][self as usize]
    }

    /// The way that follows `from`, whose rate is positive. `uniform` is below 1.
    pub(crate) fn next(self, rates: &[f64], from: usize, uniform: f64) -> usize {
        let rising = |ways: &[f64]| ways.iter().map(|rate| rate.max(0.0)).sum::<f64>();
        // The rising ways lie side by side in one row, and the falling ones below them in another.
        let own = rising(&rates[..from]) + uniform * rates[from];
        let mut place = match self {
            Self::Ratio => uniform * rising(rates),
            Self::InsideFirst => own,
            Self::OutsideFirst => rising(rates) - own,
        };
        let mut next = from;
        for (way, rate) in rates.iter().enumerate().filter(|way| *way.1 < 0.0) {
            (next, place) = (way, place + rate);
            if place < 0.0 {
                break;
            }
        }
        next
    }

    /// The particle that goes on with the same `velocity`. The gradients sum to zero, and so do the rates.
    pub(crate) fn pass<const D: usize>(
        self,
        gradients: &[Vector<D>],
        velocity: Vector<D>,
        from: usize,
        uniform: f64,
    ) -> usize {
        let mut rates = [0.0; MOST];
        gradients.iter().zip(&mut rates).for_each(|(gradient, rate)| *rate = gradient.dot(velocity));
        self.next(&rates[..gradients.len()], from, uniform)
    }

    /// The particle that goes on where each has a velocity of its own, after Hoellmer, Maggs and Krauth
    /// (arXiv:2305.02979). An elastic kick along the gradients keeps the velocities' law and reverses the sum of the
    /// rates. So the rates with and without it sum to zero, and either set may follow.
    pub(crate) fn kick<const D: usize>(
        self,
        gradients: &[Vector<D>],
        velocities: &mut [Vector<D>],
        from: usize,
        uniform: f64,
    ) -> usize {
        let size = gradients.len();
        let total: f64 = (0..size).map(|k| gradients[k].dot(velocities[k])).sum();
        let strength = 2.0 * total / gradients.iter().map(|gradient| gradient.square()).sum::<f64>();
        let mut rates = [0.0; 2 * MOST];
        // Both sets must see the same rows, so the one whose energy rises comes first.
        let (own, kicked) = if total > 0.0 { (0, 1) } else { (1, 0) };
        for k in 0..size {
            rates[2 * k + own] = gradients[k].dot(velocities[k]);
            rates[2 * k + kicked] = rates[2 * k + own] - strength * gradients[k].square();
        }
        let next = self.next(&rates[..2 * size], 2 * from + own, uniform);
        if next % 2 == kicked {
            (0..size).for_each(|k| velocities[k] -= gradients[k] * strength);
        }
        next / 2
    }
}

/// The most particles in a factor.
const MOST: usize = 4;

impl FromStr for Lifting {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("lifting", name, Self::ALL, Self::name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PARTS: usize = 2000;

    /// Gradients that sum to zero, and velocities.
    fn factor() -> impl Strategy<Value = (Vec<Vector<3>>, Vec<Vector<3>>)> {
        let vector = || prop::array::uniform3(-1.0..1.0f64).prop_map(Vector);
        prop::collection::vec((vector(), vector()), 2..=MOST).prop_map(|members| {
            let (mut gradients, velocities): (Vec<_>, Vec<_>) = members.into_iter().unzip();
            gradients[0] = gradients[1..].iter().fold(Vector::ZERO, |sum, &gradient| sum - gradient);
            (gradients, velocities)
        })
    }

    /// Every way receives what it loses by falling. `follow` gives the way after a rising one.
    fn assert_balanced(rates: &[f64], follow: impl Fn(usize, f64) -> usize) {
        let mut received = vec![0.0; rates.len()];
        for (way, part) in (0..rates.len())
            .filter(|&way| rates[way] > 0.0)
            .flat_map(|way| (0..PARTS).map(move |part| (way, part)))
        {
            received[follow(way, (part as f64 + 0.5) / PARTS as f64)] += rates[way] / PARTS as f64;
        }
        let grain = rates.iter().map(|rate| rate.abs()).sum::<f64>() / PARTS as f64;
        assert!(
            rates.iter().zip(&received).all(|(rate, got)| (got + rate.min(0.0)).abs() <= grain),
            "{rates:?} {received:?}"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(128))]
        #[test]
        fn one_velocity_balances((gradients, velocities) in factor()) {
            let rates: Vec<f64> = gradients.iter().map(|gradient| gradient.dot(velocities[0])).collect();
            for rule in Lifting::ALL {
                assert_balanced(&rates, |from, uniform| rule.pass(&gradients, velocities[0], from, uniform));
            }
        }

        #[test]
        fn a_velocity_for_each_balances((gradients, velocities) in factor()) {
            let size = gradients.len();
            let dot = |a: &[Vector<3>], b: &[Vector<3>]| (0..size).map(|k| a[k].dot(b[k])).sum::<f64>();
            let strength = 2.0 * dot(&gradients, &velocities) / dot(&gradients, &gradients);
            let sets = [velocities.clone(), (0..size).map(|k| velocities[k] - gradients[k] * strength).collect()];
            let rates: Vec<f64> = sets.iter().flat_map(|set| (0..size).map(|k| gradients[k].dot(set[k]))).collect();
            for rule in Lifting::ALL {
                assert_balanced(&rates, |from, uniform| {
                    let mut after = sets[from / size].clone();
                    let next = rule.kick(&gradients, &mut after, from % size, uniform);
                    let set = sets.iter().position(|set| (0..size).all(|k| (set[k] - after[k]).square() < 1e-24));
                    size * set.expect("the velocities are kicked or left") + next
                });
            }
        }
    }
}
