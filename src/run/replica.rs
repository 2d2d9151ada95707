//! One replica's way through the legs of a run: a state machine that can pause anywhere.

use std::borrow::Cow;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::observable::Mark;
use super::plan::{Column, Plan};
use super::sink::{DrawFile, Tape};
use super::warmup::{Leg, next_tuning};
use super::{Chain, Configuration, ReplicaStats};
use crate::{Counters, Result, Stop};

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

/// Steps all the way to the sweep `target`.
pub(super) fn advance(
    chain: &mut dyn Chain,
    (sweeps, target): (&mut u64, u64),
    warmup_end: u64,
    stop: &Stop,
) -> Result<()> {
    while *sweeps < target || chain.is_tuning() {
        stop.check()?;
        step(chain, sweeps, target, warmup_end)?;
    }
    Ok(())
}

/// Where a replica stands. With the chain's state and the tapes, this is all that there is to save.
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
    /// The draws of the latest pilot leg.
    pub pilot: Vec<Tape>,
    /// The counters at the end of warm-up.
    baseline: Option<Counters>,
    /// CPU seconds before and after the end of warm-up.
    seconds: [f64; 2],
}

/// A run's plan, and the files for its draws if it has a checkpoint.
type Task<'a> = (&'a Plan<'a>, Option<&'a [DrawFile]>);

/// A replica's tapes, the files that they go on into, and its index.
type Sink<'a> = (&'a mut [Tape], Option<&'a [DrawFile]>, usize);

#[derive(Default)]
pub(super) struct Replica {
    index: usize,
    pub cursor: Cursor,
    pub tapes: Vec<Tape>,
    /// Built by the first call of `work`, and dropped after the last draw, so that a scan holds few at once.
    chain: Option<Box<dyn Chain>>,
    /// The chain's state before it is restored, and from its last draw until the whole run is saved.
    pub stored: Option<Vec<u8>>,
    last: Option<(ReplicaStats, Configuration)>,
    /// Whether it has moved since the run was saved.
    pub unsaved: bool,
    /// Whether its chain failed in mid-step.
    pub broken: bool,
}

impl Replica {
    pub fn new(index: usize, columns: usize) -> Self {
        Self { index, tapes: vec![Tape::default(); columns], ..Self::default() }
    }

    pub fn resume(&mut self, cursor: Cursor, tapes: Vec<Tape>, chain: Option<Vec<u8>>, files: &[DrawFile]) {
        // A save puts all draws into a file that is to be mapped.
        self.unsaved = files.iter().zip(&tapes).any(|(file, tape)| file.mapped && !tape.held.is_empty());
        (self.cursor, self.tapes, self.stored) = (cursor, tapes, chain);
    }

    pub fn is_finished(&self) -> bool {
        self.last.is_some()
    }

    pub fn is_warm(&self) -> bool {
        self.chain.as_ref().is_none_or(|chain| chain.is_warm())
    }

    /// Empty if the chain was never built.
    pub fn chain_state(&self) -> Result<Cow<'_, [u8]>> {
        let stored = self.stored.as_deref().unwrap_or_default();
        self.chain.as_ref().map_or(Ok(stored.into()), |chain| chain.save().map(Cow::Owned))
    }

    /// Works on `leg` until the deadline. Returns whether the leg is finished.
    pub fn work(&mut self, task: Task, leg: Leg, deadline: Instant, stop: &Stop) -> Result<bool> {
        let (plan, files) = task;
        if self.is_finished() {
            return Ok(true);
        }
        if let Some(state) = &self.stored {
            self.chain = Some(plan.model.restore(&plan.sampler, state, stop)?);
            self.stored = None;
        }
        if !self.cursor.has_finished(leg, plan.draws) {
            let (clock, drawing) = (cpu_time::ThreadTime::now(), self.cursor.baseline.is_some());
            let outcome = self.follow(task, leg, deadline, stop);
            self.cursor.seconds[usize::from(drawing)] += clock.elapsed().as_secs_f64();
            self.unsaved = true;
            outcome?;
        }
        let finished = self.cursor.has_finished(leg, plan.draws);
        if finished && leg.pilot.is_none() {
            self.stored = files.map(|_| self.chain_state().map(Cow::into_owned)).transpose()?;
            self.last = self.report();
            self.chain = None;
        }
        Ok(finished)
    }

    fn follow(&mut self, (plan, files): Task, leg: Leg, deadline: Instant, stop: &Stop) -> Result<()> {
        let chain = match &mut self.chain {
            Some(chain) => chain.as_mut(),
            unbuilt => unbuilt.insert(plan.build(self.index, stop)?).as_mut(),
        };
        let cursor = &mut self.cursor;
        let columns = if leg.pilot.is_some() { &plan.monitors } else { &plan.columns };
        let mut scratch = Vec::new();
        while !cursor.has_finished(leg, plan.draws) {
            stop.check()?;
            let started = cursor.marks.is_some();
            let target = leg.start + if started { (cursor.drawn + 1) * leg.interval } else { 0 };
            if cursor.sweeps < target || chain.is_tuning() {
                step(chain, &mut cursor.sweeps, target, leg.warmup_end())
                    .inspect_err(|_| self.broken = true)?;
                if (cursor.sweeps < target || chain.is_tuning()) && Instant::now() >= deadline {
                    break;
                }
            } else if started {
                let sink = leg.pilot.is_none().then_some((&mut self.tapes[..], files, self.index));
                cursor.record(chain, columns, sink, &mut scratch, stop)?;
                if Instant::now() >= deadline {
                    break;
                }
            } else {
                chain.clear_integrals();
                cursor.marks = Some(vec![Mark::new(chain, cursor.sweeps); columns.len()]);
                if leg.pilot.is_none() {
                    // A pause here lets `work` book the time so far to warm-up.
                    cursor.baseline = Some(chain.counters());
                    break;
                }
                cursor.pilot = vec![Tape::default(); columns.len()];
            }
        }
        Ok(())
    }

    /// The statistics and the configuration, once the chain has been built.
    pub fn report(&mut self) -> Option<(ReplicaStats, Configuration)> {
        let Some(chain) = &self.chain else { return self.last.take() };
        let (counters, [warmup_cpu_seconds, cpu_seconds]) = (chain.counters(), self.cursor.seconds);
        let counters = counters.since(self.cursor.baseline.unwrap_or(counters));
        let (tuned, diagnostics) = (chain.tuned(), chain.diagnostics());
        let stats = ReplicaStats {
            counters,
            cpu_seconds,
            warmup_cpu_seconds,
            tuned,
            diagnostics,
            parts: chain.parts(),
        };
        Some((stats, chain.configuration()))
    }
}

impl Cursor {
    /// A checkpoint may hold more draws than are asked for now.
    fn has_finished(&self, leg: Leg, draws: u64) -> bool {
        self.marks.is_some() && self.drawn >= leg.pilot.unwrap_or(draws)
    }

    pub fn begin_next_leg(&mut self) {
        let pilot = std::mem::take(&mut self.pilot);
        *self =
            Self { leg: self.leg + 1, sweeps: self.sweeps, seconds: self.seconds, pilot, ..Self::default() };
    }

    /// Takes the draw that is due, onto the tapes of `sink` or else into the pilot. After an error it resumes at the
    /// column that failed.
    fn record(
        &mut self,
        chain: &dyn Chain,
        columns: &[Column],
        sink: Option<Sink>,
        scratch: &mut Vec<f64>,
        stop: &Stop,
    ) -> Result<()> {
        let (tapes, files, replica) = sink.unwrap_or((&mut self.pilot, None, 0));
        for (column, mark) in columns.iter().zip(self.marks.iter_mut().flatten()).skip(self.column) {
            if (self.drawn + 1).is_multiple_of(column.request.every) {
                column.measurement.take(chain, (mark, self.sweeps), scratch, stop)?;
                tapes[self.column].push(scratch, files.map(|files| (&files[self.column], replica)))?;
                if column.measurement.is_average() {
                    *mark = Mark::new(chain, self.sweeps);
                }
            }
            self.column += 1;
        }
        (self.drawn, self.column) = (self.drawn + 1, 0);
        Ok(())
    }
}
