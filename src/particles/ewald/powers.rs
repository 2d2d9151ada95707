//! The vector kernel that sums an inverse power over a list of pairs.

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use super::DEPTH;
use crate::engine::machine::vectorized;

/// Pairs are evaluated this many at once.
pub const CHUNK: usize = 16;

/// The weighted sum of (length / r)^exponent over the pairs inside `cutoff`, less the smooth part that has these
/// Taylor coefficients.
pub fn power_sum(chunks: (&[[f64; CHUNK]], &[[f64; CHUNK]]), shape: (f64, f64, f64), taylor: &[f64]) -> f64 {
    vectorized!(simd => power_sum_with(simd, chunks, shape, taylor))
}

#[inline(always)]
fn power_sum_with<S: Simd>(
    simd: S,
    (squares, weights): (&[[f64; CHUNK]], &[[f64; CHUNK]]),
    (length, exponent, cutoff): (f64, f64, f64),
    taylor: &[f64],
) -> f64 {
    const QUADS: usize = CHUNK / 4;
    let (zero, one, whole) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, 1.0), exponent as u32);
    let mut sum = zero;
    for (squares, weights) in squares.iter().zip(weights) {
        let (mut x, mut power, mut base) = ([zero; QUADS], [one; QUADS], [zero; QUADS]);
        for q in 0..QUADS {
            x[q] = f64x4::from_slice(simd, &squares[4 * q..][..4]) * (length * length).recip();
            base[q] = one / x[q];
            if exponent.fract() != 0.0 {
                power[q] = f64x4::load_array(simd, base[q].to_array().map(|base| base.powf(exponent / 2.0)));
            } else if whole % 2 == 1 {
                power[q] = base[q].sqrt();
            }
        }
        let mut bits = if exponent.fract() == 0.0 { whole / 2 } else { 0 };
        while bits > 0 {
            for q in 0..QUADS {
                power[q] = if bits % 2 == 1 { power[q] * base[q] } else { power[q] };
                base[q] = base[q] * base[q];
            }
            bits /= 2;
        }
        // Even and odd terms apart, so that eight products are under way at once.
        let (mut even, mut odd, mut y, mut y_square) = ([zero; QUADS], [zero; QUADS], x, x);
        for q in 0..QUADS {
            y[q] = f64x4::splat(simd, DEPTH / 2.0) - x[q];
            y_square[q] = y[q] * y[q];
        }
        for &[a, b] in taylor.as_chunks().0.iter().rev() {
            for q in 0..QUADS {
                even[q] = even[q].mul_add(y_square[q], a);
                odd[q] = odd[q].mul_add(y_square[q], b);
            }
        }
        for q in 0..QUADS {
            let inside = f64x4::from_slice(simd, &squares[4 * q..][..4]).simd_lt(cutoff * cutoff);
            let term =
                (power[q] - odd[q].mul_add(y[q], even[q])) * f64x4::from_slice(simd, &weights[4 * q..][..4]);
            sum += inside.select(term, zero);
        }
    }
    sum.reduce_sum()
}
