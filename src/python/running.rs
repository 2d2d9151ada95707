//! Runs and estimates.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::PyReadonlyArray3;
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::convert::{
    Given, Request, array, configuration_array, observables, optional_whole, series_array, whole,
};
use super::detached;
use super::models::PyModel;
use super::samplers::{PySampler, describe};
use crate::error::catch_panic;
use crate::{
    Checkpoint, Dtype, Estimate, Model, Progress, Run, Sampler, Series, Settings, Stop, Trace, drive,
};

/// A point of a scan: its key, its model, what to observe and where to start.
#[derive(FromPyObject)]
pub struct Point<'py>(String, Bound<'py, PyModel>, Option<Vec<Request<'py>>>, Vec<Given<'py>>);

type Outcome<'py> = (Vec<Bound<'py, PyDict>>, Option<Py<PyBaseException>>);

/// The arguments of a call, as the crate takes them.
pub struct Call {
    pub points: Vec<(String, Arc<dyn Model>, Settings)>,
    pub sampler: Option<Sampler>,
    pub settings: Settings,
    /// For a worker, the number of points in the scan that its caller has claimed.
    worker_of: Option<u64>,
}

impl Call {
    pub fn new(points: Vec<Point>, sampler: Option<&PySampler>, options: &Bound<PyAny>) -> PyResult<Self> {
        let optional = |name| optional_whole(name, &options.get_item(name)?);
        let settings = Settings {
            draws: whole("draws", &options.get_item("draws")?)?,
            replicas: whole("replicas", &options.get_item("replicas")?)? as usize,
            interval: optional("interval")?,
            warmup: optional("warmup")?,
            seed: optional("seed")?,
            threads: optional("threads")?.map(|threads| threads as usize),
            checkpoint: options.get_item("checkpoint")?.extract()?,
            checkpoint_every: options.get_item("checkpoint_every")?.extract()?,
            ..Settings::default()
        };
        let seed = Some(crate::run::resolve_seed(settings.seed)?);
        let point = |Point(key, model, observe, initial)| {
            let observe = observables(observe)?;
            let initial = initial.iter().map(Into::into).collect();
            Ok((key, model.get().0.clone(), Settings { observe, seed, initial, ..settings.clone() }))
        };
        let points = points.into_iter().map(point).collect::<PyResult<_>>()?;
        Ok(Self {
            points,
            sampler: sampler.map(|sampler| sampler.0),
            settings,
            worker_of: optional("worker_of")?,
        })
    }

    /// Checks all that can be checked before any work.
    fn prepare(&self, stop: &Stop) -> crate::Result<(Vec<Run<'_>>, Checkpoint)> {
        let mut runs = Vec::new();
        for (key, model, settings) in &self.points {
            stop.check()?;
            runs.push(Run::new(model.as_ref(), self.sampler.as_ref(), key, settings, stop)?);
        }
        let claim = match self.worker_of {
            None => Checkpoint::claim(&mut runs, &self.settings, stop)?,
            Some(points) => Checkpoint::join(&mut runs, &self.settings, points as usize, stop)?,
        };
        Ok((runs, claim))
    }
}

/// Shows the progress, and answers Ctrl-C.
pub fn tell(report: &Py<PyAny>, Progress { sweeps, fraction, warming_up }: Progress) -> crate::Result<()> {
    Ok(Python::attach(|py| {
        py.check_signals()?;
        report.call1(py, (sweeps, fraction, warming_up)).map(drop)
    })?)
}

/// Drives runs. With a checkpoint, SIGTERM waits for a save.
pub fn watched(
    runs: &[Run],
    settings: &Settings,
    mut poll: impl FnMut(Progress) -> crate::Result<()>,
) -> crate::Result<()> {
    #[cfg(unix)]
    if settings.checkpoint.is_some() {
        let poll = &mut |progress| {
            if super::sigterm::is_pending() {
                return Err(pyo3::exceptions::PySystemExit::new_err(128 + libc::SIGTERM).into());
            }
            poll(progress)
        };
        return super::sigterm::deferring(|| catch_panic(|| drive(runs, settings, poll)));
    }
    catch_panic(|| drive(runs, settings, &mut poll))
}

/// Runs the points. An error before any work is raised; a later one is returned beside the partial traces.
#[pyfunction]
pub fn run<'py>(
    points: Vec<Point<'py>>,
    sampler: Option<&PySampler>,
    options: &Bound<'py, PyAny>,
    report: Py<PyAny>,
) -> PyResult<Outcome<'py>> {
    let (py, call) = (options.py(), Call::new(points, sampler, options)?);
    let (traces, failure) = detached(py, |stop| {
        let (runs, _claim) = call.prepare(stop)?;
        let failure = watched(&runs, &call.settings, |progress| tell(&report, progress)).err();
        let traces = runs.into_iter().map(|run| Ok((run.failure(), run.into_trace()?)));
        Ok((traces.collect::<crate::Result<Vec<_>>>()?, failure))
    })?;
    let traces = traces
        .into_iter()
        .map(|(failure, trace)| trace_fields(py, trace, failure))
        .collect::<PyResult<_>>()?;
    Ok((traces, failure.map(|error| PyErr::from(error).into_value(py))))
}

/// Checks the points, and holds their checkpoint while `delegate(seed)` has workers run them. Returns what that
/// returns.
#[pyfunction]
pub fn claim<'py>(
    points: Vec<Point<'py>>,
    sampler: Option<&PySampler>,
    options: &Bound<'py, PyAny>,
    delegate: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let call = Call::new(points, sampler, options)?;
    let (seed, _claim) = detached(options.py(), |stop| {
        call.prepare(stop).map(|(runs, claim)| (runs.first().map(Run::seed), claim))
    })?;
    drop(call);
    delegate.call1((seed,))
}

/// The name, `every`, draws and axis of each.
pub fn series_fields(py: Python<'_>, all: Vec<Series>) -> PyResult<Vec<Bound<'_, PyTuple>>> {
    let fields = |mut series: Series| {
        let axis =
            series.layout.axis.take().map(|(name, values)| (name, numpy::PyArray1::from_vec(py, values)));
        (series.name.clone(), series.every, series_array(py, series)?, axis).into_pyobject(py)
    };
    all.into_iter().map(fields).collect()
}

pub fn estimate_fields(Estimate { mean, error, tau, ess, r_hat, reliable }: Estimate) -> [f64; 6] {
    [mean, error, tau, ess, r_hat, reliable.into()]
}

pub fn trace_fields(py: Python<'_>, trace: Trace, failure: Option<String>) -> PyResult<Bound<'_, PyDict>> {
    let stats = trace.stats.iter().map(|replica| {
        let figures = [&replica.tuned[..], &replica.diagnostics].concat();
        let stats = super::simulation::stats(py, replica.counters, &figures)?;
        stats.set_item("cpu_seconds", replica.cpu_seconds)?;
        stats.set_item("warmup_cpu_seconds", replica.warmup_cpu_seconds)?;
        Ok(stats)
    });
    let last = trace.last.into_iter().map(|configuration| configuration_array(py, configuration));
    let fields = PyDict::new(py);
    fields.set_item("series", series_fields(py, trace.series)?)?;
    fields.set_item("doubts", trace.doubts)?;
    fields.set_item("stats", stats.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("last", last.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("sampler", describe(py, trace.sampler)?)?;
    fields.set_item("seed", trace.seed)?;
    fields.set_item("failure", failure)?;
    fields.set_item("warmup", trace.warmup)?;
    fields.set_item("interval", trace.interval)?;
    Ok(fields)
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
            fields.extend(estimate_fields(crate::estimate(&series, entry.nrows())?));
        }
        Ok(fields)
    })?;
    array(draws.py(), fields, Dtype::Real, &[view.dim().0, 6])
}
