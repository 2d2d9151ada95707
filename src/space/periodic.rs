//! The periodic box, and points in it as 64-bit fractions of its sides.
//!
//! Integer points are equally precise everywhere, and wrap for free: the minimum image of a difference is
//! its value as a signed integer.

use crate::engine::Vector;
use crate::engine::machine::truncate;

/// One side of the box, in units of a point's coordinate.
const TURN: f64 = 18_446_744_073_709_551_616.0;
/// Steps are computed this many bits coarser than a coordinate, so that one step may span several sides.
const HEADROOM: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Point<const D: usize>(pub [u64; D]);

impl<const D: usize> Point<D> {
    /// Its coordinates as fractions of the sides, from -1/2 to 1/2.
    #[inline(always)]
    pub fn fractions(self) -> Vector<D> {
        Vector::from_fn(|a| self.0[a] as i64 as f64 * TURN.recip())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct PeriodicBox<const D: usize> {
    sides: Vector<D>,
    tick: Vector<D>,
    steps_per_length: Vector<D>,
}

impl<const D: usize> PeriodicBox<D> {
    pub fn new(sides: Vector<D>) -> Self {
        let steps = TURN / f64::from(1 << HEADROOM);
        Self { sides, tick: sides * TURN.recip(), steps_per_length: Vector::from_fn(|a| steps / sides[a]) }
    }

    #[inline(always)]
    pub fn sides(&self) -> Vector<D> {
        self.sides
    }

    /// The whole number of sides along each axis that comes closest to `vector`.
    #[inline(always)]
    pub fn image(&self, vector: Vector<D>) -> Vector<D> {
        // Adding this and taking it away rounds to a whole number, with any instruction set.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let per_side = self.steps_per_length * (f64::from(1 << HEADROOM) / TURN);
        Vector::from_fn(|a| (vector[a] * per_side[a] + ROUNDER - ROUNDER) * self.sides[a])
    }

    /// The shortest of a separation's images.
    #[inline(always)]
    pub fn nearest(&self, separation: Vector<D>) -> Vector<D> {
        separation - self.image(separation)
    }

    pub fn volume(&self) -> f64 {
        self.sides.0.iter().product()
    }

    /// The side of the volume that each of `n` particles has to itself.
    pub fn spacing(&self, n: usize) -> f64 {
        (self.volume() / n as f64).powf((D as f64).recip())
    }

    /// The point at a finite position, which may lie outside the box.
    pub fn point(&self, position: Vector<D>) -> Point<D> {
        Point(std::array::from_fn(|a| {
            let fraction = position[a].rem_euclid(self.sides[a]) / self.sides[a];
            // Through u128, so that a fraction that rounded up to 1 wraps to 0.
            (fraction * TURN) as u128 as u64
        }))
    }

    /// The position of a point, in `[0, side)` on each axis.
    pub fn position(&self, point: Point<D>) -> Vector<D> {
        Vector::from_fn(|a| (point.0[a] as f64 * self.tick[a]).min(self.sides[a].next_down()))
    }

    /// The vector from `from` to the nearest image of `to`.
    #[inline(always)]
    pub fn separation(&self, from: Point<D>, to: Point<D>) -> Vector<D> {
        Vector::from_fn(|a| to.0[a].wrapping_sub(from.0[a]) as i64 as f64 * self.tick[a])
    }

    /// Moves a point by less than seven sides. Also returns how often it wrapped on each axis.
    #[inline(always)]
    pub fn translate(&self, point: Point<D>, step: Vector<D>) -> (Point<D>, [i64; D]) {
        self.translate_along(point, step, None)
    }

    /// `translate`, for a step that is known to be zero off `axis`, if that is given.
    #[inline(always)]
    pub fn translate_along(
        &self,
        mut point: Point<D>,
        step: Vector<D>,
        axis: Option<usize>,
    ) -> (Point<D>, [i64; D]) {
        let mut wraps = [0; D];
        for a in axis.map_or(0..D, |a| a..a + 1) {
            let steps = truncate(step[a] * self.steps_per_length[a]);
            wraps[a] = ((point.0[a] >> HEADROOM) as i64).wrapping_add(steps) >> (64 - HEADROOM);
            point.0[a] = point.0[a].wrapping_add((steps as u64) << HEADROOM);
        }
        (point, wraps)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn a_step_is_the_change_of_the_unwrapped_position(
            side in 1.0..1e3f64, start in -3.0..3.0f64, step in -6.9..6.9f64,
        ) {
            let space = PeriodicBox::new(Vector([side]));
            let from = space.point(Vector([start * side]));
            let (to, wraps) = space.translate(from, Vector([step * side]));
            let (before, after) = (space.position(from)[0], space.position(to)[0]);
            prop_assert!((0.0..side).contains(&after));
            prop_assert!((after + wraps[0] as f64 * side - before - step * side).abs() < 1e-14 * side);
        }
    }

    #[test]
    fn positions_at_the_edge_stay_inside() {
        let space = PeriodicBox::new(Vector([3.0]));
        assert_eq!(space.point(Vector([-1e-30])), Point([0]));
        assert!(space.position(Point([u64::MAX]))[0] < 3.0);
    }
}
