//! What tempering, annealing, umbrella windows and flows need of a model.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::{Bias, Configuration, Model, Sampler};
use crate::engine::linear::{norm, normal, normals, scale};
use crate::{Error, Random, Result, Stop};

/// A model with an energy. A configuration has the weight exp(-energy / temperature) on its [`Domain`].
pub trait Thermal: Send + Sync {
    /// The energy of a configuration, which is infinite for one that cannot occur.
    ///
    /// # Errors
    /// If the configuration is not one of this model, or `stop` is requested.
    fn energy(&self, configuration: &Configuration, stop: &Stop) -> Result<f64>;

    /// The temperature, in units of energy.
    fn temperature(&self) -> f64;

    /// The same model at another temperature.
    ///
    /// # Errors
    /// If the temperature is refused.
    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>>;

    /// The space of its configurations, if it is one that can be drawn from at an infinite temperature.
    fn domain(&self) -> Option<Domain> {
        None
    }

    /// For a model with no domain: one that is the same at the temperature 1, and is the normal law `reference` at an
    /// infinite one. With no reference it chooses a wide one.
    ///
    /// # Errors
    /// If there is none, the reference does not fit, or `stop` is requested.
    fn bridge(&self, _reference: Option<&Normal>, _stop: &Stop) -> Result<Box<dyn Thermal>> {
        Err(Error::Invalid("this model cannot start at an infinite temperature: give hottest".to_owned()))
    }

    /// Returns the energy, and writes its derivative by each entry of the configuration.
    ///
    /// # Errors
    /// As for [`Thermal::energy`], and if the model has no gradient.
    fn gradient(&self, _configuration: &Configuration, _gradient: &mut [f64], _stop: &Stop) -> Result<f64> {
        Err(Error::Invalid("this model has no gradient".to_owned()))
    }

    /// The same model with one more term in its energy. It observes [`Bias::OBSERVABLE`].
    ///
    /// # Errors
    /// If the bias is refused, or the model has no such coordinate.
    fn biased(&self, bias: Bias) -> Result<Box<dyn Model>> {
        Err(bias.misfit("this model"))
    }

    /// The sweeps that take as long as to find the energy and to take another configuration.
    fn exchange_cost(&self, _sampler: &Sampler) -> f64 {
        1.0
    }
}

/// Independent normal coordinates.
#[derive(Clone, Debug, PartialEq)]
pub struct Normal {
    /// Their means.
    pub mean: Vec<f64>,
    /// Their standard deviations.
    pub scales: Vec<f64>,
}

/// The measure that a partition function integrates over.
#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    /// Unit vectors, with the surface 2, 2 pi or 4 pi each.
    Spheres {
        /// How many.
        n: usize,
        /// 1, 2 or 3.
        components: usize,
    },
    /// Labelled points in a periodic box.
    Box {
        /// How many.
        n: usize,
        /// The side lengths.
        sides: Vec<f64>,
    },
    /// R^d, with the weight of a normal law that is 1 at its mean.
    Normal(Normal),
}

impl Domain {
    /// The logarithm of the partition function at an infinite temperature.
    pub fn log_volume(&self) -> f64 {
        match self {
            Self::Spheres { n, components } => *n as f64 * [2.0, TAU, 4.0 * PI][components - 1].ln(),
            Self::Box { n, sides } => *n as f64 * sides.iter().map(|side| side.ln()).sum::<f64>(),
            Self::Normal(law) => law.scales.iter().map(|scale| (scale * TAU.sqrt()).ln()).sum(),
        }
    }

    /// An exact draw at an infinite temperature.
    pub fn draw(&self, random: &mut Random) -> Configuration {
        let (values, shape, sides) = match self {
            Self::Spheres { n, components: 1 } => {
                ((0..*n).map(|_| if random.random() { 1.0 } else { -1.0 }).collect(), vec![*n], None)
            }
            Self::Spheres { n, components } => {
                let mut values = normals(n * components, random);
                values.chunks_mut(*components).for_each(|spin| scale(spin, norm(spin).recip()));
                (values, vec![*n, *components], None)
            }
            Self::Box { n, sides } => {
                let each = sides.iter().cycle().take(n * sides.len());
                let values = each.map(|side| side * random.random::<f64>()).collect();
                (values, vec![*n, sides.len()], Some(sides.clone()))
            }
            Self::Normal(Normal { mean, scales }) => {
                let values = mean.iter().zip(scales).map(|(mean, scale)| mean + scale * normal(random));
                (values.collect(), vec![mean.len()], None)
            }
        };
        Configuration { values, shape, sides }
    }
}

/// A model's energy and temperature, which `purpose` needs.
pub(crate) fn thermal<'a>(model: &'a dyn Model, purpose: &str) -> Result<&'a dyn Thermal> {
    let none = || {
        Error::Invalid(format!(
            "{purpose} needs a model with an energy, and {} has none",
            model.describe()["name"]
        ))
    };
    model.thermal().ok_or_else(none)
}
