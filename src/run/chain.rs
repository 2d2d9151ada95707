//! The interface between a family's physics and everything that runs it.

use std::any::Any;

use super::ReplicaStats;
use crate::{Counters, Result, Stop, Streams};

/// A point of a model's state space, without lifting variables or caches.
#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    /// The entries in row-major order; for particles, their positions.
    pub values: Vec<f64>,
    /// The shape of `values`; for particles, `[n, dimension]`.
    pub shape: Vec<usize>,
    /// The sides of the box that it comes from, if there is one and it is known.
    pub sides: Option<Vec<f64>>,
}

impl Configuration {
    /// Configurations of one shape as one, along a new first axis.
    pub(crate) fn stack(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut stack = Self { values: Vec::new(), shape: vec![0], sides: None };
        for Self { values, shape, sides } in parts {
            stack.values.extend(values);
            (stack.shape, stack.sides) = ([&[stack.shape[0] + 1], &shape[..]].concat(), sides);
        }
        stack
    }

    /// One of those in a stack.
    pub(crate) fn part(&self, index: usize) -> Self {
        let width = self.values.len() / self.shape[0];
        let values = self.values[index * width..][..width].to_vec();
        Self { values, shape: self.shape[1..].to_vec(), sides: self.sides.clone() }
    }
}

/// One Markov chain: a model, a sampler and their state.
///
/// Time is counted in sweeps, of about one event or trial per particle. A sweep is a fixed stretch of the
/// process's own time, never a count of events, so the state at its end is a fair draw.
pub trait Chain: Send {
    /// Runs until `sweeps` sweeps have ended or about `budget` proposals are spent, and returns how many
    /// ended. A pause inside a sweep draws no random number and splits no flight, so the trajectory does not
    /// depend on how it is cut into calls.
    ///
    /// # Errors
    /// If the chain cannot go on.
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64>;

    /// Adapts the settings to the sweeps since the last call. Called between sweeps, in warm-up only.
    fn tune(&mut self);

    /// Whether `tune` has left work, such as trial moves, that `advance` does before anything else and even for no sweeps.
    fn is_tuning(&self) -> bool {
        false
    }

    /// Whether it has forgotten its start, as far as it can tell. Automatic warm-up waits for that.
    fn is_warm(&self) -> bool {
        true
    }

    /// If it is made of chains, what each has done since [`Chain::clear_integrals`]. The times are those on other threads.
    fn parts(&self) -> Vec<ReplicaStats> {
        Vec::new()
    }

    /// The settings that `tune` adapts, by name.
    fn tuned(&self) -> Vec<(&'static str, f64)>;

    /// Figures on how well the sampler has worked since [`Chain::clear_integrals`], by name.
    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// The work done so far.
    fn counters(&self) -> Counters;

    /// Running totals over ended sweeps, one for each [`Source::Average`](super::Source::Average).
    fn integrals(&self) -> Vec<f64>;

    /// Sets those totals to zero, so that huge ones from a far start do not cost later ones their digits.
    fn clear_integrals(&mut self);

    /// Evaluates the probe of a [`Source::Instant`](super::Source::Instant) from the chain's own model.
    /// Called between sweeps.
    ///
    /// # Errors
    /// If `stop` is requested, or the probe is not the model's.
    fn observe(&self, probe: &dyn Any, out: &mut [f64], stop: &Stop) -> Result<()>;

    /// The [energy](super::Thermal::energy) of the current configuration, if it has a faster way than its model.
    ///
    /// # Errors
    /// As for the model's.
    fn energy(&self, _stop: &Stop) -> Result<Option<f64>> {
        Ok(None)
    }

    /// The current configuration.
    fn configuration(&self) -> Configuration;

    /// Takes a configuration that [`Model::admit`](super::Model::admit) returned, rebuilds the caches and
    /// redraws the lifting variables. Tuned settings and running totals stay. Called between sweeps.
    ///
    /// It also winds the clocks of refreshment anew, and those must not depend on the state. So a move that can be
    /// rejected calls this either way.
    fn set_configuration(&mut self, configuration: &Configuration);

    /// Continues with other random streams and fresh lifting variables. Called between sweeps.
    fn reseed(&mut self, streams: &Streams);

    /// The whole state, at any pause. [`Model::restore`](super::Model::restore) takes it back.
    ///
    /// # Errors
    /// If it cannot be encoded.
    fn save(&self) -> Result<Vec<u8>>;
}
