//! The one loop that drives runs: time slices of replicas on a pool of threads.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::job::lock;
use super::memory::ensure_fits;
use super::settings::resolve_seed;
use super::{Model, Run, Sampler, Settings, Trace};
use crate::error::catch_panic;
use crate::{Error, Result, Stop};

/// Replicas take turns for this long, so that an interrupted run has draws from all of them. The clock decides
/// only who works when, never a result.
const SLICE: Duration = Duration::from_millis(40);
const POLL: Duration = Duration::from_millis(50);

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
/// If an argument is refused, the trace would not fit in memory, or a chain cannot go on.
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
    let settings = Settings { seed: Some(resolve_seed(settings.seed)?), ..settings.clone() };
    let run = |&(key, model)| Run::new(model, sampler, key, &settings, &Stop::default());
    let runs = points.iter().map(run).collect::<Result<Vec<_>>>()?;
    drive(&runs, settings.threads, &mut |_| Ok(()))?;
    runs.into_iter().map(Run::into_trace).collect()
}

/// Works on `runs` until all are finished. `poll` is called on the calling thread about twenty times a second,
/// and stops the work by returning an error. After any error the runs keep their draws.
///
/// # Errors
/// The first error of `poll` or of a chain, or [`Error::TooLarge`] before any work.
pub fn drive(
    runs: &[Run],
    threads: Option<usize>,
    poll: &mut dyn FnMut(Progress) -> Result<()>,
) -> Result<()> {
    ensure_runs_fit(runs, threads)?;
    let threads = thread_count(runs, threads);
    // A pool per call: the threads of rayon's global one do not survive a fork.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool.map_err(|error| Error::Internal(format!("cannot start {threads} threads: {error}")))?;
    let board =
        Board { runs, threads, queue: Mutex::default(), stop: Stop::default(), failure: Mutex::new(None) };
    // Every task holds a sender, so the channel closes when the last one ends.
    let (alive, ended) = mpsc::channel();
    pool.in_place_scope(|scope| {
        board.offer(scope, &alive, Vec::new());
        drop(alive);
        while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if board.stop.check().is_ok() {
                board.record(catch_panic(|| poll(progress(runs))));
            }
        }
    });
    lock(&board.failure).take().map_or(Ok(()), Err)
}

fn thread_count(runs: &[Run], threads: Option<usize>) -> usize {
    let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    threads.min(runs.iter().map(Run::replicas).sum()).max(1)
}

pub(crate) fn ensure_runs_fit(runs: &[Run], threads: Option<usize>) -> Result<()> {
    let threads = thread_count(runs, threads);
    let (traces, mut chains): (Vec<f64>, Vec<f64>) = runs.iter().map(Run::bytes).unzip();
    chains.sort_by(|a, b| b.total_cmp(a));
    let advice = "take fewer draws or replicas, or record the large observables less often with `every`";
    let bytes = traces.iter().sum::<f64>() + chains.iter().take(2 * threads).sum::<f64>();
    ensure_fits(bytes, "the trace and its chains", advice)
}

fn progress(runs: &[Run]) -> Progress {
    let mut all = Progress { sweeps: 0, fraction: 0.0, warming_up: false };
    for (sweeps, total) in runs.iter().map(Run::progress) {
        all.sweeps += sweeps;
        all.fraction += total.map_or(0.0, |total| sweeps as f64 / total) / runs.len() as f64;
        all.warming_up |= total.is_none() && sweeps > 0;
    }
    all
}

/// The replicas that can work, as (run, replica), and the number of runs let in so far.
#[derive(Default)]
struct Queue {
    ready: VecDeque<(usize, usize)>,
    working: usize,
    admitted: usize,
}

struct Board<'a> {
    runs: &'a [Run<'a>],
    threads: usize,
    queue: Mutex<Queue>,
    stop: Stop,
    failure: Mutex<Option<Error>>,
}

impl<'a> Board<'a> {
    /// Keeps the first error, and stops all work.
    fn record<T>(&self, result: Result<T>) -> Option<T> {
        let keep = |error| {
            lock(&self.failure).get_or_insert(error);
            self.stop.request();
        };
        result.map_err(keep).ok()
    }

    /// Queues replicas, lets in further runs while threads might go idle, and spawns a task for each.
    fn offer<'s>(&'s self, scope: &rayon::Scope<'s>, alive: &mpsc::Sender<()>, ready: Vec<(usize, usize)>)
    where
        'a: 's,
    {
        let mut queue = lock(&self.queue);
        let before = queue.ready.len();
        queue.ready.extend(ready);
        while queue.ready.len() + queue.working < 2 * self.threads && queue.admitted < self.runs.len() {
            let run = queue.admitted;
            queue.ready.extend(self.runs[run].admit().into_iter().map(|replica| (run, replica)));
            queue.admitted += 1;
        }
        for _ in before..queue.ready.len() {
            let alive = alive.clone();
            scope.spawn(move |scope| self.take_turn(scope, &alive));
        }
    }

    /// Works on the replica that has waited longest, whichever task this is.
    fn take_turn<'s>(&'s self, scope: &rayon::Scope<'s>, alive: &mpsc::Sender<()>)
    where
        'a: 's,
    {
        let mut queue = lock(&self.queue);
        let Some((run, replica)) = queue.ready.pop_front() else { return };
        queue.working += 1;
        drop(queue);
        let work = || self.runs[run].work(replica, Instant::now() + SLICE, &self.stop);
        if let Some(ready) = self.record(self.stop.check().and_then(|()| catch_panic(work))) {
            lock(&self.queue).working -= 1;
            self.offer(scope, alive, ready.into_iter().map(|replica| (run, replica)).collect());
        }
    }
}
