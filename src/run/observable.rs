//! Asking for an observable, and measuring it.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Chain, Configuration, Model};
use crate::error::{ensure, unknown_name};
use crate::{Result, Stop};

/// What an observable costs next to a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// A few numbers, for about the time of a sweep or less.
    Cheap,
    /// More time or more memory.
    Costly,
}

/// The type of an observable's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dtype {
    /// One `f64`.
    Real,
    /// Two: the real part, then the imaginary part.
    Complex,
}

/// The form of one draw of an observable.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The type of its entries.
    pub dtype: Dtype,
    /// Its shape, which is empty for a single number.
    pub shape: Vec<usize>,
    /// The name and values of its first axis, such as the distances of g(r).
    pub axis: Option<(&'static str, Vec<f64>)>,
}

impl Layout {
    /// A layout without a named axis.
    pub fn new(dtype: Dtype, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.to_vec(), axis: None }
    }

    /// Real values along a named axis.
    pub fn along(name: &'static str, values: Vec<f64>) -> Self {
        Self { dtype: Dtype::Real, shape: vec![values.len()], axis: Some((name, values)) }
    }

    /// The `f64` values in one draw.
    pub fn width(&self) -> usize {
        self.shape.iter().product::<usize>() * if self.dtype == Dtype::Complex { 2 } else { 1 }
    }
}

/// The caller's own function of a configuration. It fills the slice that it is given.
pub type Callback = Arc<dyn Fn(Configuration, &mut [f64]) -> Result<()> + Send + Sync>;

/// An observable of the caller's own.
#[derive(Clone)]
pub struct Function {
    /// The form of its result.
    pub layout: Layout,
    /// The function itself.
    pub callback: Callback,
    /// What a checkpoint knows it by: some of its results, under names for their inputs. A checkpoint is refused
    /// if it holds another result under one of these names.
    pub results: BTreeMap<String, f64>,
}

/// A request to record something. `"pressure".into()` makes the plain one.
#[derive(Clone)]
pub struct Observable {
    /// The name in the model and in the trace.
    pub name: String,
    /// Record it at every `every`-th draw only.
    pub every: u64,
    /// Settings that this observable takes, such as `r_max`.
    pub settings: BTreeMap<String, f64>,
    /// A function to call in place of one of the model's observables.
    pub function: Option<Function>,
}

impl From<&str> for Observable {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), every: 1, settings: BTreeMap::new(), function: None }
    }
}

impl Observable {
    /// The same request with one more setting.
    #[must_use]
    pub fn with(mut self, setting: &str, value: f64) -> Self {
        self.settings.insert(setting.to_owned(), value);
        self
    }

    /// The values of the settings `names`, where given.
    ///
    /// # Errors
    /// If any other setting was given.
    pub fn read<const N: usize>(&self, names: [&str; N]) -> Result<[Option<f64>; N]> {
        match self.settings.keys().find(|key| !names.contains(&key.as_str())) {
            Some(key) => Err(unknown_name(&format!("setting of {}:", self.name), key, &names)),
            None => Ok(names.map(|name| self.settings.get(name).copied())),
        }
    }

    pub(super) fn resolve(&self, model: &dyn Model) -> Result<Measurement> {
        ensure!(self.every >= 1, "every must be at least 1, got 0 for '{}'", self.name);
        if let Some(Function { layout, callback, .. }) = &self.function {
            self.read([])?;
            return Ok(Measurement { layout: layout.clone(), source: Source::Function(callback.clone()) });
        }
        let known: Vec<&str> = model.observables().iter().map(|entry| entry.0).collect();
        if !known.contains(&self.name.as_str()) {
            return Err(unknown_name("observable", &self.name, &known));
        }
        model.measurement(self)
    }
}

/// Where an observable's values come from. None of these can change a trajectory.
#[derive(Clone)]
pub enum Source {
    /// The state at the draw. The probe is the model's own, and goes to [`Chain::observe`].
    Instant(Arc<dyn Any + Send + Sync>),
    /// The mean per sweep, since the previous draw, of this entry of [`Chain::integrals`].
    Average(usize),
    /// One number: the sum of such a probe and such an average.
    Sum(Arc<dyn Any + Send + Sync>, usize),
    /// A function of the configuration.
    Function(Callback),
}

/// An observable that a model has accepted.
#[derive(Clone)]
pub struct Measurement {
    /// The form of a draw.
    pub layout: Layout,
    /// Where its values come from.
    pub source: Source,
}

/// A chain's running totals after some number of sweeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    pub sweeps: u64,
    pub integrals: Vec<f64>,
}

impl Mark {
    pub fn new(chain: &dyn Chain, sweeps: u64) -> Self {
        Self { sweeps, integrals: chain.integrals() }
    }
}

impl Measurement {
    pub(super) fn is_average(&self) -> bool {
        matches!(self.source, Source::Average(_) | Source::Sum(..))
    }

    /// Measures a chain that has ended `sweeps` sweeps. Averages run from `since`.
    pub(super) fn take(
        &self,
        chain: &dyn Chain,
        (since, sweeps): (&Mark, u64),
        out: &mut Vec<f64>,
        stop: &Stop,
    ) -> Result<()> {
        out.resize(self.layout.width(), 0.0);
        let average = |k: usize| {
            ensure!(sweeps > since.sweeps, "this observable is an average over sweeps: run some first");
            Ok((chain.integrals()[k] - since.integrals[k]) / (sweeps - since.sweeps) as f64)
        };
        match &self.source {
            Source::Instant(probe) => chain.observe(probe.as_ref(), out, stop)?,
            Source::Function(function) => function(chain.configuration(), out)?,
            Source::Average(k) => out[0] = average(*k)?,
            Source::Sum(probe, k) => {
                chain.observe(probe.as_ref(), out, stop)?;
                out[0] += average(*k)?;
            }
        }
        Ok(())
    }
}
