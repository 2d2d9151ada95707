//! Flights that look at every row.
//!
//! A flight is cut into pieces, each with a constant bound. The energy is convex, so its slope along the flight is
//! largest at a piece's end. Zig-Zag's rate is not that slope, but each row's chance is monotonic in time: the rate grows
//! by at most |v| times the sum over the rows of their length times the change of their chance over the piece.

use rand::RngExt;

use super::fit::Fit;
use super::links::chances;
use super::{Regression, add_product, product};
use crate::engine::linear::{add_scaled, dot, norm, scale};
use crate::engine::thinning::{confirm, exponential};
use crate::pdmp::chain::Sample;
use crate::pdmp::kernel::Kernel;
use crate::{Error, Result};

/// The numbers of each row along one flight.
#[derive(Default)]
pub struct Line {
    predictors: Vec<f64>,
    speeds: Vec<f64>,
    chances: Vec<f64>,
    earlier: Vec<f64>,
    lengths: Vec<f64>,
}

struct Flight<'a> {
    regression: &'a Regression,
    line: &'a mut Line,
    spread: f64,
    /// The gradient of the prior at the start, and its change in unit time.
    prior: [Vec<f64>; 2],
    kernel: Kernel,
}

impl Flight<'_> {
    fn go_to(&mut self, time: f64) {
        chances(&self.line.predictors, (time, &self.line.speeds), &mut self.line.chances);
    }

    /// At the time of the last `go_to`.
    fn gradient(&self, time: f64) -> Vec<f64> {
        let mut gradient = self.prior[0].clone();
        add_scaled(&mut gradient, time, &self.prior[1]);
        add_product(
            &mut gradient,
            self.spread.recip(),
            self.regression.matrix().transpose(),
            &self.line.chances,
        );
        gradient
    }

    fn rate(&mut self, v: &[f64], time: f64) -> f64 {
        self.go_to(time);
        if self.kernel == Kernel::Flip {
            return self.kernel.rate(v, &self.gradient(time));
        }
        dot(&self.line.chances, &self.line.speeds) / self.spread.powi(2)
            + dot(v, &self.prior[0])
            + time * dot(v, &self.prior[1])
    }

    fn bound(&mut self, v: &[f64], [begin, end]: [f64; 2]) -> f64 {
        if self.kernel != Kernel::Flip {
            return self.rate(v, end);
        }
        let first = self.rate(v, begin);
        std::mem::swap(&mut self.line.chances, &mut self.line.earlier);
        self.go_to(end);
        let Line { chances, earlier, lengths, .. } = self.line;
        if lengths.is_empty() {
            lengths.extend(self.regression.rows.chunks(v.len()).map(norm));
        }
        earlier.iter_mut().zip(&*chances).for_each(|(earlier, later)| *earlier = (later - *earlier).abs());
        first + norm(v) * (dot(earlier, lengths) / self.spread + (end - begin) * norm(&self.prior[1]))
    }

    /// The time of the first event before `limit`, and a level that is uniform below its rate.
    fn first_event(
        &mut self,
        Sample { v, random, counters, .. }: &mut Sample,
        limit: f64,
    ) -> Result<Option<(f64, f64)>> {
        let (mut begin, mut piece) =
            (0.0, if self.kernel == Kernel::Flip { 2.0 / v.len() as f64 } else { norm(v).recip() });
        let first = counters.proposals;
        while counters.proposals < first + 10_000 {
            let end = limit.min(begin + piece);
            let bound = self.bound(v, [begin, end]);
            counters.proposals += 1;
            let expected = bound * (end - begin);
            if expected > 2.5 {
                piece = (end - begin) * (1.0 / expected).max(0.25);
                continue;
            }
            loop {
                begin += exponential(random) / bound;
                if bound <= 0.0 || begin >= end || begin.is_nan() {
                    break;
                }
                counters.proposals += 1;
                let level = bound * random.random::<f64>();
                if confirm(self.rate(v, begin), bound, level)? {
                    return Ok(Some((begin, level)));
                }
            }
            if end >= limit {
                return Ok(None);
            }
            (begin, piece) = (end, if expected < 0.5 { 2.0 * piece } else { piece });
        }
        Err(Error::Stuck(
            "the posterior has an edge too sharp for double precision: rescale the columns of X".to_owned(),
        ))
    }
}

/// Flies until an event or for `limit`, and returns the time.
pub fn fly(
    (regression, fit, spread): (&Regression, &Fit, f64),
    kernel: Kernel,
    sample: &mut Sample,
    limit: f64,
    line: &mut Line,
) -> Result<f64> {
    line.predictors.clone_from(&fit.predictors);
    line.speeds.clear();
    line.speeds.resize(fit.predictors.len(), 0.0);
    add_product(&mut line.predictors, spread, regression.matrix(), &sample.z);
    add_product(&mut line.speeds, spread, regression.matrix(), &sample.v);
    let mut prior = [fit.prior_tilt.clone(), product(fit.prior_hessian.as_ref(), &sample.v)];
    scale(&mut prior[0], spread.recip());
    add_product(&mut prior[0], 1.0, fit.prior_hessian.as_ref(), &sample.z);
    let mut flight = Flight { regression, line, spread, prior, kernel };
    let event = flight.first_event(sample, limit)?;
    Ok(sample.fly(kernel, event.map(|(time, level)| (time, level, flight.gradient(time))), limit))
}
