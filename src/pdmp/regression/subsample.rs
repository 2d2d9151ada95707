//! Events from single rows, in a time that does not grow with their number.
//!
//! The energy is its Taylor polynomial of second order about the mode, which is a standard normal law in z, plus one
//! remainder for each row. A row `a` with the predictor p at the mode has the remainder's gradient `r(a . z) a`, where
//! `r(s) = f(p + s) - f(p) - f'(p) s` and f is the logistic function. By Taylor's theorem |r(s)| is at most `c s^2 / 2`,
//! with c the largest |f''| between p and p + s. So within a ball about the mode, the row's rate of events is at most
//! `c |a|^3 |z|^2 |v| / 2`. The sum of these bounds falls as one over the root of the number of rows.
//!
//! For an outlying row it is better to use that f lies between 0 and 1: |r(s)| is at most `1 + f'(p) |s|`.

use rand::RngExt;

use super::Regression;
use super::fit::{Fit, weight};
use crate::Result;
use crate::engine::linear::{dot, norm, scale};
use crate::engine::thinning::{AliasTable, confirm, exponential};
use crate::pdmp::chain::Sample;
use crate::pdmp::kernel::Kernel;

/// The largest |f''| anywhere is 1 / (6 sqrt 3), which this rounds up.
const MOST_CURVED: f64 = 0.096_225_045;

/// The largest |f''| within `reach` of `predictor`. It is f' |1 - 2 f|, and |1 - 2 f(p)| is at most |p| / 2.
fn curvature_bound(predictor: f64, reach: f64) -> f64 {
    let (nearest, farthest) = ((predictor.abs() - reach).max(0.0), predictor.abs() + reach);
    (weight(nearest) * (0.5 * farthest).min(1.0)).min(MOST_CURVED)
}

/// r(shift), to a few units in the last place of `f'(predictor) shift`.
fn remainder(predictor: f64, shift: f64) -> f64 {
    if predictor > 0.0 {
        return -remainder(-predictor, -shift);
    }
    let chance = |p: f64| (1.0 + (-p).exp()).recip();
    let (before, grown) = (chance(predictor), shift.exp_m1());
    let slope = before * (1.0 - before);
    let change =
        if shift < 1.0 { slope * grown / (1.0 + before * grown) } else { chance(predictor + shift) - before };
    change - slope * shift
}

/// In a bound, |z|^2 counts as at least this.
fn least_square(dimension: usize) -> f64 {
    0.5 * dimension as f64
}

/// In the coordinates of a temperature, where z stands for `spread z` and the energy is over `spread^2`.
#[derive(Debug)]
pub struct Subsample {
    /// The rows by their bounds over |z|^2 |v|, each with the square of the shift at which its curved bound is that.
    table: AliasTable<(u32, f64)>,
    pub radius: f64,
    spread: f64,
}

/// Roughly the rate of events that the remainders have, for each coordinate. It is small for a nearly normal posterior.
pub fn roughness(regression: &Regression, fit: &Fit, spread: f64) -> f64 {
    let rate = |(length, predictor)| 0.4 * share(length, predictor, 2.0, spread, 2.0).0;
    lengths(regression, fit).map(rate).sum::<f64>() / regression.dimension as f64
}

fn lengths<'a>(regression: &'a Regression, fit: &'a Fit) -> impl Iterator<Item = (f64, f64)> + 'a {
    regression.rows.chunks(regression.dimension).map(norm).zip(fit.predictors.iter().copied())
}

/// A row's bound over |z|^2 |v| within `radius`, if |z|^2 counts as at least `least`; and the curved bound alone.
fn share(length: f64, predictor: f64, radius: f64, spread: f64, least: f64) -> (f64, f64) {
    let reach = 1.001 * radius * spread * length;
    let curved = 0.5 * curvature_bound(predictor, reach) * spread * length.powi(3);
    let outlying =
        if reach > 1.0 { (1.0 + weight(predictor) * reach) * length / spread / least } else { curved };
    (curved.min(outlying), curved)
}

/// The bounds within one ball, before they are made a table.
pub struct Bounds {
    rows: Vec<((u32, f64), f64)>,
    radius: f64,
    spread: f64,
    /// The rate of candidates at a typical point.
    pub rate: f64,
}

impl Bounds {
    /// The ball reaches `margin` beyond the typical distance from the mode.
    pub fn new(regression: &Regression, fit: &Fit, spread: f64, margin: f64) -> Self {
        let d = regression.dimension;
        let radius = (d as f64).sqrt() + margin;
        let row = |(k, (length, predictor)): (usize, (f64, f64))| {
            let (share, curved) = share(length, predictor, radius, spread, least_square(d));
            ((k as u32, length * length * (share / curved)), share)
        };
        let rows: Vec<_> = lengths(regression, fit).enumerate().map(row).collect();
        Self { rate: rows.iter().map(|row| row.1).sum::<f64>() * (d as f64).powf(1.5), rows, radius, spread }
    }
}

impl Subsample {
    pub fn new(Bounds { rows, radius, spread, .. }: Bounds) -> Self {
        Self { table: AliasTable::new(rows), radius, spread }
    }

    /// The time up to which a flight from `sample` has at most about a thousand candidates.
    pub fn horizon(&self, sample: &Sample) -> f64 {
        1000.0 / (self.table.total() * self.radius.powi(2) * norm(&sample.v))
    }

    /// The first event of a row in a flight that stays in the ball for `duration`: its time, and a level that is uniform
    /// below its rate. The row's gradient is left in `gradient`.
    pub fn first_event(
        &self,
        (regression, fit): (&Regression, &Fit),
        kernel: Kernel,
        sample: &mut Sample,
        duration: f64,
        gradient: &mut Vec<f64>,
    ) -> Result<Option<(f64, f64)>> {
        let (Sample { z, v, random, counters }, d) = (sample, regression.dimension);
        // |z|^2 is convex along the flight, and so largest at one of its ends.
        let (near, speed) = (dot(z, z), norm(v));
        let farthest =
            near.max(near + duration * (2.0 * dot(z, v) + duration * speed * speed)).max(least_square(d));
        let (pace, mut time) = ((self.table.total() * farthest * speed).recip(), 0.0);
        loop {
            time += pace * exponential(random);
            if time >= duration || time.is_nan() {
                return Ok(None);
            }
            counters.proposals += 1;
            let &((k, square), share) = self.table.draw(random);
            let row = &regression.rows[k as usize * d..][..d];
            let (shift, uniform) = (dot(row, z) + time * dot(row, v), random.random::<f64>());
            // The curved bound with the row's own shift in place of |a| |z| is far lower, and needs no exponential.
            if shift * shift <= uniform * square * farthest {
                continue;
            }
            row.clone_into(gradient);
            scale(gradient, remainder(fit.predictors[k as usize], self.spread * shift) / self.spread);
            let bound = share * farthest * speed;
            if confirm(kernel.rate(v, gradient), bound, uniform * bound)? {
                return Ok(Some((time, uniform * bound)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(20_000))]
        #[test]
        fn a_remainder_is_what_it_claims_and_keeps_its_bound(
            predictor in prop_oneof![-3.0..3.0f64, -300.0..300.0f64, -1e-3..1e-3f64],
            (logarithm, share) in (-10.0..7.0f64, -1.0..1.0f64),
        ) {
            let (reach, chance) = (logarithm.exp(), |p: f64| 1.0 / (1.0 + (-p).exp()));
            let shift = share * reach;
            let plain = chance(predictor + shift) - chance(predictor) - weight(predictor) * shift;
            prop_assert!((remainder(predictor, shift) - plain).abs() < 1e-15 * (1.0 + reach));
            let rounding = 1e-15 * weight(predictor) * reach;
            prop_assert!(remainder(predictor, shift).abs() <= 0.5 * curvature_bound(predictor, reach) * shift * shift + rounding);
        }
    }
}
