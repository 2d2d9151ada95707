//! Molecular Coulomb factors: all charges of the body with all of one image of another molecule, for the part of their
//! force between the near cloud and the wide one (after Faulkner, Qin, Maggs and Krauth 2018).
//!
//! The partner's field is no more than its charge times the force of a pair, plus the sum of |charge| times distance
//! from its first atom, times the curvature. For a neutral molecule that falls like r^-3, so all bounds sum to log N.
//!
//! Each atom of the body draws candidates from a cell veto, and keeps them at the rate at which it climbs that field.
//! Those rates sum to more than the body's, which a last step mends. A partner that has outgrown the tables is drawn
//! from a list instead.

use super::World;
use super::body::{Atom, Body, Field, MOST_ATOMS, Next};
use super::plan::{Split, Units};
use crate::engine::Vector;
use crate::engine::thinning::{choose, confirm, exponential};
use crate::particles::cells::{Cells, Tag};
use crate::particles::mesh::Mesh;
use crate::particles::molecules::Shape;
use crate::particles::system::System;
use crate::particles::veto::{CellTable, Tally};
use crate::{Random, Result};

/// The thermal widths by which the tables let each bond stretch, and all of a molecule's together.
const WIDTHS: [f64; 2] = [6.0, 4.0];

/// The neutral units, or the charged ones.
#[derive(Debug)]
struct Class<const D: usize> {
    table: CellTable<D>,
    /// What the table allows for: the furthest atom from the first, and the sum of |charge| times that distance.
    size: f64,
    moment: f64,
}

#[derive(Debug, Default)]
pub struct Dipoles<const D: usize> {
    classes: Vec<Class<D>>,
    /// That of each unit with charges. Empty if both clouds are the same.
    class_of: Vec<Option<u8>>,
    /// The largest force between two unit charges.
    strongest: f64,
}

/// Where the partners are. It depends on the points alone.
#[derive(Clone, Debug, Default)]
pub struct Partners<const D: usize> {
    /// The first atoms of each class.
    heads: Vec<Cells<D>>,
    /// The units that have outgrown their table, in order, each with its size and the sum of its |charges|.
    oversize: Vec<(usize, f64, f64)>,
}

/// Bounds on the force between two unit charges and on the norm of its Hessian, between two distances.
fn bounds(Split { near, wide, .. }: Split, from: f64, to: f64) -> [f64; 2] {
    const PIECES: usize = 16;
    let (from, to) = (from.max(0.0), to.min(wide.radius));
    let edge = |k: usize| (from + (to - from) * k as f64 / PIECES as f64).powi(2);
    (0..PIECES).filter(|_| from < to).fold([0.0; 2], |most: [f64; 2], k| {
        // Fields and densities fall, and so does what a point has beyond a cloud.
        let (a, b) = (edge(k), edge(k + 1));
        let low = (near.field(b) - wide.field(a)).max(0.0);
        let high = (near.field(a) - wide.field(b)).min(a.powf(-1.5) - wide.field(a));
        let along = (near.density(a) - wide.density(b) - 2.0 * low)
            .max(2.0 * high + wide.density(a) - near.density(b));
        [most[0].max(high * b.sqrt()), most[1].max(high).max(along)]
    })
}

impl<const D: usize> Dipoles<D> {
    pub fn new(system: &System<D>, (mesh, units): (&Mesh<D>, &Units), split: Split) -> Self {
        if split.wide.radius <= split.near.radius {
            return Self::default();
        }
        // Per class: the largest charge, size and moment.
        let mut extremes: Vec<(bool, [f64; 3])> = Vec::new();
        let class_of = (0..units.len())
            .map(|unit| {
                let (members, mut reaches) = (units.members(unit), [[0.0; 2]; MOST_ATOMS]);
                let (mut net, mut gross, mut size, mut moment) = (0.0, 0.0, 0.0f64, 0.0);
                for (k, &(index, from)) in members.iter().enumerate() {
                    for factor in system.topology.factors_of(index).filter(|_| k > 0) {
                        if let Shape::Bond { k: spring, r0 } = factor.shape
                            && factor.members().contains(&(members[from].0 as u32))
                        {
                            reaches[k] = [0, 1]
                                .map(|w| reaches[from][w] + r0 + WIDTHS[w] / (system.beta * spring).sqrt());
                        }
                    }
                    let charge = system.charges[index];
                    (net, gross) = (net + charge, gross + charge.abs());
                    (size, moment) = (size.max(reaches[k][0]), moment + charge.abs() * reaches[k][1]);
                }
                (gross > 0.0).then(|| {
                    let neutral = net.abs() < 1e-3 * gross;
                    let class = extremes.iter().take_while(|class| class.0 != neutral).count();
                    extremes.resize(extremes.len().max(class + 1), (neutral, [0.0; 3]));
                    extremes[class]
                        .1
                        .iter_mut()
                        .zip([net.abs(), size, moment])
                        .for_each(|(most, own)| *most = most.max(own));
                    class as u8
                })
            })
            .collect();
        let classes = extremes.into_iter().map(|(_, [charge, size, moment])| {
            let pad = size + split.skin;
            let bound = |from: f64, to: f64| {
                let [force, curvature] = bounds(split, from - pad, to + pad);
                charge * force + moment * curvature
            };
            let radius = split.wide.radius + pad + mesh.cell.square().sqrt();
            Class { table: CellTable::with_none_near(mesh, radius, bound), size, moment }
        });
        let doublings = std::iter::successors(Some(split.near.radius), |r| Some(2.0 * r))
            .take_while(|&r| r < split.wide.radius);
        let strongest = doublings
            .map(|r| bounds(split, r, 2.0 * r)[0])
            .fold(bounds(split, 0.0, split.near.radius)[0], f64::max);
        Self { classes: classes.collect(), class_of, strongest }
    }
}

/// An image of a partner: its charges, and where they are from the body's origin.
struct Image<const D: usize> {
    count: usize,
    charges: [f64; MOST_ATOMS],
    positions: Field<D>,
}

impl<const D: usize> Image<D> {
    #[inline(always)]
    fn place(&mut self, (system, plan, cells): World<D>, unit: usize, head: Vector<D>) {
        plan.units.unfold(unit, (system, &cells.points), &mut self.positions);
        self.count = plan.units.members(unit).len();
        for (k, member) in plan.units.members(unit).iter().enumerate() {
            (self.charges[k], self.positions[k]) = (system.charges[member.0], self.positions[k] + head);
        }
    }

    /// The gradient of an atom's energy with it, after `time`.
    #[inline(always)]
    fn gradient(&self, Split { near, wide, .. }: Split, atom: &Atom<D>, time: f64) -> Vector<D> {
        let (at, mut sum) = (atom.after(time), Vector::ZERO);
        for k in 0..self.count {
            let r = self.positions[k] - at;
            sum += r * (self.charges[k] * (near.field(r.square()) - wide.field(r.square())));
        }
        sum * atom.charge
    }

    /// Decides a candidate that an atom drew. `level` is uniform below `bound`, a bound on the field.
    #[inline(always)]
    fn decide(
        &self,
        (split, body): (Split, &Body<D>),
        (atom, time): (usize, f64),
        (level, bound): (f64, f64),
        next: &mut Next<D>,
        random: &mut Random,
    ) -> Result<bool> {
        let drawer = &body.atoms[atom];
        let (own, scale) = (self.gradient(split, drawer, time), drawer.charge.abs() * drawer.speed);
        if !confirm(own.dot(drawer.velocity), scale * bound, scale * level)? {
            return Ok(false);
        }
        let (mut field, mut rising) = (Field::default(), 0.0);
        for (k, one) in body.atoms.iter().enumerate() {
            field[k] = if k == atom { own } else { self.gradient(split, one, time) };
            rising += field[k].dot(one.velocity).max(0.0);
        }
        let confirmed = rising * choose(1, random).1 < body.slope(&field);
        if confirmed {
            next.set(body, time, field.into_iter().enumerate().take(body.atoms.len()));
        }
        Ok(confirmed)
    }
}

impl<const D: usize> Partners<D> {
    pub fn new((system, plan, cells): World<D>) -> Self {
        let Dipoles { classes, class_of, .. } = &plan.dipoles;
        let heads = (0..classes.len()).map(|class| {
            let units = (0..class_of.len()).filter(|&unit| class_of[unit] == Some(class as u8));
            Cells::holding(
                system,
                plan.mesh,
                cells.points.clone(),
                units.map(|unit| plan.units.members(unit)[0].0),
            )
        });
        let mut partners = Self { heads: heads.collect(), oversize: Vec::new() };
        (0..class_of.len()).for_each(|unit| partners.measure((system, plan, cells), unit));
        partners
    }

    #[cfg(test)]
    pub fn oversize(&self) -> impl Iterator<Item = usize> {
        self.oversize.iter().map(|listed| listed.0)
    }

    /// Lists a unit if it is oversize, and otherwise strikes it off.
    fn measure(&mut self, (system, plan, cells): World<D>, unit: usize) {
        let Some(&Some(class)) = plan.dipoles.class_of.get(unit) else { return };
        let (class, mut offsets) = (&plan.dipoles.classes[class as usize], Field::default());
        plan.units.unfold(unit, (system, &cells.points), &mut offsets);
        let (mut size, mut moment, mut gross) = (0.0f64, 0.0, 0.0);
        for (member, offset) in plan.units.members(unit).iter().zip(offsets) {
            let (distance, charge) = (offset.square().sqrt(), system.charges[member.0].abs());
            (size, moment, gross) = (size.max(distance), moment + charge * distance, gross + charge);
        }
        let place = self.oversize.partition_point(|listed| listed.0 < unit);
        let end = place + usize::from(self.oversize.get(place).is_some_and(|listed| listed.0 == unit));
        self.oversize
            .splice(place..end, (size > class.size || moment > class.moment).then_some((unit, size, gross)));
    }

    /// Follows a body that has landed in the cells.
    pub fn follow(&mut self, world: World<D>, body: &Body<D>) {
        if let Some(&Some(class)) = world.1.dipoles.class_of.get(body.unit) {
            let head = &body.atoms[0];
            self.heads[class as usize].shift(Tag::new(world.0, head.index), head.position - head.start);
            self.measure(world, body.unit);
        }
    }

    /// Replaces `next` if one of these factors has an event before it.
    #[inline(always)]
    pub fn first_event(
        &self,
        world: World<D>,
        body: &Body<D>,
        next: &mut Next<D>,
        random: &mut Random,
        tally: &mut Tally,
    ) -> Result<()> {
        if self.heads.is_empty() { Ok(()) } else { self.search(world, body, next, random, tally) }
    }

    fn search(
        &self,
        world: World<D>,
        body: &Body<D>,
        next: &mut Next<D>,
        random: &mut Random,
        tally: &mut Tally,
    ) -> Result<()> {
        let (system, plan, cells) = world;
        let mut image = Image { count: 0, charges: [0.0; MOST_ATOMS], positions: Field::default() };
        for (k, atom) in body.atoms.iter().enumerate().filter(|entry| entry.1.charge != 0.0) {
            let (point, weight) = (cells.points[atom.index], system.beta * atom.charge.abs() * atom.speed);
            let place = cells.mesh.place(point);
            for (class, heads) in plan.dipoles.classes.iter().zip(&self.heads) {
                let Some(seen) = class.table.seen_from(&place) else { continue };
                let wait = (weight * f64::from(heads.fullest()) * seen.0.total()).recip();
                let mut time = wait * exponential(random);
                while time < next.time {
                    tally.vetoes += 1;
                    if let Some(veto) = class.table.veto(seen, (heads, &place), random) {
                        let unit = plan.units.of[veto.other.index()] as usize;
                        if unit != body.unit
                            && self.oversize.binary_search_by_key(&unit, |listed| listed.0).is_err()
                        {
                            image.place(
                                world,
                                unit,
                                atom.start + cells.separation(point, veto.other.index(), veto.rough),
                            );
                            let confirmed = image.decide(
                                (plan.split, body),
                                (k, time),
                                (veto.level, veto.bound),
                                next,
                                random,
                            )?;
                            tally.confirmed += u64::from(confirmed);
                        }
                    }
                    time += wait * exponential(random);
                }
            }
            for &(unit, size, gross) in self.oversize.iter().filter(|listed| listed.0 != body.unit) {
                // Every image that can be in range, each under the bound that holds at any distance.
                let (range, sides) = (plan.split.wide.radius + plan.split.skin + size, system.space.sides());
                let (reach, bound) =
                    (sides.0.map(|side| (range / side + 0.5) as u32), gross * plan.dipoles.strongest);
                let wait = reach.iter().fold(weight * bound, |rate, &n| rate * f64::from(2 * n + 1)).recip();
                let nearest =
                    atom.start + system.space.separation(point, cells.points[plan.units.members(unit)[0].0]);
                let mut time = wait * exponential(random);
                while time < next.time {
                    tally.vetoes += 1;
                    let shift = Vector::from_fn(|a| {
                        (f64::from(choose(2 * reach[a] + 1, random).0) - f64::from(reach[a])) * sides[a]
                    });
                    image.place(world, unit, nearest + shift);
                    let level = bound * choose(1, random).1;
                    tally.confirmed += u64::from(image.decide(
                        (plan.split, body),
                        (k, time),
                        (level, bound),
                        next,
                        random,
                    )?);
                    time += wait * exponential(random);
                }
            }
        }
        Ok(())
    }
}
