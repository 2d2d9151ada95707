//! How long sweeps and trial moves are, and whether a chain moves at all.

use serde::{Deserialize, Serialize};

use crate::{Counters, Error, Result};

/// The duration of a sweep that gives one event per particle, where `sweeps` of the duration `old` gave `work`.
///
/// The added events damp the noise of small systems, and allow for a sweep with none. Growth beyond the model's
/// `guess` is limited: where events come in bursts, a few quiet sweeps would otherwise make the next one endless.
pub fn retimed((old, guess): (f64, f64), n: usize, work: Counters, sweeps: u64) -> f64 {
    (old * (n as f64 * sweeps as f64 + 2.0) / (work.events as f64 + 2.0)).min(guess.max(3.0 * old))
}

/// Notices when events go on but time stands still, as in a ring of touching particles.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Watchdog {
    events: u64,
    path: f64,
}

impl Watchdog {
    /// Books `events`, during which all particles together flew about the distance `path`. `size` is the
    /// smallest length that matters.
    pub fn check(&mut self, size: f64, events: u64, path: f64) -> Result<()> {
        (self.events, self.path) = (self.events + events, self.path + path);
        if self.events < 1 << 20 {
            return Ok(());
        }
        if self.path / (self.events as f64) < 1e-11 * size {
            return Err(Error::Stuck(
                "the particles are jammed: so many touch that collisions go on while nothing moves. Leave a little \
                 room between them".to_owned(),
            ));
        }
        *self = Self::default();
        Ok(())
    }
}

/// The step of trial moves that brings their acceptance towards `target`, where the step `old` gave `work`. Growth
/// beyond the model's `guess` is limited.
pub fn restepped((old, guess): (f64, f64), target: f64, work: Counters) -> f64 {
    // Acceptance falls about exponentially with the step.
    let acceptance = (work.events as f64 + 1.0) / (work.proposals as f64 + 2.0);
    (old * (target.ln() / acceptance.ln()).max(0.25)).min((4.0 * old).max(guess))
}
