//! Densities made from another: under an umbrella bias, or on the way from a normal law.
//!
//! Both are a share of its energy plus a parabola in each coordinate, and are sampled like any density that is known
//! only by its values: the Metropolis test of each trip is on the whole sum.

use std::sync::Arc;

use super::model::{Kind, ensure_point};
use super::opaque::{Inspection, Reading};
use super::{Density, LogDensity, Variable};
use crate::engine::linear::scale;
use crate::error::{ensure, ensure_positive};
use crate::{Along, Bias, Configuration, Domain, Model, Normal, Result, Simulation, Stop, Thermal};

/// The default reference is this many times as wide as the valley of the initial point. The cost grows with its logarithm.
const WIDENING: f64 = 100.0;
/// The sweeps of warm-up, and the draws, that measure that valley.
const SURVEY: u64 = 256;

struct Tilted {
    base: Arc<dyn LogDensity>,
    share: f64,
    /// A coordinate, and the parabola in it.
    springs: Vec<(usize, Bias)>,
    /// Whether NaN counts as a wall, for points that the base alone would never reach.
    is_wild: bool,
}

impl LogDensity for Tilted {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let mut value = self.share * self.base.evaluate(x, gradient)?;
        if self.is_wild && (!value.is_finite() || gradient.iter().any(|entry| entry.is_nan())) {
            return Ok(f64::NEG_INFINITY);
        }
        scale(gradient, self.share);
        for (k, spring) in &self.springs {
            value -= spring.energy(x[*k]);
            gradient[*k] -= spring.slope(x[*k]);
        }
        Ok(value)
    }

    fn variables(&self) -> &[Variable] {
        self.base.variables()
    }

    fn transform(&self, x: &[f64], entries: &mut [f64]) -> Result<()> {
        self.base.transform(x, entries)
    }

    fn scatter(&self) -> f64 {
        self.base.scatter()
    }

    fn exclusively(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        self.base.exclusively(work)
    }
}

impl Tilted {
    /// As a density that starts where `base` does.
    fn into_density(self, base: &Density, temperature: f64) -> Density {
        let ground = base.opaque();
        let own = ground.scales.iter().map(|scale| scale / (self.share * base.temperature).sqrt());
        let scale = own
            .chain(self.springs.iter().map(|spring| spring.1.stiffness.sqrt().recip()))
            .fold(f64::MAX, f64::min);
        let first = Arc::new((ground.centre, Inspection { scale, energies: [0.0; 2] }));
        Density { kind: Kind::Custom(Arc::new(self), first), temperature, bias: None }
    }
}

pub fn biased(base: &Density, bias: Bias) -> Result<Density> {
    let (Along::Coordinate(k), d) = (bias.along, base.dimension()) else {
        return Err(bias.misfit("a density"));
    };
    ensure!(k < d, "the {d} coordinates count from 0, got {k}");
    bias.validate([-1e100, 1e100], base.bias.is_some())?;
    let tilted =
        Tilted { base: base.opaque().function, share: 1.0, springs: vec![(k, bias)], is_wild: false };
    Ok(Density {
        bias: Some(Arc::new((bias, base.describe()))),
        ..tilted.into_density(base, base.temperature)
    })
}

/// At the temperature 1 / b, its log density is b times the target's plus 1 - b times the reference's.
pub struct Bridge {
    target: Density,
    reference: Normal,
}

impl Bridge {
    pub fn new(target: &Density, reference: Option<&Normal>, stop: &Stop) -> Result<Self> {
        let reference = reference.map_or_else(|| Self::survey(target, stop), |given| Ok(given.clone()))?;
        let (Normal { mean, scales }, d) = (&reference, target.dimension());
        ensure!(
            mean.len() == d && scales.len() == d,
            "the model has {d} coordinates, and the reference {}",
            mean.len()
        );
        ensure_point("the mean of the reference", mean)?;
        scales.iter().try_for_each(|&scale| ensure_positive("a scale of the reference", scale))?;
        Ok(Self { target: target.clone(), reference })
    }

    fn survey(target: &Density, stop: &Stop) -> Result<Normal> {
        let mut simulation = Simulation::new(Arc::new(target.clone()), None, Some(0), None, stop)?;
        simulation.warm_up(SURVEY, stop)?;
        let (mean, mut squares) = (simulation.configuration().values, vec![0.0; target.dimension()]);
        for _ in 0..SURVEY {
            simulation.run(1, stop)?;
            let x = simulation.configuration().values;
            (0..x.len()).for_each(|k| squares[k] += (x[k] - mean[k]).powi(2));
        }
        // About one draw, a mean square is twice the variance.
        let scales = squares.iter().map(|square| WIDENING * (square / (2 * SURVEY) as f64).sqrt()).collect();
        Ok(Normal { mean, scales })
    }

    /// A share of the reference's energy.
    fn springs(&self, share: f64) -> impl Iterator<Item = (usize, Bias)> {
        let laws = self.reference.mean.iter().zip(&self.reference.scales).enumerate();
        laws.map(move |(k, (&centre, scale))| {
            (k, Bias { along: Along::Coordinate(k), centre, stiffness: share / (scale * scale) })
        })
    }
}

impl Thermal for Bridge {
    fn energy(&self, Configuration { values: x, .. }: &Configuration, _: &Stop) -> Result<f64> {
        let (function, mut reading) = (self.target.function(), Reading::default());
        function.exclusively(&mut || reading.take(function, x, true))?;
        Ok(reading.potential / self.target.temperature
            - self.springs(1.0).map(|(k, spring)| spring.energy(x[k])).sum::<f64>())
    }

    fn temperature(&self) -> f64 {
        1.0
    }

    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>> {
        if temperature <= 1.0 {
            return Ok(Box::new(self.target.clone()));
        }
        let (share, springs) = (
            (temperature * self.target.temperature).recip(),
            self.springs(1.0 - temperature.recip()).collect(),
        );
        let tilted = Tilted { base: self.target.opaque().function, share, springs, is_wild: true };
        Ok(Box::new(tilted.into_density(&self.target, 1.0)))
    }

    fn domain(&self) -> Option<Domain> {
        Some(Domain::Normal(self.reference.clone()))
    }
}
