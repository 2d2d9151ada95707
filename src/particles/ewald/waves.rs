//! The standing waves of a box, up to a wavenumber.
//!
//! Each is a product of one cosine or sine per axis. They are listed in rows along the first axis, so that sums over
//! them are vector operations on real numbers.

use std::f64::consts::TAU;

use fearless_simd::f64x4;
use fearless_simd::prelude::*;

use crate::engine::machine::vectorized;
use crate::space::{Point, Vector};

/// The waves that differ only along the first axis. They are `quads` vectors of four, from the vector `start`.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Which factor they have along the second and third axis.
    pub factors: [usize; 2],
    pub start: usize,
    pub quads: usize,
}

/// With `SINES`, the factors along an axis are 1, cos x, sin x, cos 2x, and so on. Without, they are 1, cos x, cos 2x.
#[derive(Clone, Debug)]
pub struct Waves<const D: usize, const SINES: bool> {
    /// The lowest wavenumber along each axis.
    pub lowest: Vector<D>,
    /// The number of factors along each axis; along the first, a multiple of four.
    pub lengths: [usize; 3],
    pub rows: Vec<Row>,
    /// The number of vectors of four in all rows.
    pub quads: usize,
}

/// Calls `visit(m, cos(m angle), sin(m angle))` for m below `count`.
#[inline(always)]
pub fn harmonics(angle: f64, count: usize, mut visit: impl FnMut(usize, f64, f64)) {
    let ((sine, cosine), mut now) = (angle.sin_cos(), (1.0, 0.0));
    for m in 0..count {
        visit(m, now.0, now.1);
        now = (now.0 * cosine - now.1 * sine, now.1 * cosine + now.0 * sine);
    }
}

impl<const D: usize, const SINES: bool> Waves<D, SINES> {
    /// All waves up to `k_max`, and a few more that fill up the rows.
    pub fn new(sides: Vector<D>, k_max: f64) -> Self {
        let lowest = Vector::from_fn(|a| TAU / sides[a]);
        let factors = |a: usize, square: f64| {
            if a < D { (square.sqrt() / lowest[a]) as usize * if SINES { 2 } else { 1 } + 1 } else { 1 }
        };
        let used = |a: usize, factor: usize| {
            if a < D { (Self::order(factor) as f64 * lowest[a]).powi(2) } else { 0.0 }
        };
        let mut lengths: [usize; 3] = std::array::from_fn(|a| factors(a, k_max * k_max));
        lengths[0] = lengths[0].next_multiple_of(4);
        let (mut rows, mut start) = (Vec::new(), 0);
        for z in 0..lengths[2] {
            for y in 0..lengths[1] {
                let rest = k_max * k_max - used(1, y) - used(2, z);
                if rest >= 0.0 {
                    rows.push(Row { factors: [y, z], start: 0, quads: factors(0, rest).div_ceil(4) });
                }
            }
        }
        // Rows of one length in a run make the loops over them predictable.
        rows.sort_by_key(|row| row.quads);
        for row in &mut rows {
            (row.start, start) = (start, start + row.quads);
        }
        Self { lowest, lengths, rows, quads: start }
    }

    fn order(factor: usize) -> usize {
        if SINES { factor.div_ceil(2) } else { factor }
    }

    /// For each wave, `kernel(k^2)` times the number of wave vectors that differ from its own by signs.
    pub fn weights(&self, kernel: impl Fn(f64) -> f64) -> Vec<[f64; 4]> {
        // The waves of one vector share the kernel's value, which is slow to compute.
        let [across, along, up] = self.lengths.map(|length| Self::order(length - 1) + 1);
        let mut known = vec![None; across * along * up];
        let mut weight = |factors: [usize; 3]| {
            let orders = factors.map(Self::order);
            *known[(orders[2] * along + orders[1]) * across + orders[0]].get_or_insert_with(|| {
                let square = Vector::<D>::from_fn(|a| orders[a] as f64 * self.lowest[a]).square();
                kernel(square) * f64::from(1 << orders.iter().filter(|&&order| order > 0).count())
            })
        };
        let quads = self.rows.iter().flat_map(|row| (0..row.quads).map(|quad| (quad, row.factors)));
        quads.map(|(quad, [y, z])| std::array::from_fn(|k| weight([4 * quad + k, y, z]))).collect()
    }
}

impl<const D: usize> Waves<D, true> {
    /// Adds to the amplitude of each wave its values at `B` points, each times a weight. `room` is scratch space.
    pub fn add<const B: usize>(
        &self,
        sources: [(Point<D>, f64); B],
        amplitudes: &mut [[f64; 4]],
        room: &mut Vec<f64>,
    ) {
        vectorized!(simd => self.add_with(simd, sources, amplitudes, room));
    }

    #[inline(always)]
    fn add_with<S: Simd, const B: usize>(
        &self,
        simd: S,
        sources: [(Point<D>, f64); B],
        amplitudes: &mut [[f64; 4]],
        room: &mut Vec<f64>,
    ) {
        let [across, along, up] = self.lengths.map(|length| B * length);
        room.resize(across + along + up, 0.0);
        let (first, rest) = room.split_at_mut(across);
        let (second, third) = rest.split_at_mut(along);
        let first = first.as_chunks_mut::<4>().0.as_chunks_mut::<B>().0;
        let (second, third) = (second.as_chunks_mut::<B>().0, third.as_chunks_mut::<B>().0);
        for (b, (point, weight)) in sources.into_iter().enumerate() {
            third[0][b] = weight;
            for a in 0..D {
                let mut put = |factor: usize, value: f64| match a {
                    _ if factor >= self.lengths[a] => {}
                    0 => first[factor / 4][b][factor % 4] = value,
                    1 => second[factor][b] = value,
                    _ => third[factor][b] = value * weight,
                };
                let angle = point.0[a] as i64 as f64 * (TAU * 0.5f64.powi(64));
                harmonics(angle, self.lengths[a] / 2 + 1, |m, cosine, sine| {
                    put((2 * m).saturating_sub(1), cosine);
                    put(if m == 0 { usize::MAX } else { 2 * m }, sine);
                });
            }
        }
        for &Row { factors: [y, z], start, quads } in &self.rows {
            let mut scales = [f64x4::splat(simd, 0.0); B];
            for b in 0..B {
                scales[b] = f64x4::splat(simd, second[y][b] * third[z][b]);
            }
            for (amplitude, factors) in amplitudes[start..start + quads].iter_mut().zip(&*first) {
                let mut sum = f64x4::load_array_ref(simd, amplitude);
                for b in 0..B {
                    sum = f64x4::load_array_ref(simd, &factors[b]).mul_add(scales[b], sum);
                }
                sum.store_array(amplitude);
            }
        }
    }
}

/// The sum over the waves of the product of three arrays.
pub fn contract(weights: &[[f64; 4]], first: &[[f64; 4]], second: &[[f64; 4]]) -> f64 {
    vectorized!(simd => contract_with(simd, weights, first, second))
}

#[inline(always)]
fn contract_with<S: Simd>(simd: S, weights: &[[f64; 4]], first: &[[f64; 4]], second: &[[f64; 4]]) -> f64 {
    let mut sums = [f64x4::splat(simd, 0.0); 2];
    for ((weight, a), b) in weights.iter().zip(first).zip(second) {
        let product = f64x4::load_array_ref(simd, weight) * f64x4::load_array_ref(simd, a);
        sums = [sums[1], product.mul_add(f64x4::load_array_ref(simd, b), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}
