//! One bonded factor: its energy, its gradients, and bounds on how fast it can change.

use crate::engine::Vector;
use crate::space::{PeriodicBox, Point};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Bond {
        k: f64,
        r0: f64,
    },
    Angle {
        k: f64,
        theta0: f64,
    },
    Dihedral {
        k: f64,
        multiplicity: f64,
        phase: f64,
    },
    /// An umbrella bias: a bond that makes no molecule, and follows the nearest image however far that is.
    Tether {
        k: f64,
        r0: f64,
    },
    /// The Coulomb energy of an excluded pair with each other's further images. The Ewald sum has it already, so it is
    /// a factor only for the samplers that use none.
    Images,
    /// The direct energy of two particles of one molecule that are not excluded. Only molecular chains make it a
    /// factor of this kind.
    Pair,
}

#[derive(Clone, Copy, Debug)]
pub struct Factor {
    members: [u32; 4],
    size: u8,
    pub shape: Shape,
}

/// Where a factor's particles are from its first.
pub type Corners<const D: usize> = [Vector<D>; 4];

/// A bound on how fast an energy changes, up to the time `horizon`: `start`, plus `growth` times the time.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub horizon: f64,
    pub start: f64,
    pub growth: f64,
}

#[inline(always)]
fn length<const D: usize>(vector: Vector<D>) -> f64 {
    vector.square().sqrt()
}

/// The part of `vector` that is perpendicular to `axis`.
#[inline(always)]
pub fn across<const D: usize>(vector: Vector<D>, axis: Vector<D>) -> Vector<D> {
    vector - axis * (vector.dot(axis) / axis.square().max(f64::MIN_POSITIVE))
}

/// `vector` over its length, or zero where that has no direction.
pub fn unit<const D: usize>(vector: Vector<D>) -> Vector<D> {
    if vector.square() > 0.0 { vector * length(vector).recip() } else { Vector::ZERO }
}

fn cross<const D: usize>(a: Vector<D>, b: Vector<D>) -> Vector<D> {
    Vector::from_fn(|k| a[(k + 1) % D] * b[(k + 2) % D] - a[(k + 2) % D] * b[(k + 1) % D])
}

impl Factor {
    pub fn new(members: &[usize], shape: Shape) -> Self {
        let padded = std::array::from_fn(|k| members.get(k).map_or(0, |&index| index as u32));
        Self { members: padded, size: members.len() as u8, shape }
    }

    #[inline(always)]
    pub fn members(&self) -> &[u32] {
        &self.members[..self.size as usize]
    }

    /// The place of a member among them.
    #[inline(always)]
    pub fn place(&self, index: usize) -> usize {
        self.members
            .iter()
            .position(|&member| member as usize == index)
            .expect("factors are listed under their members")
    }

    /// Each member is taken at its nearest image from the one before.
    #[inline(always)]
    pub fn corners<const D: usize>(&self, space: &PeriodicBox<D>, points: &[Point<D>]) -> Corners<D> {
        let mut corners = [Vector::ZERO; 4];
        for (k, pair) in self.members().windows(2).enumerate() {
            corners[k + 1] =
                corners[k] + space.separation(points[pair[0] as usize], points[pair[1] as usize]);
        }
        corners
    }

    /// Corners that have moved, with a tether at its nearest image again.
    #[inline(always)]
    pub fn settled<const D: usize>(&self, space: &PeriodicBox<D>, mut corners: Corners<D>) -> Corners<D> {
        if let Shape::Tether { .. } = self.shape {
            corners[1] = corners[0] + space.nearest(corners[1] - corners[0]);
        }
        corners
    }

    /// The length or angle that the energy depends on, and its gradients. Where it has none, they are zero.
    #[inline(always)]
    pub fn coordinate<const D: usize>(&self, corners: &Corners<D>) -> (f64, Corners<D>) {
        let ([first, second, third, fourth], zero) = (*corners, Vector::ZERO);
        let per = |vector: Vector<D>, size: f64| if size > 0.0 { vector * size.recip() } else { zero };
        match self.shape {
            Shape::Bond { .. } | Shape::Tether { .. } | Shape::Images | Shape::Pair => {
                (length(second - first), [unit(first - second), unit(second - first), zero, zero])
            }
            Shape::Angle { .. } => {
                let (left, right) = (first - second, third - second);
                // Each end's gradient is 1 over its arm, away from the other arm.
                let (aside, squares) =
                    ([across(right, left), across(left, right)], [left.square(), right.square()]);
                let areas = [0, 1].map(|k| (aside[k].square() * squares[k]).sqrt());
                let (theta, ends) =
                    (areas[0].atan2(left.dot(right)), [0, 1].map(|k| per(aside[k], areas[k]) * -1.0));
                (theta, [ends[0], (ends[0] + ends[1]) * -1.0, ends[1], zero])
            }
            Shape::Dihedral { .. } => {
                let (before, axis, after) = (second - first, third - second, fourth - third);
                let (front, back) = (cross(before, axis), cross(axis, after));
                let ends =
                    [per(front * -length(axis), front.square()), per(back * length(axis), back.square())];
                // The inner particles take the forces that balance the ends' force and torque.
                let shared = per(ends[0] * before.dot(axis) - ends[1] * after.dot(axis), axis.square());
                let phi = (length(axis) * before.dot(back)).atan2(front.dot(back));
                (phi, [ends[0], (ends[0] + shared) * -1.0, shared - ends[1], ends[1]])
            }
        }
    }

    /// The energy at a value of the coordinate, and its derivative.
    pub fn energy(&self, x: f64) -> (f64, f64) {
        match self.shape {
            Shape::Bond { k, r0: rest }
            | Shape::Tether { k, r0: rest }
            | Shape::Angle { k, theta0: rest } => (k / 2.0 * (x - rest).powi(2), k * (x - rest)),
            Shape::Dihedral { k, multiplicity, phase } => {
                let (sine, cosine) = (multiplicity * x - phase).sin_cos();
                (k * (1.0 + cosine), -k * multiplicity * sine)
            }
            Shape::Images | Shape::Pair => (0.0, 0.0),
        }
    }

    /// For an angle or dihedral whose members have these velocities, up to the time `limit` at most. The horizon stays
    /// clear of the points where the coordinate is singular.
    ///
    /// Both are the angle between two vectors, which changes no faster than the two turn.
    #[inline(always)]
    pub fn ramp<const D: usize>(&self, corners: &Corners<D>, velocities: &Corners<D>, limit: f64) -> Ramp {
        let arm = |k: usize| [corners[k + 1] - corners[k], velocities[k + 1] - velocities[k]];
        if let Shape::Dihedral { k, multiplicity, .. } = self.shape {
            // A triangle's normal is a parabola in time, with coefficients of these sizes.
            let normals = [0, 1].map(|k| {
                let ([a, da], [b, db]) = (arm(k), arm(k + 1));
                [cross(a, b), cross(a, db) + cross(da, b), cross(da, db)].map(length)
            });
            let horizon = normals
                .iter()
                .fold(limit, |h, n| h.min(n[0] / (6.0 * n[1])).min((n[0] / (12.0 * n[2])).sqrt()));
            let turning =
                |n: [f64; 3]| (n[1] + 2.0 * horizon * n[2]) / (n[0] - horizon * (n[1] + horizon * n[2]));
            return Ramp {
                horizon,
                start: k.abs() * multiplicity * (turning(normals[0]) + turning(normals[1])),
                growth: 0.0,
            };
        }
        let Shape::Angle { k, theta0 } = self.shape else { unreachable!("pairs have no ramp") };
        // An arm turns at its angular momentum, which is constant, over its squared length.
        let arms = [arm(0), arm(1)].map(|[a, da]| {
            let (square, along) = (a.square(), a.dot(da));
            (square, along.min(0.0), ((da * square - a * along).square() / square).sqrt())
        });
        let horizon = arms.iter().fold(limit, |h, &(square, along, _)| h.min(square / (4.0 * along.abs())));
        let turning: f64 =
            arms.iter().map(|&(square, along, spin)| spin / (square + 2.0 * along * horizon)).sum();
        Ramp {
            horizon,
            start: k * turning * (self.coordinate(corners).0 - theta0).abs(),
            growth: k * turning * turning,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn factors() -> [Factor; 3] {
        [
            Factor::new(&[0, 1], Shape::Bond { k: 3.0, r0: 1.0 }),
            Factor::new(&[0, 1, 2], Shape::Angle { k: 2.0, theta0: 2.0 }),
            Factor::new(&[0, 1, 2, 3], Shape::Dihedral { k: -1.5, multiplicity: 3.0, phase: 0.4 }),
        ]
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(2048))]
        #[test]
        fn gradients_are_derivatives_and_stay_below_their_ramp(
            corners in prop::array::uniform4(prop::array::uniform3(-1.0..1.0f64)),
            velocities in prop::array::uniform4(prop::array::uniform3(-1.0..1.0f64)),
            moving in 1..16usize,
            share in 0.0..1.0f64,
        ) {
            let corners = corners.map(Vector);
            let velocities = std::array::from_fn(|k| Vector(velocities[k]) * (moving >> k & 1) as f64);
            for factor in factors() {
                let at = |time: f64| {
                    let (x, gradients) = factor.coordinate(&std::array::from_fn(|k| corners[k] + velocities[k] * time));
                    let (energy, slope) = factor.energy(x);
                    (energy, slope * (0..4).map(|k| gradients[k].dot(velocities[k])).sum::<f64>())
                };
                let (slope, difference) = (at(0.0).1, (at(1e-7).0 - at(-1e-7).0) / 2e-7);
                prop_assert!((slope - difference).abs() < 1e-5 * (1.0 + slope.abs()), "{slope} is not {difference}");
                if factor.members().len() > 2 {
                    let Ramp { horizon, start, growth } = factor.ramp(&corners, &velocities, 1.0);
                    prop_assert!(at(share * horizon).1.abs() <= (start + growth * share * horizon) * (1.0 + 1e-9));
                }
            }
        }
    }
}
