//! The weak forces that the surroundings leave out. Each pushes one atom of the body, and is a field of its own.

use super::World;
use super::body::{Body, MOST_ATOMS, Next};
use super::neighbors::unlisted_core;
use super::plan::{Plan, Split};
use super::ripples::Ripples;
use crate::engine::thinning::{choose, confirm, exponential};
use crate::engine::{Vector, offsets};
use crate::particles::ewald::Octet;
use crate::particles::mesh::{Mesh, Place};
use crate::particles::system::System;
use crate::particles::veto::{CellTable, Tail, Veto};
use crate::space::Point;
use crate::{Random, Result};

#[derive(Debug)]
pub struct Leftovers<const D: usize> {
    /// A bound on the omitted waves' force between two unit charges.
    omitted: f64,
    /// For each kind, the cell veto of the core forces that the lists leave out.
    cores: Vec<(CellTable<D>, Tail)>,
}

/// The sources of an atom's candidates, in the order of [`Drizzle::rates`].
const OMITTED: usize = 0;
const IMAGES: usize = 1;
const CORES: usize = 2;

/// The candidates of a body's atoms. Each atom has them at a constant rate along its path.
#[derive(Clone, Debug, Default)]
pub struct Drizzle<const D: usize> {
    /// Per atom: omitted waves, own images, cores in the table, and cores beyond.
    rates: [[f64; 4]; MOST_ATOMS],
    /// The path at which each has its next.
    due: [f64; MOST_ATOMS],
    pub room: Vec<Octet>,
}

impl<const D: usize> Leftovers<D> {
    pub fn new(system: &System<D>, mesh: &Mesh<D>, split: Split) -> Self {
        // The cells hold the body where it took off, so both atoms of a pair may have strayed.
        let (radius, stray) = (split.near.radius, 2.0 * split.skin);
        let table = Tail::margin(mesh, stray) + 1.5 * radius;
        let cores = (0..system.kind_count).map(|kind| {
            let radials = system.radials_of(kind);
            let bound = |from: f64, to: f64| {
                let (r, share) = ((from - stray).max(radius), ((to + stray) / radius).min(1.0));
                let slopes =
                    radials.iter().map(|radial| radial.powers.iter().map(|power| power.slope(r).abs()).sum());
                share * slopes.fold(0.0, f64::max)
            };
            (CellTable::with_none_near(mesh, table, bound), Tail::new(mesh, radials, table, stray))
        });
        Self { omitted: split.wide.omitted(system.space.sides(), split.k_max), cores: cores.collect() }
    }
}

/// A bound on the force that the further images of a body's atom `other` have on `atom`, over the product of their
/// charges. That force is zero at no distance, and the field's curvature bounds how it grows from there.
fn image_bound<const D: usize>(
    (system, plan): (&System<D>, &Plan<D>),
    body: &Body<D>,
    [atom, other]: [usize; 2],
) -> f64 {
    let apart = (body.atoms[atom].start - body.atoms[other].start).square().sqrt();
    if atom == other { 0.0 } else { system.field().curvature * (apart + 2.0 * plan.split.skin) }
}

/// The gradient of the waves that the spectrum lacks, at `at` from a unit charge at `source`.
pub fn omitted_gradient<const D: usize>(
    (system, plan): (&System<D>, &Plan<D>),
    [source, at]: [Point<D>; 2],
    (room, ripples): (&mut Vec<Octet>, &mut Ripples),
) -> Vector<D> {
    let (r, cloud, sides) = (system.space.separation(source, at), plan.split.wide, system.space.sides());
    // The whole field, less what the points have beyond their clouds.
    let mut gradient = system.field().exact(r, room).1 - r * cloud.field(r.square());
    let end = |a: usize, sign: f64| ((sign * cloud.radius - r[a]) / sides[a]) as i32;
    for image in offsets(std::array::from_fn(|a| end(a, -1.0)), std::array::from_fn(|a| end(a, 1.0)))
        .filter(|&n| n != [0; D])
    {
        let r = r + Vector::from_fn(|a| f64::from(image[a]) * sides[a]);
        gradient += r * (r.square().powf(-1.5) - cloud.field(r.square()));
    }
    gradient - plan.spectrum.pair(Point(std::array::from_fn(|a| at.0[a].wrapping_sub(source.0[a]))), ripples)
}

impl<const D: usize> Drizzle<D> {
    /// For a body that is about to take off.
    pub fn begin(&mut self, (system, plan, cells): World<D>, body: &Body<D>, random: &mut Random) {
        for (k, atom) in body.atoms.iter().enumerate() {
            let (table, tail) = &plan.leftovers.cores[atom.kind];
            let (place, slots) = (cells.mesh.place(cells.points[atom.index]), f64::from(cells.fullest()));
            let images = body
                .atoms
                .iter()
                .enumerate()
                .map(|(j, other)| other.charge.abs() * image_bound((system, plan), body, [k, j]));
            self.rates[k] = [
                atom.charge.abs() * system.largest_charge * system.n as f64 * plan.leftovers.omitted,
                atom.charge.abs() * images.sum::<f64>(),
                slots * table.seen_from(&place).map_or(0.0, |seen| seen.0.total()),
                slots * tail.total,
            ];
            self.due[k] = self.gap(system, k, random);
        }
    }

    fn gap(&self, system: &System<D>, atom: usize, random: &mut Random) -> f64 {
        exponential(random) / (system.beta * self.rates[atom].iter().sum::<f64>())
    }

    #[cfg(test)]
    pub fn path_due(&self, atom: usize) -> f64 {
        self.due[atom]
    }

    /// The time to the next candidate on this straight flight, and its atom.
    #[inline(always)]
    pub fn due(&self, body: &Body<D>) -> (f64, usize) {
        let times = body
            .atoms
            .iter()
            .zip(self.due)
            .enumerate()
            .map(|(k, (atom, due))| ((due - atom.path) / atom.speed, k));
        times.fold((f64::INFINITY, 0), |first, one| if one.0 < first.0 { one } else { first })
    }

    /// Decides the candidate that an atom has reached after `time`, and draws its next. If it is an event, it replaces
    /// `next`.
    pub fn decide(
        &mut self,
        world: World<D>,
        (body, atom, time): (&Body<D>, usize, f64),
        next: &mut Next<D>,
        ripples: &mut Ripples,
        random: &mut Random,
    ) -> Result<bool> {
        let (system, plan, cells) = world;
        self.due[atom] += self.gap(system, atom, random);
        let (rates, own) = (self.rates[atom], &body.atoms[atom]);
        let source = pick(rates.into_iter(), random);
        let (table, tail) = &plan.leftovers.cores[own.kind];
        let place: Place<D> = cells.mesh.place(cells.points[own.index]);
        let candidate = match source {
            OMITTED => {
                let (other, uniform) = choose(system.n as u32, random);
                let (charge, bound) =
                    (system.charges[other as usize], own.charge.abs() * plan.leftovers.omitted);
                let level = uniform * system.largest_charge * bound;
                (level < charge.abs() * bound && plan.units.of[other as usize] as usize != body.unit).then(
                    || {
                        let points = [cells.points[other as usize], body.point(system, atom, time)];
                        let gradient = omitted_gradient((system, plan), points, (&mut self.room, ripples));
                        (gradient * (own.charge * charge), charge.abs() * bound, level)
                    },
                )
            }
            IMAGES => {
                let bound = |j: usize| {
                    (own.charge * body.atoms[j].charge).abs() * image_bound((system, plan), body, [atom, j])
                };
                let other = pick((0..body.atoms.len()).map(bound), random);
                let r = system.space.nearest(own.after(time) - body.atoms[other].after(time));
                let (product, level) =
                    (own.charge * body.atoms[other].charge, bound(other) * choose(1, random).1);
                let (rough, error) = system.field().rough(r);
                (level < product * rough.dot(own.velocity) / own.speed + product.abs() * error)
                    .then(|| (system.field().exact(r, &mut self.room).1 * product, bound(other), level))
            }
            CORES => table
                .seen_from(&place)
                .and_then(|seen| table.veto(seen, (cells, &place), random))
                .map(|veto| core(world, (body, atom, time), veto)),
            _ => tail.veto((cells, &place), random).map(|veto| core(world, (body, atom, time), veto)),
        };
        let Some((gradient, bound, level)) = candidate else { return Ok(false) };
        let confirmed = confirm(gradient.dot(own.velocity) / own.speed, bound, level)?;
        if confirmed {
            next.set(body, time, [(atom, gradient)]);
        }
        Ok(confirmed)
    }
}

/// An index, with a probability proportional to its weight.
fn pick(weights: impl Iterator<Item = f64> + Clone, random: &mut Random) -> usize {
    let (mut level, mut picked) = (weights.clone().sum::<f64>() * choose(1, random).1, 0);
    for (k, weight) in weights.enumerate().filter(|entry| entry.1 > 0.0) {
        (picked, level) = (k, level - weight);
        if level < 0.0 {
            break;
        }
    }
    picked
}

/// The gradient that the lists leave out of a veto's pair, with its bound and level.
fn core<const D: usize>(
    (system, plan, cells): World<D>,
    (body, atom, time): (&Body<D>, usize, f64),
    Veto { other, rough, level, bound }: Veto<D>,
) -> (Vector<D>, f64, f64) {
    let own = &body.atoms[atom];
    let mut r = own.after(time) - own.start - cells.separation(cells.points[own.index], other.index(), rough);
    if let Some(sibling) = body.atoms.iter().find(|sibling| sibling.index == other.index()) {
        r -= sibling.after(time) - sibling.start;
        // An atom's own images move with it, and a sibling's nearest is excluded or a factor of its own.
        if sibling.index == own.index || system.space.image(r).square() == 0.0 {
            return (Vector::ZERO, bound, level);
        }
    }
    let (terms, per_area) =
        (plan.cores[own.kind * system.kind_count + other.kind()], plan.split.near.radius.powi(-2));
    (r * (-per_area * unlisted_core(terms, r.square() * per_area)), bound, level)
}
