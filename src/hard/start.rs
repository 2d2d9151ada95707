//! Legal starts: making them, and checking those that users bring.

use std::str::FromStr;

use rand::RngExt;

use super::lattice::Lattice;
use super::packing::Packing;
use super::relax::relax;
use super::shape::Shape;
use crate::error::{ensure, unknown_name};
use crate::space::{Point, Vector};
use crate::{Configuration, Error, Random, Result, Stop, Streams};

/// Up to this size, a model without a lattice proves on construction that it has a start.
const PROVED_SIZE: usize = 256;
/// Above this size a lattice is the start even of a fluid: it costs nothing and melts during warm-up.
const DISORDERED_SIZE: usize = 1 << 16;
/// Overlaps up to this share of the contact distance are contacts.
const CONTACT_TOLERANCE: f64 = 5e-11;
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

/// How a model makes the start of each replica.
#[derive(Clone, Debug)]
pub enum Origin<const D: usize> {
    Given(Vec<Point<D>>),
    Generated {
        start: Option<Start>,
        /// A lattice with room for the particles.
        lattice: Option<Lattice<D>>,
        /// A legal configuration, to fall back on where few random ones can be pushed apart.
        proof: Option<Vec<Point<D>>>,
    },
}

impl<const D: usize> Origin<D> {
    /// Random packings jam a little above this.
    const DENSEST_DISORDER: f64 = if D == 2 { 0.82 } else { 0.62 };

    /// For particles of diameter 1.
    pub fn generated(shape: &Shape<D>, start: Option<Start>) -> Result<Self> {
        let (n, sides, phi) = (shape.n, shape.space.sides(), shape.packing_fraction());
        let fits = |lattice: &Lattice<D>| lattice.distance > 1.0 + 1e-9;
        let tilted = || Lattice::tilted(sides, n).filter(fits);
        let lattice = Some(Lattice::aligned(sides, n)).filter(fits).or_else(tilted);
        if start == Some(Start::Lattice) && lattice.is_none() {
            return Err(no_start(shape, "no lattice fits"));
        }
        let mut proof = None;
        if lattice.is_none() || start == Some(Start::Disordered) {
            if n <= PROVED_SIZE {
                let random = &mut Streams::new(0, "", 0).open("proof");
                proof = disordered(shape, 1 + (1 << 17) / (n * n.max(32)), random, &Stop::default())?;
            }
            if proof.is_none() && (n <= PROVED_SIZE || phi > Self::DENSEST_DISORDER) {
                let cause = if lattice.is_none() { "no lattice fits, and compression jams" } else { JAMS };
                return Err(no_start(shape, cause));
            }
        }
        Ok(Self::Generated { start, lattice, proof })
    }

    pub fn points(&self, shape: &Shape<D>, streams: &Streams, stop: &Stop) -> Result<Vec<Point<D>>> {
        let (start, lattice, proof) = match self {
            Self::Given(points) => return Ok(points.clone()),
            Self::Generated { start, lattice, proof } => (start, lattice, proof),
        };
        let (random, phi) = (&mut streams.open("start"), shape.packing_fraction());
        // Each phase starts as itself. Where both can last, replicas take turns, so that a run that never
        // leaves its first phase shows as a disagreement.
        let (freezing, melting) = Shape::<D>::COEXISTENCE;
        let fluid = phi <= freezing || (phi < melting && streams.replica() % 2 == 1);
        let disorder = start.map_or(fluid && shape.n <= DISORDERED_SIZE, |start| start == Start::Disordered);
        if (disorder || lattice.is_none())
            && let Some(points) = disordered(shape, 3, random, stop)?
        {
            return Ok(points);
        }
        let (mut points, gap) = match (proof, lattice) {
            (Some(points), _) => (points.clone(), 0.0),
            (None, Some(lattice)) if *start != Some(Start::Disordered) => {
                (lattice.fill(&shape.space, shape.n, random), lattice.distance - 1.0)
            }
            _ => return Err(no_start(shape, JAMS)),
        };
        // Each particle stays within half the gap of its site, and all are shifted together.
        let shift: [u64; D] = std::array::from_fn(|_| random.random());
        for point in &mut points {
            let shaken =
                shape.space.translate(*point, Vector::in_cube(random) * (0.49 * gap / (D as f64).sqrt()));
            *point = Point(std::array::from_fn(|a| shaken.0.0[a].wrapping_add(shift[a])));
        }
        Ok(points)
    }
}

const JAMS: &str = "compression jams";

fn no_start<const D: usize>(shape: &Shape<D>, cause: &str) -> Error {
    Error::Invalid(format!(
        "found no way to place {} particles at packing fraction {:.4} in the box {:.4?}: {cause}. Lower the \
         density, change n, use aspect=\"lattice\", or give positions",
        shape.n,
        shape.packing_fraction(),
        shape.space.sides().0
    ))
}

fn disordered<const D: usize>(
    shape: &Shape<D>,
    attempts: usize,
    random: &mut Random,
    stop: &Stop,
) -> Result<Option<Vec<Point<D>>>> {
    // Lattice sites, scattered until no trace of their order is left. Unlike independent points, these have no
    // long density waves, which would be slow to push out, and neighbours in space are neighbours in memory.
    let (space, lattice) = (&shape.space, Lattice::aligned(shape.space.sides(), shape.n));
    let scatter = space.spacing(shape.n) * (D as f64).sqrt();
    for _ in 0..attempts {
        let mut points = lattice.fill(space, shape.n, random);
        for point in &mut points {
            *point = space.point(space.position(*point) + Vector::maxwell(random) * scatter);
        }
        let mut packing = Packing::new(shape, points);
        if relax(&mut packing, 0.01, random, stop)? {
            return Ok(Some(packing.grid.points().to_vec()));
        }
    }
    Ok(None)
}

pub fn points_of<const D: usize>(shape: &Shape<D>, positions: &[f64]) -> Vec<Point<D>> {
    positions.as_chunks().0.iter().map(|&position| shape.space.point(Vector(position))).collect()
}

pub fn configuration_of<const D: usize>(
    shape: &Shape<D>,
    points: impl Iterator<Item = Point<D>>,
) -> Configuration {
    let mut values = Vec::with_capacity(shape.n * D);
    values.extend(points.flat_map(|point| shape.space.position(point).0));
    Configuration { values, shape: vec![shape.n, D], sides: Some(shape.space.sides().0.to_vec()) }
}

/// The points of a user's configuration. Overlaps that its rounding or a change of box explains are pushed
/// apart, and any other is refused.
pub fn admit<const D: usize>(shape: &Shape<D>, given: &Configuration, stop: &Stop) -> Result<Vec<Point<D>>> {
    let (n, sides, mut values) = (shape.n, shape.space.sides(), given.values.clone());
    ensure!(
        given.shape == [n, D] && values.len() == n * D,
        "positions must have the shape ({n}, {D}), got {:?}",
        given.shape
    );
    if let Some(k) = values.iter().position(|value| !value.is_finite()) {
        ensure!(false, "positions must be finite, but particle {} has the coordinate {}", k / D, values[k]);
    }
    let extent = values.iter().fold(sides.max(), |extent, value| extent.max(value.abs()));
    // Of single precision, which positions may have passed through whatever they are now.
    let rounding = 2.0 * extent * f64::from(f32::EPSILON);
    // The forgivable overlap, as a length and as a share of the contact distance.
    let (slack, mut share) = (rounding.min(0.02 * shape.smallest_radius), 2.0 * CONTACT_TOLERANCE);
    if let Some(from) = &given.sides {
        let scales = Vector::<D>::from_fn(|a| from.get(a).map_or(f64::NAN, |side| sides[a] / side));
        ensure!(
            scales.0.iter().all(|scale| (MOST_RESCALING.recip()..=MOST_RESCALING).contains(scale)),
            "the configuration comes from the box {from:?}, too far from {:?} to be scaled into it",
            sides.0
        );
        values.iter_mut().enumerate().for_each(|(k, value)| *value *= scales[k % D]);
        share += (1.0 - scales.min()).max(0.0);
    }
    let mut packing = Packing::new(shape, points_of(shape, &values));
    drop(values);
    let mut deepest = 0.0f64;
    for index in 0..n {
        stop.check_in_loop(index)?;
        let mut refused = None;
        packing.neighbors(index, packing.point(index), |neighbor, contact| {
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
        deepest <= CONTACT_TOLERANCE || relax(&mut packing, deepest.min(0.01), random, stop)?,
        "particles overlap by up to {deepest:.1e} of their contact distance, and are too tightly packed to be \
         pushed apart"
    );
    Ok(packing.grid.points().to_vec())
}
