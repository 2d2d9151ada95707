//! One chain, run by hand.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::memory::ensure_fits;
use super::observable::Mark;
use super::replica::step;
use super::settings::{MOST_SWEEPS, resolve_seed};
use super::{Chain, Configuration, Layout, Model, Observable, Sampler};
use crate::error::ensure;
use crate::store::{At, Document, damaged, ensure_same, replace_beside};
use crate::{Counters, Result, Stop, Streams, json};

const FORMAT: &str = "nrmc simulation";

/// One chain that the caller advances and observes. It has the streams of a run's first replica.
///
/// ```
/// use std::sync::Arc;
/// use nrmc::{HardDisks, Simulation, Stop};
///
/// let stop = &Stop::default();
/// let mut simulation = Simulation::new(Arc::new(HardDisks::new(72, 0.5)?), None, Some(1), None, stop)?;
/// simulation.warm_up(100, stop)?;
/// simulation.run(1000, stop)?;
/// let (_, pressure) = simulation.observe(&"pressure".into(), stop)?;
/// assert!((pressure[0] - 2.6).abs() < 0.1);
/// # Ok::<(), nrmc::Error>(())
/// ```
pub struct Simulation {
    model: Arc<dyn Model>,
    sampler: Sampler,
    seed: u64,
    chain: Box<dyn Chain>,
    sweeps: u64,
    /// The totals when the latest call of `run` or `warm_up` began.
    mark: Mark,
    /// Whether an interruption left a sweep unfinished.
    paused: bool,
}

impl Simulation {
    /// Builds the chain, with settings guessed from the model. [`Simulation::warm_up`] tunes them.
    ///
    /// # Errors
    /// If the sampler or the configuration is refused, no start is found, or `stop` is requested.
    pub fn new(
        model: Arc<dyn Model>,
        sampler: Option<&Sampler>,
        seed: Option<u64>,
        initial: Option<&Configuration>,
        stop: &Stop,
    ) -> Result<Self> {
        let (sampler, seed) = (model.resolve(sampler)?, resolve_seed(seed)?);
        ensure_fits(model.chain_bytes(&sampler) as f64, "the chain", "take a smaller system")?;
        let initial = initial.map(|given| model.admit(given, stop)).transpose()?;
        let chain = model.chain(&sampler, initial.as_ref(), &Streams::new(seed, "", 0), stop)?;
        let mark = Mark::new(chain.as_ref(), 0);
        Ok(Self { model, sampler, seed, chain, sweeps: 0, mark, paused: false })
    }

    /// Advances by `sweeps` with the settings frozen.
    ///
    /// # Errors
    /// If the chain cannot go on, or `stop` is requested. The sweeps done so far stay done.
    pub fn run(&mut self, sweeps: u64, stop: &Stop) -> Result<()> {
        self.advance(sweeps, false, stop)
    }

    /// Advances by `sweeps` and tunes the sampler. What is observed right afterwards is not yet exact.
    ///
    /// # Errors
    /// As for [`Simulation::run`].
    pub fn warm_up(&mut self, sweeps: u64, stop: &Stop) -> Result<()> {
        self.advance(sweeps, true, stop)
    }

    fn advance(&mut self, sweeps: u64, tuning: bool, stop: &Stop) -> Result<()> {
        ensure!(sweeps <= MOST_SWEEPS, "sweeps must be at most 2^50, got {sweeps}");
        if sweeps > 0 {
            self.chain.clear_integrals();
            self.mark = Mark::new(self.chain.as_ref(), self.sweeps);
        }
        self.proceed(sweeps, if tuning { sweeps } else { 0 }, stop)
    }

    fn proceed(&mut self, sweeps: u64, warmup: u64, stop: &Stop) -> Result<()> {
        let (first, mut done) = (self.sweeps, 0);
        while done < sweeps || self.chain.is_tuning() {
            stop.check()?;
            self.paused = done < sweeps;
            step(self.chain.as_mut(), &mut done, sweeps, warmup)?;
            (self.sweeps, self.paused) = (first + done, done < sweeps);
        }
        Ok(())
    }

    /// Ends a sweep that was interrupted: only the end of a sweep is a fair draw.
    ///
    /// # Errors
    /// As for [`Simulation::run`].
    pub(crate) fn settle(&mut self, stop: &Stop) -> Result<()> {
        self.proceed(self.paused.into(), 0, stop)
    }

    /// Measures an observable. One that is an average, such as the pressure, covers the latest `run`.
    ///
    /// # Errors
    /// If the observable is refused, or `stop` is requested.
    pub fn observe(&mut self, request: &Observable, stop: &Stop) -> Result<(Layout, Vec<f64>)> {
        let (measurement, mut values) = (request.resolve(self.model.as_ref())?, Vec::new());
        self.settle(stop)?;
        measurement.take(self.chain.as_ref(), (&self.mark, self.sweeps), &mut values, stop)?;
        Ok((measurement.layout, values))
    }

    /// The current configuration.
    pub fn configuration(&self) -> Configuration {
        self.chain.configuration()
    }

    /// Continues from another configuration, with fresh lifting variables.
    ///
    /// # Errors
    /// If the model refuses it, or `stop` is requested.
    pub fn set_configuration(&mut self, configuration: &Configuration, stop: &Stop) -> Result<()> {
        self.replace_configuration(&self.model.admit(configuration, stop)?, stop)
    }

    /// The same for a configuration of finite energy in the form that a chain gives. A move must not be followed by the
    /// repairs that a start gets.
    pub(crate) fn replace_configuration(&mut self, configuration: &Configuration, stop: &Stop) -> Result<()> {
        self.settle(stop)?;
        self.chain.set_configuration(configuration);
        Ok(())
    }

    /// Continues with other random streams and fresh lifting variables, so that copies of one state part ways.
    ///
    /// # Errors
    /// If `stop` is requested.
    pub fn reseed(&mut self, seed: Option<u64>, stop: &Stop) -> Result<()> {
        self.settle(stop)?;
        self.seed = resolve_seed(seed)?;
        // Named by the sweep, so that a seed that was used before does not repeat its numbers.
        self.chain.reseed(&Streams::new(self.seed, &format!("sweep {}", self.sweeps), 0));
        Ok(())
    }

    /// Saves the whole state, with a `note` of the caller's own. A failure leaves an earlier file as it was.
    /// [`SavedSimulation`] reads it back.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: &Path, note: &[u8]) -> Result<()> {
        replace_beside(path, |temporary| self.write(File::create(temporary).at(path)?, note, path))
    }

    /// What [`Simulation::save`] would write.
    ///
    /// # Errors
    /// If the state cannot be encoded.
    pub fn to_bytes(&self, note: &[u8]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, note, Path::new("memory")).map(|()| bytes)
    }

    fn write(&self, out: impl Write, note: &[u8], path: &Path) -> Result<()> {
        let header = json!({"model": self.model.describe(), "sampler": self.sampler});
        let place = postcard::to_vec(&(self.seed, self.sweeps, &self.mark, self.paused))?;
        Document::write(out, FORMAT, &header, &[&place, &self.chain.save()?, note]).at(path)
    }

    /// The sampler, with the model's choices filled in.
    pub fn sampler(&self) -> Sampler {
        self.sampler
    }

    /// The seed in use.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Sweeps ended so far.
    pub fn sweeps(&self) -> u64 {
        self.sweeps
    }

    /// The work done so far.
    pub fn counters(&self) -> Counters {
        self.chain.counters()
    }

    /// The settings that warm-up adapts, by name.
    pub fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.chain.tuned()
    }

    /// The sampler's own figures on the latest `run` or `warm_up`, by name.
    pub fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        self.chain.diagnostics()
    }
}

/// A saved [`Simulation`] that was read and found whole. With its model, it continues where it stood.
pub struct SavedSimulation {
    document: Document,
    path: PathBuf,
}

impl SavedSimulation {
    /// Reads what [`Simulation::save`] wrote.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or is from a newer version.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { document: Document::read(path, FORMAT)?, path: path.to_owned() })
    }

    /// Reads what [`Simulation::to_bytes`] returned.
    ///
    /// # Errors
    /// If the bytes are damaged, or from a newer version.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let path = PathBuf::from("the saved simulation");
        Ok(Self { document: Document::parse(bytes, FORMAT, &path)?, path })
    }

    /// The note that it was saved with.
    pub fn note(&self) -> &[u8] {
        self.document.section(2)
    }

    /// The simulation.
    ///
    /// # Errors
    /// If `model` is not the one that it was saved with, or `stop` is requested.
    pub fn restore(&self, model: Arc<dyn Model>, stop: &Stop) -> Result<Simulation> {
        let Self { document, path } = self;
        ensure_same(&document.header, &json!({"model": model.describe()}), path)?;
        let sampler = serde_json::from_value(document.header["sampler"].clone())
            .map_err(|error| damaged(path, error))?;
        let (seed, sweeps, mark, paused) = postcard::from_bytes(document.section(0))?;
        let chain = model.restore(&sampler, document.section(1), stop)?;
        Ok(Simulation { model, sampler, seed, chain, sweeps, mark, paused })
    }
}
