//! Lattice gases, their transition matrices, and perfect samples.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::convert::{Request, array, optional_whole, whole};
use super::detached;
use super::models::PyModel;
use super::samplers::PySampler;
use super::spins::PyCouplings;
use crate::perfect::{self, FiniteChain, Options, Strauss};
use crate::{
    Configuration, Ising, LatticeGas, Metropolis, Observable, Sampler, Simulation, Stop, Transitions,
};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

fn gas(n: &Bound<'_, PyAny>, sites: &Bound<'_, PyAny>) -> PyResult<LatticeGas> {
    Ok(LatticeGas::new(whole("n", n)? as usize, whole("sites", sites)? as usize)?)
}

#[pyfunction]
pub fn lattice_gas(n: &Bound<'_, PyAny>, sites: &Bound<'_, PyAny>) -> PyResult<PyModel> {
    Ok(PyModel(Arc::new(gas(n, sites)?)))
}

/// The states, their structure factors, the chances of the choices, and where each leads.
#[pyfunction]
#[allow(clippy::type_complexity)]
pub fn transitions<'py>(
    n: &Bound<'py, PyAny>,
    sites: &Bound<'py, PyAny>,
    sampler: Option<&PySampler>,
) -> PyResult<(Array<'py, u32>, Array<'py, f64>, Vec<f64>, Array<'py, u32>)> {
    let (py, gas) = (n.py(), gas(n, sites)?);
    let Transitions { states, structure_factors, chances, targets, .. } =
        detached(py, |stop| gas.transitions(sampler.map(|sampler| &sampler.0), stop))?;
    Ok((
        PyArray1::from_vec(py, states),
        PyArray1::from_vec(py, structure_factors),
        chances,
        PyArray1::from_vec(py, targets),
    ))
}

/// The options of a call for perfect draws, with its seed resolved.
#[pyclass(name = "Perfect", module = "nrmc_rs._core", frozen)]
pub struct PyPerfect(Options);

#[pymethods]
impl PyPerfect {
    #[new]
    fn new(
        draws: &Bound<'_, PyAny>,
        seed: &Bound<'_, PyAny>,
        limit: &Bound<'_, PyAny>,
        threads: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        Ok(Self(Options {
            draws: whole("draws", draws)? as usize,
            seed: crate::run::resolve_seed(optional_whole("seed", seed)?)?,
            limit: optional_whole("limit", limit)?,
            threads: optional_whole("threads", threads)?.map(|threads| threads as usize),
        }))
    }

    fn seed(&self) -> u64 {
        self.0.seed
    }

    /// The states; and for forward coupling the times too.
    fn finite<'py>(
        &self,
        ends: PyReadonlyArray1<'py, usize>,
        targets: PyReadonlyArray1<'py, u32>,
        chances: PyReadonlyArray1<'py, f64>,
        forwards: bool,
    ) -> PyResult<(Array<'py, i64>, Array<'py, i64>)> {
        let (py, chain) =
            (ends.py(), FiniteChain::new(ends.to_vec()?, targets.to_vec()?, chances.as_slice()?)?);
        let (states, times): (Vec<usize>, Vec<u64>) = detached(py, |stop| {
            Ok(if forwards {
                chain.couple_forwards(&self.0, stop)?.into_iter().unzip()
            } else {
                (chain.sample(&self.0, stop)?, Vec::new())
            })
        })?;
        let states = PyArray1::from_iter(py, states.into_iter().map(|state| state as i64));
        Ok((states, PyArray1::from_iter(py, times.into_iter().map(|time| time as i64))))
    }

    /// The number of coordinates of each draw, and if they are wanted all of them.
    fn strauss<'py>(
        &self,
        py: Python<'py>,
        model: &PyStrauss,
        with_points: bool,
    ) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let keep =
            |points: Vec<f64>| Ok((points.len() as i64, if with_points { points } else { Vec::new() }));
        let (counts, points): (Vec<_>, Vec<_>) =
            detached(py, |stop| model.0.sample(&self.0, stop, keep))?.into_iter().unzip();
        Ok((PyArray1::from_vec(py, counts), PyArray1::from_vec(py, points.concat())))
    }

    /// The draws of each observable, with its axis if it has one.
    #[allow(clippy::type_complexity)]
    fn ising<'py>(
        &self,
        py: Python<'py>,
        couplings: &PyCouplings,
        temperature: f64,
        field: f64,
        requests: Vec<Request<'py>>,
    ) -> PyResult<Vec<(Bound<'py, PyAny>, Option<(&'static str, Vec<f64>)>)>> {
        let requests = requests.into_iter().map(Observable::try_from).collect::<PyResult<Vec<_>>>()?;
        let model = Arc::new(Ising::new(couplings.0.clone(), temperature, field)?);
        let measure = |initial: Option<&Configuration>| {
            let (sampler, stop) = (Sampler::Metropolis(Metropolis::default()), &Stop::default());
            let mut simulation =
                Simulation::new(model.clone(), Some(&sampler), Some(self.0.seed), initial, stop)?;
            requests
                .iter()
                .map(|request| simulation.observe(request, stop))
                .collect::<crate::Result<Vec<_>>>()
        };
        let keep = |values: Vec<f64>| {
            let measured = measure(Some(&Configuration { shape: vec![values.len()], values, sides: None }))?;
            Ok(measured.into_iter().map(|one| one.1).collect::<Vec<_>>())
        };
        let (examples, draws) =
            detached(py, |stop| Ok((measure(None)?, perfect::ising(&model, &self.0, stop, keep)?)))?;
        let series = examples.into_iter().enumerate().map(|(k, (layout, _))| {
            let values = draws.iter().flat_map(|draw| &draw[k]).copied().collect();
            Ok((
                array(py, values, layout.dtype, &[&[1, draws.len()], &layout.shape[..]].concat())?,
                layout.axis,
            ))
        });
        series.collect()
    }
}

#[pyclass(name = "Strauss", module = "nrmc_rs._core", frozen)]
pub struct PyStrauss(Strauss);

#[pymethods]
impl PyStrauss {
    #[new]
    fn new(intensity: f64, radius: f64, gamma: f64, sides: Vec<f64>) -> PyResult<Self> {
        Ok(Self(Strauss::new(intensity, radius, gamma, &sides)?))
    }
}
