//! Sums over all pairs of a lattice that one offset joins: one by one, by counting bits, or all at once by FFT.

use rustfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::lattice::{Lattice, Offset, Sense};
use crate::engine::Vector;
use crate::engine::machine::widest;
use crate::{Result, Stop};

/// From this many offsets on, the FFT is faster.
const FFT_FROM: usize = 64;

/// A configuration, made ready for the sums.
pub struct Pairs<'a, const K: usize> {
    lattice: &'a Lattice,
    spins: &'a [Vector<K>],
    method: Method,
}

enum Method {
    Direct,
    /// Each row twice over and a word more, with a set bit for each spin that is down.
    Bits(Vec<u64>),
    /// The sum of each offset, by the site that it reaches from site 0.
    Transformed(Vec<Complex64>),
}

impl<'a, const K: usize> Pairs<'a, K> {
    /// For the couplings' own offsets, with their random signs.
    pub fn signed(lattice: &'a Lattice, spins: &'a [Vector<K>], stop: &Stop) -> Result<Self> {
        let method = if !lattice.is_random() && lattice.offsets.len() >= FFT_FROM {
            Method::Transformed(Self::transformed(lattice, spins, stop)?)
        } else if K == 1 && lattice.is_random() {
            let (length, words) = (lattice.sides[2] as usize, Self::row_words(lattice));
            let mut bits = vec![0; lattice.n / length * words];
            for (row, bits) in spins.chunks(length).zip(bits.chunks_mut(words)) {
                for (x, spin) in row.iter().chain(row).enumerate() {
                    bits[x / 64] |= u64::from(spin[0] < 0.0) << (x % 64);
                }
            }
            Method::Bits(bits)
        } else {
            Method::Direct
        };
        Ok(Self { lattice, spins, method })
    }

    /// The nanoseconds, roughly, that all the couplings' sums take for each spin.
    pub fn cost(lattice: &Lattice) -> f64 {
        let (offsets, length) = (lattice.offsets.len() as f64, f64::from(lattice.sides[2]));
        match (lattice.is_random(), K) {
            (false, _) => offsets.min(FFT_FROM as f64) * 0.2 * K as f64,
            (true, 1) => offsets * (0.005 + 4.0 / length),
            (true, _) => offsets * 0.3 * K as f64,
        }
    }

    fn row_words(lattice: &Lattice) -> usize {
        2 * (lattice.sides[2] as usize).div_ceil(64) + 1
    }

    /// For every offset, as [`Pairs::sum`] gives it, but with no signs.
    pub fn transformed(lattice: &Lattice, spins: &[Vector<K>], stop: &Stop) -> Result<Vec<Complex64>> {
        let (mut planner, mut power) = (FftPlanner::new(), Vec::new());
        for first in (0..K).step_by(2) {
            let planar =
                |spin: &Vector<K>| Complex64::new(spin[first], spin.0.get(first + 1).copied().unwrap_or(0.0));
            let mut values: Vec<_> = spins.iter().map(planar).collect();
            fft(lattice.sides, &mut values, (&mut planner, FftDirection::Forward), stop)?;
            for (k, value) in values.iter_mut().enumerate() {
                *value =
                    power.get(k).copied().unwrap_or(Complex64::ZERO) + value.norm_sqr() / lattice.n as f64;
            }
            power = values;
        }
        fft(lattice.sides, &mut power, (&mut planner, FftDirection::Inverse), stop)?;
        Ok(power)
    }

    /// Over all sites i, with j the site that the offset reaches: the sum of their sign times `S_i . S_j`; and, if
    /// `CROSS`, the same of the sine of the angle from `S_i` to `S_j` in the plane.
    pub fn sum<const CROSS: bool>(&self, rank: usize) -> [f64; 2] {
        let (lattice, offset) = (self.lattice, &self.lattice.offsets[rank]);

        let mut sums = [0.0; 2];
        match &self.method {
            Method::Transformed(all) => {
                let sum = all[lattice.index(offset.step)];
                sums = [sum.re, sum.im];
            }
            _ if lattice.is_random() && offset.sense() != Sense::Forwards => {
                for (i, &spin) in self.spins.iter().enumerate() {
                    lattice.each(i, rank..rank + 1, |j, coupling| {
                        let terms =
                            products::<K, CROSS>(spin, self.spins[j] * (coupling * offset.coupling).signum());
                        sums = [sums[0] + terms[0], sums[1] + terms[1]];
                    });
                }
            }
            Method::Bits(bits) => {
                sums[0] = lattice.n as f64 - 2.0 * widest!(_simd => self.unsatisfied(bits, offset)) as f64;
            }
            Method::Direct => sums = self.by_rows::<CROSS>(offset),
        }
        sums
    }

    /// The same sums, for an offset that has no signs or goes forwards.
    fn by_rows<const CROSS: bool>(&self, offset: &Offset) -> [f64; 2] {
        let (lattice, length, shift) =
            (self.lattice, self.lattice.sides[2] as usize, offset.step[2] as usize);
        // Sums side by side, which the processor can add at once.
        let mut lanes = [[0.0; 2]; 4];
        let mut add = |lane: usize, a: Vector<K>, b: Vector<K>, sign: u64| {
            for (sum, term) in lanes[lane].iter_mut().zip(products::<K, CROSS>(a, b)) {
                *sum += f64::from_bits(term.to_bits() ^ sign << 63);
            }
        };
        for (row, other) in self.rows(offset) {
            let (own, other) =
                (&self.spins[row * length..][..length], &self.spins[other * length..][..length]);
            if lattice.is_random() {
                for (word, own) in own.chunks(64).enumerate() {
                    let signs = lattice.sign_bits(offset, row as u32, word as u32);
                    for (k, &spin) in own.iter().enumerate() {
                        let x = 64 * word + k + shift;
                        add(k % 4, spin, other[x.min(x.wrapping_sub(length))], signs >> k);
                    }
                }
                continue;
            }
            for (own, other) in
                [(&own[..length - shift], &other[shift..]), (&own[length - shift..], &other[..shift])]
            {
                let ((own, rest), (other, tail)) = (own.as_chunks::<4>(), other.as_chunks::<4>());
                own.iter().zip(other).for_each(|(a, b)| (0..4).for_each(|k| add(k, a[k], b[k], 0)));
                rest.iter().zip(tail).for_each(|(&a, &b)| add(0, a, b, 0));
            }
        }
        [0, 1].map(|t| lanes.iter().map(|lane| lane[t]).sum())
    }

    /// The ranks that have each pair, with the share of their sum that counts it once.
    pub fn once(&self) -> impl Iterator<Item = (usize, &'a Offset, f64)> {
        let offsets =
            self.lattice.offsets.iter().enumerate().filter(|entry| entry.1.sense() != Sense::Backwards);
        offsets.map(|(rank, offset)| (rank, offset, if offset.sense() == Sense::Both { 0.5 } else { 1.0 }))
    }

    /// Each row along the last axis, and the one that the offset takes it to.
    #[inline(always)]
    fn rows(&self, offset: &Offset) -> impl Iterator<Item = (usize, usize)> {
        let (lattice, [layers, rows, _]) = (self.lattice, self.lattice.sides);
        (0..layers).flat_map(move |a| {
            (0..rows).map(move |b| {
                let to = lattice.moved([a, b, 0], offset);
                ((a * rows + b) as usize, (to[0] * rows + to[1]) as usize)
            })
        })
    }

    #[inline(always)]
    fn unsatisfied(&self, bits: &[u64], offset: &Offset) -> u64 {
        let (length, words, shift) =
            (self.lattice.sides[2] as usize, Self::row_words(self.lattice), offset.step[2] as usize);
        let (last, mut count) = ((length - 1) / 64, 0);
        for (row, other) in self.rows(offset) {
            let (own, other) =
                (&bits[row * words..][..=last], &bits[other * words + shift / 64..][..last + 2]);
            let differ = |word: usize| {
                let shifted = other[word] >> (shift % 64) | other[word + 1] << 1 << (63 - shift % 64);
                own[word] ^ shifted ^ self.lattice.sign_bits(offset, row as u32, word as u32)
            };
            for word in 0..own.len() {
                count += u64::from(differ(word).count_ones());
            }
            // Less what lies beyond the row's end.
            count -= u64::from((differ(last) >> 1 >> (length - 1 - 64 * last)).count_ones());
        }
        count
    }
}

/// The cosine of the angle from one spin to another and, if `CROSS`, its sine in the plane.
#[inline(always)]
fn products<const K: usize, const CROSS: bool>(a: Vector<K>, b: Vector<K>) -> [f64; 2] {
    [a.dot(b), if CROSS { a[0] * b[1 % K] - a[1 % K] * b[0] } else { 0.0 }]
}

/// Transforms along each axis.
fn fft(
    sides: [u32; 3],
    values: &mut [Complex64],
    (planner, direction): (&mut FftPlanner<f64>, FftDirection),
    stop: &Stop,
) -> Result<()> {
    let (mut stride, mut lines) = (1, Vec::new());
    for side in sides.into_iter().rev().map(|side| side as usize).filter(|&side| side > 1) {
        stop.check()?;
        let plan = planner.plan_fft(side, direction);
        if stride == 1 {
            plan.process(values);
        } else {
            for block in values.chunks_mut(side * stride) {
                lines.clear();
                lines.extend((0..stride).flat_map(|line| block[line..].iter().step_by(stride)));
                plan.process(&mut lines);
                for (line, transformed) in lines.chunks(side).enumerate() {
                    block[line..]
                        .iter_mut()
                        .step_by(stride)
                        .zip(transformed)
                        .for_each(|(out, value)| *out = *value);
                }
            }
        }
        stride *= side;
    }
    Ok(())
}
