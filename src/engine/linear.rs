//! Arithmetic on vectors of any length. The order of sums is fixed, so every instruction set gives the same bits.

use rand_distr::{Distribution, StandardNormal};

use super::Random;
use super::machine::widest;

/// From this length on, the call into wider instructions pays.
const LONG: usize = 32;

/// A dot product in `LANES` partial sums, which the compiler turns into vectors.
#[inline(always)]
pub fn dot_in<const LANES: usize>(a: &[f64], b: &[f64]) -> f64 {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_groups.iter().zip(b_groups) {
        for k in 0..LANES {
            sums[k] += a[k] * b[k];
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Of two vectors of one length.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    #[inline(never)]
    fn long(a: &[f64], b: &[f64]) -> f64 {
        widest!(_simd => dot_in::<16>(a, b))
    }
    if a.len() < LONG { dot_in::<2>(a, b) } else { long(a, b) }
}

#[inline(always)]
pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

/// Adds `factor` times `step` to `sum`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f64], factor: f64, step: &[f64]) {
    #[inline(always)]
    fn plain(sum: &mut [f64], factor: f64, step: &[f64]) {
        sum.iter_mut().zip(step).for_each(|(sum, step)| *sum += factor * step);
    }
    #[inline(never)]
    fn long(sum: &mut [f64], factor: f64, step: &[f64]) {
        widest!(_simd => plain(sum, factor, step));
    }
    if sum.len() < LONG { plain(sum, factor, step) } else { long(sum, factor, step) }
}

#[inline(always)]
pub fn scale(a: &mut [f64], factor: f64) {
    for entry in a {
        *entry *= factor;
    }
}

#[inline(always)]
pub fn normal(random: &mut Random) -> f64 {
    StandardNormal.sample(random)
}

pub fn fill_normal(a: &mut [f64], random: &mut Random) {
    // A copy, which can stay in registers.
    let mut own = random.clone();
    a.fill_with(|| normal(&mut own));
    *random = own;
}

pub fn normals(length: usize, random: &mut Random) -> Vec<f64> {
    (0..length).map(|_| normal(random)).collect()
}
