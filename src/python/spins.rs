//! The constructor functions of spins and their couplings.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::convert::{array, optional_whole, whole};
use super::detached;
use super::models::PyModel;
use crate::error::ensure;
use crate::{Couplings, Dtype, Heisenberg, Ising, LatticeOptions, Result, XY};

#[pyclass(name = "Couplings", module = "nrmc_rs._core", frozen)]
pub struct PyCouplings(pub Couplings);

#[pymethods]
impl PyCouplings {
    fn size(&self) -> usize {
        self.0.size()
    }

    fn seed(&self) -> Option<u64> {
        self.0.seed()
    }

    fn matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        array(py, detached(py, |_| self.0.matrix())?, Dtype::Real, &[self.0.size(); 2])
    }
}

/// A power law if there is an exponent, with whether to normalise it; and otherwise nearest neighbours.
#[pyfunction]
pub fn lattice_couplings(
    shape: Vec<Bound<'_, PyAny>>,
    law: Option<(f64, bool)>,
    strength: f64,
    random_signs: bool,
    seed: Bound<'_, PyAny>,
) -> PyResult<PyCouplings> {
    let shape: Vec<usize> =
        shape.iter().map(|side| Ok(whole("a side of shape", side)? as usize)).collect::<PyResult<_>>()?;
    let options = LatticeOptions { strength, random_signs, seed: optional_whole("seed", &seed)? };
    detached(seed.py(), |_| match law {
        Some((exponent, normalize)) => Couplings::power_law(&shape, exponent, normalize, options),
        None => Couplings::nearest_neighbor(&shape, options),
    })
    .map(PyCouplings)
}

fn ensure_square(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() == 2 && shape[0] == shape[1],
        "couplings must be a square matrix, got the shape {shape:?}"
    );
    Ok(shape[0])
}

#[pyfunction]
pub fn dense_couplings(matrix: PyReadonlyArray2<'_, f64>) -> PyResult<PyCouplings> {
    let (n, view) = (ensure_square(matrix.shape())?, matrix.as_array());
    let entries = view.indexed_iter().map(|((i, j), &value)| (i, j, value));
    detached(matrix.py(), |_| Couplings::from_entries(n, entries)).map(PyCouplings)
}

#[pyfunction]
pub fn sparse_couplings(
    shape: Vec<usize>,
    places: PyReadonlyArray2<'_, usize>,
    values: PyReadonlyArray1<'_, f64>,
) -> PyResult<PyCouplings> {
    let (py, places, values) = (places.py(), places.as_array(), values.as_array());
    detached(py, |_| {
        ensure!(places.shape() == [values.len(), 2], "there must be a row and a column for each value");
        let entries = (0..values.len()).map(|k| (places[[k, 0]], places[[k, 1]], values[k]));
        Couplings::from_entries(ensure_square(&shape)?, entries)
    })
    .map(PyCouplings)
}

#[pyfunction]
pub fn spins(
    py: Python<'_>,
    components: usize,
    couplings: &PyCouplings,
    temperature: f64,
    field: f64,
) -> PyResult<PyModel> {
    let couplings = couplings.0.clone();
    detached(py, |_| {
        Ok(PyModel(match components {
            1 => Arc::new(Ising::new(couplings, temperature, field)?),
            2 => Arc::new(XY::new(couplings, temperature, field)?),
            _ => Arc::new(Heisenberg::new(couplings, temperature, field)?),
        }))
    })
}
