//! The observables of a density.

use std::sync::Arc;

use super::Density;
use crate::error::unknown_name;
use crate::{Along, Bias, Cost, Dtype, Layout, Measurement, Observable, Result, Source};

/// The names of the monitors, and the setting that tells them from variables of those names.
const COORDINATE: &str = "coordinate";
const DISTANCE: &str = "distance";
const MONITOR: &str = "monitor";

#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Point,
    Energy,
    /// A named variable, by the place of its first entry among those of all.
    Variable(usize),
    Coordinate(usize),
    /// From the mode, which stands in for a costly energy.
    Distance,
}

/// A variable hides the observable whose name it has.
pub fn observables(density: &Density) -> Vec<(&str, Cost)> {
    let variables = density.function().variables();
    let mut all: Vec<_> = variables.iter().map(|variable| (variable.name.as_str(), Cost::Cheap)).collect();
    let own = [("x", variables.is_empty()), ("energy", density.has_cheap_energy())];
    let shown = own.into_iter().filter(|own| variables.iter().all(|variable| variable.name != own.0));
    all.extend(shown.map(|(name, is_cheap)| (name, if is_cheap { Cost::Cheap } else { Cost::Costly })));
    all.extend(density.bias.as_ref().map(|_| (Bias::OBSERVABLE, Cost::Cheap)));
    all
}

fn biased_axis(density: &Density) -> Option<usize> {
    if let Along::Coordinate(k) = density.bias.as_ref()?.0.along { Some(k) } else { None }
}

pub fn monitors(density: &Density) -> Vec<Observable> {
    // The scales of a hierarchy, which are slow, mostly stand at one end.
    let last = density.dimension() - 1;
    let mut axes = vec![0, 1.min(last), last / 2, last];
    axes.extend(biased_axis(density));
    axes.dedup();
    let coordinates = axes.into_iter().map(|k| Observable::from(COORDINATE).with(MONITOR, k as f64));
    coordinates.chain([Observable::from(DISTANCE).with(MONITOR, 0.0)]).collect()
}

pub fn measurement(density: &Density, request: &Observable) -> Result<Measurement> {
    let measured = |probe: Probe, shape: &[usize]| {
        Ok(Measurement { layout: Layout::new(Dtype::Real, shape), source: Source::Instant(Arc::new(probe)) })
    };
    match (request.name.as_str(), request.settings.get(MONITOR)) {
        (COORDINATE, Some(&k)) => {
            return measured(Probe::Coordinate((k as usize).min(density.dimension() - 1)), &[]);
        }
        (DISTANCE, Some(_)) => {
            return measured(if density.has_cheap_energy() { Probe::Energy } else { Probe::Distance }, &[]);
        }
        _ => request.read([])?,
    };
    let mut first = 0;
    for variable in density.function().variables() {
        if variable.name == request.name {
            return measured(Probe::Variable(first), &variable.shape);
        }
        first += variable.shape.iter().product::<usize>();
    }
    match request.name.as_str() {
        "x" => measured(Probe::Point, &[density.dimension()]),
        "energy" => measured(Probe::Energy, &[]),
        Bias::OBSERVABLE if let Some(k) = biased_axis(density) => measured(Probe::Coordinate(k), &[]),
        other => Err(unknown_name("observable", other, &[])),
    }
}
