//! The one loop that drives runs, watches over them and saves them.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::board::{Board, Shift};
use super::memory::ensure_fits;
use super::pool::{POLL, thread_count, thread_pool};
use super::settings::resolve_seed;
use super::{Checkpoint, Model, Run, Sampler, Settings, Trace};
use crate::error::catch_panic;
use crate::{Result, Stop};

/// A guess at how fast chains are saved, in bytes a second, until it has been measured.
const SAVING_RATE: f64 = 1e9;

/// How far a call has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Sweeps ended, over all replicas and runs.
    pub sweeps: u64,
    /// The finished share of the work. A run counts as zero until warm-up has decided its length.
    pub fraction: f64,
    /// Whether some run under way is still deciding its length.
    pub warming_up: bool,
}

/// Samples a model. `None` is the model's best sampler.
///
/// # Errors
/// If an argument is refused, the trace would not fit in memory, the checkpoint is refused or cannot be
/// written, or a chain cannot go on.
pub fn sample(model: &dyn Model, sampler: Option<&Sampler>, settings: &Settings) -> Result<Trace> {
    Ok(scan(&[("", model)], sampler, settings)?.remove(0))
}

/// Samples several models on one pool of threads, and returns their traces in order. A point's result depends
/// on its key, and not on the other points.
///
/// # Errors
/// As for [`sample`].
pub fn scan(
    points: &[(&str, &dyn Model)],
    sampler: Option<&Sampler>,
    settings: &Settings,
) -> Result<Vec<Trace>> {
    let (seeded, stop) =
        (Settings { seed: Some(resolve_seed(settings.seed)?), ..settings.clone() }, Stop::default());
    let run = |&(key, model)| Run::new(model, sampler, key, &seeded, &stop);
    let mut runs = points.iter().map(run).collect::<Result<Vec<_>>>()?;
    let _claim = Checkpoint::claim(&mut runs, settings, &stop)?;
    drive(&runs, settings, &mut |_| Ok(()))?;
    runs.into_iter().map(Run::into_trace).collect()
}

/// Works on `runs` until all are finished, with the threads of `settings`. `poll` is called on the calling thread
/// about twenty times a second, and stops the work by returning an error. A run that fails for a reason of its
/// own drops out, and the others go on. After any error the runs keep their draws, and those that a
/// [`Checkpoint`] has claimed are saved.
///
/// # Errors
/// The error of `poll` or of a save, or else that of the first run to fail; or [`TooLarge`](crate::Error::TooLarge) before any
/// work.
pub fn drive(runs: &[Run], settings: &Settings, poll: &mut dyn FnMut(Progress) -> Result<()>) -> Result<()> {
    ensure_runs_fit(runs, settings.threads)?;
    let pool = thread_pool(settings.threads, tasks(runs))?;
    let threads = pool.current_num_threads();
    let (board, began) = (Board::new(runs, threads), Instant::now());
    let mut polled = began;
    let mut watch = || {
        if polled.elapsed() >= POLL && board.stop.check().is_ok() {
            board.insist(catch_panic(|| poll(progress(runs))));
            polled = Instant::now();
        }
    };
    let shelved = runs.iter().filter(|run| run.shelf.is_some());
    let mut saving = shelved.map(|run| run.bytes().1 / SAVING_RATE).reduce(f64::max);
    while !board.is_done() {
        // At most a tenth of the work so far is at risk, or five minutes, unless saving would take over 1 %.
        let period =
            |saving: f64| (began.elapsed().as_secs_f64() / 10.0).clamp(1.0, 300.0).max(100.0 * saving);
        let period = saving.map(|saving| settings.checkpoint_every.unwrap_or(period(saving)));
        let (idle, messages) = mpsc::channel();
        pool.in_place_scope(|scope| {
            let end = period.map(|seconds| Instant::now() + Duration::from_secs_f64(seconds.min(1e9)));
            board.begin(scope, &Shift { end, idle });
            loop {
                match messages.recv_timeout(POLL) {
                    Ok(run) => board.insist(catch_panic(|| runs[run].close())),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                watch();
            }
        });
        let pause = Instant::now();
        for run in board.active() {
            board.insist(catch_panic(|| run.save()));
        }
        saving = saving.map(|_| pause.elapsed().as_secs_f64());
        if !board.is_done() {
            watch();
        }
    }
    board.outcome()
}

fn tasks(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.plan.replicas * run.plan.model.parts()).sum()
}

pub(super) fn ensure_runs_fit(runs: &[Run], threads: Option<usize>) -> Result<()> {
    let threads = thread_count(threads, tasks(runs));
    let (traces, mut chains): (Vec<f64>, Vec<f64>) = runs.iter().map(Run::bytes).unzip();
    chains.sort_by(|a, b| b.total_cmp(a));
    let advice = "give a checkpoint, so that draws go to the disk; or take fewer draws or replicas; or record the \
                  large observables less often with `every`";
    let bytes = traces.iter().sum::<f64>() + chains.iter().take(2 * threads).sum::<f64>();
    ensure_fits(bytes, "the trace and its chains", advice)
}

fn progress(runs: &[Run]) -> Progress {
    let mut all = Progress { sweeps: 0, fraction: 0.0, warming_up: false };
    for (sweeps, total) in runs.iter().map(Run::progress) {
        all.sweeps += sweeps;
        all.fraction += total.map_or(0.0, |total| (sweeps as f64 / total).min(1.0)) / runs.len() as f64;
        all.warming_up |= total.is_none() && sweeps > 0;
    }
    all
}
