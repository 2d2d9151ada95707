//! The sampler: whose turn it is, and for how long.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::body::draw_velocities;
use super::flight::{Flight, MOST_STRETCHES};
use super::plan::{Plan, narrowest_bond};
use crate::engine::Vector;
use crate::engine::pacing::{Watchdog, retimed};
use crate::particles::cells::Cells;
use crate::particles::chain::{Ledger, Motion, Shared};
use crate::particles::ewald::Octet;
use crate::particles::molecules::ensure_apart;
use crate::particles::system::System;
use crate::{Counters, Random, Result, Stop};

/// A visit is tuned to this many events for each atom, which lies on a broad measured optimum.
pub const EVENTS_PER_ATOM: usize = 5;
/// In spacings: a visit in a liquid, and how far a molecule flies before its velocities are drawn again. Doing that
/// often is friction, and slows a liquid down.
const FIRST_DURATION: f64 = 0.12;
const MEMORY: f64 = 30.0;
/// The same in visits, at most.
const MOST_VISITS: f64 = 256.0;
/// The amplitudes are summed afresh after this many sweeps, before their rounding adds up.
const FRESH_EVERY: u32 = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Visits<const D: usize> {
    /// The mean duration of a visit. Speeds are about 1, so times are lengths.
    duration: f64,
    is_fixed: bool,
    unit: usize,
    /// What remains of its visit, or zero before that begins.
    left: f64,
    /// Empty until they are drawn, and summed.
    velocities: Vec<Vector<D>>,
    amplitudes: Vec<Octet>,
    age: u32,
    watchdog: Watchdog,
}

/// The duration of a visit before any is measured. In a gas, the bonds have all the events.
fn guess<const D: usize>(system: &System<D>) -> f64 {
    (FIRST_DURATION * system.spacing).min(12.0 * narrowest_bond(system))
}

impl<const D: usize> Visits<D> {
    pub fn new(system: &System<D>, length: Option<f64>) -> Self {
        Self {
            duration: length.unwrap_or(guess(system)),
            is_fixed: length.is_some(),
            unit: 0,
            left: 0.0,
            velocities: Vec::new(),
            amplitudes: Vec::new(),
            age: 0,
            watchdog: Watchdog::default(),
        }
    }

    fn redraw(&mut self, plan: &Plan<D>, unit: usize, random: &mut Random) {
        draw_velocities(plan.units.members(unit).iter().map(|member| member.0), &mut self.velocities, random);
    }
}

impl<const D: usize> Motion<D> for Visits<D> {
    const FORMAT: &'static str = "molecular chains 1";
    type Cache = Flight<D>;

    fn cache(&self, shared: &Shared<D>, cells: &mut Cells<D>, _: &Stop) -> Result<Self::Cache> {
        let plan = shared.plan();
        cells.remesh(&shared.system, plan.mesh);
        Ok(Flight::new(&shared.system, plan, cells))
    }

    fn restart(&mut self, _: &System<D>, _: &mut Random) {
        (self.velocities, self.age) = (Vec::new(), 0);
    }

    fn sweep(
        &mut self,
        (system, cells): (&System<D>, &mut Cells<D>),
        flight: &mut Self::Cache,
        ledger: &mut Ledger,
        pause: u64,
    ) -> Result<Option<f64>> {
        let plan = flight.plan.clone();
        if self.velocities.is_empty() {
            self.velocities = vec![Vector::ZERO; system.n];
            (0..plan.units.len()).for_each(|unit| self.redraw(&plan, unit, &mut ledger.random));
        }
        if self.age == 0 {
            self.amplitudes =
                plan.spectrum.amplitudes((system, &cells.points), &mut flight.surroundings.ripples);
            self.age = 1;
        }
        while ledger.counters.proposals < pause {
            let random = &mut ledger.random;
            if self.left <= 0.0 {
                self.left = self.duration * random.random_range(0.9..1.1);
                // Bounces inside a molecule keep its angular momentum, so few or distant molecules need more of this.
                let visits = (MEMORY * system.spacing / self.duration)
                    .min(8.0 * plan.units.len() as f64)
                    .min(MOST_VISITS);
                if random.random::<f64>() * visits < 1.0 {
                    self.redraw(&plan, self.unit, random);
                }
            }
            flight.take_off((system, cells), self.unit, (&self.velocities, &mut self.amplitudes), random);
            let before = self.left;
            let flown = flight.fly((system, cells), &mut self.left, ledger);
            flight.land((system, cells), (&mut self.velocities, &mut self.amplitudes));
            let (stretches, time) = (flown?, before - self.left);
            if stretches == MOST_STRETCHES && time < 0.1 * plan.width {
                ensure_apart(
                    (system, &cells.points),
                    plan.units.members(self.unit).iter().map(|member| member.0),
                    plan.width,
                )?;
            }
            self.watchdog.check(plan.width, stretches, time)?;
            if self.left <= 0.0 {
                self.unit = (self.unit + 1) % plan.units.len();
                if self.unit == 0 {
                    self.age = (self.age + 1) % FRESH_EVERY;
                    return Ok(Some(0.0));
                }
            }
        }
        Ok(None)
    }

    fn tune(&mut self, system: &System<D>, _: &Cells<D>, work: Counters, sweeps: u64) {
        if !self.is_fixed {
            let timed = retimed((self.duration, guess(system)), EVENTS_PER_ATOM * system.n, work, sweeps);
            self.duration = timed.min(system.spacing);
        }
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("chain_length", self.duration)]
    }

    fn probe_path(&self) -> Option<f64> {
        None
    }
}
