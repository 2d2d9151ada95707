//! Event chains: one particle flies until it hits another, which then flies.
//!
//! The lifted state is (positions, active particle, velocity), and for Newtonian chains a velocity for every
//! particle. Its stationary law is uniform in the first two and independent of the velocities. Flights and
//! [`lifting`] rules keep that law, and so does resampling at times that do not depend on the state.

use fearless_simd::Simd;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::chain::{Motion, Watchdog, retimed};
use super::packing::Packing;
use crate::engine::lifting;
use crate::engine::machine::collect_large;
use crate::space::{Contact, Ray, Vector};
use crate::{Counters, EventChain, Random, Result};

/// The rule at a collision, as a constant so that each has a loop of its own.
pub const STRAIGHT: u8 = 0;
pub const NEWTONIAN: u8 = 1;
pub const REFLECTIVE: u8 = 2;
pub const FORWARD: u8 = 3;

/// A chain is trapped if this many flights in a row are this much shorter than the usual one, on average.
const TRAP: (u64, f64) = (1 << 16, 1e-7);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chains<const D: usize, const RULE: u8> {
    reversible: bool,
    /// The user's chain length, which tuning leaves alone.
    fixed_length: Option<f64>,
    /// Speeds are 1, in the root mean square, so times are lengths.
    chain_length: f64,
    sweep_time: f64,
    /// The velocities of Newtonian chains. The active particle's entry is out of date.
    velocities: Vec<Vector<D>>,
    axis: usize,
    flying: Flying<D>,
    /// What remains of the chain and of the sweep when `flying.left` is used up.
    rest_of_chain: f64,
    rest_of_sweep: f64,
    /// The flights until the next look for a trap, and `flying.left` at the latest.
    lookout: (u64, f64),
    watchdog: Watchdog,
}

/// What changes at every event.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Flying<const D: usize> {
    active: usize,
    velocity: Vector<D>,
    /// The time until the chain or the sweep ends, whichever comes first.
    left: f64,
    /// Over this sweep's collisions, the sum of r . v / |v|^2, with r from centre to centre. At any velocity
    /// it grows at the mean rate beta P V / N - 1, averaged over directions.
    virial: f64,
}

impl<const D: usize, const RULE: u8> Chains<D, RULE> {
    pub fn new(packing: &Packing<D>, free_path: f64, settings: EventChain) -> Self {
        let EventChain { chain_length: fixed_length, reversible, .. } = settings;
        let sweep_time = free_path * packing.shape.n as f64;
        let (velocities, flying, watchdog) = Default::default();
        let mut chains = Self {
            reversible,
            fixed_length,
            chain_length: 0.0,
            sweep_time,
            velocities,
            axis: 0,
            flying,
            rest_of_chain: 0.0,
            rest_of_sweep: 0.0,
            lookout: (0, 0.0),
            watchdog,
        };
        chains.set_sweep_time(packing, sweep_time);
        chains
    }

    fn set_sweep_time(&mut self, packing: &Packing<D>, sweep_time: f64) {
        let n = packing.shape.n as f64;
        // In collisions. Both lie on broad measured optima: a straight chain winds round the box a few times,
        // and a longer one only slides the same row along.
        let collisions = if RULE == STRAIGHT { 4.0 * n.powf((D as f64).recip()) } else { n.max(8.0) };
        self.sweep_time = sweep_time;
        self.chain_length = self.fixed_length.unwrap_or(collisions * sweep_time / n);
        self.rest_of_sweep = sweep_time;
    }

    /// Follows the chain until it ends, the sweep ends or `budget` flights are made. `axis` is set if the
    /// chain runs forwards along it.
    #[inline(always)]
    fn fly<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        axis: Option<usize>,
        budget: u64,
    ) -> Counters {
        let (mut now, mut work, velocities) = (self.flying, Counters::default(), &mut self.velocities[..]);
        let per_plain_square = (2.0 * packing.shape.largest_radius).powi(2).recip();
        // The flight that ended in the latest collision. Every rule sends the next one away from that particle.
        let mut behind = None;
        while work.proposals < budget {
            work.proposals += 1;
            let Flying { active, velocity, .. } = now;
            let ray = axis.map_or(Ray::new(velocity), Ray::along);
            if let Some(axis) = axis
                && packing.grid.exceeds_cache()
            {
                packing.prefetch_along(packing.point(active), axis);
            }
            let flight = packing.cast::<S, PLAIN>(
                simd,
                (active, packing.point(active)),
                (&ray, now.left),
                behind.take(),
            );
            let step = ray.step(flight.time);
            now.left -= flight.time;
            let Some((other, Contact { normal, approach, .. })) = flight.hit else {
                packing.shift(active, step);
                if now.left <= 0.0 {
                    break;
                }
                continue;
            };
            work.events += 1;

            let mixed = || (packing.shape.radius(active) + packing.shape.radius(other)).powi(2).recip();
            let per_square = if PLAIN { per_plain_square } else { mixed() };
            now.virial += approach * ray.inverse_square;
            now.active = other;
            now.velocity = match RULE {
                NEWTONIAN => {
                    let resting = velocities[other];
                    let passed = lifting::transfer(approach - resting.dot(normal), normal, per_square);
                    velocities[active] = velocity - passed;
                    resting + passed
                }
                REFLECTIVE => lifting::reflect(velocity, normal, per_square),
                FORWARD => lifting::forward(velocity, normal, per_square, random),
                _ => velocity,
            };
            behind = Some((active, packing.depart(active, step, axis)));
        }
        if let Some((mover, to)) = behind {
            packing.relocate::<PLAIN>(mover, to);
        }
        self.flying = now;
        work
    }

    /// Ends a chain that goes round and round among touching particles, as it can from a start that has such.
    /// In equilibrium, a ring that tight carries a share of the pressure below `TRAP.1`.
    #[cold]
    fn leave_trap(&mut self, n: usize) {
        if self.lookout.1 - self.flying.left < TRAP.0 as f64 * TRAP.1 * self.sweep_time / n as f64 {
            self.rest_of_sweep += std::mem::take(&mut self.flying.left);
            self.rest_of_chain = 0.0;
        }
        self.lookout = (TRAP.0, self.flying.left);
    }

    /// Starts a chain from a random particle.
    fn resample(&mut self, n: usize, random: &mut Random) {
        let flying = &mut self.flying;
        if RULE == NEWTONIAN {
            self.velocities[flying.active] = flying.velocity;
        }
        flying.active = random.random_range(0..n as u32) as usize;
        flying.velocity = match RULE {
            STRAIGHT if self.reversible => Vector::along(
                random.random_range(0..D as u32) as usize,
                if random.random() { 1.0 } else { -1.0 },
            ),
            STRAIGHT => {
                self.axis = (self.axis + 1) % D;
                Vector::along(self.axis, 1.0)
            }
            // A fresh velocity, or the total momentum and energy would never change.
            NEWTONIAN => Vector::maxwell(random),
            _ => Vector::direction(random),
        };
        // Random, or a dilute system would move on a lattice of that spacing.
        self.rest_of_chain = self.chain_length * random.random_range(0.5..1.5);
    }
}

impl<const D: usize, const RULE: u8> Motion<D> for Chains<D, RULE> {
    const FORMAT: &'static str =
        ["straight chains 1", "newtonian chains 1", "reflective chains 1", "forward chains 1"][RULE as usize];

    fn restart(&mut self, packing: &Packing<D>, random: &mut Random) {
        if RULE == NEWTONIAN {
            self.velocities = collect_large((0..packing.shape.n).map(|_| Vector::maxwell(random)));
            self.flying.velocity = self.velocities[self.flying.active];
        }
        self.axis = random.random_range(0..D as u32) as usize;
        self.resample(packing.shape.n, random);
    }

    #[inline(always)]
    fn sweep<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        counters: &mut Counters,
        pause: u64,
    ) -> Result<Option<f64>> {
        while counters.proposals < pause {
            if self.flying.left <= 0.0 {
                self.flying.left = self.rest_of_chain.min(self.rest_of_sweep);
                self.rest_of_chain -= self.flying.left;
                self.rest_of_sweep -= self.flying.left;
                self.lookout = (TRAP.0, self.flying.left);
            }
            let left = self.flying.left;
            let budget = (pause - counters.proposals).min(self.lookout.0);
            // Each axis has a loop of its own, in which the other axes cost nothing.
            let work = match (RULE == STRAIGHT && !self.reversible).then_some(self.axis) {
                Some(0) => self.fly::<S, PLAIN>(simd, packing, random, Some(0), budget),
                Some(2) if D == 3 => self.fly::<S, PLAIN>(simd, packing, random, Some(D - 1), budget),
                Some(_) => self.fly::<S, PLAIN>(simd, packing, random, Some(1), budget),
                None => self.fly::<S, PLAIN>(simd, packing, random, None, budget),
            };
            counters.events += work.events;
            counters.proposals += work.proposals;
            self.watchdog.check(packing, work.events, left - self.flying.left)?;
            self.lookout.0 -= work.proposals;
            if self.lookout.0 == 0 {
                self.leave_trap(packing.shape.n);
            }
            if self.flying.left <= 0.0 && self.rest_of_chain <= 0.0 {
                self.resample(packing.shape.n, random);
            }
            if self.flying.left <= 0.0 && self.rest_of_sweep <= 0.0 {
                self.rest_of_sweep = self.sweep_time;
                return Ok(Some(std::mem::take(&mut self.flying.virial) / self.sweep_time));
            }
        }
        Ok(None)
    }

    fn tune(&mut self, packing: &Packing<D>, work: Counters, sweeps: u64) {
        let (n, path) = (packing.shape.n, packing.shape.free_path_guess());
        self.set_sweep_time(packing, retimed((self.sweep_time, path * n as f64), n, work, sweeps));
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("sweep_time", self.sweep_time), ("chain_length", self.chain_length)]
    }
}
