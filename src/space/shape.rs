//! The box and the number of particles, as users give them.

use super::lattice::crystal_ratios;
use crate::engine::Vector;
use crate::error::{ensure, ensure_positive};
use crate::{Json, Result, json};

/// The shape of the box.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Aspect {
    /// A square or a cube.
    #[default]
    Equal,
    /// Sides in these ratios, one per axis.
    Ratios(Vec<f64>),
    /// A box that fits a triangular or face-centred cubic crystal, with as few vacancies as possible.
    Lattice,
}

impl Aspect {
    /// The sides of the box of this shape and `volume`, for `n` particles.
    pub(crate) fn sides<const D: usize>(&self, n: usize, volume: f64) -> Result<Vector<D>> {
        let ratios: Vector<D> = match self {
            Self::Equal => Vector([1.0; D]),
            Self::Ratios(ratios) => per_axis("aspect", ratios)?,
            Self::Lattice => crystal_ratios(n),
        };
        let ratios = Vector::<D>::from_fn(|a| ratios[a] / ratios.max());
        Ok(ratios * (volume / ratios.0.iter().product::<f64>()).powf((D as f64).recip()))
    }

    pub(crate) fn describe(&self) -> Json {
        match self {
            Self::Equal => Json::Null,
            Self::Ratios(ratios) => json!(ratios),
            Self::Lattice => json!("lattice"),
        }
    }
}

pub fn ensure_count(n: usize, most: usize) -> Result<()> {
    ensure!((2..=most).contains(&n), "n must be from 2 to {most} particles, got {n}");
    Ok(())
}

pub fn per_axis<const D: usize>(name: &str, values: &[f64]) -> Result<Vector<D>> {
    ensure!(values.len() == D, "{name} must have {D} entries, one per axis, got {values:?}");
    values.iter().try_for_each(|&value| ensure_positive(&format!("each entry of {name}"), value))?;
    Ok(Vector::from_fn(|a| values[a]))
}
