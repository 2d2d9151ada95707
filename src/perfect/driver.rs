//! Many draws in parallel, each from ever further in the past.

use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::engine::hash;
use crate::error::ensure;
use crate::run::{Team, ensure_fits, teamwork};
use crate::{Error, Random, Result, Stop, Streams};

/// How many perfect draws to make.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Their number.
    pub draws: usize,
    /// Each draw depends on this and on its own index alone.
    pub seed: u64,
    /// The most steps into the past. `None` is the model's own limit.
    pub limit: Option<u64>,
    /// `None` is as many as CPU affinity and control groups allow.
    pub threads: Option<usize>,
}

impl Options {
    /// With the model's limit and all threads.
    pub fn new(draws: usize, seed: u64) -> Self {
        Self { draws, seed, limit: None, threads: None }
    }
}

/// The randomness of one draw.
#[derive(Clone, Copy)]
pub struct Moves(pub u64);

impl Moves {
    /// The generator of the step that begins at the time minus `step`. Step 0 is for what follows the last.
    pub fn of(self, step: u64) -> Random {
        Random::seed_from_u64(hash(self.0, step, 0))
    }
}

/// A way to follow all starts at once.
pub trait Coupling: Sync {
    type Room;

    fn room(&self) -> Self::Room;

    /// Follows all starts from `steps` in the past. If they meet by the time zero, returns how many steps that took, and
    /// the state then.
    fn follow(
        &self,
        room: &mut Self::Room,
        moves: Moves,
        steps: u64,
        stop: &Stop,
    ) -> Result<Option<(u64, Vec<f64>)>>;

    /// The default limit, and the numbers in a draw.
    fn size(&self) -> (u64, f64);

    /// Why the starts have not met in `limit` steps.
    fn complaint(&self, limit: u64) -> String;
}

/// A limit that allows about `work` steps of the size 1, within a sensible range.
pub fn limit_for(work: f64, size: f64) -> u64 {
    1 << (work / size).clamp(256.0, 65_536.0).log2() as u32
}

/// Calls `draw` with the room, a number that it may keep from one draw to the next, the moves, and the limit.
pub fn each_draw<C: Coupling, T: Send>(
    coupling: &C,
    options: &Options,
    stop: &Stop,
    draw: impl Fn((&mut C::Room, &mut u64), Moves, u64, &Stop) -> Result<Option<T>> + Sync,
) -> Result<Vec<T>> {
    let (Options { draws, seed, threads, .. }, (limit, numbers)) = (*options, coupling.size());
    let limit = options.limit.unwrap_or(limit);
    ensure!(draws >= 1, "draws must be at least 1, got 0");
    ensure!((1..1 << 32).contains(&limit), "limit must be from 1 to 2^32 - 1 steps, got {limit}");
    ensure_fits(draws as f64 * (64.0 + 24.0 * numbers), "the draws", "take fewer, or observe less")?;
    let one = |(room, kept): &mut (C::Room, u64), index: usize, team: &Team| {
        let moves = Moves(Streams::new(seed, "", index).open("perfect").next_u64());
        let unmet = || {
            let advice =
                "To drop it would bias the others, so none is returned; a larger `limit` goes further back";
            Error::Stuck(format!("a draw has not coalesced {}. {advice}", coupling.complaint(limit)))
        };
        team.task(|| draw((room, kept), moves, limit, &team.stop)?.ok_or_else(unmet))
    };
    teamwork(
        (threads, draws),
        || stop.check(),
        |team| {
            (0..draws)
                .into_par_iter()
                .map_init(|| (coupling.room(), 1), |own, index| one(own, index, team))
                .collect()
        },
    )
}

/// Coupling from the past. Each state goes through `keep`.
pub fn from_the_past<T: Send>(
    coupling: &impl Coupling,
    options: &Options,
    stop: &Stop,
    keep: impl Fn(Vec<f64>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    each_draw(coupling, options, stop, |(room, guess), moves, limit, stop| {
        let mut steps = limit.min(*guess);
        loop {
            if let Some((taken, state)) = coupling.follow(room, moves, steps, stop)? {
                // The next draw first tries what most draws so far have needed. That changes its cost, not its state.
                *guess = (taken + taken / 4 + 1).max(*guess - guess.div_ceil(16));
                return keep(state).map(Some);
            } else if steps == limit {
                return Ok(None);
            }
            steps = limit.min(2 * steps);
        }
    })
}
