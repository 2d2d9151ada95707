//! One bonded factor: its energy, its gradients, and bounds on how fast it can change.

use crate::space::{PeriodicBox, Point, Vector};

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
    /// The Coulomb energy of an excluded pair with each other's further images. The Ewald sum has it already, so it is
    /// a factor only for the samplers that use none.
    Images,
}

#[derive(Clone, Copy, Debug)]
pub struct Factor {
    members: [u32; 4],
    size: u8,
    pub shape: Shape,
}

/// Where a factor's particles are from its first.
pub type Corners<const D: usize> = [Vector<D>; 4];

/// A bound on the size of the energy's slope, as one particle goes up to `horizon` in any direction: `start`, plus
/// `growth` times the distance.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub horizon: f64,
    pub start: f64,
    pub growth: f64,
}

fn length<const D: usize>(vector: Vector<D>) -> f64 {
    vector.square().sqrt()
}

/// The part of `vector` that is perpendicular to `axis`.
fn across<const D: usize>(vector: Vector<D>, axis: Vector<D>) -> Vector<D> {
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

    /// The length or angle that the energy depends on, and its gradients. Where it has none, they are zero.
    pub fn coordinate<const D: usize>(&self, corners: &Corners<D>) -> (f64, Corners<D>) {
        let ([first, second, third, fourth], zero) = (*corners, Vector::ZERO);
        let per = |vector: Vector<D>, size: f64| if size > 0.0 { vector * size.recip() } else { zero };
        match self.shape {
            Shape::Bond { .. } | Shape::Images => {
                (length(second - first), [unit(first - second), unit(second - first), zero, zero])
            }
            Shape::Angle { .. } => {
                let (left, right) = (first - second, third - second);
                let ends = [(left, right), (right, left)]
                    .map(|(own, other)| per(unit(across(other, own)), length(own)) * -1.0);
                let theta = (length(across(right, left)) * length(left)).atan2(left.dot(right));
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
            Shape::Bond { k, r0: rest } | Shape::Angle { k, theta0: rest } => {
                (k / 2.0 * (x - rest).powi(2), k * (x - rest))
            }
            Shape::Dihedral { k, multiplicity, phase } => {
                let (sine, cosine) = (multiplicity * x - phase).sin_cos();
                (k * (1.0 + cosine), -k * multiplicity * sine)
            }
            Shape::Images => (0.0, 0.0),
        }
    }

    /// For an angle or dihedral whose coordinate is `x`, as the member at `place` moves no further than `limit`. The
    /// horizon stays clear of the points where the coordinate is singular.
    pub fn ramp<const D: usize>(&self, corners: &Corners<D>, (place, x): (usize, f64), limit: f64) -> Ramp {
        let distance = |a: usize, b: usize| length(corners[a] - corners[b]);
        if let Shape::Dihedral { k, multiplicity, .. } = self.shape {
            // The angle is between two triangles. Each turns no faster than 1 over the height of the moving corner
            // above its other side, which does not move.
            let height = |first: usize| {
                let [a, b] = [1, 2].map(|step| corners[first + (place + 3 - first + step) % 3]);
                if (first..first + 3).contains(&place) {
                    length(across(corners[place] - a, b - a))
                } else {
                    f64::INFINITY
                }
            };
            let heights = [height(0), height(1)];
            let horizon = limit.min(heights[0].min(heights[1]) / 4.0);
            let turning: f64 = heights.iter().map(|height| (height - horizon).recip()).sum();
            return Ramp { horizon, start: k.abs() * multiplicity * turning, growth: 0.0 };
        }
        let Shape::Angle { k, theta0 } = self.shape else { unreachable!("pairs have no ramp") };
        // At an end, the angle's gradient is 1 over the arm. At the vertex, it is the far side over both arms.
        let arms = if place == 1 { [distance(0, 1), distance(2, 1)] } else { [distance(place, 1); 2] };
        let horizon = limit.min(arms[0].min(arms[1]) / 4.0);
        let turning =
            if place == 1 { distance(0, 2) / (arms[1] - horizon) } else { 1.0 } / (arms[0] - horizon);
        Ramp { horizon, start: k * turning * (x - theta0).abs(), growth: k * turning * turning }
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
            direction in prop::array::uniform3(-1.0..1.0f64),
            share in 0.0..1.0f64,
        ) {
            let (corners, direction) = (corners.map(Vector), unit(Vector(direction)));
            let places = |one: Factor| (0..one.members().len()).map(move |place| (one, place));
            for (factor, place) in factors().into_iter().flat_map(places) {
                let at = |travel: f64| {
                    let mut moved = corners;
                    moved[place] += direction * travel;
                    let (x, gradients) = factor.coordinate(&moved);
                    (x, factor.energy(x).0, gradients[place] * factor.energy(x).1)
                };
                let (slope, difference) = (at(0.0).2.dot(direction), (at(1e-7).1 - at(-1e-7).1) / 2e-7);
                prop_assert!((slope - difference).abs() < 1e-5 * (1.0 + slope.abs()), "{slope} is not {difference}");
                if factor.members().len() > 2 {
                    let Ramp { horizon, start, growth } = factor.ramp(&corners, (place, at(0.0).0), 1.0);
                    prop_assert!(length(at(share * horizon).2) <= (start + growth * share * horizon) * (1.0 + 1e-9));
                }
            }
        }
    }
}
