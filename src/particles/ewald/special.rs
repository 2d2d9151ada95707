//! The functions that split an inverse power.

use std::f64::consts::PI;

/// The integral of t^(a - 1) exp(-x t) from 0 to 1, by its series of positive terms.
fn lower(a: f64, x: f64) -> f64 {
    let (mut term, mut sum, mut k) = (a.recip(), 0.0, a);
    while term > 1e-17 * sum {
        sum += term;
        k += 1.0;
        term *= x / k;
    }
    sum * (-x).exp()
}

/// The smooth part of x^-a: the integral of t^(a - 1) exp(-x t) / Gamma(a) from 0 to 1.
pub fn smooth(a: f64, x: f64) -> f64 {
    lower(a, x) / libm::tgamma(a)
}

/// The Taylor coefficients of `smooth` in powers of `middle - x`, good to rounding from 0 to twice `middle`. Their
/// number is even.
pub fn taylor(a: f64, middle: f64) -> Vec<f64> {
    let (mut coefficients, mut factor) = (Vec::new(), libm::tgamma(a).recip());
    for n in 0.. {
        let coefficient = factor * lower(a + f64::from(n), middle);
        if n % 2 == 0 && f64::from(n) > middle && coefficient * middle.powi(n) < 1e-14 * smooth(a, 0.0) {
            break;
        }
        coefficients.push(coefficient);
        factor /= f64::from(n + 1);
    }
    coefficients
}

/// The Fourier transform of `smooth(a, r^2)` in `dimension` dimensions, as a function of k^2 / 4.
///
/// It is a multiple of the exponential integral `E_nu`. At k = 0 its continuation in nu holds for Coulomb too, where it
/// gives the energy of the neutralising background.
pub fn transform(a: f64, dimension: usize) -> impl Fn(f64) -> f64 {
    // With t = 1 + exp(w), the integrand of E_nu is analytic and bounded for |Im w| < pi / 2, so the error of the
    // trapezoidal rule is of the order exp(-pi^2 / STEP).
    const STEP: f64 = 0.25;
    let half = dimension as f64 / 2.0;
    let (nu, scale) = (a - half + 1.0, PI.powf(half) / libm::tgamma(a));
    let node = |k: i32| (f64::from(k) * STEP).exp();
    let nodes: Vec<(f64, f64)> =
        (-144..160).map(node).map(|e| (1.0 + e, STEP * e * (1.0 + e).powf(-nu))).collect();
    move |y| {
        let terms = nodes
            .iter()
            .take_while(|node| y * (node.0 - 1.0) < 40.0)
            .map(|(t, weight)| weight * (-y * t).exp());
        scale
            * match (y == 0.0, nu == 0.0) {
                (true, _) => (nu - 1.0).recip(),
                (_, true) => (-y).exp() / y,
                _ => terms.sum(),
            }
    }
}
