//! Densities that are known only by their values, so that no bound on their rate of events can be proved.

mod climb;
mod corrected;
mod frame;
mod inspect;
mod trip;

use std::sync::Arc;

pub use corrected::Corrected;
pub use inspect::{Inspection, inspect};
use serde::{Deserialize, Serialize};

use super::chain::Ground;
use crate::engine::linear::{normal, scale};
use crate::error::{ensure, shown};
use crate::{Random, Result};

/// A named quantity that a [`LogDensity`] computes from its coordinates, such as a parameter with constraints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Its name in a trace.
    pub name: String,
    /// Its shape, which is empty for a single number.
    pub shape: Vec<usize>,
}

/// A differentiable density, up to a constant factor. Closures `|x, gradient| log_density` are one.
pub trait LogDensity: Send + Sync {
    /// Returns the logarithm of the density at `x`, and writes its gradient. Minus infinity is a wall, and needs no
    /// gradient.
    ///
    /// # Errors
    /// Any, which ends the run and reaches its caller.
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64>;

    /// What a trace records by default, in place of the coordinates.
    fn variables(&self) -> &[Variable] {
        &[]
    }

    /// Writes the entries of all [`LogDensity::variables`] at `x`, end to end.
    ///
    /// # Errors
    /// As for [`LogDensity::evaluate`].
    fn transform(&self, _x: &[f64], _entries: &mut [f64]) -> Result<()> {
        Ok(())
    }

    /// The standard deviation by which the starts of replicas are scattered about the initial point.
    fn scatter(&self) -> f64 {
        0.0
    }

    /// Calls `work`, in which all evaluations happen. A density that needs a lock takes it here, once for many.
    ///
    /// # Errors
    /// That of `work`.
    fn exclusively(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        work()
    }
}

impl<F: Fn(&[f64], &mut [f64]) -> f64 + Send + Sync> LogDensity for F {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        Ok(self(x, gradient))
    }
}

/// The energy over the temperature at some point, which is infinite in a wall, and its gradient.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub potential: f64,
    pub gradient: Vec<f64>,
}

impl Reading {
    /// Reads `function` at `x`, at the temperature 1. With `is_wild`, for points that the density may never reach, NaN
    /// counts as a wall.
    pub fn take(&mut self, function: &dyn LogDensity, x: &[f64], is_wild: bool) -> Result<()> {
        self.gradient.clear();
        self.gradient.resize(x.len(), f64::NAN);
        self.potential = -function.evaluate(x, &mut self.gradient)?;
        scale(&mut self.gradient, -1.0);
        let is_sound = self.potential.is_finite()
            && !self.gradient.iter().fold(false, |any, entry| any | entry.is_nan());
        if !is_sound && self.potential != f64::INFINITY {
            let (value, x) = (-self.potential, shown(x));
            ensure!(
                is_wild || !value.is_finite(),
                "the gradient holds NaN at x = {x}, where the log density is {value}"
            );
            ensure!(is_wild, "the log density is {value} at x = {x}. Where the density is zero, return -inf");
            self.potential = f64::INFINITY;
        }
        Ok(())
    }

    /// Whether a process can turn by this gradient.
    fn is_smooth(&self) -> bool {
        self.potential.is_finite()
            && self.gradient.iter().fold(true, |all, entry| all & (entry.abs() < 1e140))
    }
}

/// A density at a temperature.
pub struct Opaque {
    /// The coordinates that `function` takes, unless they are the density's own.
    pub coordinates: Option<Box<dyn Ground>>,
    pub function: Arc<dyn LogDensity>,
    pub temperature: f64,
    /// Chains start about this point, with these standard deviations.
    pub centre: Vec<f64>,
    pub scatter: Vec<f64>,
    /// A first guess at the scale of each coordinate.
    pub scales: Vec<f64>,
}

impl Opaque {
    fn read(&self, x: &[f64], reading: &mut Reading, is_wild: bool) -> Result<()> {
        reading.take(self.function.as_ref(), x, is_wild)?;
        reading.potential /= self.temperature;
        scale(&mut reading.gradient, self.temperature.recip());
        Ok(())
    }
}

impl Ground for Opaque {
    fn place(&self, z: &[f64], x: &mut [f64]) {
        match &self.coordinates {
            Some(coordinates) => coordinates.place(z, x),
            None => x.copy_from_slice(z),
        }
    }

    fn locate(&self, x: &[f64]) -> Vec<f64> {
        self.coordinates.as_ref().map_or_else(|| x.to_vec(), |coordinates| coordinates.locate(x))
    }

    fn start(&self, random: &mut Random) -> Result<Vec<f64>> {
        let (mut start, mut reading) = (self.centre.clone(), Reading::default());
        self.function.exclusively(&mut || {
            for share in (0..12).map(|halvings| 0.5f64.powi(halvings)) {
                let scattered = |(centre, scatter): (&f64, &f64)| centre + share * scatter * normal(random);
                let x: Vec<f64> = self.centre.iter().zip(&self.scatter).map(scattered).collect();
                self.read(&x, &mut reading, true)?;
                if reading.is_smooth() {
                    start = x;
                    break;
                }
            }
            Ok(())
        })?;
        Ok(start)
    }
}
