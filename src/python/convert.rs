//! Values on their way between Python and the crate.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{Complex64, PyArray1, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::error::ensure;
use crate::{Callback, Configuration, Dtype, Layout, Observable};

/// A count: an integer of any type, or a float such as `1e6`.
pub fn whole(name: &str, value: &Bound<'_, PyAny>) -> PyResult<u64> {
    let complaint = || format!("{name} must be a whole number from 0 to 2^64 - 1, got {value:?}");
    let number = value.extract::<f64>().ok().filter(|_| !value.is_instance_of::<PyBool>());
    let number = number.ok_or_else(|| PyTypeError::new_err(complaint()))?;
    let exact = number.fract() == 0.0 && (0.0..=2f64.powi(53)).contains(&number);
    value.extract().ok().or(exact.then_some(number as u64)).ok_or_else(|| PyValueError::new_err(complaint()))
}

pub fn optional_whole(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Option<u64>> {
    if value.is_none() { Ok(None) } else { whole(name, value).map(Some) }
}

/// The entries of an array in row-major order, whatever its strides.
pub fn entries(array: &PyReadonlyArrayDyn<'_, f64>) -> Vec<f64> {
    array.as_array().as_standard_layout().into_owned().into_raw_vec_and_offset().0
}

/// Hands `values` to NumPy without a copy.
pub fn array<'py>(
    py: Python<'py>,
    values: Vec<f64>,
    dtype: Dtype,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let flat = PyArray1::from_vec(py, values);
    match dtype {
        Dtype::Real => Ok(flat.reshape(shape)?.into_any()),
        Dtype::Complex => flat
            .call_method1("view", (numpy::dtype::<Complex64>(py),))?
            .call_method1("reshape", (shape.to_vec(),)),
    }
}

/// A configuration as Python holds it: its values, and the box that it comes from.
#[derive(FromPyObject)]
pub struct Given<'py>(PyReadonlyArrayDyn<'py, f64>, Option<Vec<f64>>);

impl From<&Given<'_>> for Configuration {
    fn from(Given(values, sides): &Given<'_>) -> Self {
        Self { values: entries(values), shape: values.shape().to_vec(), sides: sides.clone() }
    }
}

pub fn configuration_array(py: Python<'_>, configuration: Configuration) -> PyResult<Bound<'_, PyAny>> {
    array(py, configuration.values, Dtype::Real, &configuration.shape)
}

/// An observable as Python asks for it: name, every, settings, and perhaps a function with its shape and
/// whether it is complex. The function returns a flat array of real numbers.
#[derive(FromPyObject)]
pub struct Request<'py>(
    String,
    Bound<'py, PyAny>,
    BTreeMap<String, f64>,
    Option<(Py<PyAny>, Vec<usize>, bool)>,
);

impl TryFrom<Request<'_>> for Observable {
    type Error = PyErr;

    fn try_from(Request(name, every, settings, function): Request<'_>) -> PyResult<Self> {
        let function = function.map(|(function, shape, complex)| {
            let callback: Callback = Arc::new(move |configuration, out| {
                let values = Python::attach(|py| -> PyResult<Vec<f64>> {
                    let result = function.bind(py).call1((configuration_array(py, configuration)?,))?;
                    Ok(entries(&result.extract()?))
                })?;
                ensure!(values.len() == out.len(), "a callback changed the size of its result");
                out.copy_from_slice(&values);
                Ok(())
            });
            (Layout::new(if complex { Dtype::Complex } else { Dtype::Real }, &shape), callback)
        });
        Ok(Self { name, every: whole("every", &every)?, settings, function })
    }
}
