//! Thinning: events of a process with an awkward rate, picked from those of a simple process above it.
//!
//! A Bernoulli trial that vetoes with probability 1 - exp(-x) is the question whether a Poisson process has a point
//! in a stretch of length x. So finite moves and flights are thinned by the same means.

use std::sync::LazyLock;

use rand::Rng;
use rand_distr::{Distribution, Exp1};

use super::Random;
use super::machine::{collect_large, prefetch};
use crate::{Error, Result};

/// A rate may exceed its bound by this share, which rounding explains.
const ROUNDING: f64 = 1e-9;

/// The distance to the next point of a Poisson process of unit rate.
#[inline(always)]
pub fn exponential(random: &mut Random) -> f64 {
    Exp1.sample(random)
}

/// When the positive part of the rate `start + slope * time` has summed to `area`, and that rate then.
#[inline(always)]
pub fn arrival_after(start: f64, slope: f64, area: f64) -> (f64, f64) {
    let (twice, rate) = (2.0 * area, start.max(0.0));
    let idle = std::hint::select_unpredictable(start < 0.0, -start / slope.max(0.0), 0.0);
    let last = (rate * rate + slope * twice).sqrt();
    let time = idle + twice / (rate + last);
    // NaN is from a falling rate, which reaches zero first.
    (std::hint::select_unpredictable(time >= 0.0, time, f64::INFINITY), last)
}

/// The time to the next point of a Poisson process with such a rate.
#[inline(always)]
pub fn arrival(start: f64, slope: f64, random: &mut Random) -> f64 {
    arrival_after(start, slope, exponential(random)).0
}

/// The quantiles of the exponential distance, with which it can be compared to a length without being computed.
pub struct Quantiles([f64; Self::PARTS + 1]);

impl Quantiles {
    const PARTS: usize = 1024;

    pub fn get() -> &'static Self {
        static TABLE: LazyLock<Quantiles> =
            LazyLock::new(|| Quantiles(std::array::from_fn(|k| Quantiles::at(k as f64))));
        &TABLE
    }

    fn at(parts: f64) -> f64 {
        -(-parts / Self::PARTS as f64).ln_1p()
    }

    /// True with the chance 1 - exp(-length), or never if that is negative. No branch depends on the answer.
    #[inline(always)]
    pub fn has_point_within(&self, length: f64, random: &mut Random) -> bool {
        let (part, rest) = choose(Self::PARTS as u32, random);
        let [low, high] = [0, 1].map(|k| self.0[part as usize % Self::PARTS + k]);
        // One comparison, which the compiler cannot make two branches of.
        if (length - low) * (high - length) > 0.0 {
            std::hint::cold_path();
            return Self::at(f64::from(part) + rest) < length;
        }
        low < length
    }
}

/// Whether a candidate is an event. `level` is uniform below `bound`.
#[inline(always)]
pub fn confirm(rate: f64, bound: f64, level: f64) -> Result<bool> {
    if rate <= bound * (1.0 + ROUNDING) { Ok(level < rate) } else { Err(violation(rate, bound)) }
}

#[cold]
fn violation(rate: f64, bound: f64) -> Error {
    Error::Stuck(format!(
        "an event rate of {rate:e} exceeds its bound of {bound:e}, so the draws would be biased"
    ))
}

/// One of `count` equally likely choices, and an independent uniform number below 1.
#[inline(always)]
pub fn choose(count: u32, random: &mut Random) -> (u32, f64) {
    let product = u128::from(random.next_u64() >> 1) * u128::from(count);
    ((product >> 63) as u32, (product as u64 & (u64::MAX >> 1)) as i64 as f64 * 0.5f64.powi(63))
}

/// Bounds on the rates of many factors, from which Walker's alias method draws one in constant time.
///
/// Each bound is rounded up to a whole number of units, so that the probabilities are exactly those that the
/// bounds state, however many orders of magnitude lie between them.
#[derive(Clone, Debug)]
pub struct AliasTable<T> {
    /// A power of two of columns, each with 2^32 units: how many are its own item's, and whose the others are.
    columns: Vec<[u32; 2]>,
    items: Vec<(T, f64)>,
    total: f64,
}

impl<T> AliasTable<T> {
    /// Takes fewer than 2^30 items with finite bounds, and drops those whose bound is zero.
    pub fn new(items: impl IntoIterator<Item = (T, f64)>) -> Self {
        const COLUMN: u64 = 1 << 32;
        let mut items: Vec<(T, f64)> =
            items.into_iter().filter(|item| item.1 > f64::MIN_POSITIVE * 1e30).collect();
        if items.is_empty() {
            return Self { columns: Vec::new(), items, total: 0.0 };
        }
        let size = items.len().next_power_of_two();
        let all = size as u64 * COLUMN;
        // The spare units pay for rounding up, and for the rounding of the sum.
        let unit = items.iter().map(|item| item.1).sum::<f64>() / (all - (all >> 20)) as f64;
        let mut units: Vec<u64> = items.iter().map(|item| (item.1 / unit) as u64 + 2).collect();
        units[0] += all - units.iter().sum::<u64>();
        for (item, &count) in items.iter_mut().zip(&units) {
            item.1 = count as f64 * unit;
        }
        units.resize(size, 0);
        let (mut short, mut long): (Vec<usize>, Vec<usize>) = (0..size).partition(|&k| units[k] < COLUMN);
        let mut columns: Vec<[u32; 2]> = (0..size).map(|k| [0, k as u32]).collect();
        while let (Some(taker), Some(&giver)) = (short.pop(), long.last()) {
            columns[taker] = [units[taker] as u32, giver as u32];
            units[giver] -= COLUMN - units[taker];
            if units[giver] < COLUMN {
                short.extend(long.pop());
            }
        }
        let (columns, items) = (collect_large(columns.into_iter()), collect_large(items.into_iter()));
        Self { columns, items, total: all as f64 * unit }
    }

    /// The sum of the bounds.
    #[inline(always)]
    pub fn total(&self) -> f64 {
        self.total
    }

    /// The items with their bounds.
    pub fn items(&self) -> &[(T, f64)] {
        &self.items
    }

    /// An item, with a probability proportional to its bound, and that bound. The total must not be zero.
    #[inline(always)]
    pub fn draw(&self, random: &mut Random) -> &(T, f64) {
        self.item(self.pick(random))
    }

    /// The first half of [`AliasTable::draw`].
    #[inline(always)]
    pub fn pick(&self, random: &mut Random) -> usize {
        let bits = random.next_u64();
        let column = (bits >> 32) as usize & (self.columns.len() - 1);
        let [own, other] = self.columns[column];
        let picked = std::hint::select_unpredictable((bits as u32) < own, column, other as usize);
        prefetch(&self.items, picked);
        picked
    }

    /// The second half.
    #[inline(always)]
    pub fn item(&self, picked: usize) -> &(T, f64) {
        &self.items[picked]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn the_columns_hold_exactly_the_bounds(logarithms in prop::collection::vec(-60.0..20.0f64, 1..300)) {
            let table = AliasTable::new(logarithms.iter().map(|x| x.exp()).enumerate());
            let mut units = vec![0u64; table.columns.len()];
            for (column, &[own, other]) in table.columns.iter().enumerate() {
                units[column] += u64::from(own);
                units[other as usize] += (1 << 32) - u64::from(own);
            }
            let all = units.iter().sum::<u64>() as f64;
            prop_assert!(units[logarithms.len()..].iter().all(|&count| count == 0));
            for &(k, bound) in &table.items {
                prop_assert!(bound >= logarithms[k].exp());
                prop_assert!((units[k] as f64 / all * table.total() / bound - 1.0).abs() < 1e-14);
            }
            prop_assert!(table.total() < 1.00001 * logarithms.iter().map(|x| x.exp()).sum::<f64>());
        }
    }

    #[test]
    fn a_violated_bound_is_an_error() {
        assert!(confirm(1.0, 1.0, 0.5).unwrap() && !confirm(0.4, 1.0, 0.5).unwrap());
        assert!(confirm(1.000_001, 1.0, 0.5).is_err() && confirm(f64::NAN, 1.0, 0.5).is_err());
    }
}
