//! What a model must tell the code that runs it.

use super::{Chain, Configuration, Cost, Measurement, Observable, Sampler, Thermal};
use crate::{Json, Result, Stop, Streams};

/// A distribution, its observables, and the chains that sample it.
pub trait Model: Send + Sync {
    /// What a checkpoint knows the model by: an object with its `name` and its arguments, in which a large array
    /// stands as its [`fingerprint`](crate::fingerprint).
    fn describe(&self) -> Json;

    /// The number of particles, spins or coordinates: the events in a sweep.
    fn size(&self) -> usize;

    /// The threads that one chain can keep busy.
    fn parts(&self) -> usize {
        1
    }

    /// Roughly the bytes that one chain holds.
    fn chain_bytes(&self, sampler: &Sampler) -> usize;

    /// The sampler with its open choices made, or the best one for `None`.
    ///
    /// # Errors
    /// If the sampler does not fit the model.
    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler>;

    /// The names of the observables. The cheap ones are recorded by default.
    fn observables(&self) -> Vec<(&str, Cost)>;

    /// How to measure one of [`Model::observables`] or [`Model::monitors`].
    ///
    /// # Errors
    /// If its settings are refused.
    fn measurement(&self, request: &Observable) -> Result<Measurement>;

    /// Cheap observables that show the slow modes. Warm-up and interval are chosen from them. They need not be among
    /// [`Model::observables`].
    fn monitors(&self) -> Vec<Observable>;

    /// The fewest sweeps between draws at which measuring the monitors and the default observables does not dominate.
    /// No automatic interval is shorter.
    fn least_interval(&self, _sampler: &Sampler) -> u64 {
        1
    }

    /// The sweeps after which automatic warm-up is first judged: a power of two, from 128.
    fn least_warmup(&self, _sampler: &Sampler) -> u64 {
        128
    }

    /// Checks a configuration from outside, and returns it in the form that a chain takes.
    ///
    /// # Errors
    /// If the model cannot be in that configuration, or `stop` is requested.
    fn admit(&self, configuration: &Configuration, stop: &Stop) -> Result<Configuration>;

    /// Builds a chain for a resolved sampler, from an admitted configuration or from a start of its own.
    ///
    /// # Errors
    /// If no start is found, or `stop` is requested.
    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        stop: &Stop,
    ) -> Result<Box<dyn Chain>>;

    /// The chain that [`Chain::save`] returned `state` for, with this model and resolved sampler.
    ///
    /// # Errors
    /// If the state is damaged or of another version, or `stop` is requested.
    fn restore(&self, sampler: &Sampler, state: &[u8], stop: &Stop) -> Result<Box<dyn Chain>>;

    /// The model's energy and temperature, if it has them. Hard particles do not.
    fn thermal(&self) -> Option<&dyn Thermal> {
        None
    }
}
