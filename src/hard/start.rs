//! Legal starts: making them, and checking those that users bring.

use super::packing::Packing;
use super::shape::Shape;
use crate::engine::Vector;
use crate::space::{COEXISTENCE, Lattice, Neighbor, Point, Spheres, Start, relax, repair, shake};
use crate::{Configuration, Error, Random, Result, Stop, Streams};

/// Up to this size, a model without a lattice proves on construction that it has a start.
const PROVED_SIZE: usize = 256;
/// Above this size a lattice is the start even of a fluid: it costs nothing and melts during warm-up.
const DISORDERED_SIZE: usize = 1 << 16;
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
        let (freezing, melting) = COEXISTENCE[D - 2];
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
        shake(&shape.space, &mut points, 0.49 * gap, random);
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
    let lattice = Lattice::aligned(shape.space.sides(), shape.n);
    for _ in 0..attempts {
        let mut packing = Packing::new(shape, lattice.scattered(&shape.space, shape.n, random));
        if relax(&mut packing, 0.01, random, stop)? {
            return Ok(Some(packing.grid.points().to_vec()));
        }
    }
    Ok(None)
}

/// The points of a user's configuration. Overlaps that its rounding or a change of box explains are pushed
/// apart, and any other is refused.
pub fn admit<const D: usize>(shape: &Shape<D>, given: &Configuration, stop: &Stop) -> Result<Vec<Point<D>>> {
    let (points, leeway) = shape.space.fitted(given, shape.n)?;
    let mut packing = Packing::new(shape, points);
    repair(&mut packing, leeway, shape.smallest_radius, stop)?;
    Ok(packing.grid.points().to_vec())
}

impl<const D: usize> Spheres<D> for Packing<D> {
    fn count(&self) -> usize {
        self.shape.n
    }

    fn diameter(&self, index: usize) -> f64 {
        2.0 * self.shape.radius(index)
    }

    #[inline(always)]
    fn around(&mut self, index: usize, visit: impl FnMut(Neighbor<D>, f64)) {
        self.neighbors(index, self.point(index), visit);
    }

    fn push(&mut self, index: usize, step: Vector<D>) {
        self.shift(index, step);
    }
}
