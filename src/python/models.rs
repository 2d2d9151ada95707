//! One opaque class for all models, and a constructor function for each.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::convert::{Given, array, entries, whole};
use super::detached;
use crate::error::{ensure, unknown_name};
use crate::{
    Along, Aspect, Bias, Configuration, Dtype, HardDisks, HardParticles, HardSpheres, Model, Result, Thermal,
};

#[pyclass(name = "Model", module = "nrmc_rs._core", frozen)]
pub struct PyModel(pub Arc<dyn Model>);

impl PyModel {
    fn thermal(&self) -> Result<&dyn Thermal> {
        crate::run::thermal(self.0.as_ref(), "this call")
    }
}

#[pymethods]
impl PyModel {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn describe(&self) -> String {
        self.0.describe().to_string()
    }

    /// The energies of a stack of configurations.
    fn energies<'py>(&self, py: Python<'py>, stack: Given<'_>) -> PyResult<Bound<'py, PyAny>> {
        let stack = Configuration::from(&stack);
        let energies = detached(py, |stop| {
            let thermal = self.thermal()?;
            (0..stack.shape[0])
                .map(|k| stop.check().and_then(|()| thermal.energy(&stack.part(k), stop)))
                .collect()
        })?;
        array(py, energies, Dtype::Real, &stack.shape[..1])
    }

    /// The same, and their gradients.
    fn gradients<'py>(&self, py: Python<'py>, stack: Given<'_>) -> PyResult<[Bound<'py, PyAny>; 2]> {
        let stack = Configuration::from(&stack);
        let (mut gradients, width) =
            (vec![0.0; stack.values.len()], stack.shape[1..].iter().product::<usize>());
        let energies = detached(py, |stop| {
            let (thermal, each) = (self.thermal()?, gradients.chunks_mut(width.max(1)).enumerate());
            each.map(|(k, out)| stop.check().and_then(|()| thermal.gradient(&stack.part(k), out, stop)))
                .collect()
        })?;
        Ok([
            array(py, energies, Dtype::Real, &stack.shape[..1])?,
            array(py, gradients, Dtype::Real, &stack.shape)?,
        ])
    }

    /// In units of energy.
    fn temperature(&self) -> PyResult<f64> {
        Ok(self.thermal()?.temperature())
    }

    fn at_temperature(&self, py: Python<'_>, temperature: f64) -> PyResult<Self> {
        detached(py, |_| Ok(Self(self.thermal()?.at_temperature(temperature)?.into())))
    }

    /// Along the magnetization with no index, a coordinate with one, and a distance with two.
    fn biased(
        &self,
        py: Python<'_>,
        indices: Vec<Bound<'_, PyAny>>,
        centre: f64,
        stiffness: f64,
    ) -> PyResult<Self> {
        let along =
            match indices.iter().map(|index| whole("an index", index)).collect::<PyResult<Vec<_>>>()?[..] {
                [i, j] => Along::Distance([i as usize, j as usize]),
                [k] => Along::Coordinate(k as usize),
                _ => Along::Magnetization,
            };
        detached(py, |_| Ok(Self(self.thermal()?.biased(Bias { along, centre, stiffness })?.into())))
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
