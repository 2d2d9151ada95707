//! Event chains: one particle flies until it hits another, which then flies.

use fearless_simd::Simd;

use serde::{Deserialize, Serialize};

use super::chain::Motion;
use super::packing::Packing;
use crate::engine::chains::{Chains, Crowd, Flying};
use crate::engine::lifting;
use crate::engine::pacing::retimed;
use crate::space::{Contact, Ray};
use crate::{Counters, EventChain, Random, Result, Variant};

/// The rule at a collision, as a constant so that each has a loop of its own: its place in `Variant::ALL`.
pub const STRAIGHT: u8 = 0;
pub const NEWTONIAN: u8 = 1;
pub const REFLECTIVE: u8 = 2;
pub const FORWARD: u8 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Collisions<const D: usize, const RULE: u8>(Chains<D>);

impl<const D: usize, const RULE: u8> Collisions<D, RULE> {
    pub fn new(packing: &Packing<D>, free_path: f64, settings: EventChain) -> Self {
        Self(Chains::new(Self::crowd(packing), free_path, settings))
    }

    #[inline(always)]
    fn crowd(packing: &Packing<D>) -> Crowd {
        Crowd {
            variant: Variant::ALL[RULE as usize],
            n: packing.shape.n,
            size: packing.shape.smallest_radius,
        }
    }

    /// Follows the chain until it ends, the sweep ends or `budget` flights are made. `axis` is set if the
    /// chain runs forwards along it.
    #[inline(always)]
    fn fly<S: Simd, const PLAIN: bool>(
        chains: &mut Chains<D>,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        axis: Option<usize>,
        budget: u64,
    ) -> Counters {
        let (mut now, mut work, velocities) =
            (chains.flying, Counters::default(), &mut chains.velocities[..]);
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
            now.velocity = lifting::onward(
                Variant::ALL[RULE as usize],
                ([active, other], velocities),
                (velocity, approach),
                (normal, per_square),
                random,
            );
            behind = Some((active, packing.depart(active, step, axis)));
        }
        if let Some((mover, to)) = behind {
            packing.relocate::<PLAIN>(mover, to);
        }
        chains.flying = now;
        work
    }
}

impl<const D: usize, const RULE: u8> Motion<D> for Collisions<D, RULE> {
    const FORMAT: &'static str =
        ["straight chains 1", "newtonian chains 1", "reflective chains 1", "forward chains 1"][RULE as usize];

    fn restart(&mut self, packing: &Packing<D>, random: &mut Random) {
        self.0.restart(Self::crowd(packing), random);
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
        self.0.sweep(
            Self::crowd(packing),
            random,
            (counters, pause),
            #[inline(always)]
            |chains, random, budget| {
                // Each axis has a loop of its own, in which the other axes cost nothing.
                Ok(match (RULE == STRAIGHT && !chains.reversible).then_some(chains.axis) {
                    Some(0) => Self::fly::<S, PLAIN>(chains, simd, packing, random, Some(0), budget),
                    Some(2) if D == 3 => {
                        Self::fly::<S, PLAIN>(chains, simd, packing, random, Some(D - 1), budget)
                    }
                    Some(_) => Self::fly::<S, PLAIN>(chains, simd, packing, random, Some(1), budget),
                    None => Self::fly::<S, PLAIN>(chains, simd, packing, random, None, budget),
                })
            },
        )
    }

    fn tune(&mut self, packing: &Packing<D>, work: Counters, sweeps: u64) {
        let (n, path) = (packing.shape.n, packing.shape.free_path_guess());
        self.0.set_sweep_time(
            Self::crowd(packing),
            retimed((self.0.sweep_time, path * n as f64), n, work, sweeps),
        );
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.0.tuned()
    }
}
