//! The constructor functions of densities, and the densities that Python supplies.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::detached;
use super::models::PyModel;
use crate::error::{ensure, shown};
use crate::{Density, LogDensity, Result, Variable};

fn wrap(density: &Density, temperature: f64) -> Result<PyModel> {
    Ok(PyModel(Arc::new(density.with_temperature(temperature)?)))
}

#[pyfunction]
pub fn gaussian(
    mean: PyReadonlyArray1<'_, f64>,
    scales: PyReadonlyArray1<'_, f64>,
    temperature: f64,
) -> PyResult<PyModel> {
    Ok(wrap(&Density::gaussian(mean.as_slice()?, scales.as_slice()?)?, temperature)?)
}

/// `values` are the entries at `places`, or with no places all entries, row by row.
#[pyfunction]
pub fn correlated_gaussian(
    mean: PyReadonlyArray1<'_, f64>,
    places: Option<PyReadonlyArray2<'_, usize>>,
    values: PyReadonlyArray1<'_, f64>,
    temperature: f64,
) -> PyResult<PyModel> {
    let (py, mean, values) = (mean.py(), mean.as_slice()?, values.as_slice()?);
    let places = places.as_ref().map(|places| places.as_slice()).transpose()?;
    let entry = |k: usize| match places {
        Some(places) => (places[2 * k], places[2 * k + 1], values[k]),
        None => (k / mean.len(), k % mean.len(), values[k]),
    };
    detached(py, |stop| {
        wrap(&Density::gaussian_from_precision(mean, (0..values.len()).map(entry), stop)?, temperature)
    })
}

/// The model, and whether it subsamples.
#[pyfunction]
pub fn logistic_regression(
    x: PyReadonlyArray2<'_, f64>,
    y: PyReadonlyArray1<'_, bool>,
    prior_scales: Vec<f64>,
    intercept: bool,
    subsample: Option<bool>,
    temperature: f64,
) -> PyResult<(PyModel, bool)> {
    let (rows, data) = (x.shape()[0], (x.as_slice()?, y.as_slice()?));
    detached(x.py(), |stop| {
        ensure!(rows == data.1.len(), "X has {rows} rows, but y has {} labels", data.1.len());
        let density = Density::logistic_regression(data, &prior_scales, intercept, subsample, stop)?;
        let density = density.with_temperature(temperature)?;
        Ok((PyModel(Arc::new(density.clone())), density.is_subsampled()))
    })
}

/// A Python function, and the one that makes a number and an array of whatever else it returns.
struct Interpreted {
    function: Py<PyAny>,
    tidy: Py<PyAny>,
    /// It runs on one thread at a time: it may keep buffers, and threads that trade the GIL at each call crawl.
    turn: Mutex<()>,
}

impl LogDensity for Interpreted {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        Ok(Python::attach(|py| -> PyResult<f64> {
            let result =
                self.function.bind(py).call1((PyArray1::from_slice(py, x),)).inspect_err(|error| {
                    let _ = error.add_note(py, format!("The density was read at x = {}.", shown(x)));
                })?;
            let plain = result
                .extract::<(f64, PyReadonlyArray1<f64>)>()
                .ok()
                .filter(|plain| plain.1.len() == x.len());
            let (value, given) = match plain {
                Some(plain) => plain,
                None => self.tidy.bind(py).call1((result, x.len()))?.extract()?,
            };
            gradient.iter_mut().zip(given.as_array()).for_each(|(entry, given)| *entry = *given);
            Ok(value)
        })?)
    }

    fn exclusively(&self, work: &mut (dyn FnMut() -> Result<()> + Send)) -> Result<()> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        Python::attach(|_| work())
    }
}

#[pyfunction]
pub fn interpreted_density(
    function: Py<PyAny>,
    tidy: Py<PyAny>,
    initial: PyReadonlyArray1<'_, f64>,
    temperature: f64,
) -> PyResult<PyModel> {
    let (py, initial, function) =
        (initial.py(), initial.as_slice()?, Interpreted { function, tidy, turn: Mutex::default() });
    detached(py, |stop| wrap(&Density::custom(function, initial, stop)?, temperature))
}

/// Takes the dimension and a point, fills an array, and writes a number last of all, unless it fails.
type Pointer = unsafe extern "C" fn(usize, *const f64, *mut f64, *mut f64);

struct Compiled {
    density: Pointer,
    transform: Option<Pointer>,
    variables: Vec<Variable>,
    scatter: f64,
    /// Keeps the code alive. Called with a point at which that failed, it raises the reason.
    explain: Py<PyAny>,
}

impl Compiled {
    #[allow(unsafe_code)]
    fn call(&self, pointer: Pointer, x: &[f64], out: &mut [f64]) -> Result<f64> {
        // A NaN that no arithmetic makes.
        const UNWRITTEN: u64 = 0x7ff8_dead_beef_0001;
        let mut value = f64::from_bits(UNWRITTEN);
        // SAFETY: whoever gave the address vouches for the signature, and that the code stays within the arrays.
        unsafe { pointer(x.len(), x.as_ptr(), out.as_mut_ptr(), &raw mut value) };
        if value.to_bits() == UNWRITTEN {
            Python::attach(|py| self.explain.call1(py, (PyArray1::from_slice(py, x),)))?;
            ensure!(false, "the compiled function wrote no log density at x = {}", shown(x));
        }
        Ok(value)
    }
}

impl LogDensity for Compiled {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.call(self.density, x, gradient)
    }

    fn variables(&self) -> &[Variable] {
        &self.variables
    }

    fn transform(&self, x: &[f64], entries: &mut [f64]) -> Result<()> {
        self.transform.map_or(Ok(()), |transform| self.call(transform, x, entries).map(drop))
    }

    fn scatter(&self) -> f64 {
        self.scatter
    }
}

/// `named` is the address of the function that computes the variables, their names and shapes, and the scatter of starts.
#[pyfunction]
#[allow(unsafe_code, clippy::type_complexity)]
pub fn compiled_density(
    address: NonZeroUsize,
    explain: Py<PyAny>,
    named: Option<(NonZeroUsize, Vec<(String, Vec<usize>)>, f64)>,
    initial: PyReadonlyArray1<'_, f64>,
    temperature: f64,
) -> PyResult<PyModel> {
    // SAFETY: the address is not null, and the Python side has checked the signature that it was compiled with.
    let pointer = |address: NonZeroUsize| unsafe { std::mem::transmute::<usize, Pointer>(address.get()) };
    let (transform, variables, scatter) =
        named.map_or((None, Vec::new(), 0.0), |named| (Some(pointer(named.0)), named.1, named.2));
    let variables = variables.into_iter().map(|(name, shape)| Variable { name, shape }).collect();
    let (py, initial) = (initial.py(), initial.as_slice()?);
    let function = Compiled { density: pointer(address), transform, variables, scatter, explain };
    detached(py, |stop| wrap(&Density::custom(function, initial, stop)?, temperature))
}
