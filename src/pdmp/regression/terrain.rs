//! The exact process of a regression: by single rows inside a ball about the mode, and by all rows outside it.
//!
//! Balance holds at each point for any way to split the gradient there, so the split may depend on the point.

use std::sync::Arc;

use super::fit::Fit;
use super::full::{self, Line};
use super::subsample::Subsample;
use super::{Regression, add_product};
use crate::engine::linear::{add_scaled, dot, normals, scale};
use crate::pdmp::chain::{Ground, Sample, effort};
use crate::pdmp::exact::{Parabola, Terrain};
use crate::pdmp::kernel::Kernel;
use crate::{Random, Result};

/// A flight that would cross the ball's surface within this distance counts as having crossed it.
const SKIN: f64 = 1e-9;

/// A fitted regression at a temperature, in the coordinates in which its fit is a standard normal law.
#[derive(Clone, Debug)]
pub struct Posterior {
    regression: Arc<Regression>,
    /// The root of the temperature.
    spread: f64,
    subsample: Option<Arc<Subsample>>,
}

impl Posterior {
    /// `None` if there is no fit. Unless `subsample` says, single rows are used if that is faster.
    pub fn new(regression: &Arc<Regression>, temperature: f64, subsample: Option<bool>) -> Option<Self> {
        let (fit, spread) = (regression.fit.as_ref()?, temperature.sqrt());
        let (n, d) = (fit.predictors.len() as f64, regression.dimension as f64);
        // Nanoseconds for a unit of time. Events of rows turn the velocity at random, which slows the process.
        let by_all = (0.4 * d.sqrt() + 1.0) * (300.0 + n * (5.0 + 0.6 * d));
        let by_rows = |rate: f64| rate * (20.0 + 0.5 * d) * (1.0 + rate / (5.0 * d.powf(2.5)));
        let is_worthwhile = |rate| subsample.unwrap_or_else(|| by_rows(rate) < by_all);
        let subsample = Subsample::new(regression, fit, spread, is_worthwhile).map(Arc::new);
        Some(Self { regression: regression.clone(), spread, subsample })
    }

    pub fn is_subsampled(&self) -> bool {
        self.subsample.is_some()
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
        let radius = self.subsample.as_ref().map_or(f64::NAN, |subsample| subsample.radius);
        let ([entry, exit], skin) = passage(sample, radius);
        let Some(subsample) = self.subsample.as_ref().filter(|_| entry <= skin && exit > skin) else {
            *budget -= 8 * effort(regression.entries());
            let limit = if entry > skin { limit.min(entry) } else { limit };
            return full::fly((regression, fit, self.spread), kernel, sample, limit, &mut scratch.line);
        };
        let (limit, before) = (limit.min(exit).min(subsample.horizon(sample)), sample.counters.proposals);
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
