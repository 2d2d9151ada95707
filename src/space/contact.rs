//! When two spheres touch.

use super::Vector;

/// The time at which a sphere moving with `velocity` comes within `distance` of one at rest at
/// `separation`, or infinity if it never does. `inverse_square` is `1 / |velocity|^2`.
///
/// A pair that rounding has left just inside `distance` collides at once if it approaches and is free to go
/// if it recedes, so an overlap cannot grow.
#[inline(always)]
pub fn contact_time<const D: usize>(
    separation: Vector<D>,
    velocity: Vector<D>,
    inverse_square: f64,
    distance: f64,
) -> f64 {
    let closest_time = separation.dot(velocity) * inverse_square;
    // The miss distance as a vector: |r|^2 - (r.v)^2 / |v|^2 would cancel badly after a long flight.
    let depth = distance * distance - (separation - velocity * closest_time).square();
    let time = closest_time - (depth.abs() * inverse_square).sqrt();
    let time = if time > 0.0 { time } else { 0.0 };
    if (closest_time > 0.0) & (depth > 0.0) { time } else { f64::INFINITY }
}
