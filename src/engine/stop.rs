//! Cancellation of long work.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

type Condition = Box<dyn Fn() -> Result<()> + Send + Sync>;

/// What long computations poll to learn that they should return. `Stop::default()` lets them finish.
#[derive(Default)]
pub struct Stop {
    requested: AtomicBool,
    condition: Option<Condition>,
}

impl Stop {
    /// Stops the work with the error that `condition` returns. It is called often, on the working thread.
    pub fn when(condition: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self { requested: false.into(), condition: Some(Box::new(condition)) }
    }

    /// Asks the work to return, from any thread.
    pub fn request(&self) {
        self.requested.store(true, Ordering::Relaxed);
    }

    /// Polls.
    ///
    /// # Errors
    /// [`Error::Interrupted`] after a request, or the condition's own error.
    pub fn check(&self) -> Result<()> {
        if self.requested.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        self.condition.as_ref().map_or(Ok(()), |condition| condition())
    }

    /// Polls in one of every few rounds of a loop over particles.
    #[inline(always)]
    pub(crate) fn check_in_loop(&self, round: usize) -> Result<()> {
        if round.is_multiple_of(32) { self.check() } else { Ok(()) }
    }
}
