//! Event chains: one particle flies until it hits another, which then flies.
//!
//! The lifted state is (positions, active particle, velocity), and for Newtonian chains a velocity for every
//! particle. Its stationary law is uniform in the first two and independent of the velocities. Flights and
//! [`lifting`] rules keep that law, and so does resampling at times that do not depend on the state.

use fearless_simd::Simd;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::chain::{Motion, Watchdog, sweep_correction};
use super::packing::Packing;
use crate::engine::lifting;
use crate::space::Vector;
use crate::{Counters, EventChain, Random, Result};

/// The rule at a collision, as a constant so that each has a loop of its own.
pub const STRAIGHT: u8 = 0;
pub const NEWTONIAN: u8 = 1;
pub const REFLECTIVE: u8 = 2;
pub const FORWARD: u8 = 3;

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
    watchdog: Watchdog,
}

/// What changes at every event.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Flying<const D: usize> {
    active: usize,
    velocity: Vector<D>,
    left_of_chain: f64,
    left_of_sweep: f64,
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
            watchdog,
        };
        chains.set_sweep_time(packing, sweep_time);
        chains
    }

    fn set_sweep_time(&mut self, packing: &Packing<D>, sweep_time: f64) {
        let n = packing.shape.n as f64;
        // In collisions, near the measured optima: a straight chain crosses about half the box.
        let collisions = if RULE == STRAIGHT { 0.5 * n.powf((D as f64).recip()) } else { n.max(8.0) };
        self.sweep_time = sweep_time;
        self.chain_length = self.fixed_length.unwrap_or(collisions * sweep_time / n);
        self.flying.left_of_sweep = sweep_time;
    }

    /// Starts a chain from a random particle.
    fn resample(&mut self, n: usize, flying: &mut Flying<D>, random: &mut Random) {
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
        flying.left_of_chain = self.chain_length * random.random_range(0.5..1.5);
    }
}

impl<const D: usize, const RULE: u8> Motion<D> for Chains<D, RULE> {
    const FORMAT: &'static str =
        ["straight chains 1", "newtonian chains 1", "reflective chains 1", "forward chains 1"][RULE as usize];

    fn restart(&mut self, packing: &Packing<D>, random: &mut Random) {
        let (n, mut flying) = (packing.shape.n, self.flying);
        if RULE == NEWTONIAN {
            self.velocities = (0..n).map(|_| Vector::maxwell(random)).collect();
            flying.velocity = self.velocities[flying.active];
        }
        self.axis = random.random_range(0..D as u32) as usize;
        self.resample(n, &mut flying, random);
        self.flying = flying;
    }

    #[inline(always)]
    fn sweep<S: Simd>(
        &mut self,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        counters: &mut Counters,
        pause: u64,
    ) -> Result<Option<f64>> {
        let (mut now, mut work) = (self.flying, *counters);
        while work.proposals < pause && now.left_of_sweep > 0.0 {
            work.proposals += 1;
            let Flying { active, velocity, .. } = now;
            let inverse_square = if RULE == STRAIGHT { 1.0 } else { velocity.square().recip() };
            let limit =
                if now.left_of_chain < now.left_of_sweep { now.left_of_chain } else { now.left_of_sweep };
            let flight =
                packing.cast(simd, (active, packing.point(active)), (velocity, inverse_square), limit);
            let step = velocity * flight.time;
            now.left_of_chain -= flight.time;
            now.left_of_sweep -= flight.time;
            if let Some(other) = flight.hit {
                work.events += 1;
                packing.shift(active, step);
                let normal = packing.separation(active, other);
                let per_square = (packing.shape.radius(active) + packing.shape.radius(other)).powi(2).recip();
                now.virial += normal.dot(velocity) * inverse_square;
                now.active = other;
                now.velocity = match RULE {
                    NEWTONIAN => {
                        let passed = lifting::transfer(velocity - self.velocities[other], normal, per_square);
                        self.velocities[active] = velocity - passed;
                        self.velocities[other] + passed
                    }
                    REFLECTIVE => lifting::reflect(velocity, normal, per_square),
                    FORWARD => lifting::forward(velocity, normal, per_square, random),
                    _ => velocity,
                };
            } else {
                packing.shift(active, step);
                if now.left_of_chain <= 0.0 {
                    let mut next = now;
                    self.resample(packing.shape.n, &mut next, random);
                    now = next;
                }
            }
        }
        let (events, elapsed) =
            (work.events - counters.events, self.flying.left_of_sweep - now.left_of_sweep);
        let excess = (now.left_of_sweep <= 0.0).then(|| now.virial / self.sweep_time);
        if excess.is_some() {
            (now.virial, now.left_of_sweep) = (0.0, self.sweep_time);
        }
        (self.flying, *counters) = (now, work);
        self.watchdog.check(packing, events, elapsed)?;
        Ok(excess)
    }

    fn tune(&mut self, packing: &Packing<D>, work: Counters, sweeps: u64) {
        let tuned = self.sweep_time * sweep_correction(packing.shape.n, work, sweeps);
        self.set_sweep_time(packing, tuned);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("sweep_time", self.sweep_time), ("chain_length", self.chain_length)]
    }
}
