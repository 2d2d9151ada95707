//! The count of a chain's work.

use serde::{Deserialize, Serialize};

/// Work done since a chain was built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Confirmed liftings and collisions, or accepted moves.
    pub events: u64,
    /// Flights, predictions or trial moves that were evaluated, whatever came of them.
    pub proposals: u64,
}

impl Counters {
    /// Books more work.
    #[inline(always)]
    pub fn add(&mut self, work: Self) {
        (self.events, self.proposals) = (self.events + work.events, self.proposals + work.proposals);
    }

    /// The work done since `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self { events: self.events - earlier.events, proposals: self.proposals - earlier.proposals }
    }
}
