//! Starts for soft particles: making them, and taking those that users bring.

use rand::seq::SliceRandom;

use super::cells::{Cells, Found, Tag};
use super::mesh::Mesh;
use super::molecules::{Shape, bend_straight_torsions, grow, tighten};
use super::radial::Radial;
use super::system::System;
use crate::engine::{Vector, offsets};
use crate::error::ensure;
use crate::space::{
    CLOSE_PACKING, COEXISTENCE, Lattice, Neighbor, Point, Spheres, Start, ball_volume, relax, repair, shake,
};
use crate::{Configuration, Error, Random, Result, Stop, Streams};

/// A repulsion in kT, and for two and three dimensions the most that spheres of such a diameter may fill. At the first,
/// pairs are as close as a start puts them. At the second, they never occur.
type Closeness = (f64, [f64; 2]);
const TOUCHING: Closeness = (2.0, [0.6, 0.42]);
const TANGLED: Closeness = (1e3, [0.2, 0.1]);
/// Lindemann ratios in the Einstein model. Below the first a crystal is stable, and below the second it may be.
const CRYSTALLINE: [f64; 2] = [0.095, 0.13];

/// The particles as spheres, with a contact distance for each pair of kinds.
struct Bodies<'a, const D: usize> {
    system: &'a System<D>,
    cells: Cells<D>,
    contacts: Vec<f64>,
    /// The largest of each kind.
    widest: Vec<f64>,
    found: Found<D>,
}

impl<'a, const D: usize> Bodies<'a, D> {
    fn new(system: &'a System<D>, points: Vec<Point<D>>, contacts: Vec<f64>) -> Self {
        let widest =
            contacts.chunks(system.kind_count).map(|row| row.iter().copied().fold(0.0, f64::max)).collect();
        Self {
            system,
            cells: Cells::new(system, Mesh::new(system, 0), points),
            contacts,
            widest,
            found: Found::default(),
        }
    }
}

impl<const D: usize> Spheres<D> for Bodies<'_, D> {
    fn count(&self) -> usize {
        self.system.n
    }

    fn diameter(&self, index: usize) -> f64 {
        self.widest[self.system.kinds[index] as usize]
    }

    fn around(&mut self, index: usize, mut visit: impl FnMut(Neighbor<D>, f64)) {
        let (tag, cells, distance) = (Tag::new(self.system, index), &self.cells, 1.05 * self.diameter(index));
        let (reach, point) = (cells.mesh.reach(distance), cells.points[index]);
        let ball = ([reach.map(|cells| -cells), reach], (distance / cells.mesh.unit + 1e-5).powi(2) as f32);
        cells.search((&cells.mesh.place(point), tag), ball, &mut self.found);
        for (other, rough) in (0..self.found.count).map(|k| self.found.get(k)) {
            let neighbor =
                Neighbor { index: other.index(), separation: cells.separation(point, other.index(), rough) };
            if !self.system.excludes([index, other.index()], neighbor.separation) {
                visit(neighbor, self.contacts[tag.kind() * self.system.kind_count + other.kind()]);
            }
        }
    }

    fn push(&mut self, index: usize, step: Vector<D>) {
        let longest = self.system.space.sides().min();
        // Bonded particles with no size, such as the hydrogens of water, come along.
        let bonded = self.system.topology.neighbors_of(index).iter().map(|&other| other as usize);
        let riders = bonded.filter(|&other| self.widest[self.system.kinds[other] as usize] == 0.0);
        for one in riders.chain([index]) {
            self.cells.shift(Tag::new(self.system, one), Vector(step.0.map(|x| x.clamp(-longest, longest))));
        }
    }
}

fn cores<const D: usize>(system: &System<D>) -> Vec<f64> {
    system.radials().iter().map(|radial| radial.core).collect()
}

/// The share of the box that spheres with these contact distances would fill, were they all of the mean volume.
fn crowding<const D: usize>(system: &System<D>, contacts: &[f64]) -> f64 {
    let shares: Vec<f64> = system.populations.iter().map(|&count| count as f64 / system.n as f64).collect();
    let volume = |(pair, contact): (usize, &f64)| {
        shares[pair / shares.len()]
            * shares[pair % shares.len()]
            * ball_volume(D, contact / 2.0 / system.spacing)
    };
    contacts.iter().enumerate().map(volume).sum()
}

/// For each pair of kinds, the distance at which they have climbed `energy` kT of repulsion, or their core. Soft
/// distances are scaled down until the spheres are no more crowded than `most`.
fn contacts<const D: usize>(system: &System<D>, (energy, most): Closeness) -> Vec<f64> {
    let alike = system.charges.iter().all(|charge| charge * system.charges[0] > 0.0);
    let coulomb = if alike { system.largest_charge.powi(2) } else { 0.0 };
    let distance = |(pair, radial): (usize, &Radial)| {
        let (mut r, mut lowest) =
            (radial.range().clamp(4.0 * system.room(pair), 16.0 * system.room(pair)), f64::INFINITY);
        while r > 1e-9 * system.spacing {
            let here = system.beta * (radial.continuous(r) + coulomb / r);
            if here > lowest + energy {
                return r.min(system.space.sides().min());
            }
            (r, lowest) = (r / 1.02, lowest.min(here));
        }
        0.0
    };
    let soft: Vec<f64> = system.radials().iter().enumerate().map(distance).collect();
    let scale = (most[D - 2] / crowding(system, &soft)).powf((D as f64).recip()).min(1.0);
    soft.iter().zip(cores(system)).map(|(soft, core)| core.max(scale * soft)).collect()
}

/// Pushes the points apart to these contact distances if it can, and to their cores otherwise.
fn separated<const D: usize>(
    system: &System<D>,
    points: Vec<Point<D>>,
    contacts: Vec<f64>,
    random: &mut Random,
    stop: &Stop,
) -> Result<Option<Vec<Point<D>>>> {
    const ROUNDS: usize = 32;
    let mut bodies = Bodies::new(system, points, contacts);
    let mut clear = relax(&mut bodies, 0.04, random, stop)?;
    // Pushing stretches bonds, and drawing them together makes smaller overlaps.
    for _ in 0..ROUNDS {
        if !tighten(system, &mut bodies.cells.points) {
            break;
        }
        bodies = Bodies::new(system, bodies.cells.points, bodies.contacts);
        clear = relax(&mut bodies, 0.04, random, stop)?;
    }
    if !clear {
        bodies = Bodies::new(system, bodies.cells.points, cores(system));
        return Ok(relax(&mut bodies, 0.01, random, stop)?.then_some(bodies.cells.points));
    }
    Ok(Some(bodies.cells.points))
}

/// Whether one kind of neutral particle starts as a close-packed crystal. Where both phases can last, replicas take
/// turns, so that a run that never leaves its first phase shows as a disagreement.
fn is_crystal<const D: usize>(system: &System<D>, replica: usize) -> bool {
    let ([radial], true) =
        (system.radials(), system.charges.is_empty() && system.topology.factors.is_empty())
    else {
        return false;
    };
    // Triangular or face-centred cubic, whose sites are the integer points of even sum.
    let cell = Vector::<D>::from_fn(|a| if D == 2 && a == 1 { 3f64.sqrt() } else { 1.0 });
    let cell = cell * (system.spacing / (2.0 * cell.0.iter().product::<f64>()).powf((D as f64).recip()));
    let sites = offsets([-4; D], [4; D]).filter(|site| site.iter().sum::<i32>() % 2 == 0 && *site != [0; D]);
    let distances: Vec<f64> =
        sites.map(|site| Vector::<D>::from_fn(|a| f64::from(site[a]) * cell[a]).square().sqrt()).collect();
    let laplacian = |&r: &f64| {
        (radial.slope(1.001 * r) - radial.slope(0.999 * r)) / (0.002 * r)
            + (D - 1) as f64 * radial.slope(r) / r
    };
    let nearest = distances.iter().copied().fold(f64::INFINITY, f64::min);
    let stiffness = system.beta * distances.iter().map(laplacian).sum::<f64>() * nearest * nearest;
    let (freezing, melting) = COEXISTENCE[D - 2];
    let (ratio, packing) =
        if replica.is_multiple_of(2) { (CRYSTALLINE[1], freezing) } else { (CRYSTALLINE[0], melting) };
    stiffness * ratio.powi(2) > (D * D) as f64 || ball_volume(D, radial.core / 2.0 / system.spacing) > packing
}

/// Refuses hard cores that no start could hold. Each particle has to itself a sphere of its own kind's core, shrunk
/// as far as its cores with other kinds are below the mean.
pub fn ensure_room<const D: usize>(system: &System<D>) -> Result<()> {
    let own = |kind: usize| system.radial(kind, kind).core;
    let fits = |kind: usize| {
        (0..system.kind_count)
            .map(|other| 2.0 * system.radial(kind, other).core / (own(kind) + own(other)))
            .fold(1.0, f64::min)
    };
    let volumes: Vec<f64> =
        (0..system.kind_count).map(|kind| ball_volume(D, fits(kind) * own(kind) / 2.0)).collect();
    let filled = system.kinds.iter().map(|&kind| volumes[kind as usize]).sum::<f64>() / system.space.volume();
    let most = if system.kind_count == 1 { CLOSE_PACKING[D - 2] } else { 1.0 };
    // Excluded pairs may overlap.
    ensure!(
        filled < most || !system.topology.factors.is_empty(),
        "the hard cores would fill {filled:.4} of the box, and {most:.4} is the limit: lower the density"
    );
    Ok(())
}

/// A replica's own start. `None` is a lattice for a crystal, and disorder for all else.
pub fn generate<const D: usize>(
    system: &System<D>,
    (start, replica): (Option<Start>, usize),
    random: &mut Random,
    stop: &Stop,
) -> Result<Vec<Point<D>>> {
    let (space, n) = (&system.space, system.n);
    let lattice = Lattice::aligned(space.sides(), n);
    let starts = match start {
        Some(start) => [start; 3],
        None if is_crystal(system, replica) => [Start::Lattice, Start::Disordered, Start::Disordered],
        None => [Start::Disordered, Start::Disordered, Start::Lattice],
    };
    for start in starts {
        let (mut points, mut contacts) = (Vec::new(), cores(system));
        if start == Start::Lattice {
            points.extend(lattice.fill(space, n, random));
            let room = lattice.distance - contacts.iter().copied().fold(0.0, f64::max);
            shake(space, &mut points, (0.49 * room).clamp(0.0, 1e-3 * lattice.distance), random);
        } else {
            points.extend(lattice.scattered(space, n, random));
            contacts = self::contacts(system, TOUCHING);
        }
        // Types and charges often come sorted, and must not start in layers.
        if system.kind_count > 1
            || system.charges.iter().any(|charge| charge.total_cmp(&system.charges[0]).is_ne())
        {
            points.shuffle(random);
        }
        grow(system, &mut points, random)?;
        if let Some(points) = separated(system, points, contacts, random, stop)? {
            return Ok(points);
        }
    }
    Err(Error::Invalid(format!(
        "found no way to place {n} hard cores that fill about {:.3} of the box {:.4?}. Lower the density, \
         change n, use aspect=\"lattice\", or give positions",
        crowding(system, &cores(system)),
        space.sides().0
    )))
}

/// The points of a user's configuration. Cores that overlap are treated as those of hard particles are. Soft particles
/// that are far too close to occur are pushed apart, since chains would take very long over that.
pub fn admit<const D: usize>(
    system: &System<D>,
    given: &Configuration,
    stop: &Stop,
) -> Result<Vec<Point<D>>> {
    let (mut points, leeway) = system.space.fitted(given, system.n)?;
    bend_straight_torsions(system, &mut points, &mut Streams::new(0, "", 0).open("bend"));
    for factor in &system.topology.factors {
        let length = factor.coordinate(&factor.corners(&system.space, &points)).0;
        if let Shape::Bond { .. } = factor.shape {
            ensure!(
                length < system.space.sides().min() / 2.0,
                "the bond {:?} is {length} long, which is longer than half the box {:?}: check the indices and the box",
                factor.members(),
                system.space.sides().0
            );
        }
    }
    let mut bodies = Bodies::new(system, points, cores(system));
    if let Some(smallest) = cores(system).into_iter().filter(|&core| core > 0.0).min_by(f64::total_cmp) {
        repair(&mut bodies, leeway, smallest / 2.0, stop)?;
    }
    // Pairs whose cores touch are not tangled.
    let apart = contacts(system, TANGLED).into_iter().zip(cores(system));
    let apart: Vec<f64> = apart.map(|(soft, core)| if soft > core { soft } else { 0.0 }).collect();
    let (mut bodies, mut tangled) = (Bodies::new(system, bodies.cells.points, apart), false);
    for index in 0..system.n {
        stop.check_in_loop(index)?;
        bodies.around(index, |neighbor, contact| tangled |= neighbor.separation.square() < contact * contact);
        if tangled {
            let (random, points) = (&mut Streams::new(0, "", 0).open("repair"), &bodies.cells.points);
            let untangled = separated(system, points.clone(), contacts(system, TOUCHING), random, stop)?;
            return Ok(untangled.unwrap_or(bodies.cells.points));
        }
    }
    Ok(bodies.cells.points)
}
