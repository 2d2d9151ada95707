//! One replica's way through the legs of a run: a state machine that can pause anywhere.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::job::{Column, Plan};
use super::observable::Mark;
use super::sink::{Memory, Sink};
use super::warmup::{Leg, next_tuning};
use super::{Chain, Configuration, Counters, ReplicaStats};
use crate::{Result, Stop};

/// Proposals between two looks at the clock and the stop flag.
const BUDGET: u64 = 4096;

/// Advances by at most one budget towards the sweep `target`, and tunes on the way up to the sweep
/// `warmup_end`.
pub(super) fn step(chain: &mut dyn Chain, sweeps: &mut u64, target: u64, warmup_end: u64) -> Result<()> {
    let tuning = Some(next_tuning(*sweeps)).filter(|&tuning| tuning <= warmup_end);
    *sweeps += chain.advance(tuning.map_or(target, |tuning| tuning.min(target)) - *sweeps, BUDGET)?;
    if tuning == Some(*sweeps) {
        chain.tune();
    }
    Ok(())
}

/// Where a replica stands. With the chain's state and the sink, this is all that there is to save.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The index of the current leg.
    pub leg: usize,
    pub sweeps: u64,
    /// Whole draws of this leg, and the columns already done of the next one.
    pub drawn: u64,
    column: usize,
    /// Per column, the totals at its previous draw. `None` until the leg's start is reached.
    marks: Option<Vec<Mark>>,
    pub pilot: Memory,
    /// The counters at the end of warm-up.
    baseline: Option<Counters>,
    /// CPU seconds before and after the end of warm-up.
    seconds: [f64; 2],
}

pub(super) struct Replica {
    index: usize,
    pub cursor: Cursor,
    pub sink: Box<dyn Sink>,
    /// Built by the first call of `work`, and dropped after the last draw, so that a scan holds few at once.
    chain: Option<Box<dyn Chain>>,
    last: Option<(ReplicaStats, Configuration)>,
}

impl Replica {
    pub fn new(index: usize, sink: Box<dyn Sink>) -> Self {
        Self { index, cursor: Cursor::default(), sink, chain: None, last: None }
    }

    /// Works on `leg` until the deadline. Returns whether the leg is finished.
    pub fn work(&mut self, plan: &Plan, leg: Leg, deadline: Instant, stop: &Stop) -> Result<bool> {
        if self.last.is_some() {
            return Ok(true);
        }
        let (clock, drawing) = (cpu_time::ThreadTime::now(), self.cursor.baseline.is_some());
        let finished = self.follow(plan, leg, deadline, stop);
        self.cursor.seconds[usize::from(drawing)] += clock.elapsed().as_secs_f64();
        if leg.pilot.is_none() && matches!(finished, Ok(true)) {
            self.last = self.report();
            self.chain = None;
        }
        finished
    }

    fn follow(&mut self, plan: &Plan, leg: Leg, deadline: Instant, stop: &Stop) -> Result<bool> {
        let chain = match &mut self.chain {
            Some(chain) => chain.as_mut(),
            unbuilt => unbuilt.insert(plan.build(self.index, stop)?).as_mut(),
        };
        let cursor = &mut self.cursor;
        let columns = if leg.pilot.is_some() { &plan.monitors } else { &plan.columns };
        let mut scratch = Vec::new();
        loop {
            let started = cursor.marks.is_some();
            if started && cursor.drawn == leg.pilot.unwrap_or(plan.draws) {
                return Ok(true);
            }
            stop.check()?;
            let target = leg.start + if started { (cursor.drawn + 1) * leg.interval } else { 0 };
            if cursor.sweeps < target {
                step(chain, &mut cursor.sweeps, target, leg.warmup_end())?;
                if cursor.sweeps < target && Instant::now() >= deadline {
                    return Ok(false);
                }
            } else if started {
                let sink = leg.pilot.is_none().then_some(self.sink.as_mut());
                cursor.record(chain, columns, sink, &mut scratch, stop)?;
                if Instant::now() >= deadline {
                    return Ok(false);
                }
            } else {
                cursor.marks = Some(vec![Mark::new(chain, cursor.sweeps); columns.len()]);
                if leg.pilot.is_none() {
                    // A pause here lets `work` book the time so far to warm-up.
                    cursor.baseline = Some(chain.counters());
                    return Ok(false);
                }
            }
        }
    }

    /// The statistics and the configuration, once the chain has been built.
    pub fn report(&mut self) -> Option<(ReplicaStats, Configuration)> {
        let Some(chain) = &self.chain else { return self.last.take() };
        let (counters, [warmup_cpu_seconds, cpu_seconds]) = (chain.counters(), self.cursor.seconds);
        let counters = counters.since(self.cursor.baseline.unwrap_or(counters));
        let stats = ReplicaStats { counters, cpu_seconds, warmup_cpu_seconds, tuned: chain.tuned() };
        Some((stats, chain.configuration()))
    }
}

impl Cursor {
    pub fn begin_next_leg(&mut self) {
        *self = Self { leg: self.leg + 1, sweeps: self.sweeps, seconds: self.seconds, ..Self::default() };
    }

    /// Takes the draw that is due, into `sink` or else into the pilot. After an error it resumes at the
    /// column that failed.
    fn record(
        &mut self,
        chain: &dyn Chain,
        columns: &[Column],
        sink: Option<&mut (dyn Sink + 'static)>,
        scratch: &mut Vec<f64>,
        stop: &Stop,
    ) -> Result<()> {
        let sink = sink.unwrap_or(&mut self.pilot);
        for (column, mark) in columns.iter().zip(self.marks.iter_mut().flatten()).skip(self.column) {
            if (self.drawn + 1).is_multiple_of(column.every) {
                column.measurement.take(chain, (mark, self.sweeps), scratch, stop)?;
                sink.push(self.column, scratch)?;
                *mark = Mark::new(chain, self.sweeps);
            }
            self.column += 1;
        }
        (self.drawn, self.column) = (self.drawn + 1, 0);
        Ok(())
    }
}
