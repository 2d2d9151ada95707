//! Lifting rules: the velocity with which the particle that was hit carries on.
//!
//! A particle arrives with velocity `v` at a contact whose normal points at the other particle. Arrivals
//! have a density proportional to `v . normal`. Global balance holds if departures have the same density,
//! which each rule here ensures. `normal` need not be a unit vector: `inverse_square` is `1 / |normal|^2`.

use rand::RngExt;

use super::{Random, Variant, Vector};

/// The velocity of `other`, once `active` has met it with `v`, whose dot product with `normal` is `approach`.
/// Newtonian chains keep the `velocities` of all particles.
#[inline(always)]
pub fn onward<const D: usize>(
    variant: Variant,
    ([active, other], velocities): ([usize; 2], &mut [Vector<D>]),
    (v, approach): (Vector<D>, f64),
    (normal, inverse_square): (Vector<D>, f64),
    random: &mut Random,
) -> Vector<D> {
    match variant {
        Variant::Straight => v,
        Variant::Newtonian | Variant::Molecular => {
            let resting = velocities[other];
            let passed = transfer(approach - resting.dot(normal), normal, inverse_square);
            velocities[active] = v - passed;
            resting + passed
        }
        Variant::Reflective => reflect(v, normal, inverse_square),
        Variant::Forward => forward(v, normal, inverse_square, random),
    }
}

/// Reflective: keeps the component along the normal and reverses the rest.
#[inline(always)]
pub fn reflect<const D: usize>(v: Vector<D>, normal: Vector<D>, inverse_square: f64) -> Vector<D> {
    normal * (2.0 * inverse_square * v.dot(normal)) - v
}

/// Newtonian: the momentum passed on in an elastic collision of equal masses. The particles exchange their
/// components along the normal, so the second leaves along it as fast as the first arrived. `approach` is
/// the dot product of their relative velocity and the normal.
#[inline(always)]
pub fn transfer<const D: usize>(approach: f64, normal: Vector<D>, inverse_square: f64) -> Vector<D> {
    normal * inverse_square * approach
}

/// Forward: draws the angle to the normal afresh, and reverses the direction across it. For unit velocities
/// weighted by `v . normal`, the part across the normal is uniform in the unit ball of `D - 1` dimensions.
#[inline(always)]
pub fn forward<const D: usize>(
    v: Vector<D>,
    normal: Vector<D>,
    inverse_square: f64,
    random: &mut Random,
) -> Vector<D> {
    const { assert!(D == 2 || D == 3) };
    let uniform: f64 = random.random();
    let across_square = if D == 2 { uniform * uniform } else { uniform };
    let across = v - transfer(v.dot(normal), normal, inverse_square);
    // Head on, which has probability zero, leaves no direction to reverse.
    if across.square() < 1e-24 {
        return v;
    }
    normal * ((1.0 - across_square) * inverse_square).sqrt()
        - across * (across_square / across.square()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Streams;

    /// The mean cosine and squared cosine of departures, for arrivals weighted by their cosine.
    fn moments<const D: usize>(rule: impl Fn(Vector<D>, Vector<D>, &mut Random) -> Vector<D>) -> [f64; 2] {
        let random = &mut Streams::new(1, "", 0).open("test");
        let normal = Vector::<D>::direction(random) * 2.0;
        let (mut sums, mut count) = ([0.0; 2], 0.0);
        while count < 400_000.0 {
            let v = Vector::direction(random);
            if random.random::<f64>() < v.dot(normal) / 2.0 {
                let out = rule(v, normal, random);
                assert!((out.square() - 1.0).abs() < 1e-9);
                let cosine = out.dot(normal) / 2.0;
                sums = [sums[0] + cosine, sums[1] + cosine * cosine];
                count += 1.0;
            }
        }
        sums.map(|sum| sum / count)
    }

    fn check<const D: usize>(exact: [f64; 2]) {
        let reflected = moments::<D>(|v, normal, _| reflect(v, normal, 0.25));
        let redrawn = moments::<D>(|v, normal, random| forward(v, normal, 0.25, random));
        for found in [reflected, redrawn] {
            // Four standard errors: neither quantity has a deviation above 0.3.
            assert!((0..2).all(|k| (found[k] - exact[k]).abs() < 0.0019), "{found:?} is not {exact:?}");
        }
    }

    #[test]
    fn departures_balance_arrivals() {
        check::<2>([std::f64::consts::FRAC_PI_4, 2.0 / 3.0]);
        check::<3>([2.0 / 3.0, 0.5]);
    }
}
