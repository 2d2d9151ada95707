//! Clock Monte Carlo (Michel, Tan and Deng 2019): a trial move that every factor must accept on its own.
//!
//! The head of a spin's row, the external field and a bias are one factor, and each box is another. A box vetoes with the
//! chance 1 - exp(-rise / kT), which is that of a Poisson process having a point. Candidates come at the boxes' bounds,
//! so a move that meets none costs nothing more, however many couplings there are.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::bias::Total;
use super::chain::{Motion, Sample, effort};
use super::ladder::{Hit, Ladder, cost_of_box};
use super::local::Trials;
use super::system::System;
use crate::engine::Vector;
use crate::engine::thinning::{confirm, exponential};
use crate::{Counters, Random, Result};

/// What a trial costs before it looks at any coupling, in the units of the ladder.
const TRIAL_COST: f64 = 16.0;
/// The work that tuning spends on measuring one size of box.
const PROBE_WORK: f64 = 2e5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticks {
    trials: Trials,
    /// The couplings in a box.
    size: usize,
    is_fixed: bool,
}

/// About how far a trial moves a spin. It takes few values, so that replicas share their ladders.
fn change<const K: usize>(step: f64) -> f64 {
    if K == 1 { 2.0 } else { step.min(1.0).log2().round().exp2() }
}

/// The size of box that a hot configuration would want, and the work for each accepted move with it.
///
/// There, a box's rise is random with the size of the root of its summed squares, and the rises of all boxes set the
/// loss of acceptance. Where the strengths have a finite sum, the smallest boxes will do. Where it grows like log N or
/// a power of N, boxes must grow to keep that loss in bounds.
pub fn forecast<const K: usize>(system: &System) -> (usize, f64) {
    let (graph, change) = (&*system.graph, change::<K>(2.0 * system.wavering()));
    let rows: Vec<usize> = (0..graph.distinct_rows()).step_by(graph.distinct_rows().div_ceil(16)).collect();
    let largest = rows.iter().map(|&i| graph.degree(i)).fold(1, usize::max);
    let work = |size: usize| {
        let (cost, mut work, mut accepted) = (cost_of_box(graph, size), 0.0, 0.0);
        for &i in &rows {
            let row = Ladder::row_of(graph, i, size, system.beta * change);
            let root = |first: usize| {
                (first..graph.degree(i).min(first + size))
                    .map(|rank| graph.strength(i, rank).powi(2))
                    .sum::<f64>()
                    .sqrt()
            };
            let rises: f64 = (row.head..graph.degree(i)).step_by(size).map(root).sum();
            let (loss, hits) =
                (0.4 * system.beta * change * rises / (K as f64).sqrt(), system.beta * change * row.tail());
            work += TRIAL_COST + row.head as f64 + hits / (1.0 + loss) / 2.0 * cost;
            accepted += (-loss).exp();
        }
        work / accepted
    };
    let sizes = (0..=largest.next_power_of_two().ilog2()).map(|power| (1 << power, work(1 << power)));
    sizes.fold((1, f64::INFINITY), |best, one| if one.1 < best.1 { one } else { best })
}

impl Ticks {
    pub fn new<const K: usize>(system: &System, size: Option<usize>) -> Self {
        Self {
            trials: Trials::new(system, None),
            size: size.unwrap_or_else(|| forecast::<K>(system).0),
            is_fixed: size.is_some(),
        }
    }

    /// Where a trial takes a spin, if all factors agree; and the boxes that were drawn.
    #[inline(always)]
    fn trial<const K: usize>(
        &self,
        (system, ladder): (&System, &Ladder),
        (spins, total): (&[Vector<K>], Total),
        i: usize,
        random: &mut Random,
    ) -> Result<(Option<Vector<K>>, usize)> {
        let (row, (to, allowed)) = (ladder.row(i), self.trials.propose(spins[i], random));
        let (loss, near) = (spins[i] - to, system.external() + system.graph.pull(spins, i, 0..row.head));
        let bias = system.tether.map_or(0.0, |tether| tether.rise(total, spins[i], to));
        // What the head leaves of an exponential number is exponential again.
        let mut clock = allowed - Trials::toll::<K>() - (system.beta * (loss.dot(near) + bias)).max(0.0);
        let (length, mut hits) = (if K == 1 { 2.0 } else { loss.square().sqrt() }, 0);
        if clock < 0.0 {
            return Ok((None, 0));
        }
        while clock < system.beta * length * row.tail() {
            let Hit { ranks, bound, level } = row.draw(random);
            hits += 1;
            if confirm(loss.dot(system.graph.pull(spins, i, ranks)), length * bound, length * level)? {
                return Ok((None, hits));
            }
            clock += exponential(random);
        }
        Ok((Some(to), hits))
    }

    /// The accepted moves for each unit of work with another size of box, from trials that move nothing.
    fn yield_of<const K: usize>(
        &self,
        system: &System,
        sample: &Sample<K>,
        size: usize,
        mut random: Random,
    ) -> f64 {
        let (ladder, mut work, mut accepted, mut trials) =
            (system.ladder(size, change::<K>(self.trials.step)), 0.0, 0.0, 0);
        let cost = cost_of_box(&system.graph, size);
        while work < PROBE_WORK || trials < system.n.min(256).max(system.n / 16) {
            let i = random.random_range(0..system.n as u32) as usize;
            let (to, hits) = self
                .trial((system, &ladder), (&sample.spins, sample.total), i, &mut random)
                .unwrap_or((None, 0));
            work += TRIAL_COST + ladder.row(i).head as f64 + cost * hits as f64;
            (accepted, trials) = (accepted + f64::from(to.is_some()), trials + 1);
        }
        // Few accepted moves say little, and then the size stays.
        (accepted + if size == self.size { accepted.sqrt() } else { 0.0 }) / work
    }
}

impl<const K: usize> Motion<K> for Ticks {
    const FORMAT: &'static str = "spin clock 1";
    type Cache = Arc<Ladder>;

    fn cache(&self, system: &System, _: &[Vector<K>]) -> Self::Cache {
        system.ladder(self.size, change::<K>(self.trials.step))
    }

    fn sweep(
        &mut self,
        system: &System,
        Sample { spins, random, counters, total }: &mut Sample<K>,
        ladder: &mut Self::Cache,
        budget: &mut i64,
    ) -> Result<bool> {
        let (first, mut left, mut own, mut events) = (self.trials.next, *budget, random.clone(), 0);
        let mut i = first;
        while i < system.n && left > 0 {
            let (to, hits) = self.trial((system, ladder), (spins, *total), i, &mut own)?;
            if let Some(to) = to {
                if system.tether.is_some() {
                    *total = total.after(spins[i], to);
                }
                (spins[i], events) = (to, events + 1);
            }
            (left, i) = (left - effort(ladder.row(i).head + hits * (16 + self.size)), i + 1);
        }
        counters.add(Counters { events, proposals: (i - first) as u64 });
        (self.trials.next, *budget, *random) = (i % system.n, left, own);
        Ok(i == system.n)
    }

    fn tune(&mut self, system: &System, sample: &mut Sample<K>, work: Counters, _: u64) {
        if K > 1 {
            self.trials.tune(system, work);
        }
        if !self.is_fixed {
            // Far along the chain's own stream, where the chain never gets.
            let mut random = sample.random.clone();
            random.jump();
            let sizes = [self.size, self.size / 2, 2 * self.size]
                .into_iter()
                .filter(|size| (1..2 * system.n).contains(size));
            let yields = sizes.map(|size| (size, self.yield_of(system, sample, size, random.clone())));
            self.size = yields.fold((self.size, 0.0), |best, one| if one.1 > best.1 { one } else { best }).0;
        }
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        [vec![("box", self.size as f64)], self.trials.tuned::<K>()].concat()
    }
}
