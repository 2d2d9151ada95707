//! Trial moves of one particle after another, with the Metropolis filter or the factorised one.
//!
//! Each trial satisfies detailed balance, so a sweep satisfies global balance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cells::{Cells, Tag};
use super::chain::{Ledger, Motion, Shared};
use super::ewald::{self, Amplitudes};
use super::mesh::Mesh;
use super::molecules::rise;
use super::system::System;
use super::veto::{Room, Scan, Tables, Tally, Tuning};
use crate::engine::Vector;
use crate::engine::pacing::restepped;
use crate::engine::thinning::exponential;
use crate::space::Point;
use crate::{Counters, Result, Stop};

/// The acceptance that warm-up aims for.
const ACCEPTANCE: f64 = 0.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Steps {
    step: f64,
    is_fixed: bool,
    /// The free path of an event chain at the start.
    path: f64,
    next: usize,
}

impl Steps {
    fn new(path: f64, step: Option<f64>, longest: f64) -> Self {
        Self { step: step.unwrap_or((1.5 * path).min(longest)), is_fixed: step.is_some(), path, next: 0 }
    }

    fn tune(&mut self, work: Counters, longest: f64) {
        if !self.is_fixed {
            self.step = restepped((self.step, self.path), ACCEPTANCE, work).min(longest);
        }
    }

    /// Neither is the free path now, but the shorter is seldom much longer.
    fn probe_path(&self) -> f64 {
        (self.step / 1.5).min(2.0 * self.path)
    }

    /// Whether the sweep is over. If so, the next begins.
    fn advance(&mut self, n: usize) -> bool {
        self.next = if self.next + 1 < n { self.next + 1 } else { 0 };
        self.next == 0
    }
}

/// The consensus of all factors, each with a Metropolis filter of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Consensus {
    steps: Steps,
    tuning: Tuning,
}

impl Consensus {
    pub fn new<const D: usize>(system: &System<D>, path: f64, step: Option<f64>) -> Self {
        let steps = Steps::new(path, step, Tuning::longest(system, 0) / (D as f64).sqrt());
        Self { tuning: Tuning::new(system, 0, steps.step * (D as f64).sqrt()), steps }
    }
}

impl<const D: usize> Motion<D> for Consensus {
    const FORMAT: &'static str = "factorized metropolis 1";
    type Cache = (Arc<Tables<D>>, Room<D>);

    fn cache(&self, shared: &Shared<D>, cells: &mut Cells<D>, _: &Stop) -> Result<Self::Cache> {
        Ok(shared.scanner(self.tuning, cells))
    }

    fn sweep(
        &mut self,
        (system, cells): (&System<D>, &mut Cells<D>),
        (tables, room): &mut Self::Cache,
        Ledger { random, counters, tally }: &mut Ledger,
        pause: u64,
    ) -> Result<Option<f64>> {
        while counters.proposals < pause {
            let (tag, step) = (Tag::new(system, self.steps.next), Vector::in_cube(random) * self.steps.step);
            let length = step.square().sqrt();
            let mut scan = Scan::<D, true>::new((system, tables, cells), tag, step * length.recip(), length);
            let bonded = system.beta * rise((system, &cells.points), tag.index(), step, &mut room.waves);
            let agreed = bonded == 0.0 || bonded < exponential(random);
            if agreed {
                scan.run(room, random, tally)?;
            }
            counters.proposals += 1;
            if agreed && scan.hit.is_none() {
                cells.shift(tag, step);
                counters.events += 1;
            }
            if self.steps.advance(system.n) {
                return Ok(Some(0.0));
            }
        }
        Ok(None)
    }

    fn tune(&mut self, system: &System<D>, cells: &Cells<D>, work: Counters, _: u64) {
        // A step that the user fixed may span many cells of a finer mesh.
        let level = if self.steps.is_fixed { 0 } else { self.tuning.level_for(system, cells) };
        self.steps.tune(work, Tuning::longest(system, level) / (D as f64).sqrt());
        self.tuning = Tuning::new(system, level, self.steps.step * (D as f64).sqrt());
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("step", self.steps.step)]
    }

    fn probe_path(&self) -> Option<f64> {
        Some(self.steps.probe_path())
    }
}

/// The Metropolis filter on the total energy. It uses no bound and no veto, and so is the others' reference.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reference<const D: usize> {
    steps: Steps,
    /// The particles that have moved in this sweep, and from where. The amplitudes are summed afresh before each
    /// sweep, and these moves bring them to the same bits again.
    moved: Vec<(usize, Vec<u64>)>,
}

impl<const D: usize> Reference<D> {
    pub fn new(system: &System<D>, path: f64, step: Option<f64>) -> Self {
        Self { steps: Steps::new(path, step, system.space.sides().max() / 2.0), moved: Vec::new() }
    }
}

impl<const D: usize> Motion<D> for Reference<D> {
    const FORMAT: &'static str = "soft metropolis 1";
    type Cache = (Amplitudes, ewald::Room<D>);

    fn cache(&self, shared: &Shared<D>, cells: &mut Cells<D>, stop: &Stop) -> Result<Self::Cache> {
        let (system, mut room, mut points) = (&shared.system, ewald::Room::default(), cells.points.clone());
        cells.remesh(system, Mesh::new(system, 0));
        if self.steps.next == 0 {
            return Ok((Amplitudes::default(), room));
        }
        for (index, from) in &self.moved {
            points[*index] = Point(std::array::from_fn(|a| from[a]));
        }
        let mut amplitudes = system.ewald().amplitudes((system, &points), &mut room, stop)?;
        for &(index, _) in &self.moved {
            stop.check()?;
            system.ewald().displace([points[index], cells.points[index]], &mut room);
            system.ewald().accept(system, index, &mut amplitudes, &room);
        }
        Ok((amplitudes, room))
    }

    fn sweep(
        &mut self,
        (system, cells): (&System<D>, &mut Cells<D>),
        (amplitudes, room): &mut Self::Cache,
        Ledger { random, counters, .. }: &mut Ledger,
        pause: u64,
    ) -> Result<Option<f64>> {
        let (ewald, sides) = (system.ewald(), system.space.sides());
        while counters.proposals < pause {
            let (index, unit) = (self.steps.next, Vector::<D>::in_cube(random));
            if index == 0 {
                *amplitudes = ewald.amplitudes((system, &cells.points), room, &Stop::default())?;
            }
            let step = Vector::from_fn(|a| unit[a] * self.steps.step.min(sides[a] / 2.0));
            let to = system.space.translate(cells.points[index], step).0;
            counters.proposals += 1;
            if system.beta * ewald.trial((system, cells), (index, to), amplitudes, room) < exponential(random)
            {
                self.moved.push((index, cells.points[index].0.to_vec()));
                ewald.accept(system, index, amplitudes, room);
                cells.shift(Tag::new(system, index), step);
                counters.events += 1;
            }
            if self.steps.advance(system.n) {
                self.moved.clear();
                return Ok(Some(0.0));
            }
        }
        Ok(None)
    }

    fn tune(&mut self, system: &System<D>, _: &Cells<D>, work: Counters, _: u64) {
        self.steps.tune(work, system.space.sides().max() / 2.0);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("step", self.steps.step)]
    }

    fn diagnostics(_: Tally) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn probe_path(&self) -> Option<f64> {
        Some(self.steps.probe_path())
    }
}
