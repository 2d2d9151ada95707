//! Any chain on finitely many states. Each state draws its own arrow at each step, so the starts of an irreducible and
//! aperiodic chain are sure to meet.

use super::driver::{Coupling, Moves, Options, each_draw, from_the_past};
use crate::engine::hash;
use crate::error::ensure;
use crate::{Result, Stop};

/// A transition matrix, as arrows to draw from.
#[derive(Clone, Debug)]
pub struct FiniteChain {
    ends: Vec<usize>,
    targets: Vec<u32>,
    /// The running sum of the chances along each row, times 2^64.
    thresholds: Vec<u64>,
}

/// The states that are still apart, and the last step in which each state was reached.
pub struct Room {
    states: Vec<u32>,
    marks: Vec<u64>,
    clock: u64,
}

impl FiniteChain {
    /// From compressed rows: row i has the `chances` at `ends[i]..ends[i + 1]`, which lead to `targets`.
    ///
    /// # Errors
    /// If the rows are not laws on the states.
    pub fn new(ends: Vec<usize>, targets: Vec<u32>, chances: &[f64]) -> Result<Self> {
        let is_laid_out =
            ends.len() > 1 && ends[0] == 0 && ends.is_sorted() && ends.last() == Some(&chances.len());
        ensure!(
            is_laid_out
                && targets.len() == chances.len()
                && targets.iter().all(|&target| (target as usize) < ends.len() - 1),
            "the rows of the transition matrix do not fit together"
        );
        let mut thresholds = Vec::new();
        for (state, row) in ends.windows(2).map(|ends| &chances[ends[0]..ends[1]]).enumerate() {
            let (total, mut sum) = (row.iter().sum::<f64>(), 0.0);
            ensure!(
                (total - 1.0).abs() < 1e-9 && row.iter().all(|&chance| chance > 0.0),
                "row {state} is not a law"
            );
            for chance in row {
                sum += chance;
                thresholds.push((sum / total * 2f64.powi(64)) as u64);
            }
        }
        Ok(Self { ends, targets, thresholds })
    }

    /// Exact draws of the stationary law.
    ///
    /// # Errors
    /// If the starts of a draw do not meet within the limit of 2^24 steps, or `stop` is requested.
    pub fn sample(&self, options: &Options, stop: &Stop) -> Result<Vec<usize>> {
        from_the_past(self, options, stop, |state| Ok(state[0] as usize))
    }

    /// The states and times at which all starts meet as they go forwards. Those states are biased.
    ///
    /// # Errors
    /// As for [`FiniteChain::sample`].
    pub fn couple_forwards(&self, options: &Options, stop: &Stop) -> Result<Vec<(usize, u64)>> {
        each_draw(self, options, stop, |(room, _), moves, limit, stop| {
            Ok(self.meet(room, moves, limit, stop)?.map(|taken| (room.states[0] as usize, taken)))
        })
    }

    #[inline(always)]
    fn arrow(&self, moves: Moves, step: u64, state: u32) -> u32 {
        let (first, end) = (self.ends[state as usize], self.ends[state as usize + 1]);
        let bits = hash(moves.0, step, state.into());
        self.targets[first + self.thresholds[first..end - 1].partition_point(|&threshold| threshold <= bits)]
    }

    /// Follows all states from `steps` in the past until they meet, and returns how many steps that took.
    fn meet(
        &self,
        Room { states, marks, clock }: &mut Room,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<u64>> {
        states.clear();
        states.extend(0..marks.len() as u32);
        let mut taken = 0;
        while states.len() > 1 && taken < steps {
            stop.check()?;
            *clock += 1;
            states.retain_mut(|state| {
                *state = self.arrow(moves, steps - taken, *state);
                std::mem::replace(&mut marks[*state as usize], *clock) != *clock
            });
            taken += 1;
        }
        Ok((states.len() == 1).then_some(taken))
    }
}

impl Coupling for FiniteChain {
    type Room = Room;

    fn room(&self) -> Room {
        Room { states: Vec::new(), marks: vec![0; self.ends.len() - 1], clock: 0 }
    }

    fn follow(
        &self,
        room: &mut Room,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<(u64, Vec<f64>)>> {
        let Some(taken) = self.meet(room, moves, steps, stop)? else { return Ok(None) };
        let last = (1..=steps - taken).rev().try_fold(room.states[0], |state, step| {
            stop.check_in_loop(step as usize).map(|()| self.arrow(moves, step, state))
        })?;
        Ok(Some((taken, vec![last.into()])))
    }

    fn size(&self) -> (u64, f64) {
        (1 << 24, 1.0)
    }

    fn complaint(&self, limit: u64) -> String {
        format!("in {limit} steps: the chain's mixing time or its number of states is too large")
    }
}
