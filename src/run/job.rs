//! A run of one model: its replicas, and the legs on which they agree.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::plan::{Column, Plan};
use super::replica::Replica;
use super::shelf::Shelf;
use super::sink::{self, DrawFile};
use super::warmup::Leg;
use super::{Dtype, Model, Sampler, Series, Settings, Trace};
use crate::store::Lock;
use crate::{Result, Stop};

/// A panic is reported as an error, and the draws from before it are still good.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The legs decided so far, and the replicas that have finished the latest.
struct Itinerary {
    legs: Vec<Leg>,
    waiting: Vec<usize>,
}

/// A run's hold on its files. It is taken only while the run is under way, so a scan keeps few open.
#[derive(Default)]
struct Hold {
    lock: Option<Lock>,
    loaded: bool,
}

/// One model's run, checked and ready for [`drive`](super::drive).
///
/// A run that was interrupted can be driven again, and ends with the same bits as an unbroken one.
pub struct Run<'a> {
    pub(super) plan: Plan<'a>,
    pub(super) shelf: Option<Shelf>,
    /// Why it dropped out of the latest `drive`.
    pub(super) failure: Mutex<Option<String>>,
    hold: Mutex<Hold>,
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
        let plan = Plan::new(model, sampler, key, settings, stop)?;
        let replica = |index| Mutex::new(Replica::new(index, plan.columns.len()));
        Ok(Self {
            itinerary: Mutex::new(Itinerary { legs: vec![plan.warmup.first_leg()], waiting: Vec::new() }),
            replicas: (0..plan.replicas).map(replica).collect(),
            plan,
            shelf: None,
            failure: Mutex::default(),
            hold: Mutex::default(),
            sweeps: 0.into(),
        })
    }

    /// The seed in use.
    pub fn seed(&self) -> u64 {
        self.plan.seed
    }

    /// Why this run failed in the latest [`drive`](super::drive), if it did.
    pub fn failure(&self) -> Option<String> {
        lock(&self.failure).clone()
    }

    pub(super) fn shelve(&mut self, folder: &Path, memory: f64) {
        self.shelf = Some(Shelf::new(folder, &self.plan, memory));
    }

    fn file(&self, column: usize) -> Option<&DrawFile> {
        self.shelf.as_ref().map(|shelf| &shelf.files[column])
    }

    /// The bytes that the trace takes in memory, and that the chains take while they run.
    pub(super) fn bytes(&self) -> (f64, f64) {
        let (Plan { model, sampler, columns, .. }, replicas) = (&self.plan, self.plan.replicas as f64);
        let held = (0..columns.len()).filter(|&k| self.file(k).is_none_or(|file| !file.mapped));
        // The last configurations stay with the trace, and joining the replicas copies one at a time.
        let draws = held.map(|k| self.plan.bytes(&columns[k])).sum::<f64>() * (1.0 + replicas.recip());
        // A chain is in memory twice while it is saved.
        let copies = if self.shelf.is_some() { 2.0 } else { 1.0 };
        (draws + 24.0 * model.size() as f64 * replicas, model.chain_bytes(sampler) as f64 * replicas * copies)
    }

    /// The leg that takes the draws, once warm-up has decided it.
    fn last_leg(&self) -> Option<Leg> {
        lock(&self.itinerary).legs.last().copied().filter(|leg| leg.pilot.is_none())
    }

    /// The sweeps ended so far, and their final number once warm-up has decided it.
    pub(super) fn progress(&self) -> (u64, Option<f64>) {
        let each = |leg: Leg| leg.start as f64 + leg.interval as f64 * self.plan.draws as f64;
        (
            self.sweeps.load(Ordering::Relaxed),
            self.last_leg().map(|leg| each(leg) * self.plan.replicas as f64),
        )
    }

    /// The replicas to queue when the run is driven, for the first time or again.
    pub(super) fn admit(&self) -> Vec<usize> {
        lock(&self.itinerary).waiting.clear();
        *lock(&self.failure) = None;
        (0..self.plan.replicas).collect()
    }

    /// Takes hold of the run's files, and the first time loads what they hold.
    fn open(&self, shelf: &Shelf) -> Result<()> {
        let mut hold = lock(&self.hold);
        if hold.lock.is_some() {
            return Ok(());
        }
        let taken = shelf.lock()?;
        if !hold.loaded {
            if let Some(mut saved) = shelf.load(&self.plan)? {
                for (index, (cursor, tapes)) in std::mem::take(&mut saved.replicas).into_iter().enumerate() {
                    self.sweeps.fetch_add(cursor.sweeps, Ordering::Relaxed);
                    lock(&self.replicas[index]).resume(cursor, tapes, saved.chain(index), &shelf.files);
                }
                lock(&self.itinerary).legs = saved.legs;
            } else if shelf.files_draws(&self.plan) {
                // A state comes first, so that draws without one are a sign of damage.
                self.write(shelf)?;
            }
        }
        *hold = Hold { lock: Some(taken), loaded: true };
        Ok(())
    }

    fn write(&self, shelf: &Shelf) -> Result<()> {
        let legs = lock(&self.itinerary).legs.clone();
        let mut guards: Vec<_> = self.replicas.iter().map(lock).collect();
        let mut replicas: Vec<&mut Replica> = guards.iter_mut().map(|guard| &mut **guard).collect();
        shelf.save(&self.plan, &legs, &mut replicas)?;
        for replica in replicas {
            replica.unsaved = false;
        }
        Ok(())
    }

    /// Saves what is new, while no replica is at work. A chain that failed in mid-step is not fit to replace the
    /// last good state.
    pub(super) fn save(&self) -> Result<()> {
        let Some(shelf) = self.shelf.as_ref().filter(|_| lock(&self.hold).lock.is_some()) else {
            return Ok(());
        };
        let sound = self.replicas.iter().all(|replica| !replica.is_poisoned() && !lock(replica).broken);
        if sound && self.replicas.iter().any(|replica| lock(replica).unsaved) {
            self.write(shelf)
        } else {
            Ok(())
        }
    }

    /// Saves, and lets go of the files and of the states of finished chains.
    pub(super) fn close(&self) -> Result<()> {
        self.save()?;
        lock(&self.hold).lock = None;
        if self.replicas.iter().all(|replica| lock(replica).is_finished()) {
            for replica in &self.replicas {
                lock(replica).stored = None;
            }
        }
        Ok(())
    }

    /// Works on one replica until the deadline, and returns the replicas that can go on.
    pub(super) fn work(&self, index: usize, deadline: Instant, stop: &Stop) -> Result<Vec<usize>> {
        self.shelf.as_ref().map_or(Ok(()), |shelf| self.open(shelf))?;
        let number = lock(&self.replicas[index]).cursor.leg;
        let leg = lock(&self.itinerary).legs[number];
        let mut replica = lock(&self.replicas[index]);
        let (before, files) = (replica.cursor.sweeps, self.shelf.as_ref().map(|shelf| &shelf.files[..]));
        let finished = replica.work((&self.plan, files), leg, deadline, stop);
        self.sweeps.fetch_add(replica.cursor.sweeps - before, Ordering::Relaxed);
        drop(replica);
        match (finished?, leg.pilot) {
            (false, _) => Ok(vec![index]),
            (true, None) => Ok(Vec::new()),
            (true, Some(_)) => self.arrive(index, leg),
        }
    }

    /// For each monitor, the draws of the latest pilot leg.
    fn pilots(&self) -> Vec<Vec<f64>> {
        let mut pilots = vec![Vec::new(); self.plan.monitors.len()];
        for replica in &self.replicas {
            let cursor = &lock(replica).cursor;
            for ((pilot, monitor), tape) in pilots.iter_mut().zip(&self.plan.monitors).zip(&cursor.pilot) {
                // One number a draw: the sum of the entries, or of their squared moduli.
                let layout = &monitor.measurement.layout;
                let term = |&value: &f64| if layout.dtype == Dtype::Complex { value * value } else { value };
                pilot.extend(tape.held.chunks(layout.width()).map(|draw| draw.iter().map(term).sum::<f64>()));
            }
        }
        pilots
    }

    /// The last replica to finish a pilot leg decides the next one for all.
    fn arrive(&self, index: usize, leg: Leg) -> Result<Vec<usize>> {
        let mut itinerary = lock(&self.itinerary);
        itinerary.waiting.push(index);
        if itinerary.waiting.len() < self.plan.replicas {
            return Ok(Vec::new());
        }
        let is_warm = self.replicas.iter().all(|replica| lock(replica).is_warm());
        itinerary.legs.push(self.plan.warmup.next_leg(leg, (&self.pilots(), is_warm), self.plan.replicas)?);
        for replica in &self.replicas {
            lock(replica).cursor.begin_next_leg();
        }
        Ok(std::mem::take(&mut itinerary.waiting))
    }

    /// The draws that every replica has reached.
    ///
    /// # Errors
    /// If the draws cannot be read back.
    pub fn into_trace(self) -> Result<Trace> {
        let (leg, pilots) = (self.last_leg(), self.pilots());
        let pilot_leg = leg.and(lock(&self.itinerary).legs.iter().rev().nth(1).copied());
        let mut replicas: Vec<_> = self.replicas.iter().map(lock).collect();
        let mut draws = if leg.is_some() { self.plan.draws } else { 0 };
        for replica in &replicas {
            draws = draws.min(replica.cursor.drawn);
            // A mapped file lacks the latest draws only if the last save failed.
            for (k, tape) in replica.tapes.iter().enumerate() {
                if self.file(k).is_some_and(|file| file.mapped) && !tape.held.is_empty() {
                    draws = draws.min(tape.filed * self.plan.columns[k].request.every);
                }
            }
        }
        let sweeps = draws * leg.map_or(0, |leg| leg.interval);
        let doubt =
            pilot_leg.map_or(Ok(None), |leg| self.plan.warmup.doubt(leg, &pilots, replicas.len(), sweeps))?;
        let reports: Option<Vec<_>> = replicas.iter_mut().map(|replica| replica.report()).collect();
        let (stats, last) = reports.unwrap_or_default().into_iter().unzip();
        let mut series = Vec::new();
        for (k, Column { request, measurement }) in self.plan.columns.iter().enumerate() {
            let (layout, draws) = (measurement.layout.clone(), (draws / request.every) as usize);
            let tapes: Vec<_> =
                replicas.iter_mut().map(|replica| std::mem::take(&mut replica.tapes[k])).collect();
            let values = match self.file(k) {
                Some(file) => file.collect(&tapes, draws)?,
                None => sink::join(tapes, draws * layout.width())?,
            };
            let (name, every) = (request.name.clone(), request.every);
            series.push(Series { name, every, layout, replicas: replicas.len(), draws, values });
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
            doubts: doubt.into_iter().collect(),
        })
    }
}
