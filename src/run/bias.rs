//! The term that holds an umbrella window in its place.

use crate::error::{ensure, ensure_positive};
use crate::{Error, Json, Result, json};

/// A reaction coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// Of spins: the mean of their first components.
    Magnetization,
    /// Of particles: the distance between these two, at their nearest images.
    Distance([usize; 2]),
    /// Of a density: this entry of its point.
    Coordinate(usize),
}

/// The energy stiffness / 2 (x - centre)^2 of a reaction coordinate x. Each family's samplers take it as one more factor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bias {
    /// The reaction coordinate.
    pub along: Along,
    /// Where the energy is zero.
    pub centre: f64,
    /// In energy per squared unit of the coordinate.
    pub stiffness: f64,
}

impl Bias {
    /// The name under which a biased model observes x.
    pub const OBSERVABLE: &str = "reaction_coordinate";

    /// The energy at x.
    #[inline(always)]
    pub fn energy(&self, x: f64) -> f64 {
        0.5 * self.stiffness * (x - self.centre).powi(2)
    }

    /// Its derivative.
    #[inline(always)]
    pub fn slope(&self, x: f64) -> f64 {
        self.stiffness * (x - self.centre)
    }

    /// For a model whose coordinate has the values `range`, and which may have a bias already.
    pub(crate) fn validate(&self, range: [f64; 2], is_biased: bool) -> Result<()> {
        let (Self { centre, stiffness, .. }, [low, high]) = (*self, range);
        ensure!(!is_biased, "this model has a bias already, and can have only one");
        ensure_positive("stiffness", stiffness)?;
        ensure!(stiffness <= 1e100, "stiffness must be below 1e100, got {stiffness:e}");
        // A centre beyond the range pulls the window against its end.
        ensure!(
            (centre - centre.clamp(low, high)).abs() <= high - low,
            "the centre {centre} is far from all values of the coordinate, which are {low:.4} to {high:.4}"
        );
        Ok(())
    }

    /// The description of a model that may have a bias.
    pub(crate) fn describe(bias: Option<Self>, plain: Json) -> Json {
        let Some(Self { along, centre, stiffness }) = bias else { return plain };
        let along = match along {
            Along::Magnetization => json!({"name": "Magnetization"}),
            Along::Distance([i, j]) => json!({"name": "Distance", "i": i, "j": j}),
            Along::Coordinate(index) => json!({"name": "Coordinate", "index": index}),
        };
        json!({"name": "Biased", "model": plain, "along": along, "centre": centre, "stiffness": stiffness})
    }

    pub(crate) fn misfit(&self, model: &str) -> Error {
        Error::Invalid(format!(
            "{model} cannot be biased along {:?}: spins take Magnetization, particles Distance, and densities Coordinate",
            self.along
        ))
    }
}
