//! What every family of particles needs to make starts, and to take those that users bring.

use std::str::FromStr;

use rand::RngExt;

use super::{PeriodicBox, Point, Spheres, relax};
use crate::engine::Vector;
use crate::error::{ensure, unknown_name};
use crate::{Configuration, Error, Random, Result, Stop, Streams};

/// For equal hard particles in two and three dimensions: the densest packing fraction, and those between which fluid
/// and ordered phase coexist.
pub const CLOSE_PACKING: [f64; 2] = [0.906_899_682_117_108_9, 0.740_480_489_693_061];
pub const COEXISTENCE: [(f64, f64); 2] = [(0.700, 0.720), (0.492, 0.545)];
/// Overlaps up to this share of the contact distance are contacts.
pub const CONTACT_TOLERANCE: f64 = 5e-11;
/// A configuration from another box is scaled into this one if no side changes by more than this factor.
const MOST_RESCALING: f64 = 1.15;

/// The kind of configuration that replicas start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// The roomiest lattice that fits, with random vacancies and displacements.
    Lattice,
    /// Random positions, pushed apart until none overlap.
    Disordered,
}

impl FromStr for Start {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "lattice" => Ok(Self::Lattice),
            "disordered" => Ok(Self::Disordered),
            _ => Err(unknown_name("start", name, &["lattice", "disordered"])),
        }
    }
}

/// Moves each point at random by less than `distance`, and shifts all of them together.
pub fn shake<const D: usize>(
    space: &PeriodicBox<D>,
    points: &mut [Point<D>],
    distance: f64,
    random: &mut Random,
) {
    let shift: [u64; D] = std::array::from_fn(|_| random.random());
    for point in points {
        let shaken = space.translate(*point, Vector::in_cube(random) * (distance / (D as f64).sqrt()));
        *point = Point(std::array::from_fn(|a| shaken.0.0[a].wrapping_add(shift[a])));
    }
}

/// The overlap that the history of a configuration explains.
#[derive(Clone, Copy, Debug)]
pub struct Leeway {
    /// As a length, from single precision, which positions may have passed through whatever they are now.
    rounding: f64,
    /// As a share of the contact distance, from a change of box.
    shrinkage: f64,
}

impl<const D: usize> PeriodicBox<D> {
    pub fn points(&self, positions: &[f64]) -> Vec<Point<D>> {
        positions.as_chunks().0.iter().map(|&position| self.point(Vector(position))).collect()
    }

    pub fn configuration(&self, points: impl ExactSizeIterator<Item = Point<D>>) -> Configuration {
        let (n, mut values) = (points.len(), Vec::with_capacity(points.len() * D));
        values.extend(points.flat_map(|point| self.position(point).0));
        Configuration { values, shape: vec![n, D], sides: Some(self.sides().0.to_vec()) }
    }

    /// The points of a user's configuration of `n` particles, scaled into this box if it comes from another.
    pub fn fitted(&self, given: &Configuration, n: usize) -> Result<(Vec<Point<D>>, Leeway)> {
        let (sides, values) = (self.sides(), &given.values);
        ensure!(
            given.shape == [n, D] && values.len() == n * D,
            "positions must have the shape ({n}, {D}), got {:?}",
            given.shape
        );
        if let Some(k) = values.iter().position(|value| !value.is_finite()) {
            ensure!(
                false,
                "positions must be finite, but particle {} has the coordinate {}",
                k / D,
                values[k]
            );
        }
        let extent = values.iter().fold(sides.max(), |extent, value| extent.max(value.abs()));

        let mut scales = Vector([1.0; D]);
        if let Some(from) = &given.sides {
            scales = Vector::from_fn(|a| from.get(a).map_or(f64::NAN, |side| sides[a] / side));
            ensure!(
                scales.0.iter().all(|scale| (MOST_RESCALING.recip()..=MOST_RESCALING).contains(scale)),
                "the configuration comes from the box {from:?}, too far from {:?} to be scaled into it",
                sides.0
            );
        }
        let point = |position: &[f64; D]| self.point(Vector::from_fn(|a| position[a] * scales[a]));
        let leeway = Leeway {
            rounding: 2.0 * extent * f64::from(f32::EPSILON),
            shrinkage: (1.0 - scales.min()).max(0.0),
        };
        Ok((values.as_chunks().0.iter().map(point).collect(), leeway))
    }
}

/// Pushes apart the overlaps that `leeway` explains, and refuses any other.
pub fn repair<const D: usize>(
    spheres: &mut impl Spheres<D>,
    leeway: Leeway,
    smallest_radius: f64,
    stop: &Stop,
) -> Result<()> {
    let (slack, share) =
        (leeway.rounding.min(0.02 * smallest_radius), 2.0 * CONTACT_TOLERANCE + leeway.shrinkage);
    let mut deepest = 0.0f64;
    for index in 0..spheres.count() {
        stop.check_in_loop(index)?;
        let mut refused = None;
        spheres.around(index, |neighbor, contact| {
            if neighbor.separation.square() < contact * contact {
                let distance = neighbor.separation.square().sqrt();
                deepest = deepest.max(1.0 - distance / contact);
                if contact - distance > slack + share * contact {
                    refused = Some((neighbor.index, distance, contact));
                }
            }
        });
        if let Some((other, distance, contact)) = refused {
            let advice = ". If coarse rounding is the cause, scale the positions and the box up a little";
            ensure!(
                false,
                "particles {index} and {other} overlap: they are {distance} apart and touch at {contact}{}",
                if distance > 0.995 * contact { advice } else { "" }
            );
        }
    }
    let random = &mut Streams::new(0, "", 0).open("repair");
    ensure!(
        deepest <= CONTACT_TOLERANCE || relax(spheres, deepest.min(0.01), random, stop)?,
        "particles overlap by up to {deepest:.1e} of their contact distance, and are too tightly packed to be \
         pushed apart"
    );
    Ok(())
}
