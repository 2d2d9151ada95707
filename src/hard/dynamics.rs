//! Event-driven molecular dynamics, with unit masses, kT = 1 and no total momentum.
//!
//! Each particle keeps its own clock and one pending event: its first predicted collision, or else the time by
//! which it must look around again. A collision whose partner has since been deflected is only such a look.

use fearless_simd::Simd;
use serde::{Deserialize, Serialize};

use super::chain::Motion;
use super::packing::Packing;
use crate::engine::machine::{collect_large, prefetch};
use crate::engine::pacing::{Watchdog, retimed};
use crate::engine::{EventQueue, Vector, lifting};
use crate::space::{Ray, Window};
use crate::{Counters, Random, Result};

const NOBODY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Body<const D: usize> {
    velocity: Vector<D>,
    /// When it was at its point in the packing, from the start of the sweep.
    clock: f64,
    /// Its collisions so far, modulo 2^32.
    collisions: u32,
    /// The partner of its pending event, and the partner's `collisions` when that was predicted.
    partner_collisions: u32,
    partner: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dynamics<const D: usize> {
    bodies: Vec<Body<D>>,
    queue: EventQueue,
    now: f64,
    sweep_time: f64,
    /// Over this sweep's collisions, the sum of separation times momentum passed on.
    virial: f64,
    watchdog: Watchdog,
}

impl<const D: usize> Dynamics<D> {
    pub fn new(free_path: f64) -> Self {
        let (bodies, queue, watchdog) = Default::default();
        Self { bodies, queue, now: 0.0, sweep_time: free_path, virial: 0.0, watchdog }
    }

    #[inline(always)]
    fn catch_up(&mut self, packing: &mut Packing<D>, index: usize) {
        packing.shift(index, self.lag(index));
        self.bodies[index].clock = self.now;
    }

    /// Schedules the next event of a particle that has caught up.
    ///
    /// It may fly until it is `margin` outside the half cell of its point. Two particles that then touch have
    /// their points in half cells less than a diameter plus two margins apart, which is under three half
    /// cells. Each is therefore in the other's window, and whichever looked last has predicted the collision.
    #[inline(always)]
    fn predict(&mut self, packing: &mut Packing<D>, index: usize) {
        let (point, velocity) = (packing.point(index), self.bodies[index].velocity);
        let (fraction, cell) = (packing.grid.half_cell_fraction(point), packing.grid.cell());
        let (mut first, mut partner) = (f64::INFINITY, NOBODY);
        for a in 0..D {
            let margin = 0.749_999 * cell[a] - packing.shape.ordinary_radius;
            let ahead = 0.5 + (0.5 - fraction[a]) * 1.0f64.copysign(velocity[a]);
            first = first.min((0.5 * cell[a] * ahead + margin) / velocity[a].abs());
        }
        packing.neighbors(
            index,
            point,
            #[inline(always)]
            |neighbor, distance| {
                let relative = velocity - self.bodies[neighbor.index].velocity;
                let separation = neighbor.separation + self.lag(neighbor.index);
                let time = Ray::new(relative).contact(separation, distance).time;
                (first, partner) = std::hint::select_unpredictable(
                    time < first,
                    (time, neighbor.index as u32),
                    (first, partner),
                );
            },
        );
        self.bodies[index].partner = partner;
        self.bodies[index].partner_collisions =
            self.bodies.get(partner as usize).map_or(0, |body| body.collisions);
        self.queue.schedule(index, self.now + first);
    }

    /// Fetches what upcoming events need, one step of indirection at a time. In a large system they are far
    /// apart in memory. `due` lists their owners, the newest first.
    #[inline(always)]
    fn prefetch(&self, packing: &Packing<D>, due: &[usize; 5]) {
        let fetch = |index: usize| {
            prefetch(packing.grid.points(), index);
            prefetch(&self.bodies, index);
        };
        fetch(due[0]);
        self.queue.prefetch(due[0]);
        let partner = |index: usize| self.bodies[index].partner as usize;
        Window::around(&packing.grid, packing.point(due[2])).prefetch();
        fetch(partner(due[2]));
        self.queue.prefetch(partner(due[2]));
        for index in [due[4], partner(due[4])] {
            if let Some(&point) = packing.grid.points().get(index) {
                Window::around(&packing.grid, point).glance(None, fetch);
            }
        }
    }

    /// Carries out the pending event of a particle. Returns whether it was a collision.
    #[inline(always)]
    fn resolve(&mut self, packing: &mut Packing<D>, index: usize) -> bool {
        let Body { partner, partner_collisions, .. } = self.bodies[index];
        let pair = [index, partner as usize];
        let collides = self.bodies.get(pair[1]).is_some_and(|body| body.collisions == partner_collisions);
        let involved = &pair[..=usize::from(collides)];
        for &index in involved {
            self.catch_up(packing, index);
        }
        if collides {
            let normal = packing.separation(pair[0], pair[1]);
            let relative = self.bodies[pair[0]].velocity - self.bodies[pair[1]].velocity;
            let passed = lifting::transfer(relative.dot(normal), normal, normal.square().recip());
            self.virial += passed.dot(normal);
            for (index, sign) in [(pair[0], -1.0), (pair[1], 1.0)] {
                let body = &mut self.bodies[index];
                body.velocity += passed * sign;
                body.collisions = body.collisions.wrapping_add(1);
            }
        }
        for &index in involved {
            self.predict(packing, index);
        }
        collides
    }
}

impl<const D: usize> Motion<D> for Dynamics<D> {
    const FORMAT: &'static str = "molecular dynamics 1";

    fn restart(&mut self, packing: &Packing<D>, random: &mut Random) {
        let n = packing.shape.n;
        let body =
            |velocity| Body { velocity, clock: 0.0, collisions: 0, partner_collisions: 0, partner: NOBODY };
        self.bodies = collect_large((0..n).map(|_| body(Vector::maxwell(random))));
        let drift =
            self.bodies.iter().fold(Vector::ZERO, |sum, body| sum + body.velocity) * (n as f64).recip();
        let twice_kinetic: f64 = self.bodies.iter().map(|body| (body.velocity - drift).square()).sum();
        // Conserved momentum takes D degrees of freedom, so kT = 2 K / (D (N - 1)).
        let scale = ((D * (n - 1)) as f64 / twice_kinetic).sqrt();
        self.queue = EventQueue::new(n);
        for (index, body) in self.bodies.iter_mut().enumerate() {
            body.velocity = (body.velocity - drift) * scale;
            self.queue.schedule(index, 0.0);
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const PLAIN: bool>(
        &mut self,
        _: S,
        packing: &mut Packing<D>,
        _: &mut Random,
        counters: &mut Counters,
        pause: u64,
    ) -> Result<Option<f64>> {
        let (before, started, mut due) = (counters.events, self.now, [0; 5]);
        while counters.proposals < pause && self.now < self.sweep_time {
            let (index, time) = self.queue.first();
            self.now = time.min(self.sweep_time);
            if time < self.sweep_time {
                counters.events += u64::from(self.resolve(packing, index));
                if packing.grid.exceeds_cache() {
                    due = [self.queue.upcoming(index), due[0], due[1], due[2], due[3]];
                    self.prefetch(packing, &due);
                }
            }
            counters.proposals += 1;
        }
        self.watchdog.check(
            packing.shape.smallest_radius,
            counters.events - before,
            (self.now - started) * packing.shape.n as f64,
        )?;
        if self.now < self.sweep_time {
            return Ok(None);
        }
        // A later point on the same flight leaves less of it to go, so pending predictions stay complete.
        for index in 0..packing.shape.n {
            self.catch_up(packing, index);
            self.bodies[index].clock = 0.0;
        }
        self.queue.rebase(std::mem::take(&mut self.now));
        Ok(Some(std::mem::take(&mut self.virial) / ((D * packing.shape.n) as f64 * self.sweep_time)))
    }

    fn tune(&mut self, packing: &Packing<D>, work: Counters, sweeps: u64) {
        let guess = packing.shape.free_path_guess();
        self.sweep_time = retimed((self.sweep_time, guess), packing.shape.n, work, sweeps);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("sweep_time", self.sweep_time)]
    }

    #[inline(always)]
    fn lag(&self, index: usize) -> Vector<D> {
        self.bodies[index].velocity * (self.now - self.bodies[index].clock)
    }
}
