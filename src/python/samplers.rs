//! One opaque class for all samplers, and a constructor function for each.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::optional_whole;
use crate::{Clusters, EventChain, Metropolis, Preconditioner, Process, Refreshment, Sampler};

#[pyclass(name = "Sampler", module = "nrmc_rs._core", frozen)]
pub struct PySampler(pub Sampler);

fn checked(sampler: Sampler) -> PyResult<PySampler> {
    sampler.validate()?;
    Ok(PySampler(sampler))
}

/// The name of a sampler's Python class, and its arguments.
pub fn describe(py: Python<'_>, sampler: Sampler) -> PyResult<(&'static str, Bound<'_, PyDict>)> {
    let arguments = PyDict::new(py);
    let add = |process: Process| {
        arguments.set_item("preconditioner", process.preconditioner.map(Preconditioner::name))?;
        arguments.set_item("refresh_time", process.refresh_time)?;
        arguments.set_item("sweep_time", process.sweep_time)?;
        arguments.set_item("local", process.local)?;
        arguments.set_item("corrected", process.corrected)
    };
    let name = match sampler {
        Sampler::EventChain(EventChain { variant, chain_length, reversible, lifting }) => {
            arguments.set_item("variant", variant.map(crate::Variant::name))?;
            arguments.set_item("chain_length", chain_length)?;
            arguments.set_item("reversible", reversible)?;
            arguments.set_item("lifting", lifting.map(crate::Lifting::name))?;
            "EventChain"
        }
        Sampler::Metropolis(Metropolis { step }) => {
            arguments.set_item("step", step)?;
            "Metropolis"
        }
        Sampler::FactorizedMetropolis(Metropolis { step }) => {
            arguments.set_item("step", step)?;
            "FactorizedMetropolis"
        }
        Sampler::MolecularDynamics => "MolecularDynamics",
        Sampler::Ssep => "SSEP",
        Sampler::Tasep => "TASEP",
        Sampler::LiftedTasep { pullback } => {
            arguments.set_item("pullback", pullback).map(|()| "LiftedTASEP")?
        }
        Sampler::Clock { box_size } => arguments.set_item("box", box_size).map(|()| "Clock")?,
        Sampler::Cluster { variant } => {
            arguments.set_item("variant", variant.map(Clusters::name)).map(|()| "Cluster")?
        }
        Sampler::Overrelaxation { reflections } => {
            arguments.set_item("reflections", reflections).map(|()| "Overrelaxation")?
        }
        Sampler::ForwardEventChain(process) => {
            arguments.set_item("refreshment", process.refreshment.map(Refreshment::name))?;
            add(process).map(|()| "ForwardEventChain")?
        }
        Sampler::BouncyParticle(process) => add(process).map(|()| "BouncyParticle")?,
        Sampler::ZigZag(process) => add(process).map(|()| "ZigZag")?,
    };
    Ok((name, arguments))
}

#[pymethods]
impl PySampler {
    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        Ok(describe(py, self.0)?.1)
    }
}

#[pyfunction]
pub fn event_chain(
    variant: Option<&str>,
    chain_length: Option<f64>,
    reversible: bool,
    lifting: Option<&str>,
) -> PyResult<PySampler> {
    let (variant, lifting) = (variant.map(str::parse).transpose()?, lifting.map(str::parse).transpose()?);
    checked(Sampler::EventChain(EventChain { variant, chain_length, reversible, lifting }))
}

#[pyfunction]
pub fn metropolis(step: Option<f64>) -> PyResult<PySampler> {
    checked(Sampler::Metropolis(Metropolis { step }))
}

#[pyfunction]
pub fn factorized_metropolis(step: Option<f64>) -> PyResult<PySampler> {
    checked(Sampler::FactorizedMetropolis(Metropolis { step }))
}

#[pyfunction]
pub fn molecular_dynamics() -> PySampler {
    PySampler(Sampler::MolecularDynamics)
}

#[pyfunction]
pub fn clock(size: &Bound<'_, PyAny>) -> PyResult<PySampler> {
    checked(Sampler::Clock { box_size: optional_whole("box", size)?.map(|size| size as usize) })
}

#[pyfunction]
pub fn cluster(variant: Option<&str>) -> PyResult<PySampler> {
    checked(Sampler::Cluster { variant: variant.map(str::parse).transpose()? })
}

#[pyfunction]
pub fn overrelaxation(reflections: &Bound<'_, PyAny>) -> PyResult<PySampler> {
    let reflections =
        optional_whole("reflections", reflections)?.map(|count| count.try_into().unwrap_or(u32::MAX));
    checked(Sampler::Overrelaxation { reflections })
}

/// `name` is that of the Python class.
#[pyfunction]
pub fn process(
    name: &str,
    preconditioner: Option<&str>,
    refresh_time: Option<f64>,
    sweep_time: Option<f64>,
    local: Option<bool>,
    corrected: Option<bool>,
    refreshment: Option<&str>,
) -> PyResult<PySampler> {
    let (preconditioner, refreshment) =
        (preconditioner.map(str::parse).transpose()?, refreshment.map(str::parse).transpose()?);
    let process = Process { preconditioner, refresh_time, sweep_time, local, corrected, refreshment };
    checked(match name {
        "ZigZag" => Sampler::ZigZag(process),
        "BouncyParticle" => Sampler::BouncyParticle(process),
        _ => Sampler::ForwardEventChain(process),
    })
}

/// `name` is that of the Python class.
#[pyfunction]
pub fn exclusion(name: &str, pullback: Option<f64>) -> PyResult<PySampler> {
    checked(match name {
        "SSEP" => Sampler::Ssep,
        "TASEP" => Sampler::Tasep,
        _ => Sampler::LiftedTasep { pullback },
    })
}
