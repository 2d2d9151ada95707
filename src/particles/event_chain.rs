//! Event chains: one particle flies until a factor has an event, and its partner in that factor flies on.
//!
//! A pair factor pushes its two particles equally and oppositely. So an event is a collision whose normal is the
//! factor's gradient, and the [`lifting`] rules of hard spheres balance it.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::cells::{Cells, Tag};
use super::chain::{Ledger, Motion, Shared};
use super::molecules::{Event, first_event};
use super::system::System;
use super::veto::{Hit, Room, Scan, Tables, Tally, Tuning};
use crate::engine::chains::{Chains, Crowd, Flying};
use crate::engine::pacing::retimed;
use crate::engine::{Vector, lifting};
use crate::{Counters, EventChain, Lifting, Random, Result, Stop, Variant};

/// In spacings: the free path of a liquid, and the longest that counts. In a gas, a sweep has fewer events.
const LIQUID_PATH: f64 = 0.1;
const LONGEST_PATH: f64 = 2.0;
/// The skin is at least this many free paths.
const PATHS_IN_SKIN: f64 = 1.35;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flights<const D: usize> {
    variant: Variant,
    lifting: Lifting,
    tuning: Tuning,
    chains: Chains<D>,
}

fn tuning_for<const D: usize>(system: &System<D>, level: u8, path: f64) -> Tuning {
    Tuning::new(system, level, (PATHS_IN_SKIN * path).min(Tuning::longest(system, level)))
}

/// What ends a flight.
enum Ending<'a, const D: usize> {
    Free,
    Pair(Hit<D>),
    Bonded(Event<'a, D>),
}

/// How far a particle gets along a unit vector, up to `length`, and why.
#[inline(always)]
fn fly<'a, const D: usize>(
    (system, tables, cells): (&'a System<D>, &Tables<D>, &Cells<D>),
    (tag, direction, length): (Tag, Vector<D>, f64),
    room: &mut Room<D>,
    random: &mut Random,
    tally: &mut Tally,
) -> Result<(f64, Ending<'a, D>)> {
    // Bonded factors first: they are few and stiff, and leave the others a short segment.
    let bonded = if system.topology.factors.is_empty() {
        None
    } else {
        first_event((system, &cells.points), (tag.index(), direction), length, &mut room.waves, random)?
    };
    let mut scan = Scan::<D, false>::new(
        (system, tables, cells),
        tag,
        direction,
        bonded.map_or(length, |event| event.travel),
    );
    scan.run(room, random, tally)?;
    Ok((scan.limit, scan.hit.map(Ending::Pair).or(bonded.map(Ending::Bonded)).unwrap_or(Ending::Free)))
}

/// The mean free path in a configuration, from flights that move nothing.
pub fn free_path<const D: usize>(
    shared: &Shared<D>,
    cells: &mut Cells<D>,
    random: &mut Random,
    stop: &Stop,
) -> Result<f64> {
    let system = &shared.system;
    let (tables, room) = &mut shared.scanner(tuning_for(system, 0, LIQUID_PATH * system.spacing), cells);
    let (mut travel, mut events) = (0.0, 1.0);
    for _ in 0..256 {
        stop.check()?;
        let (tag, direction) =
            (Tag::new(system, random.random_range(0..system.n as u32) as usize), Vector::direction(random));
        let segment = (tag, direction, tables.tuning.skin);
        let (length, ending) = fly((system, tables, cells), segment, room, random, &mut Tally::default())?;
        (travel, events) = (travel + length, events + f64::from(!matches!(ending, Ending::Free)));
    }
    Ok((travel / events).clamp(1e-9 * system.spacing, LONGEST_PATH * system.spacing))
}

/// An unbiased estimate of the share of beta P V / N that is due to cores and steps, from an equilibrium
/// configuration: the impulses of an event chain that starts there, over a fixed time.
pub fn impulses<const D: usize>(
    shared: &Shared<D>,
    mut cells: Cells<D>,
    path: f64,
    random: Random,
    stop: &Stop,
) -> Result<f64> {
    let system = &shared.system;
    let settings = EventChain { variant: Some(Variant::Newtonian), ..EventChain::default() };
    let mut flights = Flights::new(system, path.min(LONGEST_PATH * system.spacing), settings);
    let mut ledger = Ledger { random, counters: Counters::default(), tally: Tally::default() };
    flights.restart(system, &mut ledger.random);
    let (cache, sweeps) = (&mut flights.cache(shared, &mut cells, stop)?, 2.max(32 / system.n));
    let (mut sum, mut ended) = (0.0, 0);
    while ended < sweeps {
        stop.check()?;
        let pause = ledger.counters.proposals + (1 << 12);
        let excess = flights.sweep((system, &mut cells), cache, &mut ledger, pause)?;
        (sum, ended) = (sum + excess.unwrap_or(0.0), ended + usize::from(excess.is_some()));
    }
    Ok(sum / sweeps as f64)
}

impl<const D: usize> Flights<D> {
    pub fn new(system: &System<D>, path: f64, settings: EventChain) -> Self {
        let variant = settings.variant.unwrap_or(Variant::Newtonian);
        Self {
            variant,
            lifting: settings.lifting.unwrap_or_default(),
            tuning: tuning_for(system, 0, path),
            chains: Chains::new(crowd(system, variant), path, settings),
        }
    }
}

fn crowd<const D: usize>(system: &System<D>, variant: Variant) -> Crowd {
    Crowd { variant, n: system.n, size: LIQUID_PATH * system.spacing }
}

/// Hands the motion to the partner of an event.
#[inline(always)]
fn lift<const D: usize>(
    variant: Variant,
    chains: &mut Chains<D>,
    (other, normal, at_jump): (usize, Vector<D>, bool),
    random: &mut Random,
) {
    let Flying { active, velocity, .. } = chains.flying;
    let along = velocity.dot(normal);
    if at_jump {
        chains.flying.virial += along / velocity.square();
    }
    // Particles that coincide have no normal, and any serves.
    let normal = if normal.square() > 0.0 { normal * along.signum() } else { velocity };
    let (pair, contact) = (([active, other], &mut chains.velocities[..]), (normal, normal.square().recip()));
    (chains.flying.active, chains.flying.velocity) =
        (other, lifting::onward(variant, pair, (velocity, velocity.dot(normal)), contact, random));
}

/// Hands the motion on inside a bonded factor.
fn lift_bonded<const D: usize>(
    (variant, lifting): (Variant, Lifting),
    chains: &mut Chains<D>,
    event: &Event<D>,
    random: &mut Random,
) {
    let (Flying { active, velocity, .. }, members) = (chains.flying, event.factor.members());
    let (from, gradients) = (event.factor.place(active), &event.gradients[..members.len()]);
    if members.len() == 2 {
        lift(variant, chains, (members[1 - from] as usize, gradients[0], false), random);
    } else if variant == Variant::Newtonian {
        chains.velocities[active] = velocity;
        let mut velocities = [Vector::ZERO; 4];
        members
            .iter()
            .zip(&mut velocities)
            .for_each(|(&member, own)| *own = chains.velocities[member as usize]);
        let next = lifting.kick(gradients, &mut velocities, from, random.random());
        members.iter().zip(velocities).for_each(|(&member, own)| chains.velocities[member as usize] = own);
        (chains.flying.active, chains.flying.velocity) = (members[next] as usize, velocities[next]);
    } else {
        chains.flying.active = members[lifting.pass(gradients, velocity, from, random.random())] as usize;
    }
}

impl<const D: usize> Motion<D> for Flights<D> {
    const FORMAT: &'static str = "soft event chains 1";
    type Cache = (Arc<Tables<D>>, Room<D>);

    fn cache(&self, shared: &Shared<D>, cells: &mut Cells<D>, _: &Stop) -> Result<Self::Cache> {
        Ok(shared.scanner(self.tuning, cells))
    }

    fn restart(&mut self, system: &System<D>, random: &mut Random) {
        self.chains.restart(crowd(system, self.variant), random);
    }

    fn sweep(
        &mut self,
        (system, cells): (&System<D>, &mut Cells<D>),
        (tables, room): &mut Self::Cache,
        Ledger { random, counters, tally }: &mut Ledger,
        pause: u64,
    ) -> Result<Option<f64>> {
        let (variant, lifting, tables) = (self.variant, self.lifting, &**tables);
        self.chains.sweep(crowd(system, variant), random, (counters, pause), |chains, random, budget| {
            let mut work = Counters::default();
            while work.proposals < budget && chains.flying.left > 0.0 {
                let Flying { active, velocity, left, .. } = chains.flying;
                let (tag, speed, before) =
                    (Tag::new(system, active), velocity.square().sqrt(), tally.candidates());
                let (direction, rest) = (velocity * speed.recip(), left * speed);
                let segment = (tag, direction, rest.min(tables.tuning.skin));
                let (travel, ending) = fly((system, tables, cells), segment, room, random, tally)?;
                cells.shift(tag, direction * travel);
                chains.flying.left = if travel < rest { left - travel * speed.recip() } else { 0.0 };
                work.proposals += 1 + tally.candidates() - before;
                match ending {
                    Ending::Free => continue,
                    Ending::Pair(hit) => {
                        lift(variant, chains, (hit.partner.index(), hit.normal, hit.at_jump), random);
                    }
                    Ending::Bonded(event) => lift_bonded((variant, lifting), chains, &event, random),
                }
                work.events += 1;
            }
            Ok(work)
        })
    }

    fn tune(&mut self, system: &System<D>, cells: &Cells<D>, work: Counters, sweeps: u64) {
        let n = system.n as f64;
        let time =
            retimed((self.chains.sweep_time, LIQUID_PATH * system.spacing * n), system.n, work, sweeps);
        let time = time.min(LONGEST_PATH * system.spacing * n);
        self.chains.set_sweep_time(crowd(system, self.variant), time);
        self.tuning = tuning_for(system, self.tuning.level_for(system, cells), time / n);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.chains.tuned()
    }

    fn probe_path(&self) -> Option<f64> {
        None
    }
}
