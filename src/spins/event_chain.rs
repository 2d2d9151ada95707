//! Event chains of spins (Michel, Mayer and Krauth 2015; Nishikawa, Michel, Krauth and Hukushima 2015): one spin turns
//! about an axis until a pair has an event, and its partner turns on.
//!
//! A pair's energy does not change if both turn, so its two rates are opposite, and the flows balance. An event of the
//! external field has no partner, and reverses the sense. A bias is a field that changes as the spin turns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bias::Total;
use super::chain::{Motion, Sample, effort};
use super::ladder::{Hit, Ladder};
use super::local::mended;
use super::system::System;
use crate::engine::Vector;
use crate::engine::chains::{Chains, Crowd, Flying};
use crate::engine::pacing::retimed;
use crate::engine::thinning::{arrival_after, choose, confirm, exponential};
use crate::{Counters, EventChain, Random, Result, Variant};

/// The longest mean angle between events that counts. In the heat, a sweep has fewer.
const LONGEST_PATH: f64 = 2.0;

/// The velocity of its chains is the axis. In the plane, only the sign of its last component counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turns(Chains<3>);

fn crowd(system: &System) -> Crowd {
    // This variant has one uniformly random direction for each chain.
    Crowd { variant: Variant::Reflective, n: system.n, size: system.wavering().powi(2) }
}

/// A spin's circle about an axis.
struct Circle<const K: usize> {
    centre: Vector<K>,
    /// From the centre to the spin, and its velocity.
    arm: Vector<K>,
    ahead: Vector<K>,
}

impl<const K: usize> Circle<K> {
    #[inline(always)]
    fn new(spin: Vector<K>, axis: Vector<3>) -> Self {
        let axis = if K == 2 { Vector([0.0, 0.0, axis[2].signum()]) } else { axis };
        let whole = Vector::<3>::from_fn(|a| if a < K { spin[a] } else { 0.0 });
        let centre = Vector::from_fn(|a| axis[a] * axis.dot(whole));
        let ahead = Vector::from_fn(|a| {
            axis[(a + 1) % 3] * whole[(a + 2) % 3] - axis[(a + 2) % 3] * whole[(a + 1) % 3]
        });
        Self { centre, arm: spin - centre, ahead }
    }

    #[inline(always)]
    fn turn(&mut self, angle: f64) {
        let (sine, cosine) = angle.sin_cos();
        (self.arm, self.ahead) =
            (self.arm * cosine + self.ahead * sine, self.ahead * cosine - self.arm * sine);
    }
}

impl Turns {
    pub fn new(system: &System, settings: EventChain) -> Self {
        // Far from equilibrium, events are as close as this.
        Self(Chains::new(crowd(system), system.wavering().powi(2), settings))
    }
}

/// Turns the active spin up to its next event, or for as long as is left. Returns whether there was one.
#[inline(always)]
fn turn<const K: usize>(
    (system, ladder): (&System, &Ladder),
    (spins, total): (&mut [Vector<K>], &mut Total),
    flying: &mut Flying<3>,
    random: &mut Random,
    budget: &mut i64,
) -> Result<Counters> {
    let (i, row, mut circle) =
        (flying.active, ladder.row(flying.active), Circle::new(spins[flying.active], flying.velocity));
    // No factor's rate, or its change with the angle, is above this times its strength.
    let radius = circle.ahead.square().sqrt();
    let (pull, curvature) =
        system.tether.map_or((0.0, 0.0), |tether| (tether.field(*total), tether.curvature()));
    let (field, outset) = (system.field + pull, circle.arm[0]);
    // The arm changes by at most two radii, and at most at the speed of one.
    let strength = row.head_strength + field.abs() + 3.0 * radius * curvature;
    let (growth, tail) = (radius * strength, radius * row.tail());
    // The sum of the head's rates; and the partner whose share of it holds the level, which is i itself for the field.
    let head = |&Circle { arm, ahead, .. }: &Circle<K>, level: f64| {
        let mut found = (((curvature * (arm[0] - outset) - field) * ahead[0]).max(0.0), i);
        system.graph.each(
            i,
            0..row.head,
            #[inline(always)]
            |j, coupling| {
                found = (
                    found.0 + (-coupling * ahead.dot(spins[j])).max(0.0),
                    if found.0 <= level { j } else { found.1 },
                );
            },
        );
        found
    };
    let (mut rate, mut work) = (head(&circle, 0.0).0, Counters::default());
    let next = loop {
        work.proposals += 1;
        *budget -= 1 + effort(2 * row.head);
        // The last term covers the rounding of the rates.
        let (start, energy) = (rate + tail + 1e-14 * growth, exponential(random) / system.beta);
        let (angle, bound) = arrival_after(start, growth, energy);
        if angle >= flying.left {
            circle.turn(std::mem::take(&mut flying.left));
            break None;
        }
        circle.turn(angle);
        flying.left -= angle;
        let level = bound * choose(1, random).1 - tail;
        if level < 0.0 {
            let (Hit { ranks, bound, level }, mut found) = (row.draw(random), (i, 0.0));
            system.graph.each(
                i,
                ranks,
                #[inline(always)]
                |j, coupling| found = (j, -coupling * circle.ahead.dot(spins[j])),
            );
            if confirm(found.1, radius * bound, radius * level)? {
                break Some(found.0);
            }
            rate += growth * angle;
        } else {
            let found = head(&circle, level);
            if confirm(found.0, bound - tail, level)? {
                break Some(found.1);
            }
            rate = found.0;
        }
    };
    let from = std::mem::replace(&mut spins[i], mended(circle.centre + circle.arm));
    if system.tether.is_some() {
        *total = total.after(from, spins[i]);
    }
    if let Some(next) = next {
        (flying.active, flying.velocity) = (next, flying.velocity * if next == i { -1.0 } else { 1.0 });
        work.events = 1;
    }
    Ok(work)
}

impl<const K: usize> Motion<K> for Turns {
    const FORMAT: &'static str = "spin event chains 1";
    type Cache = Arc<Ladder>;

    fn cache(&self, system: &System, _: &[Vector<K>]) -> Self::Cache {
        system.ladder(1, system.wavering() / 2.0)
    }

    fn restart(&mut self, system: &System, random: &mut Random) {
        self.0.restart(crowd(system), random);
    }

    fn sweep(
        &mut self,
        system: &System,
        Sample { spins, random, counters, total }: &mut Sample<K>,
        ladder: &mut Self::Cache,
        budget: &mut i64,
    ) -> Result<bool> {
        let pause = counters.proposals + (*budget / effort(2 * ladder.row(0).head)).clamp(1, 1 << 40) as u64;
        let ended = self.0.sweep(crowd(system), random, (counters, pause), |chains, random, most| {
            let mut work = Counters::default();
            while work.proposals < most && chains.flying.left > 0.0 {
                work.add(turn((system, ladder), (spins, total), &mut chains.flying, random, budget)?);
            }
            Ok(work)
        })?;
        Ok(ended.is_some())
    }

    fn tune(&mut self, system: &System, _: &mut Sample<K>, work: Counters, sweeps: u64) {
        let n = system.n as f64;
        let time = retimed((self.0.sweep_time, system.wavering() * n), system.n, work, sweeps);
        self.0.set_sweep_time(crowd(system), time.min(LONGEST_PATH * n));
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.0.tuned()
    }
}
