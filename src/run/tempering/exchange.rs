//! The chain of a ladder: its rungs run apart, and then neighbours try to swap their configurations.
//!
//! Each swap is a Metropolis move on the product of the rungs' laws, so any schedule that ignores the state is exact.
//! With even and odd pairs in turn, a configuration keeps its direction along the ladder until a swap fails (Syed,
//! Bouchard-Côté, Deligiannidis and Doucet 2022).

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::after_format;
use crate::engine::thinning::exponential;
use crate::error::ensure;
use crate::run::thermal::thermal;
use crate::{
    Callback, Chain, Configuration, Counters, Error, Model, Random, ReplicaStats, Result, Stop, Streams,
};

const FORMAT: &str = "tempering 1";
/// The longest that a call works on, once each rung has spent its budget. It decides only where a pause falls.
const SLICE: Duration = Duration::from_millis(20);
/// Fewer moves than this between two swaps are not worth waking other threads for.
const LEAST_SHARED: u64 = 1 << 13;

pub struct Rules {
    pub models: Vec<Arc<dyn Model>>,
    /// Whether they differ in their temperatures alone.
    pub share_energy: bool,
    /// The sweeps between swaps.
    pub period: u64,
    /// Whether a coin chooses between even and odd pairs.
    pub reversible: bool,
    /// The ladders that run side by side. Threads beyond that number work inside them.
    pub ladders: usize,
}

impl Rules {
    pub fn temperature(&self, rung: usize) -> f64 {
        self.models[rung].thermal().map_or(f64::NAN, crate::Thermal::temperature)
    }

    /// The hot end, and the cold one.
    pub fn ends(&self) -> [usize; 2] {
        let last = self.models.len() - 1;
        if self.temperature(0) > self.temperature(last) { [0, last] } else { [last, 0] }
    }

    fn energy(&self, rung: usize, chain: &dyn Chain, stop: &Stop) -> Result<f64> {
        thermal(self.models[rung].as_ref(), "tempering")?.energy(&chain.configuration(), stop)
    }

    /// The energy of a rung's configuration: there, and on each of the rungs `to`.
    fn energies<const N: usize>(
        &self,
        (from, rung): (usize, &Rung),
        to: [usize; N],
        stop: &Stop,
    ) -> Result<(f64, [f64; N])> {
        let known = rung.1.energy.map_or_else(|| rung.0.energy(stop), |known| Ok(Some(known)))?;
        let own = known.map_or_else(|| self.energy(from, rung.0.as_ref(), stop), Ok)?;
        let mut others = [own; N];
        for (other, to) in others.iter_mut().zip(to).filter(|entry| entry.1 != from && !self.share_energy) {
            *other = self.energy(to, rung.0.as_ref(), stop)?;
        }
        Ok((own, others))
    }

    /// By how many kT the energy rises from one rung to another.
    fn work(&self, (from, own): (usize, f64), (to, there): (usize, f64)) -> f64 {
        there / self.temperature(to) - own / self.temperature(from)
    }
}

type Rung = (Box<dyn Chain>, Seat);

pub enum Probe {
    Own(usize, Arc<dyn Any + Send + Sync>),
    Function(usize, Callback),
    /// For each pair, the work of moving the lower rung's configuration up, and of moving the upper one's down.
    Works,
}

/// The end at which a configuration was last, once it has been at the hot one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Origin {
    #[default]
    Start,
    Hot,
    Cold,
}

/// A rung's share of the state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Seat {
    sweeps: u64,
    /// For the swap that is due, once they are known: the energy of its configuration here, and on its partner's rung.
    offer: Option<[f64; 2]>,
    /// The energy, from a swap until the chain moves on.
    energy: Option<f64>,
    origin: Origin,
    /// Since the totals were cleared: the swaps with the next rung, and the sum of their chances.
    swaps: [f64; 2],
    baseline: Counters,
    /// The CPU time that other threads have lent it, before that clearing and since.
    lent: [f64; 2],
}

#[derive(Debug, Serialize, Deserialize)]
struct State {
    random: Random,
    /// The sweeps that all rungs have ended.
    sweeps: u64,
    /// The lowest rung that has a partner above it in the next swaps.
    parity: usize,
    round_trips: u64,
}

pub struct Exchange {
    rules: Arc<Rules>,
    rungs: Vec<Rung>,
    state: State,
}

impl Exchange {
    pub fn new(rules: Arc<Rules>, chains: Vec<Box<dyn Chain>>, streams: &Streams) -> Self {
        let state = State { random: streams.open("swaps"), sweeps: 0, parity: 0, round_trips: 0 };
        let mut rungs: Vec<_> = chains.into_iter().map(|chain| (chain, Seat::default())).collect();
        rungs[rules.ends()[0]].1.origin = Origin::Hot;
        Self { rules, rungs, state }
    }

    pub fn restore(
        rules: Arc<Rules>,
        bytes: &[u8],
        restore: impl Fn(usize, &[u8]) -> Result<Box<dyn Chain>>,
    ) -> Result<Self> {
        let (state, saved): (State, Vec<(Vec<u8>, Seat)>) =
            postcard::from_bytes(after_format(FORMAT, bytes)?)?;
        ensure!(saved.len() == rules.models.len(), "the saved state is of {} rungs", saved.len());
        let rungs = saved.into_iter().enumerate().map(|(k, (chain, seat))| Ok((restore(k, &chain)?, seat)));
        Ok(Self { rungs: rungs.collect::<Result<_>>()?, rules, state })
    }

    /// Brings the rungs towards the sweep `target`, and if swaps follow it, finds their offers. Returns whether all arrived.
    fn run_apart(&mut self, target: u64, swaps: bool, budget: u64) -> Result<bool> {
        let (rules, parity, count) = (&*self.rules, self.state.parity, self.rungs.len());
        let deadline = Instant::now() + SLICE;
        let run = |k: usize, rung: &mut Rung| {
            let (chain, seat) = &mut *rung;
            while seat.sweeps < target || chain.is_tuning() {
                seat.energy = None;
                seat.sweeps += chain.advance(target.saturating_sub(seat.sweeps), budget)?;
                if (seat.sweeps < target || chain.is_tuning()) && Instant::now() >= deadline {
                    return Ok(false);
                }
            }
            let partner = if k % 2 == parity { k + 1 } else { k.wrapping_sub(1) };
            if swaps && partner < count && seat.offer.is_none() {
                let (own, [there]) = rules.energies((k, rung), [partner], &Stop::default())?;
                rung.1.offer = Some([own, there]);
            }
            Ok(true)
        };
        let (home, moves) =
            (rayon::current_thread_index(), (count * rules.models[0].size()) as u64 * rules.period);
        if home.is_none() || rayon::current_num_threads() <= rules.ladders || moves < LEAST_SHARED {
            let mut rungs = self.rungs.iter_mut().enumerate();
            return rungs.try_fold(true, |arrived, (k, rung)| Ok(arrived && run(k, rung)?));
        }
        let lend = |(k, rung): (usize, &mut Rung)| {
            let clock = (rayon::current_thread_index() != home).then(cpu_time::ThreadTime::now);
            let arrived = run(k, rung);
            rung.1.lent[1] += clock.map_or(0.0, |clock| clock.elapsed().as_secs_f64());
            arrived
        };
        self.rungs.par_iter_mut().enumerate().with_max_len(1).map(lend).try_reduce(|| true, |a, b| Ok(a && b))
    }

    fn swap(&mut self) {
        let (state, rules) = (&mut self.state, &self.rules);
        let pairs = self.rungs[state.parity..].as_chunks_mut().0.iter_mut();
        for (k, [(lower, below), (upper, above)]) in (state.parity..).step_by(2).zip(pairs) {
            let [up, down] =
                [&mut *below, &mut *above].map(|seat| seat.offer.take().expect("the rungs have arrived"));
            let rise = rules.work((k, up[0]), (k + 1, up[1])) + rules.work((k + 1, down[0]), (k, down[1]));
            (below.energy, above.energy) = (Some(up[0]), Some(down[0]));
            let chance = if rise.is_nan() { 0.0 } else { (-rise).exp().min(1.0) };
            below.swaps = [below.swaps[0] + 1.0, below.swaps[1] + chance];
            let mut configurations = [lower.configuration(), upper.configuration()];
            if rise < exponential(&mut state.random) {
                configurations.reverse();
                (below.energy, above.energy) = (Some(down[1]), Some(up[1]));
                std::mem::swap(&mut below.origin, &mut above.origin);
            }
            lower.set_configuration(&configurations[0]);
            upper.set_configuration(&configurations[1]);
        }
        state.parity =
            if self.rules.reversible { usize::from(state.random.random::<bool>()) } else { 1 - state.parity };
        let [hot, cold] = self.rules.ends();
        state.round_trips +=
            u64::from(std::mem::replace(&mut self.rungs[hot].1.origin, Origin::Hot) == Origin::Cold);
        if self.rungs[cold].1.origin == Origin::Hot {
            self.rungs[cold].1.origin = Origin::Cold;
        }
    }

    fn chains(&self) -> impl Iterator<Item = &dyn Chain> {
        self.rungs.iter().map(|rung| rung.0.as_ref())
    }
}

impl Chain for Exchange {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let to_swaps = self.rules.period - self.state.sweeps % self.rules.period;
        let (stretch, swaps) = (sweeps.min(to_swaps), sweeps >= to_swaps);
        if !self.run_apart(self.state.sweeps + stretch, swaps, budget)? {
            return Ok(0);
        }
        self.state.sweeps += stretch;
        if swaps {
            self.swap();
        }
        Ok(stretch)
    }

    fn tune(&mut self) {
        self.rungs.iter_mut().for_each(|rung| rung.0.tune());
    }

    fn is_tuning(&self) -> bool {
        self.chains().any(Chain::is_tuning)
    }

    fn is_warm(&self) -> bool {
        self.rungs.iter().all(|rung| rung.1.origin != Origin::Start)
    }

    fn parts(&self) -> Vec<ReplicaStats> {
        let report = |(chain, seat): &Rung| {
            let own = vec![
                ("swap_rate", seat.swaps[1] / seat.swaps[0]),
                ("round_trips", self.state.round_trips as f64),
            ];
            ReplicaStats {
                counters: chain.counters().since(seat.baseline),
                warmup_cpu_seconds: seat.lent[0],
                cpu_seconds: seat.lent[1],
                tuned: chain.tuned(),
                diagnostics: [own, chain.diagnostics()].concat(),
                parts: Vec::new(),
            }
        };
        self.rungs.iter().map(report).collect()
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn counters(&self) -> Counters {
        let mut all = Counters::default();
        self.chains().for_each(|chain| all.add(chain.counters()));
        all
    }

    /// The first of each rung, then the second of each, and so on.
    fn integrals(&self) -> Vec<f64> {
        let all: Vec<_> = self.chains().map(Chain::integrals).collect();
        let most = all.iter().map(Vec::len).fold(0, usize::max);
        (0..most).flat_map(|k| all.iter().map(move |own| own.get(k).copied().unwrap_or(0.0))).collect()
    }

    fn clear_integrals(&mut self) {
        self.state.round_trips = 0;
        for (chain, seat) in &mut self.rungs {
            chain.clear_integrals();
            (seat.swaps, seat.baseline, seat.lent) =
                ([0.0; 2], chain.counters(), [seat.lent[0] + seat.lent[1], 0.0]);
        }
    }

    fn observe(&self, probe: &dyn Any, out: &mut [f64], stop: &Stop) -> Result<()> {
        match probe.downcast_ref::<Probe>().ok_or_else(Error::foreign_probe)? {
            Probe::Own(rung, probe) => self.rungs[*rung].0.observe(probe.as_ref(), out, stop),
            Probe::Function(rung, callback) => callback(self.rungs[*rung].0.configuration(), out),
            Probe::Works => self.rungs.iter().enumerate().try_for_each(|(k, rung)| {
                let neighbors = [k.saturating_sub(1), (k + 1).min(self.rungs.len() - 1)];
                let (own, others) = self.rules.energies((k, rung), neighbors, stop)?;
                let works = [0, 1].map(|side| self.rules.work((k, own), (neighbors[side], others[side])));
                for (place, work) in [(2 * k).wrapping_sub(1), 2 * k].into_iter().zip(works) {
                    if let Some(out) = out.get_mut(place) {
                        *out = work;
                    }
                }
                Ok(())
            }),
        }
    }

    fn configuration(&self) -> Configuration {
        Configuration::stack(self.chains().map(Chain::configuration))
    }

    fn set_configuration(&mut self, stack: &Configuration) {
        for (k, (chain, seat)) in self.rungs.iter_mut().enumerate() {
            chain.set_configuration(&stack.part(k));
            seat.energy = None;
        }
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.random = streams.open("swaps");
        self.rungs.iter_mut().enumerate().for_each(|(k, rung)| rung.0.reseed(&streams.part(k)));
    }

    fn save(&self) -> Result<Vec<u8>> {
        let rungs =
            self.rungs.iter().map(|(chain, seat)| Ok((chain.save()?, seat))).collect::<Result<Vec<_>>>()?;
        Ok(postcard::to_vec(&(FORMAT, &self.state, rungs))?)
    }
}
