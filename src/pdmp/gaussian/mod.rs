//! Normal laws, whose event times have a closed form.

mod factor;
mod local;

use std::sync::Arc;

use factor::Factor;
pub use local::{Flips, Local, Pairs};

use super::LogDensity;
use super::chain::{Ground, Sample, effort};
use super::exact::{Parabola, Terrain};
use super::kernel::Kernel;
use crate::engine::Symmetric;
use crate::engine::linear::{dot, normals};
use crate::error::ensure;
use crate::store::brief;
use crate::{Json, Preconditioner, Random, Result, Stop, json};

/// Mirror entries of a precision may differ by this much, on the scale of their diagonal ones. The inverse of a
/// covariance is seldom symmetric to the last digits.
const ROUNDING: f64 = 1e-6;

/// A symmetric matrix.
#[derive(Debug)]
pub struct Precision {
    diagonal: Vec<f64>,
    couplings: Symmetric,
}

impl Precision {
    fn uncoupled(diagonal: Vec<f64>) -> Self {
        Self { couplings: Symmetric::empty(diagonal.len()), diagonal }
    }

    /// In coordinates that have these units.
    fn in_units(&self, units: &[f64]) -> Self {
        let diagonal = self.diagonal.iter().zip(units).map(|(entry, unit)| entry * unit * unit).collect();
        Self { diagonal, couplings: self.couplings.scaled(units) }
    }

    #[inline(always)]
    fn partners(&self, i: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (partners, couplings) = self.couplings.row(i);
        partners.iter().map(|&j| j as usize).zip(couplings.iter().copied())
    }

    fn multiply(&self, x: &[f64], out: &mut Vec<f64>) {
        let entry =
            |i: usize| self.partners(i).fold(self.diagonal[i] * x[i], |sum, (j, entry)| sum + entry * x[j]);
        out.clear();
        out.extend((0..x.len()).map(entry));
    }
}

#[derive(Debug)]
pub struct Gaussian {
    pub mean: Vec<f64>,
    precision: Precision,
    /// The standard deviation of each coordinate when all others are held.
    pub scales: Vec<f64>,
    /// Of the precision in those units, if there are couplings and it is not too large.
    factor: Option<Factor>,
}

impl Gaussian {
    pub fn from_scales(mean: &[f64], scales: &[f64]) -> Result<Self> {
        if let Some(k) = scales.iter().position(|scale| !(1e-100..=1e100).contains(scale)) {
            ensure!(false, "scales must be from 1e-100 to 1e100, but entry {k} is {}", scales[k]);
        }
        let precision = Precision::uncoupled(scales.iter().map(|scale| scale.powi(-2)).collect());
        Ok(Self { mean: mean.to_vec(), precision, scales: scales.to_vec(), factor: None })
    }

    pub fn from_precision(
        mean: &[f64],
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
        stop: &Stop,
    ) -> Result<Self> {
        let mut diagonal = vec![0.0; mean.len()];
        entries
            .clone()
            .filter(|&(i, j, _)| i == j && i < mean.len())
            .for_each(|(i, _, entry)| diagonal[i] += entry);
        if let Some(k) = diagonal.iter().position(|entry| !(1e-200..=1e200).contains(entry)) {
            ensure!(
                false,
                "precision must be finite and positive definite, but the entry ({k}, {k}) is {}",
                diagonal[k]
            );
        }
        let scales: Vec<f64> = diagonal.iter().map(|entry| entry.sqrt().recip()).collect();
        let rounding = |i: usize, j: usize, _| ROUNDING / (scales[i] * scales[j]);
        let precision =
            Precision { couplings: Symmetric::new("precision", mean.len(), entries, rounding)?, diagonal };
        let is_coupled = precision.couplings.entries() > 0;
        let factor = if is_coupled { Factor::of(&precision.in_units(&scales), stop)? } else { None };
        Ok(Self { mean: mean.to_vec(), precision, scales, factor })
    }

    pub fn describe(&self) -> Json {
        let (n, Precision { diagonal, couplings }) = (self.mean.len(), &self.precision);
        if couplings.entries() == 0 {
            return json!({"name": "Gaussian", "mean": brief(&self.mean, f64::from), "scales": brief(&self.scales, f64::from), "precision": null});
        }
        let row = |i: usize| {
            let mut row = Vec::new();
            self.precision.multiply(&(0..n).map(|j| f64::from(i == j)).collect::<Vec<_>>(), &mut row);
            json!(row)
        };
        let precision = if n <= 4 {
            (0..n).map(row).collect()
        } else {
            json!([brief(diagonal, f64::from), couplings.contents().map(|part| crate::fingerprint(&part))])
        };
        json!({"name": "Gaussian", "mean": brief(&self.mean, f64::from), "scales": null, "precision": precision})
    }

    /// Whether a dense preconditioner is at hand.
    pub fn can_whiten(&self) -> bool {
        self.factor.is_some() || self.precision.couplings.entries() == 0
    }

    /// The mean number of partners that a coordinate has under a preconditioner.
    pub fn degree(&self, preconditioner: Preconditioner) -> f64 {
        let entries =
            if preconditioner == Preconditioner::Dense { 0 } else { self.precision.couplings.entries() };
        entries as f64 / self.mean.len() as f64
    }
}

impl LogDensity for Gaussian {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (inward, mut pull): (Vec<f64>, _) =
            (self.mean.iter().zip(x).map(|(mean, x)| mean - x).collect(), Vec::new());
        self.precision.multiply(&inward, &mut pull);
        gradient.copy_from_slice(&pull);
        Ok(-0.5 * dot(&inward, &pull))
    }
}

/// A Gaussian at a temperature, in the coordinates of a preconditioner.
pub struct Quadratic {
    gaussian: Arc<Gaussian>,
    units: Vec<f64>,
    precision: Precision,
    /// Whether that is the identity.
    is_white: bool,
    width: f64,
}

impl Quadratic {
    pub fn new(gaussian: &Arc<Gaussian>, temperature: f64, preconditioner: Preconditioner) -> Self {
        let ones = || vec![1.0; gaussian.mean.len()];
        let is_plain = preconditioner == Preconditioner::Identity;
        let is_white = !is_plain && gaussian.degree(preconditioner) == 0.0;
        let cold_units =
            if is_plain { vec![temperature.sqrt().recip(); ones().len()] } else { gaussian.scales.clone() };
        let precision =
            if is_white { Precision::uncoupled(ones()) } else { gaussian.precision.in_units(&cold_units) };
        let width = precision.diagonal.iter().copied().fold(f64::INFINITY, f64::min).sqrt().recip();
        let units = cold_units.iter().map(|unit| unit * temperature.sqrt()).collect();
        Self { gaussian: gaussian.clone(), units, precision, is_white, width }
    }

    fn factor(&self) -> Option<&Factor> {
        self.gaussian.factor.as_ref().filter(|_| self.is_white)
    }

    fn multiply(&self, z: &[f64], out: &mut Vec<f64>) {
        if self.is_white { z.clone_into(out) } else { self.precision.multiply(z, out) }
    }
}

impl Ground for Quadratic {
    fn place(&self, z: &[f64], x: &mut [f64]) {
        match self.factor() {
            Some(factor) => factor.color(z, x),
            None => x.copy_from_slice(z),
        }
        x.iter_mut()
            .zip(&self.units)
            .zip(&self.gaussian.mean)
            .for_each(|((x, unit), mean)| *x = mean + unit * *x);
    }

    fn locate(&self, x: &[f64]) -> Vec<f64> {
        let scaled =
            x.iter().zip(&self.units).zip(&self.gaussian.mean).map(|((x, unit), mean)| (x - mean) / unit);
        let scaled: Vec<f64> = scaled.collect();
        self.factor().map_or_else(|| scaled.clone(), |factor| factor.whiten(&scaled))
    }

    fn start(&self, random: &mut Random) -> Result<Vec<f64>> {
        let noise = normals(self.units.len(), random);
        Ok(noise.iter().zip(&self.precision.diagonal).map(|(noise, entry)| noise / entry.sqrt()).collect())
    }

    fn potential(&self, z: &[f64]) -> Option<f64> {
        self.is_white.then(|| 0.5 * dot(z, z))
    }
}

impl Terrain for Quadratic {
    type Scratch = [Vec<f64>; 2];

    fn fly(
        &self,
        kernel: Kernel,
        sample: &mut Sample,
        limit: f64,
        work: (&mut Self::Scratch, &mut i64),
    ) -> Result<f64> {
        let ([gradient, bend], budget) = work;
        *budget -= effort(sample.z.len() + 16 * self.precision.couplings.entries());
        self.multiply(&sample.z, gradient);
        if !self.is_white {
            self.multiply(&sample.v, bend);
        }
        let flight = Parabola { gradient, bend: (!self.is_white).then_some(bend) };
        let candidate = flight.candidate(kernel, sample);
        flight.follow(kernel, sample, candidate, limit)
    }

    fn uphill<'a>(&self, z: &[f64], [gradient, _]: &'a mut Self::Scratch) -> &'a [f64] {
        self.multiply(z, gradient);
        gradient
    }

    fn width(&self) -> (f64, bool) {
        (self.width, self.precision.couplings.entries() > 0)
    }
}
