//! The public model.

use std::sync::Arc;

use super::chain::{DensityChain, Rules};
use super::exact::{Exact, Global};
use super::gaussian::{Flips, Gaussian, Local, Pairs, Quadratic};
use super::kernel::Kernel;
use super::opaque::{Corrected, Inspection, Opaque, Reading, inspect};
use super::regression::{Posterior, Regression};
use super::tilt::{Bridge, biased};
use super::{LogDensity, choice, observe};
use crate::engine::Beginning;
use crate::engine::linear::norm;
use crate::error::ensure;
use crate::store::brief;
use crate::{
    Bias, Chain, Configuration, Cost, Error, Json, Measurement, Model, Normal, Observable, Preconditioner,
    Result, Sampler, Stop, Streams, Thermal, json,
};

const MOST_COORDINATES: usize = 1 << 24;
/// A regression with more entries than this takes longer over one energy than over many draws.
const CHEAP_ENTRIES: usize = 1 << 14;

#[derive(Clone)]
pub(super) enum Kind {
    Gaussian(Arc<Gaussian>),
    /// With whether the user wants single rows, and its exact process if it has one.
    Regression(Arc<Regression>, Option<bool>, Option<Posterior>),
    Custom(Arc<dyn LogDensity>, Arc<(Vec<f64>, Inspection)>),
}

/// A density on R^d. Its energy is minus its logarithm, without the normalising constant.
///
/// ```
/// use nrmc::{Density, Settings, Stop, sample};
///
/// // The logarithm of an exponential variable, whose mean is minus Euler's constant.
/// let log_density = |x: &[f64], gradient: &mut [f64]| {
///     gradient[0] = 1.0 - x[0].exp();
///     x[0] - x[0].exp()
/// };
/// let density = Density::custom(log_density, &[0.0], &Stop::default())?;
/// let trace = sample(&density, None, &Settings { seed: Some(1), ..Settings::default() })?;
/// let energy = trace.estimate("energy")?;
/// assert!((energy.mean - 1.5772157).abs() < 4.0 * energy.error && energy.error < 0.05);
/// # Ok::<(), nrmc::Error>(())
/// ```
#[derive(Clone)]
pub struct Density {
    pub(super) kind: Kind,
    pub(super) temperature: f64,
    /// With the description of the density that it was added to.
    pub(super) bias: Option<Arc<(Bias, Json)>>,
}

pub(super) fn ensure_point(name: &str, x: &[f64]) -> Result<()> {
    ensure!(
        (1..=MOST_COORDINATES).contains(&x.len()),
        "{name} must have 1 to {MOST_COORDINATES} entries, got {}",
        x.len()
    );
    if let Some(k) = x.iter().position(|entry| entry.is_nan() || entry.abs() > 1e100) {
        ensure!(false, "{name} must be finite and below 1e100, but entry {k} is {}", x[k]);
    }
    Ok(())
}

impl Density {
    /// Independent normal coordinates, with the standard deviations `scales`.
    ///
    /// # Errors
    /// If the lengths differ, or a number is out of range.
    pub fn gaussian(mean: &[f64], scales: &[f64]) -> Result<Self> {
        ensure!(
            mean.len() == scales.len(),
            "mean has {} entries, but scales has {}",
            mean.len(),
            scales.len()
        );
        ensure_point("mean", mean)?;
        Ok(Self {
            kind: Kind::Gaussian(Gaussian::from_scales(mean, scales)?.into()),
            temperature: 1.0,
            bias: None,
        })
    }

    /// A normal law, from the row, column and value of the entries in both triangles of its inverse covariance.
    ///
    /// # Errors
    /// If that is not symmetric and positive definite, or `stop` is requested.
    pub fn gaussian_from_precision(
        mean: &[f64],
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
        stop: &Stop,
    ) -> Result<Self> {
        ensure_point("mean", mean)?;
        Ok(Self {
            kind: Kind::Gaussian(Gaussian::from_precision(mean, entries, stop)?.into()),
            temperature: 1.0,
            bias: None,
        })
    }

    /// The posterior of a logistic regression of `y` on the rows of `x`, with independent normal priors. An `intercept`
    /// is the first coefficient. `prior_scales` has one standard deviation for all, or one for each.
    /// `subsample` says whether events come from single rows; `None` is whichever is faster.
    ///
    /// # Errors
    /// If the data do not fit together or are not finite, or `stop` is requested.
    pub fn logistic_regression(
        (x, y): (&[f64], &[bool]),
        prior_scales: &[f64],
        intercept: bool,
        subsample: Option<bool>,
        stop: &Stop,
    ) -> Result<Self> {
        ensure!(y.len() < 1 << 30, "a regression is limited to 2^30 rows, got {}", y.len());
        let regression = Regression::new(x, y, prior_scales, intercept, stop)?;
        ensure_point("a row of X", &regression.centre)?;
        Self { kind: Kind::Regression(regression.into(), subsample, None), temperature: 1.0, bias: None }
            .with_temperature(1.0)
    }

    /// Any density, whose chains start at `initial`.
    ///
    /// # Errors
    /// If it is not finite there or fails, its gradient disagrees with it, or `stop` is requested.
    pub fn custom(function: impl LogDensity + 'static, initial: &[f64], stop: &Stop) -> Result<Self> {
        ensure_point("initial", initial)?;
        let mut inspection = None;
        function
            .exclusively(&mut || inspect(&function, initial, stop).map(|found| inspection = Some(found)))?;
        let inspection =
            inspection.ok_or_else(|| Error::Invalid("`exclusively` did not call its work".to_owned()))?;
        Ok(Self {
            kind: Kind::Custom(Arc::new(function), Arc::new((initial.to_vec(), inspection))),
            temperature: 1.0,
            bias: None,
        })
    }

    /// The same energy with the weight exp(-energy / temperature). The constructors give the temperature 1.
    ///
    /// # Errors
    /// If the temperature is out of range.
    pub fn with_temperature(&self, temperature: f64) -> Result<Self> {
        ensure!(
            (1e-30..=1e30).contains(&temperature),
            "temperature must be from 1e-30 to 1e30, got {temperature}"
        );
        let mut kind = self.kind.clone();
        if let Kind::Regression(regression, subsample, posterior) = &mut kind
            && (posterior.is_none() || temperature.to_bits() != self.temperature.to_bits())
        {
            *posterior = Posterior::new(regression, temperature, *subsample);
        }
        let density = Self { kind, temperature, bias: self.bias.clone() };
        ensure!(
            density.is_subsampled() || !matches!(density.kind, Kind::Regression(_, Some(true), _)),
            "these data cannot be subsampled, for they have over 1,024 columns or no useful bound: leave subsample at None"
        );
        Ok(density)
    }

    /// The number of coordinates.
    pub fn dimension(&self) -> usize {
        self.centre().len()
    }

    /// Whether this is a regression whose events come from single rows.
    pub fn is_subsampled(&self) -> bool {
        matches!(&self.kind, Kind::Regression(.., Some(posterior)) if posterior.is_subsampled())
    }

    fn centre(&self) -> &[f64] {
        match &self.kind {
            Kind::Gaussian(gaussian) => &gaussian.mean,
            Kind::Regression(regression, ..) => &regression.centre,
            Kind::Custom(_, first) => &first.0,
        }
    }

    pub(super) fn function(&self) -> &dyn LogDensity {
        match &self.kind {
            Kind::Gaussian(gaussian) => gaussian.as_ref(),
            Kind::Regression(regression, ..) => regression.as_ref(),
            Kind::Custom(function, _) => function.as_ref(),
        }
    }

    pub(super) fn has_cheap_energy(&self) -> bool {
        !matches!(&self.kind, Kind::Regression(regression, ..) if self.is_subsampled() && regression.entries() > CHEAP_ENTRIES)
    }

    pub(super) fn energy_at(&self, x: &[f64]) -> Result<f64> {
        if let Kind::Regression(regression, ..) = &self.kind {
            return Ok(regression.energy(x));
        }
        let mut reading = Reading::default();
        self.function().exclusively(&mut || reading.take(self.function(), x, false))?;
        Ok(reading.potential)
    }

    pub(super) fn distance(&self, x: &[f64]) -> f64 {
        if let Kind::Regression(regression, ..) = &self.kind { regression.distance(x) } else { norm(x) }
    }

    pub(super) fn variables_at(&self, x: &[f64]) -> Result<Vec<f64>> {
        let function = self.function();
        let mut entries =
            vec![0.0; function.variables().iter().map(|one| one.shape.iter().product::<usize>()).sum()];
        function.exclusively(&mut || function.transform(x, &mut entries))?;
        Ok(entries)
    }

    fn ensure_fits(&self, Configuration { values, shape, .. }: &Configuration) -> Result<()> {
        let d = self.dimension();
        ensure!(
            *shape == [d] && values.len() == d,
            "a configuration of this model has the shape [{d}], got {shape:?}"
        );
        ensure_point("a configuration", values)
    }

    pub(super) fn opaque(&self) -> Opaque {
        let warmed =
            |scales: &[f64]| scales.iter().map(|scale| scale * self.temperature.sqrt()).collect::<Vec<_>>();
        let (function, scales, scatter): (Arc<dyn LogDensity>, _, _) = match &self.kind {
            Kind::Gaussian(gaussian) => (gaussian.clone(), warmed(&gaussian.scales), None),
            Kind::Regression(regression, ..) => (regression.clone(), warmed(&regression.scales), None),
            Kind::Custom(function, first) => {
                let each = |value: f64| vec![value; self.dimension()];
                (function.clone(), warmed(&each(first.1.scale)), Some(each(function.scatter())))
            }
        };
        let (scatter, centre) = (scatter.unwrap_or_else(|| scales.clone()), self.centre().to_vec());
        Opaque { coordinates: None, function, temperature: self.temperature, centre, scatter, scales }
    }

    fn assemble(&self, sampler: &Sampler, from: Beginning<f64>) -> Result<Box<dyn Chain>> {
        let sampler = self.resolve(Some(sampler))?;
        let rules = Rules::of(&sampler);
        match &self.kind {
            Kind::Gaussian(gaussian) if rules.is_exact() => {
                let preconditioner = rules.process.preconditioner.unwrap_or(Preconditioner::Diagonal);
                let ground = Quadratic::new(gaussian, self.temperature, preconditioner);
                match (rules.process.local, rules.kernel) {
                    (Some(true), Kernel::Flip) => {
                        DensityChain::<Exact<Local<Flips>>>::build(self, ground, rules, from)
                    }
                    (Some(true), _) => DensityChain::<Exact<Local<Pairs>>>::build(self, ground, rules, from),
                    _ => DensityChain::<Exact<Global<Quadratic>>>::build(self, ground, rules, from),
                }
            }
            Kind::Regression(.., Some(posterior)) if rules.is_exact() => {
                DensityChain::<Exact<Global<Posterior>>>::build(self, posterior.clone(), rules, from)
            }
            Kind::Regression(.., Some(posterior))
                if rules.process.preconditioner == Some(Preconditioner::Dense) =>
            {
                let [centre, scales] = [0.0, 1.0].map(|value| vec![value; self.dimension()]);
                let (function, coordinates) =
                    (Arc::new(posterior.clone()), Some(Box::new(posterior.clone()) as _));
                let (temperature, scatter) = (self.temperature, scales.clone());
                let ground = Opaque { coordinates, function, temperature, centre, scatter, scales };
                DensityChain::<Corrected>::build(self, ground, rules, from)
            }
            _ => DensityChain::<Corrected>::build(self, self.opaque(), rules, from),
        }
    }
}

impl Thermal for Density {
    fn energy(&self, configuration: &Configuration, _: &Stop) -> Result<f64> {
        self.ensure_fits(configuration)?;
        self.energy_at(&configuration.values)
    }

    fn temperature(&self) -> f64 {
        self.temperature
    }

    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.with_temperature(temperature)?))
    }

    fn bridge(&self, reference: Option<&Normal>, stop: &Stop) -> Result<Box<dyn Thermal>> {
        Ok(Box::new(Bridge::new(self, reference, stop)?))
    }

    fn gradient(&self, configuration: &Configuration, gradient: &mut [f64], _: &Stop) -> Result<f64> {
        self.ensure_fits(configuration)?;
        let mut reading = Reading::default();
        self.function().exclusively(&mut || reading.take(self.function(), &configuration.values, false))?;
        gradient.copy_from_slice(&reading.gradient);
        Ok(reading.potential)
    }

    fn biased(&self, bias: Bias) -> Result<Box<dyn Model>> {
        Ok(Box::new(biased(self, bias)?))
    }

    fn exchange_cost(&self, _: &Sampler) -> f64 {
        match &self.kind {
            Kind::Regression(regression, ..) if self.is_subsampled() => {
                1.0 + regression.entries() as f64 / (64 * self.dimension().pow(2)) as f64
            }
            Kind::Gaussian(_) => 1.0,
            _ => 0.5,
        }
    }
}

impl Model for Density {
    fn describe(&self) -> Json {
        if let Some((bias, plain)) = self.bias.as_deref() {
            let mut description = Bias::describe(Some(*bias), plain.clone());
            description["model"]["temperature"] = json!(self.temperature);
            return description;
        }
        let mut description = match &self.kind {
            Kind::Gaussian(gaussian) => gaussian.describe(),
            Kind::Regression(regression, ..) => regression.description.clone(),
            Kind::Custom(_, first) => json!({
                "name": "LogDensity", "initial": brief(&first.0, f64::from), "callback_results": first.1.energies,
            }),
        };
        if let Kind::Regression(_, subsample, _) = self.kind {
            description["subsample"] = json!(subsample);
        }
        description["temperature"] = json!(self.temperature);
        description
    }

    fn size(&self) -> usize {
        self.dimension()
    }

    fn chain_bytes(&self, _: &Sampler) -> usize {
        // Vectors, the rows of a window, and the numbers along a flight or a copy of the precision.
        let d = self.dimension();
        let own = match &self.kind {
            Kind::Gaussian(gaussian) => (40.0 * gaussian.degree(Preconditioner::Diagonal)) as usize * d,
            Kind::Regression(regression, ..) => 40 * regression.entries() / d,
            Kind::Custom(..) => 0,
        };
        400 * d + (1 << 24).min(8192 * d) + own
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        choice::resolve(self, sampler)
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        observe::observables(self)
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        observe::measurement(self, request)
    }

    fn monitors(&self) -> Vec<Observable> {
        observe::monitors(self)
    }

    fn least_warmup(&self, sampler: &Sampler) -> u64 {
        // A frame is learnt from the second half, and half of that must outnumber the coordinates to span them.
        match self.dimension() {
            _ if Rules::of(sampler).is_exact() => 128,
            50..150 => 512,
            _ => 256,
        }
    }

    fn admit(&self, configuration: &Configuration, _: &Stop) -> Result<Configuration> {
        self.ensure_fits(configuration)?;
        ensure!(
            self.energy_at(&configuration.values)?.is_finite(),
            "the density is zero at this configuration"
        );
        Ok(Configuration { sides: None, ..configuration.clone() })
    }

    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        _: &Stop,
    ) -> Result<Box<dyn Chain>> {
        self.assemble(
            sampler,
            Beginning::Fresh(initial.map_or_default(|given| given.values.clone()), streams),
        )
    }

    fn restore(&self, sampler: &Sampler, state: &[u8], _: &Stop) -> Result<Box<dyn Chain>> {
        self.assemble(sampler, Beginning::Saved(state))
    }

    fn thermal(&self) -> Option<&dyn Thermal> {
        Some(self)
    }
}
