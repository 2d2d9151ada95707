//! When two spheres touch.

use crate::engine::Vector;

/// A velocity, with what contact times need of it.
#[derive(Clone, Copy, Debug)]
pub struct Ray<const D: usize> {
    pub velocity: Vector<D>,
    square: f64,
    pub inverse_square: f64,
    /// Set if the velocity is +1 along this axis. As a constant, it lets the compiler drop the other axes.
    pub axis: Option<usize>,
}

impl<const D: usize> Ray<D> {
    #[inline(always)]
    pub fn new(velocity: Vector<D>) -> Self {
        Self { velocity, square: velocity.square(), inverse_square: velocity.square().recip(), axis: None }
    }

    #[inline(always)]
    pub fn along(axis: usize) -> Self {
        Self { velocity: Vector::along(axis, 1.0), square: 1.0, inverse_square: 1.0, axis: Some(axis) }
    }

    /// Whether the velocity may have a component along `axis`.
    #[inline(always)]
    pub fn moves_along(&self, axis: usize) -> bool {
        self.axis.is_none() || self.axis == Some(axis)
    }

    /// The displacement in `time`.
    #[inline(always)]
    pub fn step(&self, time: f64) -> Vector<D> {
        Vector::from_fn(|a| if self.moves_along(a) { self.velocity[a] * time } else { 0.0 })
    }

    /// When and how a sphere with this velocity comes within `distance` of one at rest at `separation`.
    ///
    /// A pair that rounding has left just inside `distance` collides at once if it approaches and is free to
    /// go if it recedes, so an overlap cannot grow.
    #[inline(always)]
    pub fn contact(&self, separation: Vector<D>, distance: f64) -> Contact<D> {
        let (r, v) = (separation, self.velocity);
        // From the cross product: |r|^2 |v|^2 - (r . v)^2 would cancel badly at the start of a long flight.
        let cross = |a: usize, b: usize| (r[a] * v[b] - r[b] * v[a]).powi(2);
        let miss = match (self.axis, D) {
            (Some(axis), 2) => r[1 - axis].powi(2),
            (Some(axis), _) => r[(axis + 1) % D].powi(2) + r[(axis + 2) % D].powi(2),
            (None, 2) => cross(0, 1),
            (None, _) => cross(0, 1) + cross(0, D - 1) + cross(1, D - 1),
        };
        let (ahead, depth) =
            (self.axis.map_or(r.dot(v), |axis| r[axis]), distance * distance * self.square - miss);
        let approach = depth.abs().sqrt();
        let time = (ahead - approach) * self.inverse_square;
        let time = if time > 0.0 { time } else { 0.0 };
        let meets = (if ahead < depth { ahead } else { depth }) > 0.0;
        // Written so that little waits for the square root.
        let (back, closest) = (v * self.inverse_square, r - v * (ahead * self.inverse_square));
        Contact {
            time: if meets { time } else { f64::INFINITY },
            normal: closest + back * approach,
            approach,
        }
    }
}

/// The end of a flight. The other fields mean nothing if `time` is infinite.
#[derive(Clone, Copy, Debug)]
pub struct Contact<const D: usize> {
    /// Infinity for a miss.
    pub time: f64,
    /// The separation at that time.
    pub normal: Vector<D>,
    /// The dot product of `normal` and the velocity.
    pub approach: f64,
}
