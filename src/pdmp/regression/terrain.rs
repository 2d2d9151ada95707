//! The exact process of a regression: by single rows inside a ball about the mode, and by all rows outside it.
//!
//! Balance holds at each point for any way to split the gradient there, so the split may depend on the point.

use std::sync::Arc;

use super::fit::Fit;
use super::full::{self, Line};
use super::subsample::{Bounds, Subsample, roughness};
use super::{Regression, add_product, product};
use crate::engine::linear::{add_scaled, dot, normals, scale};
use crate::pdmp::chain::{Ground, Sample, effort};
use crate::pdmp::exact::{Parabola, Terrain};
use crate::pdmp::kernel::Kernel;
use crate::{LogDensity, Random, Result};

/// A flight that would cross the ball's surface within this distance counts as having crossed it.
const SKIN: f64 = 1e-9;

/// A fitted regression at a temperature, in the coordinates in which its fit is a standard normal law.
#[derive(Clone, Debug)]
pub struct Posterior {
    regression: Arc<Regression>,
    /// The root of the temperature.
    spread: f64,
    /// One or two balls, the smaller first; or none, if all rows are used everywhere.
    balls: Arc<[Subsample]>,
    /// See [`roughness`].
    pub roughness: f64,
}

impl Posterior {
    /// `None` if there is no fit. Unless `subsample` says, single rows are used if that is faster.
    pub fn new(regression: &Arc<Regression>, temperature: f64, subsample: Option<bool>) -> Option<Self> {
        let (fit, spread) = (regression.fit.as_ref()?, temperature.sqrt());
        let (n, d) = (fit.predictors.len() as f64, regression.dimension as f64);
        let (roughness, mut balls) = (roughness(regression, fit, spread), Vec::new());
        if subsample != Some(false) {
            // A normal law lies outside the larger ball with a chance below 1 / n. Where successes are rare, the bounds
            // grow fast with the radius, and a smaller ball pays.
            let outer = Bounds::new(regression, fit, spread, (2.0 * n.ln()).sqrt().max(2.0));
            let inner = (outer.rate > 100.0).then(|| Bounds::new(regression, fit, spread, 1.3));
            let inner = inner.filter(|inner| inner.rate < outer.rate / 2.0);
            let rate = inner.as_ref().map_or(outer.rate, |inner| inner.rate + 0.04 * outer.rate);
            // Nanoseconds for a unit of time. Events of rows turn the velocity at random, which slows the process.
            let by_all = 500.0 + n * (7.0 + 0.7 * d);
            let by_rows = rate * (20.0 + 0.5 * d) * (1.0 + 2.0 * roughness);
            if outer.rate < 1e12 && subsample.unwrap_or(by_rows < by_all) {
                balls.extend(inner.into_iter().chain([outer]).map(Subsample::new));
            }
        }
        Some(Self { regression: regression.clone(), spread, balls: balls.into(), roughness })
    }

    pub fn is_subsampled(&self) -> bool {
        !self.balls.is_empty()
    }

    fn fit(&self) -> &Fit {
        self.regression.fit.as_ref().expect("`new` has checked")
    }
}

/// The times at which a flight enters and leaves a ball about zero, which are NaN if it misses; and its time in the skin.
fn passage(Sample { z, v, .. }: &Sample, radius: f64) -> ([f64; 2], f64) {
    let (square, outward) = (dot(v, v), dot(z, v));
    let half = (outward * outward - square * (dot(z, z) - radius * radius)).sqrt();
    ([(-outward - half) / square, (half - outward) / square], SKIN / square.sqrt())
}

/// In the coordinates of the fit, for corrected steps.
impl LogDensity for Posterior {
    fn evaluate(&self, z: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let mut x = vec![0.0; z.len()];
        self.place(z, &mut x);
        let value = self.regression.evaluate(&x, gradient)?;
        let pulled = product(self.fit().coloring.transpose(), gradient);
        gradient.iter_mut().zip(pulled).for_each(|(entry, pulled)| *entry = self.spread * pulled);
        Ok(value)
    }
}

impl Ground for Posterior {
    fn place(&self, z: &[f64], x: &mut [f64]) {
        x.copy_from_slice(&self.fit().mode);
        add_product(x, self.spread, self.fit().coloring.as_ref(), z);
    }

    fn locate(&self, x: &[f64]) -> Vec<f64> {
        let mut z = self.fit().whiten(x);
        scale(&mut z, self.spread.recip());
        z
    }

    fn start(&self, random: &mut Random) -> Result<Vec<f64>> {
        Ok(normals(self.regression.dimension, random))
    }
}

#[derive(Default)]
pub struct Scratch {
    gradient: Vec<f64>,
    row: Vec<f64>,
    line: Line,
}

impl Terrain for Posterior {
    type Scratch = Scratch;

    fn fly(
        &self,
        kernel: Kernel,
        sample: &mut Sample,
        limit: f64,
        work: (&mut Scratch, &mut i64),
    ) -> Result<f64> {
        let ((scratch, budget), regression, fit) = (work, &*self.regression, self.fit());
        let mut limit = limit;
        let holds = |ball: &&Subsample| {
            let ([entry, exit], skin) = passage(sample, ball.radius);
            let is_inside = entry <= skin && exit > skin;
            limit = limit.min(if is_inside {
                exit
            } else if entry > skin {
                entry
            } else {
                limit
            });
            is_inside
        };
        let Some(subsample) = self.balls.iter().find(holds) else {
            *budget -= 8 * effort(regression.entries());

            return full::fly((regression, fit, self.spread), kernel, sample, limit, &mut scratch.line);
        };
        let (limit, before) = (limit.min(subsample.horizon(sample)), sample.counters.proposals);
        self.uphill(&sample.z, scratch);
        let normal = Parabola { gradient: &mut scratch.gradient, bend: None };
        let candidate = normal.candidate(kernel, sample);
        let event = subsample.first_event(
            (regression, fit),
            kernel,
            sample,
            limit.min(candidate.0),
            &mut scratch.row,
        )?;
        *budget -= effort(4 * regression.dimension * (sample.counters.proposals - before) as usize);
        match event {
            Some((time, level)) => Ok(sample.fly(kernel, Some((time, level, &scratch.row)), limit)),
            None => normal.follow(kernel, sample, candidate, limit),
        }
    }

    fn uphill<'a>(&self, z: &[f64], Scratch { gradient, .. }: &'a mut Scratch) -> &'a [f64] {
        z.clone_into(gradient);
        add_scaled(gradient, self.spread.recip(), &self.fit().tilt);
        gradient
    }

    fn width(&self) -> (f64, bool) {
        (1.0, true)
    }
}
