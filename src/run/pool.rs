//! Threads for one call. Those of rayon's global pool do not survive a fork.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::settings::ensure_threads;
use crate::error::catch_panic;
use crate::{Error, Result, Stop};

/// How often the calling thread looks up from waiting.
pub(super) const POLL: Duration = Duration::from_millis(50);

pub(super) fn thread_count(threads: Option<usize>, tasks: usize) -> usize {
    threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)).min(tasks).max(1)
}

pub(super) fn thread_pool(threads: Option<usize>, tasks: usize) -> Result<rayon::ThreadPool> {
    ensure_threads(threads)?;
    let threads = thread_count(threads, tasks);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|error| Error::Internal(format!("cannot start {threads} threads: {error}")))
}

/// Tasks that all stop at the first error of any.
#[derive(Default)]
pub(crate) struct Team {
    pub stop: Stop,
    failure: OnceLock<Error>,
}

impl Team {
    /// Does one task. Its error is kept for [`teamwork`] to return, and another stands in for it here.
    pub fn task<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_panic(|| self.stop.check().and_then(|()| work())).map_err(|error| {
            let _ = self.failure.set(error);
            self.stop.request();
            Error::Interrupted
        })
    }
}

/// Does `work` in a pool for so many parallel `tasks`. Meanwhile the calling thread calls `poll`, whose error stops it.
pub(crate) fn teamwork<T: Send>(
    (threads, tasks): (Option<usize>, usize),
    mut poll: impl FnMut() -> Result<()>,
    work: impl FnOnce(&Team) -> Result<T> + Send,
) -> Result<T> {
    let (team, (sender, receiver)) = (Team::default(), mpsc::channel());
    let done = thread_pool(threads, tasks)?.in_place_scope(|scope| {
        let team = &team;
        scope.spawn(move |_| drop(sender.send(team.task(|| work(team)))));
        loop {
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => drop(team.task(&mut poll)),
                received => break received.unwrap_or(Err(Error::Interrupted)),
            }
        }
    });
    team.failure.into_inner().map_or(done, Err)
}
