//! Runs and estimates.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use numpy::PyReadonlyArray3;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Given, Request, array, configuration_array, optional_whole, whole};
use super::detached;
use super::models::PyModel;
use super::samplers::{PySampler, describe};
use crate::error::catch_panic;
use crate::{Dtype, Estimate, Observable, Progress, Run, Series, Settings, Trace, drive};

/// A point of a scan: its key, its model, what to observe and where to start.
#[derive(FromPyObject)]
pub struct Point<'py>(String, Bound<'py, PyModel>, Option<Vec<Request<'py>>>, Vec<Given<'py>>);

type Outcome<'py> = (Vec<Bound<'py, PyDict>>, Option<Py<PyBaseException>>);

/// Runs the points. An error before any work is raised; a later one is returned beside the partial traces.
#[pyfunction]
pub fn run<'py>(
    points: Vec<Point<'py>>,
    sampler: Option<&PySampler>,
    options: &Bound<'py, PyAny>,
    report: Py<PyAny>,
) -> PyResult<Outcome<'py>> {
    let py = options.py();
    let optional = |name| optional_whole(name, &options.get_item(name)?);
    let common = Settings {
        draws: whole("draws", &options.get_item("draws")?)?,
        replicas: whole("replicas", &options.get_item("replicas")?)? as usize,
        interval: optional("interval")?,
        warmup: optional("warmup")?,
        seed: optional("seed")?,
        threads: optional("threads")?.map(|threads| threads as usize),
        ..Settings::default()
    };
    let (mut models, mut jobs) = (Vec::new(), Vec::new());
    for Point(key, model, observe, initial) in points {
        let observe = observe.map(|all| all.into_iter().map(Observable::try_from).collect()).transpose()?;
        models.push(model.get().0.clone());
        jobs.push((
            key,
            Settings { observe, initial: initial.iter().map(Into::into).collect(), ..common.clone() },
        ));
    }
    let sampler = sampler.map(|sampler| sampler.0);
    let (traces, failure) = detached(py, |stop| {
        let mut runs = Vec::new();
        for (model, (key, settings)) in models.iter().zip(jobs) {
            stop.check()?;
            runs.push(Run::new(model.as_ref(), sampler.as_ref(), &key, &settings, stop)?);
        }
        crate::run::ensure_runs_fit(&runs, common.threads)?;
        let mut poll = |Progress { sweeps, fraction, warming_up }| {
            Ok(Python::attach(|py| {
                py.check_signals()?;
                report.call1(py, (sweeps, fraction, warming_up)).map(drop)
            })?)
        };
        let failure = catch_panic(|| drive(&runs, common.threads, &mut poll)).err();
        Ok((runs.into_iter().map(Run::into_trace).collect::<crate::Result<Vec<_>>>()?, failure))
    })?;
    let traces = traces.into_iter().map(|trace| trace_fields(py, trace)).collect::<PyResult<_>>()?;
    Ok((traces, failure.map(|error| PyErr::from(error).into_value(py))))
}

fn trace_fields(py: Python<'_>, trace: Trace) -> PyResult<Bound<'_, PyDict>> {
    let series = |Series { name, every, layout, draws, values }| {
        let shape = [&[trace.replicas, draws], &layout.shape[..]].concat();
        let axis = layout.axis.map(|(name, values)| (name, numpy::PyArray1::from_vec(py, values)));
        Ok((name, every, array(py, values, layout.dtype, &shape)?, axis))
    };
    let stats = trace.stats.iter().map(|replica| {
        let stats = super::simulation::stats(py, replica.counters, &replica.tuned)?;
        stats.set_item("cpu_seconds", replica.cpu_seconds)?;
        stats.set_item("warmup_cpu_seconds", replica.warmup_cpu_seconds)?;
        Ok(stats)
    });
    let last = trace.last.into_iter().map(|configuration| configuration_array(py, configuration));
    let fields = PyDict::new(py);
    fields.set_item("series", trace.series.into_iter().map(series).collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("stats", stats.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("last", last.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("sampler", describe(py, trace.sampler)?)?;
    fields.set_item("seed", trace.seed)?;
    fields.set_item("warmup", trace.warmup)?;
    fields.set_item("interval", trace.interval)?;
    Ok(fields)
}

#[pyfunction]
pub fn resolve_seed(seed: &Bound<'_, PyAny>) -> PyResult<u64> {
    Ok(crate::run::resolve_seed(optional_whole("seed", seed)?)?)
}

/// For draws of shape (entries, replicas, draws), the six fields of each entry's estimate.
#[pyfunction]
pub fn estimate(draws: PyReadonlyArray3<'_, f64>) -> PyResult<Bound<'_, PyAny>> {
    let view = draws.as_array();
    let fields = detached(draws.py(), |stop| {
        let mut fields = Vec::new();
        for entry in view.outer_iter() {
            stop.check()?;
            let series: Vec<f64> = entry.iter().copied().collect();
            let Estimate { mean, error, tau, ess, r_hat, reliable } =
                crate::estimate(&series, entry.nrows())?;
            fields.extend([mean, error, tau, ess, r_hat, reliable.into()]);
        }
        Ok(fields)
    })?;
    array(draws.py(), fields, Dtype::Real, &[view.dim().0, 6])
}
