//! A unit charge smeared over a ball, with a density proportional to (1 - (r / radius)^2)^7.
//!
//! Outside the ball its field is that of the point, so their difference has a finite range. Its waves die off quickly.

use std::f64::consts::PI;

use crate::engine::{Vector, offsets};

const POWER: usize = 7;
/// 4 pi times the density at the centre, for the radius 1: 17!! / (2^7 7!).
pub const PEAK: f64 = 34_459_425.0 / 645_120.0;
/// The enclosed charge over r^3, in powers of r^2.
pub const FIELD: [f64; POWER + 1] = {
    let (mut terms, mut k, mut binomial) = ([0.0; POWER + 1], 0, 1.0);
    while k <= POWER {
        terms[k] = PEAK * binomial / (2 * k + 3) as f64;
        binomial *= -((POWER - k) as f64) / (k + 1) as f64;
        k += 1;
    }
    terms
};
/// No norm of the Hessian of the point less its cloud is above this over r^3. The product is largest at r^2 = 1 / 15,
/// where it is 2.1034.
pub const STIFFEST: f64 = 2.104;

#[derive(Clone, Copy, Debug)]
pub struct Cloud {
    pub radius: f64,
    inverse: f64,
}

impl Cloud {
    pub fn new(radius: f64) -> Self {
        Self { radius, inverse: radius.recip() }
    }

    /// The cloud's field over the distance. It falls.
    #[inline(always)]
    pub fn field(self, square: f64) -> f64 {
        let x = square * (self.inverse * self.inverse);
        if x < 1.0 {
            // Even and odd terms apart, so that two products are under way at once.
            let half = |first: usize| {
                [4, 2, 0].iter().fold(FIELD[first + 6], |sum, k| sum * (x * x) + FIELD[first + k])
            };
            (half(0) + x * half(1)) * self.inverse.powi(3)
        } else {
            (square * square.sqrt()).recip()
        }
    }

    /// 4 pi times the density. It falls.
    pub fn density(self, square: f64) -> f64 {
        PEAK * (1.0 - square / self.radius.powi(2)).max(0.0).powi(POWER as i32) / self.radius.powi(3)
    }

    /// The Fourier transform of the density: `17!! j_8(z) / z^8`, with z = k radius.
    pub fn transform(self, k: f64) -> f64 {
        let (z, order) = (k * self.radius, POWER + 1);
        if z < order as f64 {
            let terms = (1..40).scan(1.0, |term, n| {
                *term *= -z * z / (2 * n * (2 * (order + n) + 1)) as f64;
                Some(*term)
            });
            return 1.0 + terms.sum::<f64>();
        }
        // Beyond its order, a Bessel function's upward recurrence is stable.
        let (mut lower, mut bessel, mut scale) = (z.cos() / z, z.sin() / z, 1.0);
        for n in 0..order {
            (lower, bessel) = (bessel, (2 * n + 1) as f64 / z * bessel - lower);
            scale *= (2 * n + 3) as f64 / z;
        }
        scale * bessel
    }

    /// A bound on the field of the cloud's waves above `k_max`, anywhere in a periodic box.
    pub fn omitted<const D: usize>(self, sides: Vector<D>, k_max: f64) -> f64 {
        let (lowest, volume) =
            (Vector::<D>::from_fn(|a| 2.0 * PI / sides[a]), sides.0.iter().product::<f64>());
        let corner = lowest.square().sqrt() / 2.0;
        let end = 2.5 * k_max.max((POWER + 2) as f64 / self.radius) + 2.0 * corner;
        // Along a unit vector u, the waves sum to no more than their sizes times |cos(k, u)|. Cauchy and Schwarz bound
        // that by the sizes' second moments, which have no mixed terms.
        let mut moments = Vector::<D>::ZERO;
        for orders in offsets([0; D], lowest.0.map(|k| (end / k) as i32)) {
            let k = Vector::<D>::from_fn(|a| f64::from(orders[a]) * lowest[a]);
            if k.square() > k_max * k_max * (1.0 - 1e-12) && k.square() <= end * end {
                let (copies, size) =
                    (f64::from(1 << orders.iter().filter(|&&n| n > 0).count()), k.square().sqrt());
                moments +=
                    Vector::from_fn(|a| k[a] * k[a]) * (copies * self.transform(size).abs() / size.powi(3));
            }
        }
        let listed = 4.0 * PI / volume * (moments.0.iter().sum::<f64>() * moments.max()).sqrt();
        // Further out, z |j_8(z)| is below (1 - (8.5 / z)^2)^(-1/4) < 1.05, and the sum over the lattice is below an
        // integral that is moved in by its cells' corners.
        let (from, power) = (end - 2.0 * corner, POWER as f64);
        let envelope = 1.05 * 34_459_425.0 / (from * self.radius).powf(power + 2.0);
        listed + 2.0 / PI * envelope * (from + corner).powi(2) / power
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn field_transform_and_stiffness_are_those_of_the_density(
            radius in 0.1..10.0f64, x in 0.01..1.2f64, z in 0.01..60.0f64,
        ) {
            let (cloud, r) = (Cloud::new(radius), x * radius);
            let integral = |end: f64, weight: &dyn Fn(f64) -> f64| {
                let nodes = (0..4000).map(|k| (f64::from(k) + 0.5) * end / 4000.0);
                nodes.map(|r| r * r * cloud.density(r * r) * weight(r) * end / 4000.0).sum::<f64>()
            };
            prop_assert!((integral(r, &|_| 1.0) / r.powi(3) / cloud.field(r * r) - 1.0).abs() < 1e-6);
            let k = z / radius;
            prop_assert!((integral(radius, &|r| (k * r).sin() / (k * r)) - cloud.transform(k)).abs() < 1e-13);
            prop_assert!(2.0 + r.powi(3) * (cloud.density(r * r) - 2.0 * cloud.field(r * r)) <= STIFFEST);
        }
    }
}
