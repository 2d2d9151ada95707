//! Who works next: time slices of replicas on a pool of threads.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rayon::Scope;

use super::Run;
use super::job::lock;
use crate::error::catch_panic;
use crate::{Error, Result, Stop};

/// Replicas take turns for this long, so that an interrupted run has draws from all of them. The clock decides
/// only who works when, never a result.
const SLICE: Duration = Duration::from_millis(40);

struct Queue {
    /// The runs that have not been let in, the largest last.
    pending: Vec<usize>,
    /// The replicas that can work, as (run, replica).
    ready: VecDeque<(usize, usize)>,
    /// Per run, and over all, the replicas that are ready or at work.
    busy: Vec<usize>,
    all_busy: usize,
}

impl Queue {
    fn add(&mut self, run: usize, replicas: &[usize]) {
        self.ready.extend(replicas.iter().map(|&replica| (run, replica)));
        self.busy[run] += replicas.len();
        self.all_busy += replicas.len();
    }
}

/// A stretch of work. Each of its tasks holds a copy, so the channel closes when the last one ends.
#[derive(Clone)]
pub(super) struct Shift {
    /// When all threads pause for a checkpoint.
    pub end: Option<Instant>,
    /// Takes the runs that have finished or failed.
    pub idle: Sender<usize>,
}

pub(super) struct Board<'a> {
    runs: &'a [Run<'a>],
    threads: usize,
    queue: Mutex<Queue>,
    pub stop: Stop,
    /// The error that stopped all work, and the first that ended only its own run.
    errors: Mutex<[Option<Error>; 2]>,
}

impl<'a> Board<'a> {
    pub fn new(runs: &'a [Run<'a>], threads: usize) -> Self {
        // Large runs go first, so that small ones fill the threads at the end.
        let mut pending: Vec<usize> = (0..runs.len()).rev().collect();
        pending.sort_by_key(|&run| runs[run].plan.model.size());
        let queue = Queue { pending, ready: VecDeque::new(), busy: vec![0; runs.len()], all_busy: 0 };
        Self { runs, threads, queue: queue.into(), stop: Stop::default(), errors: Mutex::default() }
    }

    /// Stops all work at an error. The first is kept, but a failed write outranks any other: the caller must not
    /// believe that the work was saved.
    pub fn insist(&self, result: Result<()>) {
        let Err(error) = result else { return };
        let kept = &mut lock(&self.errors)[0];
        let is_io = |error: &Error| matches!(error, Error::Io { .. });
        if kept.as_ref().is_none_or(|kept| is_io(&error) && !is_io(kept)) {
            *kept = Some(error);
        }
        self.stop.request();
    }

    pub fn is_done(&self) -> bool {
        let queue = lock(&self.queue);
        self.stop.check().is_err() || (queue.all_busy == 0 && queue.pending.is_empty())
    }

    /// The runs that are under way.
    pub fn active(&self) -> Vec<&'a Run<'a>> {
        self.runs.iter().zip(&lock(&self.queue).busy).filter(|pair| *pair.1 > 0).map(|pair| pair.0).collect()
    }

    pub fn outcome(self) -> Result<()> {
        let [general, own] = std::mem::take(&mut *lock(&self.errors));
        general.or(own).map_or(Ok(()), Err)
    }

    /// Spawns a task for each replica that can work.
    pub fn begin<'s>(&'s self, scope: &Scope<'s>, shift: &Shift) {
        self.spawn(scope, shift, &mut lock(&self.queue), 0);
    }

    /// Lets in further runs while threads would go idle. Then spawns tasks for the ready replicas, of which
    /// `served` have one already.
    fn spawn<'s>(&'s self, scope: &Scope<'s>, shift: &Shift, queue: &mut Queue, served: usize) {
        while queue.all_busy < self.threads
            && let Some(run) = queue.pending.pop()
        {
            queue.add(run, &self.runs[run].admit());
        }
        for _ in served..queue.ready.len() {
            let shift = shift.clone();
            scope.spawn(move |scope| self.take_turn(scope, &shift));
        }
    }

    /// Works on the replica that has waited longest, whichever task this is.
    fn take_turn<'s>(&'s self, scope: &Scope<'s>, shift: &Shift) {
        let Some((run, replica)) = lock(&self.queue).ready.pop_front() else { return };
        let deadline = Instant::now() + SLICE;
        let work = || match self.runs[run].failure() {
            None => {
                self.runs[run].work(replica, shift.end.map_or(deadline, |end| end.min(deadline)), &self.stop)
            }
            Some(_) => Ok(Vec::new()),
        };
        let ready = match self.stop.check().and_then(|()| catch_panic(work)) {
            Ok(ready) => ready,
            Err(error @ (Error::Invalid(_) | Error::Stuck(_) | Error::External(_))) => {
                lock(&self.runs[run].failure).get_or_insert(error.to_string());
                lock(&self.errors)[1].get_or_insert(error);
                Vec::new()
            }
            Err(error) => return self.insist(Err(error)),
        };
        let mut queue = lock(&self.queue);
        let served = queue.ready.len();
        queue.add(run, &ready);
        queue.busy[run] -= 1;
        queue.all_busy -= 1;
        if queue.busy[run] == 0 {
            // The receiver outlives every task.
            let _ = shift.idle.send(run);
        }
        if shift.end.is_none_or(|end| Instant::now() < end) {
            self.spawn(scope, shift, &mut queue, served);
        }
    }
}
