//! One chain, run by hand.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::path::PathBuf;
use std::sync::{Mutex, TryLockError};

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Given, Request, array, configuration_array, optional_whole, whole};
use super::detached;
use super::models::PyModel;
use super::samplers::{PySampler, describe};
use crate::{Configuration, Counters, Error, Observable, Result, SavedSimulation, Simulation, Stop};

pub fn stats<'py>(
    py: Python<'py>,
    counters: Counters,
    figures: &[(&str, f64)],
) -> PyResult<Bound<'py, PyDict>> {
    let stats = PyDict::new(py);
    stats.set_item("events", counters.events)?;
    stats.set_item("proposals", counters.proposals)?;
    figures.iter().try_for_each(|(name, value)| stats.set_item(name, value))?;
    Ok(stats)
}

#[pyclass(name = "Simulation", module = "nrmc_rs._core", frozen)]
pub struct PySimulation(Mutex<Simulation>);

impl PySimulation {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut Simulation, &Stop) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, |stop| match self.0.try_lock() {
            Ok(mut simulation) => work(&mut simulation, stop),
            Err(TryLockError::WouldBlock) => {
                Err(Error::Stuck("this simulation is busy in another call".into()))
            }
            Err(TryLockError::Poisoned(_)) => {
                Err(Error::Internal("an earlier call on this simulation failed".into()))
            }
        })
    }
}

#[pymethods]
impl PySimulation {
    #[new]
    fn new(
        model: &PyModel,
        sampler: Option<&PySampler>,
        seed: &Bound<'_, PyAny>,
        initial: Option<Given<'_>>,
    ) -> PyResult<Self> {
        let (py, seed) = (seed.py(), optional_whole("seed", seed)?);
        let (sampler, initial) =
            (sampler.map(|sampler| &sampler.0), initial.as_ref().map(Configuration::from));
        let simulation =
            detached(py, |stop| Simulation::new(model.0.clone(), sampler, seed, initial.as_ref(), stop))?;
        Ok(Self(Mutex::new(simulation)))
    }

    fn run(&self, sweeps: &Bound<'_, PyAny>, tune: bool) -> PyResult<()> {
        let count = whole("sweeps", sweeps)?;
        self.with(sweeps.py(), |one, stop| if tune { one.warm_up(count, stop) } else { one.run(count, stop) })
    }

    /// The value, and the name and values of its axis if it has one.
    #[allow(clippy::type_complexity)]
    fn observe<'py>(
        &self,
        py: Python<'py>,
        request: Request<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Option<(&'static str, Vec<f64>)>)> {
        let request = Observable::try_from(request)?;
        let (layout, values) = self.with(py, |simulation, stop| simulation.observe(&request, stop))?;
        Ok((array(py, values, layout.dtype, &layout.shape)?, layout.axis))
    }

    fn configuration<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        configuration_array(py, self.with(py, |simulation, _| Ok(simulation.configuration()))?)
    }

    fn set_configuration(&self, py: Python<'_>, given: Given<'_>) -> PyResult<()> {
        let configuration = Configuration::from(&given);
        self.with(py, |simulation, stop| simulation.set_configuration(&configuration, stop))
    }

    fn replace_configuration(&self, py: Python<'_>, given: Given<'_>) -> PyResult<()> {
        let configuration = Configuration::from(&given);
        self.with(py, |simulation, stop| simulation.replace_configuration(&configuration, stop))
    }

    fn settle(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, Simulation::settle)
    }

    fn reseed(&self, seed: &Bound<'_, PyAny>) -> PyResult<()> {
        let given = optional_whole("seed", seed)?;
        self.with(seed.py(), |simulation, stop| simulation.reseed(given, stop))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, note: &[u8]) -> PyResult<()> {
        self.with(py, |simulation, _| simulation.save(&path, note))
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.with(py, |simulation, _| simulation.to_bytes(&[]))
    }

    /// The seed, and the sampler with the model's choices filled in.
    fn origin<'py>(&self, py: Python<'py>) -> PyResult<(u64, (&'static str, Bound<'py, PyDict>))> {
        let (seed, sampler) = self.with(py, |simulation, _| Ok((simulation.seed(), simulation.sampler())))?;
        Ok((seed, describe(py, sampler)?))
    }

    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (sweeps, counters, figures) = self.with(py, |one, _| {
            Ok((one.sweeps(), one.counters(), [one.tuned(), one.diagnostics()].concat()))
        })?;
        let stats = stats(py, counters, &figures)?;
        stats.set_item("sweeps", sweeps)?;
        Ok(stats)
    }
}

#[pyclass(name = "SavedSimulation", module = "nrmc_rs._core", frozen)]
pub struct PySavedSimulation(SavedSimulation);

#[pymethods]
impl PySavedSimulation {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, |_| SavedSimulation::read(&path).map(Self))
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        detached(py, |_| SavedSimulation::from_bytes(bytes.to_vec()).map(Self))
    }

    fn note(&self) -> &[u8] {
        self.0.note()
    }

    fn restore(&self, py: Python<'_>, model: &PyModel) -> PyResult<PySimulation> {
        detached(py, |stop| Ok(PySimulation(Mutex::new(self.0.restore(model.0.clone(), stop)?))))
    }
}
