//! Moves of one spin after another in its cached local field: Metropolis trials, and reflections that keep the energy.
//!
//! Each move satisfies detailed balance, so a sweep satisfies global balance.

use serde::{Deserialize, Serialize};

use super::chain::{Motion, Sample, effort};
use super::couplings::Graph;
use super::system::System;
use crate::engine::Vector;
use crate::engine::machine::widest;
use crate::engine::pacing::restepped;
use crate::engine::thinning::exponential;
use crate::{Counters, Random, Result};

/// The acceptance that warm-up aims for, and the step at which a proposal is as good as uniform.
const ACCEPTANCE: f64 = 0.4;
const LONGEST_STEP: f64 = 16.0;
/// The fields are summed afresh after this many sweeps, before their rounding adds up.
const FRESH_EVERY: u32 = 256;

/// The trial moves of one spin after another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trials {
    pub step: f64,
    is_fixed: bool,
    pub next: usize,
}

impl Trials {
    pub fn new(system: &System, step: Option<f64>) -> Self {
        Self { step: step.unwrap_or(2.0 * system.wavering()), is_fixed: step.is_some(), next: 0 }
    }

    /// A symmetric proposal, and the rise of the energy over kT that it is allowed.
    #[inline(always)]
    pub fn propose<const K: usize>(&self, spin: Vector<K>, random: &mut Random) -> (Vector<K>, f64) {
        if K == 1 {
            (spin * -1.0, exponential(random))
        } else {
            (unit(spin + Vector::maxwell(random) * self.step), exponential(random))
        }
    }

    /// What a move costs whatever the energy does. One flip in eight is refused: if every flip that costs nothing were
    /// taken, sweeps in order would go round in circles.
    pub const fn toll<const K: usize>() -> f64 {
        if K == 1 { 0.133_531_392_624_522_63 } else { 0.0 }
    }

    pub fn tune(&mut self, system: &System, work: Counters) {
        if !self.is_fixed {
            self.step = restepped((self.step, system.wavering()), ACCEPTANCE, work).min(LONGEST_STEP);
        }
    }

    pub fn tuned<const K: usize>(&self) -> Vec<(&'static str, f64)> {
        (K > 1).then_some(("step", self.step)).into_iter().collect()
    }
}

#[inline(always)]
pub fn unit<const K: usize>(vector: Vector<K>) -> Vector<K> {
    vector * vector.square().sqrt().recip()
}

/// A vector that is a unit one up to rounding, brought back before that adds up.
#[inline(always)]
pub fn mended<const K: usize>(vector: Vector<K>) -> Vector<K> {
    if K == 1 { vector } else { vector * (1.5 - 0.5 * vector.square()) }
}

/// The spin on the other side of its field, which has the same energy.
#[inline(always)]
pub fn overrelaxed<const K: usize>(spin: Vector<K>, field: Vector<K>) -> Vector<K> {
    let square = field.square();
    if square > 1e-290 { mended(field * (2.0 * spin.dot(field) / square) - spin) } else { spin }
}

/// Adds what a change of one spin does to the fields of its partners.
#[inline(always)]
fn spread<const K: usize>(
    graph: &Graph,
    (i, change): (usize, Vector<K>),
    fields: &mut [Vector<K>],
    row: &mut [f64],
) {
    if let Some(lattice) = graph.lattice().filter(|_| !row.is_empty()) {
        lattice.write_row(i, row);
        widest!(_simd => fields.iter_mut().zip(&*row).for_each(|(field, &coupling)| *field += change * coupling));
    } else {
        graph.each(
            i,
            0..graph.degree(i),
            #[inline(always)]
            |j, coupling| fields[j] += change * coupling,
        );
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Local<const K: usize> {
    trials: Trials,
    /// The sweeps of reflections that follow each of trials, and how many of them are still to come.
    reflections: u32,
    due: u32,
    /// Empty if they are to be summed afresh, and the spins that are in that sum so far.
    fields: Vec<Vector<K>>,
    summed: usize,
    age: u32,
    /// The trials since the last tuning.
    tried: Counters,
}

impl<const K: usize> Local<K> {
    pub fn new(system: &System, step: Option<f64>, reflections: u32) -> Self {
        Self {
            trials: Trials::new(system, step),
            reflections,
            due: 0,
            fields: Vec::new(),
            summed: 0,
            age: 0,
            tried: Counters::default(),
        }
    }
}

impl<const K: usize> Motion<K> for Local<K> {
    const FORMAT: &'static str = "local spin moves 1";
    /// Room for a whole row of couplings, on a lattice where most pairs have one. Empty elsewhere.
    type Cache = Vec<f64>;

    fn cache(&self, system: &System, _: &[Vector<K>]) -> Vec<f64> {
        vec![
            0.0;
            if system.graph.lattice().is_some() && 8 * system.graph.degree(0) > system.n.max(256) {
                system.n
            } else {
                0
            }
        ]
    }

    fn restart(&mut self, _: &System, _: &mut Random) {
        self.fields.clear();
    }

    fn sweep(
        &mut self,
        system: &System,
        Sample { spins, random, counters, total }: &mut Sample<K>,
        row: &mut Vec<f64>,
        budget: &mut i64,
    ) -> Result<bool> {
        let (graph, fields, before) = (&*system.graph, &mut self.fields, *counters);
        if fields.is_empty() {
            fields.resize(system.n, system.external());
            self.summed = 0;
        }
        while self.summed < system.n && *budget > 0 {
            spread(graph, (self.summed, spins[self.summed]), fields, row);
            (self.summed, *budget) = (self.summed + 1, *budget - effort(graph.degree(self.summed)));
        }
        while self.trials.next < system.n && *budget > 0 {
            let i = self.trials.next;
            let bias = |to: Vector<K>| system.tether.map_or(0.0, |tether| tether.rise(*total, spins[i], to));
            let (to, taken) = if K > 1 && self.due > 0 {
                // A reflection undoes itself, and changes no energy but that of a bias.
                let to = overrelaxed(spins[i], fields[i]);
                (to, system.tether.is_none() || system.beta * bias(to) <= exponential(random))
            } else {
                let (to, allowed) = self.trials.propose(spins[i], random);
                let rise = (spins[i] - to).dot(fields[i]) + bias(to);
                (to, (system.beta * rise).max(0.0) + Trials::toll::<K>() <= allowed)
            };
            if taken {
                if system.tether.is_some() {
                    *total = total.after(spins[i], to);
                }
                let change = to - std::mem::replace(&mut spins[i], to);
                spread(graph, (i, change), fields, row);
                (counters.events, *budget) = (counters.events + 1, *budget - effort(graph.degree(i)) + 1);
            }
            (self.trials.next, counters.proposals, *budget) = (i + 1, counters.proposals + 1, *budget - 1);
        }
        if self.due == 0 {
            self.tried.add(counters.since(before));
        }
        if self.trials.next < system.n {
            return Ok(false);
        }
        (self.trials.next, self.age) = (0, (self.age + 1) % FRESH_EVERY);
        self.due = self.due.checked_sub(1).unwrap_or(self.reflections);
        if self.age == 0 {
            fields.clear();
        }
        Ok(true)
    }

    fn tune(&mut self, system: &System, _: &mut Sample<K>, _: Counters, _: u64) {
        if self.tried.proposals > 0 {
            self.trials.tune(system, std::mem::take(&mut self.tried));
        }
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.trials.tuned::<K>()
    }
}
