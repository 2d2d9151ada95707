//! Tempering, annealing, and the observables of configurations from elsewhere.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::convert::{Given, Request, observables, optional_whole, whole};
use super::detached;
use super::models::PyModel;
use super::running::{Call, Point, estimate_fields, series_fields, tell, trace_fields, watched};
use super::samplers::{PySampler, describe};
use crate::error::ensure;
use crate::run::{self, Gauge, teamwork};
use crate::{Annealing, Configuration, Normal, Progress, Run, Rungs, Settings, Tempering};

/// Runs a ladder of the points. An error in its last run is returned beside the partial traces.
#[pyfunction]
pub fn temper<'py>(
    points: Vec<Point<'py>>,
    sampler: Option<&PySampler>,
    options: &Bound<'py, PyAny>,
    report: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, call) = (options.py(), Call::new(points, sampler, options)?);
    let optional = |name| optional_whole(name, &options.get_item(name)?);
    let (models, initial): (Vec<_>, _) =
        call.points.iter().map(|point| (point.1.clone(), point.2.initial.clone())).unzip();
    let rungs = match (options.get_item("ladder")?.extract::<String>()?.as_str(), &models[..]) {
        ("between", [model, other]) => Rungs::Between {
            model: model.clone(),
            other_end: run::thermal(other.as_ref(), "tempering")?.temperature(),
            count: optional("rungs")?.map(|count| count as usize),
        },
        ("temperatures", _) => Rungs::Temperatures(models),
        _ => Rungs::Models(models),
    };
    let own = Tempering {
        swap_every: optional("swap_every")?,
        reversible: options.get_item("reversible")?.is_truthy()?,
        initial,
    };
    let observe = call.points.first().and_then(|point| point.2.observe.clone());
    let settings = Settings { observe, ..call.settings };
    let (tempered, failure) = detached(py, |stop| {
        let driver = &mut |runs: &[Run], is_tuning: bool| {
            watched(runs, &settings, |progress| {
                tell(
                    &report,
                    if is_tuning {
                        Progress { fraction: 0.0, warming_up: true, ..progress }
                    } else {
                        progress
                    },
                )
            })
        };
        run::temper(&rungs, (call.sampler.as_ref(), &settings, &own), stop, driver)
    })?;
    let (fields, traces) =
        (PyDict::new(py), tempered.traces.into_iter().map(|trace| trace_fields(py, trace, None)));
    fields.set_item("traces", traces.collect::<PyResult<Vec<_>>>()?)?;
    fields.set_item("temperatures", tempered.temperatures)?;
    fields.set_item("swap_every", tempered.swap_every)?;
    fields.set_item("swap_rates", tempered.swap_rates)?;
    fields.set_item("round_trips", tempered.round_trips)?;
    fields.set_item(
        "free_energies",
        tempered.free_energies.into_iter().map(estimate_fields).collect::<Vec<_>>(),
    )?;
    fields.set_item("error", failure.map(|error| PyErr::from(error).into_value(py)))?;
    Ok(fields)
}

#[pyfunction]
pub fn anneal<'py>(
    model: &PyModel,
    sampler: Option<&PySampler>,
    observe: Option<Vec<Request<'py>>>,
    options: &Bound<'py, PyAny>,
    report: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, sampler) = (options.py(), sampler.map(|sampler| &sampler.0));
    let optional = |name| optional_whole(name, &options.get_item(name)?);
    let reference: Option<(Vec<f64>, Vec<f64>)> = options.get_item("reference")?.extract()?;
    let settings = Annealing {
        population: whole("population", &options.get_item("population")?)? as usize,
        replicas: whole("replicas", &options.get_item("replicas")?)? as usize,
        sweeps: optional("sweeps")?,
        survival: options.get_item("survival")?.extract()?,
        hottest: options.get_item("hottest")?.extract()?,
        reference: reference.map(|(mean, scales)| Normal { mean, scales }),
        observe: observables(observe)?,
        seed: optional("seed")?,
        threads: optional("threads")?.map(|threads| threads as usize),
    };
    let annealed = detached(py, |stop| {
        run::anneal((model.0.as_ref(), sampler, &settings), stop, &mut |progress| tell(&report, progress))
    })?;
    let fields = PyDict::new(py);

    fields.set_item("doubts", annealed.doubts())?;
    fields.set_item("effective_families", annealed.effective_families())?;
    fields.set_item("families", annealed.families)?;
    fields.set_item(
        "stages",
        annealed
            .stages
            .into_iter()
            .map(|one| (one.beta, one.sweeps, one.log_z, one.energies))
            .collect::<Vec<_>>(),
    )?;
    fields.set_item("series", series_fields(py, annealed.series)?)?;
    fields.set_item("seed", annealed.seed)?;
    fields.set_item("sampler", describe(py, annealed.sampler)?)?;
    Ok(fields)
}

/// The observables of a stack of configurations, in the form that chains give, which make up so many replicas.
#[pyfunction]
pub fn measure<'py>(
    py: Python<'py>,
    model: &PyModel,
    observe: Option<Vec<Request<'py>>>,
    stack: Given<'py>,
    replicas: usize,
    seed: u64,
) -> PyResult<Vec<Bound<'py, PyTuple>>> {
    let (model, observe, stack) = (model.0.as_ref(), observables(observe)?, Configuration::from(&stack));
    let series = detached(py, |stop| {
        let count = stack.shape.first().copied().unwrap_or(0);
        ensure!(
            replicas > 0 && count.is_multiple_of(replicas),
            "{count} draws do not make {replicas} replicas"
        );
        let gauge = Gauge::new(model, model.resolve(None)?, observe.as_deref(), count)?;
        teamwork((None, count), || stop.check(), |team| gauge.read(&stack, replicas, seed, team))
    })?;
    series_fields(py, series)
}

/// The seed itself, or a fresh one.
#[pyfunction]
pub fn resolve_seed(seed: &Bound<'_, PyAny>) -> PyResult<u64> {
    Ok(run::resolve_seed(optional_whole("seed", seed)?)?)
}
