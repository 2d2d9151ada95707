//! The standing waves of a box, up to a wavenumber.
//!
//! Each is a product of one cosine or sine per axis. Eight that differ only along the first axis make a vector, and
//! vectors are listed in runs along the second, so that sums over them are vector operations on real numbers.

use std::f64::consts::TAU;

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::Vector;
use crate::engine::machine::widest;
use crate::space::Point;

const LANES: usize = 8;
/// A number for each of eight waves. It fills one cache line, so that no vector straddles two.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct Octet([f64; LANES]);

impl Octet {
    pub fn flat(octets: &[Self]) -> &[f64] {
        bytemuck::cast_slice(octets)
    }

    pub fn flat_mut(octets: &mut [Self]) -> &mut [f64] {
        bytemuck::cast_slice_mut(octets)
    }
}

/// The waves whose factors are those of one block along the first axis, the first `count` along the second, and `z`
/// along the third.
#[derive(Clone, Copy, Debug)]
struct Run {
    block: usize,
    z: usize,
    start: usize,
    count: usize,
}

/// With `SINES`, the factors along an axis are 1, cos x, sin x, cos 2x, and so on. Without, they are 1, cos x, cos 2x.
#[derive(Clone, Debug)]
pub struct Waves<const D: usize, const SINES: bool> {
    /// The lowest wavenumber along each axis.
    pub lowest: Vector<D>,
    /// Where each axis's blocks of factors begin in a table of them all, and where that ends.
    edges: [usize; 4],
    /// For the factors of the longest axis: their orders, and their phases in turns.
    harmonics: Vec<[Octet; 2]>,
    runs: Vec<Run>,
    /// The number of vectors in all runs.
    pub octets: usize,
}

/// cos(2 pi turns), to rounding.
#[inline(always)]
fn cosine<S: Simd>(simd: S, turns: f64x8<S>) -> f64x8<S> {
    // The Taylor series of sin(2 pi u), for u up to a quarter.
    const TERMS: [f64; 11] = {
        let (mut terms, mut k) = ([TAU; 11], 1);
        while k < terms.len() {
            terms[k] = -terms[k - 1] * TAU * TAU / (2 * k * (2 * k + 1)) as f64;
            k += 1;
        }
        terms
    };
    let u = f64x8::splat(simd, 0.25) - (turns - turns.round_ties_even()).abs();
    let (square, mut sum) = (u * u, f64x8::splat(simd, TERMS[10]));
    for k in (0..10).rev() {
        sum = sum.mul_add(square, TERMS[k]);
    }
    sum * u
}

impl<const D: usize, const SINES: bool> Waves<D, SINES> {
    /// All waves up to `k_max`, and a few more that fill up the vectors.
    pub fn new(sides: Vector<D>, k_max: f64) -> Self {
        let lowest = Vector::from_fn(|a| TAU / sides[a]);
        let factors = |a: usize, square: f64| match (square < 0.0, a < D) {
            (true, _) => 0,
            (_, true) => (square.sqrt() / lowest[a]) as usize * if SINES { 2 } else { 1 } + 1,
            _ => 1,
        };
        let used = |a: usize, factor: usize| {
            if a < D { (Self::order(factor) as f64 * lowest[a]).powi(2) } else { 0.0 }
        };
        let blocks: [usize; 3] = std::array::from_fn(|a| factors(a, k_max * k_max).div_ceil(LANES));
        let (mut runs, mut start) = (Vec::new(), 0);
        for block in 0..blocks[0] {
            let rest = k_max * k_max - used(0, LANES * block);
            for z in 0..factors(2, rest) {
                let count = factors(1, rest - used(2, z));
                runs.push(Run { block, z, start, count });
                start += count;
            }
        }
        let harmonic = |factor: usize| {
            [
                Self::order(factor) as f64,
                if SINES && factor > 0 && factor.is_multiple_of(2) { -0.25 } else { 0.0 },
            ]
        };
        let harmonics = (0..blocks.into_iter().fold(0, usize::max)).map(|block| {
            [0, 1].map(|k| Octet(std::array::from_fn(|lane| harmonic(LANES * block + lane)[k])))
        });
        Self {
            lowest,
            edges: std::array::from_fn(|a| blocks[..a].iter().sum()),
            harmonics: harmonics.collect(),
            runs,
            octets: start,
        }
    }

    fn order(factor: usize) -> usize {
        if SINES { factor.div_ceil(2) } else { factor }
    }

    /// For each wave, `value` of its orders along the axes and of its wave vector.
    pub fn map(&self, mut value: impl FnMut([usize; 3], Vector<D>) -> f64) -> Vec<Octet> {
        let octets = self.runs.iter().flat_map(|run| (0..run.count).map(move |y| (run, y)));
        let mut one =
            |orders: [usize; 3]| value(orders, Vector::from_fn(|a| orders[a] as f64 * self.lowest[a]));
        octets
            .map(|(run, y)| {
                Octet(std::array::from_fn(|lane| one([LANES * run.block + lane, y, run.z].map(Self::order))))
            })
            .collect()
    }

    /// For each wave, `kernel(k^2)` times the number of wave vectors that differ from its own by signs.
    pub fn weights(&self, kernel: impl Fn(f64) -> f64) -> Vec<Octet> {
        // The waves of one vector share the kernel's value, which is slow to compute.
        let [across, along, up] =
            [0, 1, 2].map(|a| Self::order(LANES * (self.edges[a + 1] - self.edges[a]) - 1) + 1);
        let mut known = vec![None; across * along * up];
        self.map(|orders, k| {
            *known[(orders[2] * along + orders[1]) * across + orders[0]].get_or_insert_with(|| {
                kernel(k.square()) * f64::from(1 << orders.iter().filter(|&&order| order > 0).count())
            })
        })
    }

    /// Writes the factors at a point, whose coordinates are fractions of the sides; or their derivatives.
    #[inline(always)]
    fn factors<S: Simd, const SLOPES: bool>(&self, simd: S, at: Vector<D>, table: &mut [Octet]) {
        for a in 0..3 {
            let (turn, lowest) = if a < D { (at[a], self.lowest[a]) } else { (0.0, 0.0) };
            for (out, [orders, phases]) in
                table[self.edges[a]..self.edges[a + 1]].iter_mut().zip(&self.harmonics)
            {
                let orders = f64x8::load_array_ref(simd, &orders.0);
                let turns = orders.mul_add(turn, f64x8::load_array_ref(simd, &phases.0));
                if SLOPES { cosine(simd, turns + 0.25) * (orders * lowest) } else { cosine(simd, turns) }
                    .store_array(&mut out.0);
            }
        }
    }

    /// Adds to the amplitude of each wave its values at `B` points, each times a weight. `room` is scratch space.
    pub fn add<const B: usize>(
        &self,
        sources: [(Point<D>, f64); B],
        amplitudes: &mut [Octet],
        room: &mut Vec<Octet>,
    ) {
        widest!(simd => self.add_with(simd, sources, amplitudes, room));
    }

    #[inline(always)]
    fn add_with<S: Simd, const B: usize>(
        &self,
        simd: S,
        sources: [(Point<D>, f64); B],
        amplitudes: &mut [Octet],
        room: &mut Vec<Octet>,
    ) {
        let [_, second, third, size] = self.edges;
        room.resize(room.len().max(B * size), Octet::default());
        for b in 0..B {
            self.factors::<S, false>(simd, sources[b].0.fractions(), &mut room[b * size..]);
        }
        let flat = Octet::flat(room);
        for &Run { block, z, start, count } in &self.runs {
            let (mut scales, mut along) = ([f64x8::splat(simd, 0.0); B], [&flat[..0]; B]);
            for b in 0..B {
                let weight = sources[b].1 * flat[LANES * (b * size + third) + z];
                scales[b] = f64x8::load_array_ref(simd, &room[b * size + block].0) * weight;
                along[b] = &flat[LANES * (b * size + second)..][..count];
            }
            let amplitudes = &mut amplitudes[start..][..count];
            for y in 0..count {
                let mut sum = f64x8::load_array_ref(simd, &amplitudes[y].0);
                for b in 0..B {
                    sum = scales[b].mul_add(along[b][y], sum);
                }
                sum.store_array(&mut amplitudes[y].0);
            }
        }
    }

    /// The value and the gradient of the sum of the waves with these amplitudes, at `B` points whose coordinates are
    /// fractions of the sides. `room` is scratch space.
    pub fn evaluate<const B: usize>(
        &self,
        points: [Vector<D>; B],
        amplitudes: &[Octet],
        room: &mut Vec<Octet>,
    ) -> [(f64, Vector<D>); B] {
        widest!(simd => self.evaluate_with(simd, points, amplitudes, room))
    }

    #[inline(always)]
    fn evaluate_with<S: Simd, const B: usize>(
        &self,
        simd: S,
        points: [Vector<D>; B],
        amplitudes: &[Octet],
        room: &mut Vec<Octet>,
    ) -> [(f64, Vector<D>); B] {
        let ([_, second, third, size], zero) = (self.edges, f64x8::splat(simd, 0.0));
        room.resize(room.len().max(2 * B * size), Octet::default());
        for b in 0..B {
            self.factors::<S, false>(simd, points[b], &mut room[2 * b * size..]);
            self.factors::<S, true>(simd, points[b], &mut room[(2 * b + 1) * size..]);
        }
        let (flat, mut sums) = (Octet::flat(room), [[zero; 4]; B]);
        let mut along = [[&flat[..0]; 2]; B];
        for b in 0..B {
            along[b] =
                [0, 1].map(|k| &flat[LANES * ((2 * b + k) * size + second)..][..LANES * (third - second)]);
        }
        for &Run { block, z, start, count } in &self.runs {
            let (amplitudes, mut run) = (&amplitudes[start..][..count], [[zero; 2]; B]);
            assert!(count <= LANES * (third - second), "so that the loop checks no index");
            for y in 0..count {
                let amplitude = f64x8::load_array_ref(simd, &amplitudes[y].0);
                for b in 0..B {
                    for k in 0..2 {
                        run[b][k] = amplitude.mul_add(along[b][k][y], run[b][k]);
                    }
                }
            }
            for b in 0..B {
                let (x, dx) = (&room[2 * b * size + block], &room[(2 * b + 1) * size + block]);
                let (x, dx) = (f64x8::load_array_ref(simd, &x.0), f64x8::load_array_ref(simd, &dx.0));
                let (z, dz) = (
                    flat[LANES * (2 * b * size + third) + z],
                    flat[LANES * ((2 * b + 1) * size + third) + z],
                );
                let ([plain, sloped], sum) = (run[b], sums[b]);
                sums[b] = [
                    (plain * dx).mul_add(z, sum[0]),
                    (sloped * x).mul_add(z, sum[1]),
                    (plain * x).mul_add(dz, sum[2]),
                    (plain * x).mul_add(z, sum[3]),
                ];
            }
        }
        let mut out = [(0.0, Vector::ZERO); B];
        for b in 0..B {
            out[b].0 = sums[b][3].reduce_sum();
            for a in 0..D {
                out[b].1[a] = sums[b][a].reduce_sum();
            }
        }
        out
    }
}

/// The sum over the waves of the product of three arrays.
pub fn contract(weights: &[Octet], first: &[Octet], second: &[Octet]) -> f64 {
    widest!(simd => contract_with(simd, weights, first, second))
}

#[inline(always)]
fn contract_with<S: Simd>(simd: S, weights: &[Octet], first: &[Octet], second: &[Octet]) -> f64 {
    let mut sums = [f64x8::splat(simd, 0.0); 2];
    for ((weight, a), b) in weights.iter().zip(first).zip(second) {
        let product = f64x8::load_array_ref(simd, &weight.0) * f64x8::load_array_ref(simd, &a.0);
        sums = [sums[1], product.mul_add(f64x8::load_array_ref(simd, &b.0), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}
