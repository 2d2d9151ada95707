//! Values on their way between Python and the crate.

use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::ndarray::ArrayView1;
use numpy::{Complex64, PyArray1, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::error::ensure;
use crate::run::Values;
use crate::{Callback, Configuration, Dtype, Function, Layout, Observable, Series};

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
    shaped(PyArray1::from_vec(py, values).as_any(), dtype, shape)
}

fn shaped<'py>(flat: &Bound<'py, PyAny>, dtype: Dtype, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    let typed = match dtype {
        Dtype::Real => flat,
        Dtype::Complex => &flat.call_method1("view", (numpy::dtype::<Complex64>(flat.py()),))?,
    };
    typed.call_method1("reshape", (shape.to_vec(),))
}

/// Keeps a file mapped while an array looks at it.
#[pyclass(frozen)]
struct Mapping(Arc<memmap2::Mmap>);

/// The draws as an array of shape (replicas, draws, ...), which is read-only if it maps a file.
#[allow(unsafe_code)]
pub fn series_array(py: Python<'_>, series: Series) -> PyResult<Bound<'_, PyAny>> {
    let Series { layout: Layout { dtype, shape, .. }, replicas, draws, .. } = series;
    match series.values {
        Values::Memory(values) => array(py, values, dtype, &[&[replicas, draws], &shape[..]].concat()),
        Values::Mapped(map) => {
            let owner = Bound::new(py, Mapping(map))?;
            let view = ArrayView1::from(bytemuck::cast_slice::<u8, f64>(&owner.get().0));
            // SAFETY: the owner is the array's base, and never moves or drops its mapping.
            let flat = unsafe { PyArray1::borrow_from_array(&view, owner.clone().into_any()) };
            flat.readwrite().make_nonwriteable();
            shaped(flat.as_any(), dtype, &[&[draws, replicas], &shape[..]].concat())?
                .call_method1("swapaxes", (0, 1))
        }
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

/// An observable as Python asks for it: name, every, settings, and perhaps a function with its shape, whether it
/// is complex, and the results that a checkpoint knows it by. The function returns a flat array of real numbers.
#[derive(FromPyObject)]
pub struct Request<'py>(String, Bound<'py, PyAny>, BTreeMap<String, f64>, Option<GivenFunction>);

type GivenFunction = (Py<PyAny>, Vec<usize>, bool, BTreeMap<String, f64>);

pub fn observables(requests: Option<Vec<Request>>) -> PyResult<Option<Vec<Observable>>> {
    requests.map(|all| all.into_iter().map(Observable::try_from).collect()).transpose()
}

impl TryFrom<Request<'_>> for Observable {
    type Error = PyErr;

    fn try_from(Request(name, every, settings, function): Request<'_>) -> PyResult<Self> {
        let function = function.map(|(function, shape, complex, results)| {
            let callback: Callback = Arc::new(move |configuration, out| {
                let values = Python::attach(|py| -> PyResult<Vec<f64>> {
                    let result = function.bind(py).call1((configuration_array(py, configuration)?,))?;
                    Ok(entries(&result.extract()?))
                })?;
                ensure!(values.len() == out.len(), "a callback changed the size of its result");
                out.copy_from_slice(&values);
                Ok(())
            });
            let layout = Layout::new(if complex { Dtype::Complex } else { Dtype::Real }, &shape);
            Function { layout, callback, results }
        });
        Ok(Self { name, every: whole("every", &every)?, settings, function })
    }
}
