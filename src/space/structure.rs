//! The static structure factor, on the wave vectors that the box allows.

use std::f64::consts::TAU;

use super::Grid;
use crate::engine::Vector;
use crate::engine::machine::vectorized;
use crate::{Result, Stop};

/// Particles whose phases are tabulated together.
const BATCH: usize = 32;
/// Independent partial sums. Their number is fixed, so the result is the same with every instruction set.
const SUMS: usize = 4;

/// Wave vectors `2 pi (m_x / L_x, ...)` in shells of |k|, one of each pair k and -k.
#[derive(Clone, Debug)]
pub struct Shells<const D: usize> {
    /// The orders |m| that occur on each axis, ascending.
    orders: [Vec<u64>; D],
    /// For each wave vector and axis, the position of |m| in `orders`, and the sign of m.
    waves: Vec<[(usize, f64); D]>,
    /// The number of wave vectors in each shell, and their mean length.
    sizes: Vec<(usize, f64)>,
}

impl<const D: usize> Shells<D> {
    /// Cuts (0, `k_max`] into `bins` shells and drops the empty ones. Of a shell with more than `most`
    /// wave vectors it keeps `most`, spread over all directions, so that the cost is linear in N.
    pub fn new(sides: Vector<D>, k_max: f64, bins: usize, most: usize) -> Self {
        let unit = Vector::<D>::from_fn(|a| TAU / sides[a]);
        let length = |m: &[i64; D]| Vector::<D>::from_fn(|a| m[a] as f64 * unit[a]).square().sqrt();
        let mut chosen = Vec::new();
        let mut shells = Vec::new();
        for bin in 0..bins {
            let edge = |bin: usize| k_max * bin as f64 / bins as f64;
            let members = shell_members(unit, edge(bin), edge(bin + 1), most);
            if !members.is_empty() {
                shells.push((members.len(), members.iter().map(length).sum::<f64>() / members.len() as f64));
                chosen.extend(members);
            }
        }
        let orders: [Vec<u64>; D] = std::array::from_fn(|a| {
            let distinct: std::collections::BTreeSet<_> =
                chosen.iter().map(|m| m[a].unsigned_abs()).collect();
            distinct.into_iter().collect()
        });
        let locate =
            |m: i64, a: usize| (orders[a].partition_point(|&o| o < m.unsigned_abs()), m.signum() as f64);
        let waves = chosen.iter().map(|m| std::array::from_fn(|a| locate(m[a], a))).collect();
        Self { orders, waves, sizes: shells }
    }

    /// The mean |k| of each shell.
    pub fn wavenumbers(&self) -> Vec<f64> {
        self.sizes.iter().map(|shell| shell.1).collect()
    }

    /// Writes each shell's mean of |sum of exp(i k . r)|^2 / N.
    pub fn measure(&self, grid: &Grid<D>, out: &mut [f64], stop: &Stop) -> Result<()> {
        let mut modes = vec![[0.0; 2]; self.waves.len()];
        let mut phases: [Vec<Phases>; D] =
            std::array::from_fn(|a| vec![[[0.0; BATCH]; 2]; self.orders[a].len()]);
        for batch in grid.points().chunks(BATCH) {
            stop.check()?;
            let turns: [Vec<u64>; D] =
                std::array::from_fn(|a| batch.iter().map(|point| point.0[a]).collect());
            vectorized!(_simd => {
                for a in 0..D {
                    tabulate(&turns[a], &self.orders[a], &mut phases[a]);
                }
                self.accumulate(&phases, &mut modes);
            });
        }
        let mut powers = modes.iter().map(|[re, im]| re * re + im * im);
        for (value, &(count, _)) in out.iter_mut().zip(&self.sizes) {
            *value = powers.by_ref().take(count).sum::<f64>() / (count * grid.points().len()) as f64;
        }
        Ok(())
    }

    #[inline(always)]
    fn accumulate(&self, phases: &[Vec<Phases>; D], modes: &mut [[f64; 2]]) {
        for (wave, mode) in self.waves.iter().zip(modes) {
            let mut product = [[1.0; BATCH], [0.0; BATCH]];
            for a in 0..D {
                multiply(&mut product, &phases[a][wave[a].0], wave[a].1);
            }
            for (part, total) in product.iter().zip(mode) {
                let mut sums = [0.0; SUMS];
                for group in part.as_chunks::<SUMS>().0 {
                    for k in 0..SUMS {
                        sums[k] += group[k];
                    }
                }
                *total += sums.iter().sum::<f64>();
            }
        }
    }
}

/// The real and imaginary parts of a phase factor, for each particle of a batch.
type Phases = [[f64; BATCH]; 2];

/// Multiplies by `factor`, or by its conjugate if `sign` is negative.
#[inline(always)]
fn multiply(product: &mut Phases, factor: &Phases, sign: f64) {
    for k in 0..BATCH {
        let (re, im) = (factor[0][k], sign * factor[1][k]);
        (product[0][k], product[1][k]) =
            (product[0][k] * re - product[1][k] * im, product[0][k] * im + product[1][k] * re);
    }
}

/// Fills `table` with exp(2 pi i m x / L) for each order m. Lanes without a particle hold zero.
#[inline(always)]
fn tabulate(turns: &[u64], orders: &[u64], table: &mut [Phases]) {
    let direct = |order: u64| {
        let mut phases = [[0.0; BATCH]; 2];
        for (k, turn) in turns.iter().enumerate() {
            let angle = turn.wrapping_mul(order) as i64 as f64 * (TAU * 0.5f64.powi(64));
            (phases[1][k], phases[0][k]) = angle.sin_cos();
        }
        phases
    };
    let (base, mut current, mut reached) = (direct(1), [[0.0; BATCH]; 2], 0);
    current[0][..turns.len()].fill(1.0);
    for (&order, row) in orders.iter().zip(table) {
        // A sine costs about as much as 32 multiplications of vectors.
        if order - reached > 32 {
            current = direct(order);
        } else {
            for _ in reached..order {
                multiply(&mut current, &base, 1.0);
            }
        }
        (*row, reached) = (current, order);
    }
}

/// At most `most` of the integer vectors m with `low < |m * unit| <= high`, whose last non-zero entry is
/// positive.
fn shell_members<const D: usize>(unit: Vector<D>, low: f64, high: f64, most: usize) -> Vec<[i64; D]> {
    let bounds: [i64; D] = std::array::from_fn(|a| (high / unit[a]) as i64);
    let belongs = |m: &[i64; D]| {
        let length = Vector::<D>::from_fn(|a| m[a] as f64 * unit[a]).square().sqrt();
        length > low && length <= high && m.iter().rfind(|&&entry| entry != 0).is_some_and(|&last| last > 0)
    };
    // Walk the bounding block with a stride near its size over the golden ratio, coprime to that size: this
    // visits every vector once, and any stretch of the walk is spread evenly.
    let size: u128 = bounds.iter().map(|&bound| 2 * bound as u128 + 1).product();
    let coprime = |&stride: &u128| {
        let (mut a, mut b) = (stride, size);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    let stride = ((size as f64 * 0.618_033_988_749_895) as u128..=size).find(coprime).unwrap_or(1);
    let mut position = 0;
    let walk = (0..size).map(|_| {
        position = (position + stride) % size;
        let mut rest = position;
        std::array::from_fn(|a| {
            let width = 2 * bounds[a] as u128 + 1;
            let entry = (rest % width) as i64 - bounds[a];
            rest /= width;
            entry
        })
    });
    walk.filter(belongs).take(most).collect()
}
