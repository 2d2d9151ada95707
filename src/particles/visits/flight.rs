//! One molecule's flight, from take-off to landing. The cells and the amplitudes learn of it only when it lands.

use std::sync::Arc;

use super::body::{Atom, Body, Field, Next};
use super::dipoles::Partners;
use super::leftovers::Drizzle;
use super::plan::Plan;
use super::surroundings::Surroundings;
use crate::engine::Vector;
use crate::particles::cells::{Cells, Tag};
use crate::particles::chain::Ledger;
use crate::particles::ewald::Octet;
use crate::particles::molecules::{Factor, Shape, factor_event};
use crate::particles::system::System;
use crate::space::Point;
use crate::{Random, Result};

/// A body lands after this many straight stretches at the latest, so that a run can pause.
pub const MOST_STRETCHES: u64 = 1 << 10;

/// A factor inside the body.
struct Inside<const D: usize> {
    factor: Factor,
    /// Those of its members in the body, and what takes each to the image that is meant. That is zero unless a ring
    /// closes through the boundary.
    places: [usize; 4],
    images: [Vector<D>; 4],
}

pub struct Flight<const D: usize> {
    pub plan: Arc<Plan<D>>,
    pub body: Body<D>,
    inside: Vec<Inside<D>>,
    pub surroundings: Surroundings<D>,
    pub drizzle: Drizzle<D>,
    pub partners: Partners<D>,
}

impl<const D: usize> Flight<D> {
    pub fn new(system: &System<D>, plan: Arc<Plan<D>>, cells: &Cells<D>) -> Self {
        Self {
            body: Body { unit: 0, origin: Point([0; D]), atoms: Vec::new() },
            inside: Vec::new(),
            surroundings: Surroundings::default(),
            drizzle: Drizzle::default(),
            partners: Partners::new((system, &plan, cells)),
            plan,
        }
    }

    /// Makes a unit the body, and takes its charges out of the amplitudes.
    pub fn take_off(
        &mut self,
        (system, cells): (&System<D>, &Cells<D>),
        unit: usize,
        (velocities, amplitudes): (&[Vector<D>], &mut [Octet]),
        random: &mut Random,
    ) {
        let Self { plan, body, inside, surroundings, drizzle, .. } = self;
        let (members, mut offsets) = (plan.units.members(unit), Field::default());
        plan.units.unfold(unit, (system, &cells.points), &mut offsets);
        let centre = offsets[..members.len()].iter().fold(Vector::ZERO, |sum, &one| sum + one)
            * (members.len() as f64).recip();
        (body.unit, body.origin) = (unit, system.space.translate(cells.points[members[0].0], centre).0);
        body.atoms.clear();
        body.atoms.extend(members.iter().zip(offsets).map(|(&(index, _), offset)| {
            let (start, velocity) = (offset - centre, velocities[index]);
            let (charge, kind) = (system.charges[index], system.kinds[index] as usize);
            Atom {
                index,
                charge,
                position: start,
                start,
                velocity,
                speed: velocity.square().sqrt(),
                path: 0.0,
                kind,
            }
        }));
        inside.clear();
        let place = |index: u32| members.iter().take_while(|member| member.0 != index as usize).count();
        for (k, &(index, _)) in members.iter().enumerate() {
            let own = system
                .topology
                .factors_of(index)
                .filter(|factor| factor.place(index) == 0 && !matches!(factor.shape, Shape::Images));
            let loose = members[..k]
                .iter()
                .filter(|member| !system.topology.excluded_from(index).contains(&(member.0 as u32)));
            for factor in own.copied().chain(loose.map(|member| Factor::new(&[member.0, index], Shape::Pair)))
            {
                let places =
                    std::array::from_fn(|k| factor.members().get(k).map_or(0, |&member| place(member)));
                let mut images = [Vector::ZERO; 4];
                for k in 1..factor.members().len() {
                    images[k] =
                        images[k - 1] - system.space.image(offsets[places[k]] - offsets[places[k - 1]]);
                }
                inside.push(Inside { factor, places, images });
            }
        }
        // Bonds first: they are stiff and cheap, and leave the others a short flight.
        inside.sort_by_key(|entry| !matches!(entry.factor.shape, Shape::Bond { .. }));
        plan.spectrum.deposit((body, &cells.points), -1.0, amplitudes, &mut surroundings.ripples);
        surroundings.survey((system, plan, cells), body, amplitudes);
        drizzle.begin((system, plan, cells), body, random);
    }

    /// Puts the body back.
    pub fn land(
        &mut self,
        (system, cells): (&System<D>, &mut Cells<D>),
        (velocities, amplitudes): (&mut [Vector<D>], &mut [Octet]),
    ) {
        for atom in &self.body.atoms {
            cells.shift(Tag::new(system, atom.index), atom.position - atom.start);
            velocities[atom.index] = atom.velocity;
        }
        self.partners.follow((system, &self.plan, cells), &self.body);
        self.plan.spectrum.deposit(
            (&self.body, &cells.points),
            1.0,
            amplitudes,
            &mut self.surroundings.ripples,
        );
    }

    /// Flies until no time is `left`, or the lists run out. Returns the number of straight stretches.
    pub fn fly(
        &mut self,
        (system, cells): (&System<D>, &Cells<D>),
        left: &mut f64,
        Ledger { random, counters, tally }: &mut Ledger,
    ) -> Result<u64> {
        let Self { plan, body, inside, surroundings, drizzle, partners } = self;
        let (world, mut next) = ((system, &**plan, cells), Next::default());
        let (skin, before) = (plan.split.skin, tally.candidates());
        let mut stretches = 0;
        while stretches < MOST_STRETCHES && *left > 0.0 {
            // When the first atom would be a skin away from its start.
            let listed = body
                .atoms
                .iter()
                .map(|atom| {
                    let strayed = atom.position - atom.start;
                    let (along, square) = (strayed.dot(atom.velocity), atom.speed * atom.speed);
                    ((along * along + square * (skin * skin - strayed.square()).max(0.0)).sqrt() - along)
                        / square
                })
                .fold(f64::INFINITY, f64::min);
            (next.time, next.found) =
                (left.min(listed).min(surroundings.horizon((system, plan), body)), false);
            if surroundings.is_singular(plan, body) {
                // Only a start can be here. The stretch is passed.
                body.fly(1e-9 * skin);
                (*left, stretches) = (*left - 1e-9 * skin, stretches + 1);
                continue;
            }
            for Inside { factor, places, images } in &*inside {
                let atoms = places.map(|k| &body.atoms[k]);
                let state = (
                    &std::array::from_fn(|k| atoms[k].position + images[k]),
                    &atoms.map(|atom| atom.velocity),
                );
                if let Some(event) =
                    factor_event((system, factor), state, next.time, &mut drizzle.room, random)?
                {
                    next.set(
                        body,
                        event.travel,
                        places.iter().copied().zip(event.gradients).take(factor.members().len()),
                    );
                }
            }
            partners.first_event(world, body, &mut next, random, tally)?;
            // The drizzle's candidates are used up when they are decided, so none is decided before it is reached.
            let mut from = 0.0;
            loop {
                let (due, atom) = drizzle.due(body);
                let stretch = [from, due.clamp(from, next.time)];
                let bounced = surroundings.first_event(
                    (system, plan),
                    (body, stretch),
                    &mut next,
                    random,
                    &mut tally.near,
                )?;
                if !bounced && due < next.time {
                    let confirmed = drizzle.decide(
                        world,
                        (body, atom, stretch[1]),
                        &mut next,
                        &mut surroundings.ripples,
                        random,
                    )?;
                    (tally.vetoes, tally.confirmed, from) =
                        (tally.vetoes + 1, tally.confirmed + u64::from(confirmed), stretch[1]);
                    if !confirmed {
                        continue;
                    }
                }
                break;
            }
            body.fly(next.time);
            (*left, stretches) = (*left - next.time, stretches + 1);
            if next.found {
                body.bounce(&next.field);
                counters.events += 1;
            } else if next.time >= listed {
                break;
            }
        }
        counters.proposals += stretches + tally.candidates() - before;
        Ok(stretches)
    }
}
