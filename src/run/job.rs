//! A run of one model: its replicas, and the legs on which they agree.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::replica::Replica;
use super::settings::resolve_seed;
use super::sink::{Memory, Sink};
use super::warmup::{Leg, Warmup};
use super::{
    Chain, Configuration, Cost, Dtype, Measurement, Model, Observable, Sampler, Series, Settings, Trace,
};
use crate::error::ensure;
use crate::{Result, Stop, Streams};

/// A panic is reported as an error, and the draws from before it are still good.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An observable as it is recorded.
pub(super) struct Column {
    pub name: String,
    pub every: u64,
    pub measurement: Measurement,
}

fn columns(model: &dyn Model, requests: &[Observable]) -> Result<Vec<Column>> {
    let column = |(k, request): (usize, &Observable)| {
        let name = request.name.clone();
        ensure!(requests[..k].iter().all(|earlier| earlier.name != name), "'{name}' is observed twice");
        Ok(Column { name, every: request.every, measurement: request.resolve(model)? })
    };
    requests.iter().enumerate().map(column).collect()
}

/// What is fixed before any work starts.
pub(super) struct Plan<'a> {
    pub model: &'a dyn Model,
    pub sampler: Sampler,
    pub key: String,
    pub seed: u64,
    pub draws: u64,
    pub columns: Vec<Column>,
    pub monitors: Vec<Column>,
    warmup: Warmup,
    initial: Vec<Configuration>,
}

impl Plan<'_> {
    pub fn build(&self, replica: usize, stop: &Stop) -> Result<Box<dyn Chain>> {
        let initial = self.initial.get(replica).or(self.initial.first());
        self.model.chain(&self.sampler, initial, &Streams::new(self.seed, &self.key, replica), stop)
    }
}

/// The legs decided so far, and the replicas that have finished the latest.
struct Itinerary {
    legs: Vec<Leg>,
    waiting: Vec<usize>,
}

/// One model's run, checked and ready for [`drive`](super::drive).
///
/// A run that was interrupted can be driven again, and ends with the same bits as an unbroken one.
pub struct Run<'a> {
    pub(super) plan: Plan<'a>,
    itinerary: Mutex<Itinerary>,
    replicas: Vec<Mutex<Replica>>,
    /// Sweeps ended by all replicas together, for the progress report.
    sweeps: AtomicU64,
}

impl<'a> Run<'a> {
    /// Checks the arguments and does no other work. `key` names the point of a scan, and selects its random
    /// streams; it is empty for a single run.
    ///
    /// # Errors
    /// If a setting, an observable, the sampler or an initial configuration is refused, or `stop` is
    /// requested.
    pub fn new(
        model: &'a dyn Model,
        sampler: Option<&Sampler>,
        key: &str,
        settings: &Settings,
        stop: &Stop,
    ) -> Result<Self> {
        settings.validate()?;
        let cheap = model.observables().into_iter().filter(|entry| entry.1 == Cost::Cheap);
        let requests =
            settings.observe.clone().unwrap_or_else(|| cheap.map(|entry| entry.0.into()).collect());
        let draws = settings.draws;
        for Observable { name, every, .. } in &requests {
            ensure!(
                *every <= draws,
                "'{name}' would never be recorded: every is {every} and draws is {draws}"
            );
        }
        let plan = Plan {
            model,
            sampler: model.resolve(sampler)?,
            key: key.to_owned(),
            seed: resolve_seed(settings.seed)?,
            draws,
            columns: columns(model, &requests)?,
            monitors: columns(model, &model.monitors())?,
            warmup: Warmup::new(settings.warmup, settings.interval, model.size()),
            initial: settings.initial.iter().map(|given| model.admit(given, stop)).collect::<Result<_>>()?,
        };
        let itinerary = Mutex::new(Itinerary { legs: vec![plan.warmup.first_leg()], waiting: Vec::new() });
        let replica = |index| Mutex::new(Replica::new(index, Box::new(Memory::default())));
        Ok(Self {
            plan,
            itinerary,
            replicas: (0..settings.replicas).map(replica).collect(),
            sweeps: 0.into(),
        })
    }

    /// The seed in use.
    pub fn seed(&self) -> u64 {
        self.plan.seed
    }

    pub(super) fn replicas(&self) -> usize {
        self.replicas.len()
    }

    /// The bytes of the trace, and of the chains while they run.
    pub(super) fn bytes(&self) -> (f64, f64) {
        let Plan { model, sampler, draws, columns, .. } = &self.plan;
        let values = columns.iter().map(|c| (draws / c.every) as f64 * c.measurement.layout.width() as f64);
        let replicas = self.replicas() as f64;
        // The last configurations stay with the trace, and joining the replicas copies one at a time.
        let trace = 8.0 * (values.sum::<f64>() * (replicas + 1.0) + 3.0 * model.size() as f64 * replicas);
        (trace, model.chain_bytes(sampler) as f64 * replicas)
    }

    /// The sweeps ended so far, and their final number once warm-up has decided it.
    pub(super) fn progress(&self) -> (u64, Option<f64>) {
        let leg = lock(&self.itinerary).legs.last().copied().filter(|leg| leg.pilot.is_none());
        let each = |leg: Leg| leg.start as f64 + leg.interval as f64 * self.plan.draws as f64;
        (self.sweeps.load(Ordering::Relaxed), leg.map(|leg| each(leg) * self.replicas() as f64))
    }

    /// The replicas to queue when the run is driven, for the first time or again.
    pub(super) fn admit(&self) -> Vec<usize> {
        lock(&self.itinerary).waiting.clear();
        (0..self.replicas()).collect()
    }

    /// Works on one replica until the deadline, and returns the replicas that can go on.
    pub(super) fn work(&self, index: usize, deadline: Instant, stop: &Stop) -> Result<Vec<usize>> {
        let mut replica = lock(&self.replicas[index]);
        let (number, before) = (replica.cursor.leg, replica.cursor.sweeps);
        let leg = lock(&self.itinerary).legs[number];
        let finished = replica.work(&self.plan, leg, deadline, stop);
        self.sweeps.fetch_add(replica.cursor.sweeps - before, Ordering::Relaxed);
        drop(replica);
        match (finished?, leg.pilot) {
            (false, _) => Ok(vec![index]),
            (true, None) => Ok(Vec::new()),
            (true, Some(_)) => self.arrive(index, leg),
        }
    }

    /// The last replica to finish a pilot leg decides the next one for all.
    fn arrive(&self, index: usize, leg: Leg) -> Result<Vec<usize>> {
        let mut itinerary = lock(&self.itinerary);
        itinerary.waiting.push(index);
        if itinerary.waiting.len() < self.replicas() {
            return Ok(Vec::new());
        }
        let mut pilots = vec![Vec::new(); self.plan.monitors.len()];
        for replica in &self.replicas {
            let cursor = &mut lock(replica).cursor;
            for (k, (pilot, monitor)) in pilots.iter_mut().zip(&self.plan.monitors).enumerate() {
                // One number a draw: the sum of the entries, or of their squared moduli.
                let (layout, values) = (&monitor.measurement.layout, cursor.pilot.take(k)?);
                let term = |&value: &f64| if layout.dtype == Dtype::Complex { value * value } else { value };
                pilot.extend(values.chunks(layout.width()).map(|draw| draw.iter().map(term).sum::<f64>()));
            }
            cursor.begin_next_leg();
        }
        itinerary.legs.push(self.plan.warmup.next_leg(leg, &pilots, self.replicas())?);
        Ok(std::mem::take(&mut itinerary.waiting))
    }

    /// The draws that every replica has reached.
    ///
    /// # Errors
    /// If the draws cannot be read back.
    pub fn into_trace(self) -> Result<Trace> {
        let leg = lock(&self.itinerary).legs.last().copied().filter(|leg| leg.pilot.is_none());
        let mut replicas: Vec<_> = self.replicas.iter().map(lock).collect();
        let draws = leg.and(replicas.iter().map(|replica| replica.cursor.drawn).min()).unwrap_or(0);
        let reports: Option<Vec<_>> = replicas.iter_mut().map(|replica| replica.report()).collect();
        let (stats, last) = reports.unwrap_or_default().into_iter().unzip();
        let mut series = Vec::new();
        for (k, Column { name, every, measurement }) in self.plan.columns.into_iter().enumerate() {
            let (layout, draws) = (measurement.layout, (draws / every) as usize);
            let (length, mut values) = (draws * layout.width(), replicas[0].sink.take(k)?);
            values.truncate(length);
            values.reserve_exact(length * (replicas.len() - 1));
            for replica in &mut replicas[1..] {
                values.extend_from_slice(&replica.sink.take(k)?[..length]);
            }
            series.push(Series { name, every, layout, draws, values });
        }
        Ok(Trace {
            series,
            replicas: replicas.len(),
            draws,
            seed: self.plan.seed,
            sampler: self.plan.sampler,
            warmup: leg.map(|leg| leg.start),
            interval: leg.map(|leg| leg.interval),
            stats,
            last,
        })
    }
}
