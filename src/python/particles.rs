//! The constructor functions of soft particles and their interactions.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::sync::Arc;

use numpy::{PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::convert::{entries, whole};
use super::detached;
use super::models::{GivenAspect, PyModel, aspect_of};
use crate::error::ensure;
use crate::{
    Angles, Bonds, Dihedrals, Interaction, PairPotential, Particles, PerPair, Result, Substance, Tabulated,
};

type Array<'py> = PyReadonlyArrayDyn<'py, f64>;

#[pyclass(name = "Interaction", module = "nrmc_rs._core", frozen, from_py_object)]
#[derive(Clone)]
pub struct PyInteraction(Interaction);

fn checked(interaction: Interaction) -> PyResult<PyInteraction> {
    interaction.validate()?;
    Ok(PyInteraction(interaction))
}

/// `values` are in row-major order of `shape`.
fn by_shape<T: Clone>(name: &str, shape: &[usize], mut values: Vec<T>) -> Result<PerPair<T>> {
    ensure!(
        shape.is_empty() || (shape.len() == 2 && shape[0] == shape[1] && shape[0] > 0),
        "{name} must be one value, or a square matrix with a row and a column for each type, got the shape {shape:?}"
    );
    Ok(match shape.first() {
        None => PerPair::All(values.remove(0)),
        Some(&size) => PerPair::ByType(values.chunks(size).map(<[T]>::to_vec).collect()),
    })
}

fn per_pair(name: &str, array: &Array) -> Result<PerPair> {
    by_shape(name, array.shape(), entries(array))
}

#[pyfunction]
pub fn lennard_jones(epsilon: Array, sigma: Array, cutoff: Option<Array>) -> PyResult<PyInteraction> {
    let cutoff = cutoff.map(|cutoff| per_pair("cutoff", &cutoff)).transpose()?;
    checked(Interaction::LennardJones {
        epsilon: per_pair("epsilon", &epsilon)?,
        sigma: per_pair("sigma", &sigma)?,
        cutoff,
    })
}

#[pyfunction]
pub fn inverse_power(
    exponent: Array,
    epsilon: Array,
    sigma: Array,
    cutoff: Option<Array>,
) -> PyResult<PyInteraction> {
    checked(Interaction::InversePower {
        exponent: per_pair("exponent", &exponent)?,
        epsilon: per_pair("epsilon", &epsilon)?,
        sigma: per_pair("sigma", &sigma)?,
        cutoff: cutoff.map(|cutoff| per_pair("cutoff", &cutoff)).transpose()?,
    })
}

#[pyfunction]
pub fn hard_core(diameter: Array) -> PyResult<PyInteraction> {
    checked(Interaction::HardCore { diameter: per_pair("diameter", &diameter)? })
}

#[pyfunction]
pub fn coulomb(prefactor: f64) -> PyResult<PyInteraction> {
    checked(Interaction::Coulomb { prefactor })
}

#[pyfunction]
pub fn tabulated(r: Array, energy: Array) -> PyResult<PyInteraction> {
    let tables = || {
        ensure!(r.ndim() == 1, "r must be a list of distances, got the shape {:?}", r.shape());
        let (&length, pairs) = energy.shape().split_last().unwrap_or((&1, &[]));
        let (r, values) = (entries(&r), entries(&energy));
        let table = |k: usize| {
            Ok(Arc::new(Tabulated::new(&r, &values[k * length..][..length])?) as Arc<dyn PairPotential>)
        };
        let tables = (0..pairs.iter().product()).map(table).collect::<Result<_>>()?;
        by_shape("energy, before its last axis,", pairs, tables)
    };
    checked(Interaction::Pair(tables()?))
}

fn rows<const N: usize>(name: &str, indices: &Array) -> Result<Vec<[usize; N]>> {
    let (shape, values) = (indices.shape(), entries(indices));
    let fits = values.is_empty() || (matches!(shape.len(), 1 | 2) && shape[shape.len() - 1] == N);
    ensure!(fits, "indices of {name} must have the shape (rows, {N}), got {shape:?}");
    if let Some(value) = values.iter().find(|value| value.fract() != 0.0 || **value < 0.0) {
        ensure!(false, "indices of {name} must be whole numbers from 0, got {value}");
    }
    Ok(values.as_chunks::<N>().0.iter().map(|row| row.map(|index| index as usize)).collect())
}

#[pyfunction]
pub fn bond(indices: Array, k: Array, r0: Array) -> PyResult<PyInteraction> {
    checked(Interaction::Bond(Bonds { indices: rows("Bond", &indices)?, k: entries(&k), r0: entries(&r0) }))
}

#[pyfunction]
pub fn angle(indices: Array, k: Array, theta0: Array) -> PyResult<PyInteraction> {
    checked(Interaction::Angle(Angles {
        indices: rows("Angle", &indices)?,
        k: entries(&k),
        theta0: entries(&theta0),
    }))
}

#[pyfunction]
pub fn dihedral(indices: Array, k: Array, multiplicity: Array, phase: Array) -> PyResult<PyInteraction> {
    let (indices, k) = (rows("Dihedral", &indices)?, entries(&k));
    checked(Interaction::Dihedral(Dihedrals {
        indices,
        k,
        multiplicity: entries(&multiplicity),
        phase: entries(&phase),
    }))
}

/// The temperature, the interactions, the charges, the types and the exclusions.
#[derive(FromPyObject)]
pub struct GivenSubstance<'py>(
    f64,
    Vec<PyInteraction>,
    Option<Array<'py>>,
    Option<Array<'py>>,
    Bound<'py, PyAny>,
);

impl GivenSubstance<'_> {
    fn convert(self) -> Result<Substance> {
        let list = |name: &str, array: &Array| {
            ensure!(
                array.ndim() <= 1,
                "{name} must have one entry per particle, got the shape {:?}",
                array.shape()
            );
            Ok(entries(array))
        };
        let whole = |value: f64| {
            ensure!(
                value.fract() == 0.0 && (0.0..65536.0).contains(&value),
                "types must be whole numbers from 0 to 65535, got {value}"
            );
            Ok(value as usize)
        };
        Ok(Substance {
            exclusions: super::convert::whole("exclusions", &self.4)? as usize,
            temperature: self.0,
            interactions: self.1.into_iter().map(|interaction| interaction.0).collect(),
            charges: self.2.map(|charges| list("charges", &charges)).transpose()?,
            types: self.3.map(|types| list("types", &types)?.into_iter().map(whole).collect()).transpose()?,
        })
    }
}

/// A model, and the sides of its box.
type Soft = (PyModel, Vec<f64>);

fn wrap<const D: usize>(model: Particles<D>) -> Soft {
    let sides = model.sides().to_vec();
    (PyModel(Arc::new(model)), sides)
}

#[pyfunction]
pub fn particles(
    dim: &Bound<'_, PyAny>,
    n: &Bound<'_, PyAny>,
    density: f64,
    substance: GivenSubstance,
    aspect: Option<GivenAspect>,
    start: Option<&str>,
) -> PyResult<Soft> {
    let (dim, count, substance) = (whole("dim", dim)?, whole("n", n)? as usize, substance.convert()?);
    detached(n.py(), |_| {
        ensure!(dim == 2 || dim == 3, "dim must be 2 or 3, got {dim}");
        let (aspect, start) = (aspect_of(aspect)?, start.map(str::parse).transpose()?);
        match dim {
            2 => Particles::<2>::with_options(count, density, substance, &aspect, start).map(wrap),
            _ => Particles::<3>::with_options(count, density, substance, &aspect, start).map(wrap),
        }
    })
}

#[pyfunction]
pub fn particles_at(positions: Array, sides: Vec<f64>, substance: GivenSubstance) -> PyResult<Soft> {
    let (shape, values, substance) = (positions.shape().to_vec(), entries(&positions), substance.convert()?);
    detached(positions.py(), |_| {
        ensure!(
            matches!(shape[..], [_, 2 | 3]),
            "positions must have the shape (n, 2) or (n, 3), got {shape:?}"
        );
        match shape[1] {
            2 => Particles::<2>::from_positions(values.as_chunks().0, &sides, substance).map(wrap),
            _ => Particles::<3>::from_positions(values.as_chunks().0, &sides, substance).map(wrap),
        }
    })
}
