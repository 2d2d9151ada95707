//! The extension module `nrmc_rs._core`. It converts values and errors; the typed public classes are in Python.

mod barriers;
mod convert;
mod densities;
mod exact;
mod files;
mod models;
mod particles;
mod running;
mod samplers;
#[cfg(unix)]
mod sigterm;
mod simulation;
mod spins;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::exceptions::{
    PyException, PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;

use crate::error::catch_panic;
use crate::{Error, Result, Stop};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::TooLarge(message) => PyMemoryError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::Io { path, source } => match source.raw_os_error() {
                // With a number, OSError picks its own subclass.
                Some(number) => PyOSError::new_err((number, source.to_string(), path.into_os_string())),
                None => std::io::Error::new(source.kind(), format!("{}: {source}", path.display())).into(),
            },
            Error::External(inner) | Error::Aborted(inner) => match inner.downcast::<Self>() {
                Ok(original) => *original,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
            Error::Stuck(_) | Error::Internal(_) => PyRuntimeError::new_err(error.to_string()),
        }
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        let ordinary = Python::attach(|py| error.is_instance_of::<PyException>(py));
        if ordinary { Self::External(Box::new(error)) } else { Self::Aborted(Box::new(error)) }
    }
}

/// Runs `work` without the GIL. Its `Stop` answers Ctrl-C, and a panic becomes an ordinary exception.
fn detached<T: Send>(py: Python<'_>, work: impl FnOnce(&Stop) -> Result<T> + Send) -> PyResult<T> {
    const PERIOD: Duration = Duration::from_millis(50);
    let due = Mutex::new(Instant::now() + PERIOD);
    let stop = Stop::when(move || match due.try_lock() {
        Ok(mut due) if Instant::now() >= *due => {
            *due = Instant::now() + PERIOD;
            Python::attach(|py| Ok(py.check_signals()?))
        }
        _ => Ok(()),
    });
    Ok(py.detach(|| catch_panic(|| work(&stop)))?)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::barriers::{anneal, measure, resolve_seed, temper};
    #[pymodule_export]
    use super::densities::{
        compiled_density, correlated_gaussian, gaussian, interpreted_density, logistic_regression,
    };
    #[pymodule_export]
    use super::exact::{PyPerfect, PyStrauss, lattice_gas, transitions};
    #[pymodule_export]
    use super::files::{replace_file, stamp, unstamp};
    #[pymodule_export]
    use super::models::{PyModel, catalog, hard_particles, hard_particles_at};
    #[pymodule_export]
    use super::particles::{
        PyInteraction, angle, bond, coulomb, dihedral, hard_core, inverse_power, lennard_jones, particles,
        particles_at, tabulated,
    };
    #[pymodule_export]
    use super::running::{claim, estimate, run};
    #[pymodule_export]
    use super::samplers::{
        PySampler, clock, cluster, event_chain, exclusion, factorized_metropolis, metropolis,
        molecular_dynamics, overrelaxation, process,
    };
    #[pymodule_export]
    use super::simulation::{PySavedSimulation, PySimulation};
    #[pymodule_export]
    use super::spins::{PyCouplings, dense_couplings, lattice_couplings, sparse_couplings, spins};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
