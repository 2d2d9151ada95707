//! One opaque class for all models, and a constructor function for each.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::convert::{Given, entries, whole};
use super::detached;
use crate::error::{ensure, unknown_name};
use crate::{Aspect, Configuration, Error, HardDisks, HardParticles, HardSpheres, Model, Result};

#[pyclass(name = "Model", module = "nrmc_rs._core", frozen)]
pub struct PyModel(pub Arc<dyn Model>);

#[pymethods]
impl PyModel {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    fn energy(&self, py: Python<'_>, given: Given<'_>) -> PyResult<f64> {
        let configuration = Configuration::from(&given);
        let none = || Error::Invalid("this model has no energy".to_owned());
        detached(py, |stop| self.0.thermal().ok_or_else(none)?.energy(&configuration, stop))
    }

    fn observables(&self) -> Vec<&str> {
        self.0.observables().into_iter().map(|entry| entry.0).collect()
    }
}

/// The descriptions of the model and the sampler of every pair, as JSON.
#[pyfunction]
pub fn catalog() -> PyResult<Vec<String>> {
    let pairs = crate::catalog::pairs()?.into_iter();
    Ok(pairs.map(|pair| crate::json!([pair.model.describe(), pair.sampler]).to_string()).collect())
}

/// A model of hard particles, the sides of its box, and its packing fraction.
type Hard = (PyModel, Vec<f64>, f64);

fn wrap<const D: usize>(model: HardParticles<D>) -> Hard {
    let (sides, packing_fraction) = (model.sides().to_vec(), model.packing_fraction());
    (PyModel(Arc::new(model)), sides, packing_fraction)
}

#[derive(FromPyObject)]
pub enum GivenAspect {
    Name(String),
    Ratios(Vec<f64>),
}

pub fn aspect_of(given: Option<GivenAspect>) -> Result<Aspect> {
    match given {
        None => Ok(Aspect::Equal),
        Some(GivenAspect::Ratios(ratios)) => Ok(Aspect::Ratios(ratios)),
        Some(GivenAspect::Name(name)) if name == "lattice" => Ok(Aspect::Lattice),
        Some(GivenAspect::Name(name)) => Err(unknown_name("aspect", &name, &["lattice"])),
    }
}

#[pyfunction]
pub fn hard_particles(
    dimension: usize,
    n: &Bound<'_, PyAny>,
    packing_fraction: f64,
    aspect: Option<GivenAspect>,
    start: Option<&str>,
) -> PyResult<Hard> {
    let count = whole("n", n)? as usize;
    detached(n.py(), |_| {
        let aspect = aspect_of(aspect)?;
        let start = start.map(str::parse).transpose()?;
        match dimension {
            2 => HardDisks::with_options(count, packing_fraction, &aspect, start).map(wrap),
            _ => HardSpheres::with_options(count, packing_fraction, &aspect, start).map(wrap),
        }
    })
}

#[pyfunction]
pub fn hard_particles_at(
    dimension: usize,
    positions: PyReadonlyArrayDyn<'_, f64>,
    sides: Vec<f64>,
    diameters: PyReadonlyArrayDyn<'_, f64>,
) -> PyResult<Hard> {
    let (shape, values, diameters) = (positions.shape().to_vec(), entries(&positions), entries(&diameters));
    detached(positions.py(), |_| {
        ensure!(
            shape.len() == 2 && shape[1] == dimension,
            "positions must have the shape (n, {dimension}), got {shape:?}"
        );
        match dimension {
            2 => HardDisks::from_positions(values.as_chunks().0, &sides, &diameters).map(wrap),
            _ => HardSpheres::from_positions(values.as_chunks().0, &sides, &diameters).map(wrap),
        }
    })
}
