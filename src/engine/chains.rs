//! The lifting variables and the clocks of event chains of particles, whatever makes the events.
//!
//! The lifted state is (positions, active particle, velocity), and for Newtonian chains a velocity for every
//! particle. In its stationary law the active particle is uniform, and the velocities are independent of the
//! rest. Flights and [`lifting`](super::lifting) rules keep that law, and so does resampling at times that do
//! not depend on the state.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Vector;
use super::machine::collect_large;
use super::pacing::Watchdog;
use crate::{Counters, EventChain, Random, Result, Variant};

/// A chain is trapped if this many proposals in a row advance it this much less than usual.
const TRAP: (u64, f64) = (1 << 16, 1e-7);

/// Saved by position: a change to the fields changes the format of every family that uses them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chains<const D: usize> {
    pub reversible: bool,
    /// The user's chain length, which tuning leaves alone.
    fixed_length: Option<f64>,
    /// Speeds are 1, in the root mean square, so times are lengths.
    chain_length: f64,
    pub sweep_time: f64,
    /// The velocities of Newtonian chains. The active particle's entry is out of date.
    pub velocities: Vec<Vector<D>>,
    pub axis: usize,
    pub flying: Flying<D>,
    /// What remains of the chain and of the sweep when `flying.left` is used up.
    rest_of_chain: f64,
    rest_of_sweep: f64,
    /// The proposals until the next look for a trap, and `flying.left` at the latest.
    lookout: (u64, f64),
    watchdog: Watchdog,
}

/// What changes at every event.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Flying<const D: usize> {
    pub active: usize,
    pub velocity: Vector<D>,
    /// The time until the chain or the sweep ends, whichever comes first.
    pub left: f64,
    /// Over this sweep's collisions, the sum of r . v / |v|^2, with r from centre to centre. At any velocity
    /// it grows at the mean rate of their share of beta P V / N, averaged over directions.
    pub virial: f64,
}

/// What the chains run through.
#[derive(Clone, Copy, Debug)]
pub struct Crowd {
    pub variant: Variant,
    pub n: usize,
    /// The smallest length that matters, such as a radius.
    pub size: f64,
}

impl<const D: usize> Chains<D> {
    /// Call [`Chains::restart`] before the first sweep.
    pub fn new(crowd: Crowd, free_path: f64, settings: EventChain) -> Self {
        let EventChain { chain_length: fixed_length, reversible, .. } = settings;
        let mut chains = Self { reversible, fixed_length, ..Self::default() };
        chains.set_sweep_time(crowd, free_path * crowd.n as f64);
        chains
    }

    pub fn set_sweep_time(&mut self, crowd: Crowd, sweep_time: f64) {
        let n = crowd.n as f64;
        // In collisions. Both lie on broad measured optima: a straight chain winds round the box a few times,
        // and a longer one only slides the same row along.
        let collisions =
            if crowd.variant == Variant::Straight { 4.0 * n.powf((D as f64).recip()) } else { n.max(8.0) };
        self.sweep_time = sweep_time;
        self.chain_length = self.fixed_length.unwrap_or(collisions * sweep_time / n);
        self.rest_of_sweep = sweep_time;
    }

    pub fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("sweep_time", self.sweep_time), ("chain_length", self.chain_length)]
    }

    /// Draws the lifting variables afresh, between sweeps.
    pub fn restart(&mut self, crowd: Crowd, random: &mut Random) {
        if crowd.variant == Variant::Newtonian {
            self.velocities = collect_large((0..crowd.n).map(|_| Vector::maxwell(random)));
            self.flying.velocity = self.velocities[self.flying.active];
        }
        self.axis = random.random_range(0..D as u32) as usize;
        self.resample(crowd, random);
    }

    /// Starts a chain from a random particle.
    fn resample(&mut self, crowd: Crowd, random: &mut Random) {
        let flying = &mut self.flying;
        if crowd.variant == Variant::Newtonian {
            self.velocities[flying.active] = flying.velocity;
        }
        flying.active = random.random_range(0..crowd.n as u32) as usize;
        flying.velocity = match crowd.variant {
            Variant::Straight if self.reversible => Vector::along(
                random.random_range(0..D as u32) as usize,
                if random.random() { 1.0 } else { -1.0 },
            ),
            Variant::Straight => {
                self.axis = (self.axis + 1) % D;
                Vector::along(self.axis, 1.0)
            }
            // A fresh velocity, or the total momentum and energy would never change.
            Variant::Newtonian | Variant::Molecular => Vector::maxwell(random),
            Variant::Reflective | Variant::Forward => Vector::direction(random),
        };
        // Random, or a dilute system would move on a lattice of that spacing.
        self.rest_of_chain = self.chain_length * random.random_range(0.5..1.5);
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

    /// Works until the sweep ends, and returns the mean rate of `flying.virial` in it; or pauses once
    /// `counters.proposals` reaches `pause`. `fly` follows the chain until `flying.left` is used up or the budget
    /// of proposals that it is given is spent, and returns its work.
    #[inline(always)]
    pub fn sweep(
        &mut self,
        crowd: Crowd,
        random: &mut Random,
        (counters, pause): (&mut Counters, u64),
        mut fly: impl FnMut(&mut Self, &mut Random, u64) -> Result<Counters>,
    ) -> Result<Option<f64>> {
        while counters.proposals < pause {
            if self.flying.left <= 0.0 {
                self.flying.left = self.rest_of_chain.min(self.rest_of_sweep);
                self.rest_of_chain -= self.flying.left;
                self.rest_of_sweep -= self.flying.left;
                self.lookout = (TRAP.0, self.flying.left);
            }
            let left = self.flying.left;
            let work = fly(self, random, (pause - counters.proposals).min(self.lookout.0))?;
            counters.add(work);
            self.watchdog.check(crowd.size, work.events, left - self.flying.left)?;
            self.lookout.0 = self.lookout.0.saturating_sub(work.proposals);
            if self.lookout.0 == 0 {
                self.leave_trap(crowd.n);
            }
            if self.flying.left <= 0.0 && self.rest_of_chain <= 0.0 {
                self.resample(crowd, random);
            }
            if self.flying.left <= 0.0 && self.rest_of_sweep <= 0.0 {
                self.rest_of_sweep = self.sweep_time;
                return Ok(Some(std::mem::take(&mut self.flying.virial) / self.sweep_time));
            }
        }
        Ok(None)
    }
}
