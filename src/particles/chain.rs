//! The [`Chain`] of soft particles: their cells, and one of the ways to move them.

use std::any::Any;
use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cells::Cells;
use super::event_chain::impulses;
use super::ewald::Totals;
use super::mesh::Mesh;
use super::molecules::Molecular;
use super::system::System;
use super::veto::{Library, Room, Tables, Tally, Tuning};
use super::visits::Plan;
use crate::space::observe::Geometric;
use crate::space::{Grid, Point, decode, encode};
use crate::{Chain, Configuration, Counters, Error, Random, Result, Stop, Streams};

/// What all chains of a model share.
#[derive(Debug)]
pub struct Shared<const D: usize> {
    pub system: System<D>,
    library: Library<D>,
    plan: OnceLock<Arc<Plan<D>>>,
}

impl<const D: usize> Shared<D> {
    pub fn new(system: System<D>) -> Self {
        Self { system, library: Library::default(), plan: OnceLock::new() }
    }

    /// That of molecular chains.
    pub fn plan(&self) -> Arc<Plan<D>> {
        self.plan.get_or_init(|| Arc::new(Plan::new(&self.system))).clone()
    }

    /// The tables for a tuning, and scratch space. Puts the cells on their mesh.
    pub fn scanner(&self, tuning: Tuning, cells: &mut Cells<D>) -> (Arc<Tables<D>>, Room<D>) {
        let tables = self.library.get(&self.system, tuning);
        cells.remesh(&self.system, tables.mesh);
        (tables, Room::default())
    }

    pub fn totals(&self, points: Vec<Point<D>>, stop: &Stop) -> Result<Totals> {
        let cells = Cells::new(&self.system, Mesh::new(&self.system, 0), points);
        self.system.ewald().totals(&self.system, &cells, stop)
    }
}

/// What every sampler changes as it goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ledger {
    pub random: Random,
    pub counters: Counters,
    /// Of the sweep that is under way.
    pub tally: Tally,
}

/// A sampler's own state and its move rule.
pub trait Motion<const D: usize>: Send + Serialize + DeserializeOwned {
    /// The name and version of the saved state. It is positional, so any change to the fields needs a new one.
    const FORMAT: &'static str;
    /// What it keeps at hand, and can make again from its state and the cells.
    type Cache: Send;

    /// Also puts the cells on the mesh that it needs.
    fn cache(&self, shared: &Shared<D>, cells: &mut Cells<D>, stop: &Stop) -> Result<Self::Cache>;

    /// Draws the lifting variables afresh, between sweeps.
    fn restart(&mut self, _system: &System<D>, _random: &mut Random) {}

    /// Works until the sweep ends, and returns the impulses' share of beta P V / N in it, or zero if it sees none; or
    /// pauses once the ledger's proposals reach `pause`.
    fn sweep(
        &mut self,
        world: (&System<D>, &mut Cells<D>),
        cache: &mut Self::Cache,
        ledger: &mut Ledger,
        pause: u64,
    ) -> Result<Option<f64>>;

    /// Adapts to the work done in the last `sweeps` sweeps.
    fn tune(&mut self, system: &System<D>, cells: &Cells<D>, work: Counters, sweeps: u64);

    fn tuned(&self) -> Vec<(&'static str, f64)>;

    fn diagnostics(tally: Tally) -> Vec<(&'static str, f64)> {
        tally.diagnostics()
    }

    /// If its sweeps see no impulses: about the free path of an event chain that is to measure them.
    fn probe_path(&self) -> Option<f64>;
}

#[derive(Clone, Debug)]
pub enum Probe<const D: usize> {
    Energy,
    /// Without the impulses that the sweeps report.
    Pressure,
    ReactionCoordinate,
    Geometric(Geometric<D>),
    Molecular(Molecular),
}

#[derive(Debug, Serialize, Deserialize)]
struct State<M> {
    motion: M,
    ledger: Ledger,
    /// The sums of the impulses' pressure and of the tallies, over the sweeps that ended since they were cleared.
    pressure_integral: f64,
    tally: Tally,
    /// The counters at the last tuning, and the sweeps since.
    tuning: (Counters, u64),
}

pub struct SoftChain<const D: usize, M: Motion<D>> {
    shared: Arc<Shared<D>>,
    cells: Cells<D>,
    state: State<M>,
    /// Made by the next sweep if there is none.
    cache: Option<M::Cache>,
    /// Of the current configuration, so that energy and pressure take one sum.
    totals: OnceCell<Totals>,
}

impl<const D: usize, M: Motion<D>> SoftChain<D, M> {
    pub fn new(shared: Arc<Shared<D>>, mut cells: Cells<D>, mut motion: M, mut random: Random) -> Self {
        cells.wraps = shared.system.topology.wraps(&cells.space, &cells.points);
        motion.restart(&shared.system, &mut random);
        let ledger = Ledger { random, counters: Counters::default(), tally: Tally::default() };
        let state = State {
            motion,
            ledger,
            pressure_integral: 0.0,
            tally: Tally::default(),
            tuning: Default::default(),
        };
        Self { shared, cells, state, cache: None, totals: OnceCell::new() }
    }

    pub fn restore(shared: Arc<Shared<D>>, bytes: &[u8], stop: &Stop) -> Result<Self> {
        let system = &shared.system;
        let (points, wraps, state): (_, _, State<M>) = decode(M::FORMAT, system.n, bytes)?;
        let mut cells = Cells::new(system, Mesh::new(system, 0), points);
        cells.wraps = wraps;
        let cache = Some(state.motion.cache(&shared, &mut cells, stop)?);
        Ok(Self { shared, cells, state, cache, totals: OnceCell::new() })
    }

    fn totals(&self, stop: &Stop) -> Result<Totals> {
        if let Some(&totals) = self.totals.get() {
            return Ok(totals);
        }
        self.shared.totals(self.cells.points.clone(), stop).map(|totals| *self.totals.get_or_init(|| totals))
    }
}

impl<const D: usize, M: Motion<D>> Chain for SoftChain<D, M> {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let (State { motion, ledger, pressure_integral, tally, tuning }, system) =
            (&mut self.state, &self.shared.system);
        let cache = match &mut self.cache {
            Some(cache) => cache,
            none => none.insert(motion.cache(&self.shared, &mut self.cells, &Stop::default())?),
        };
        self.totals.take();
        let pause = ledger.counters.proposals.saturating_add(budget);
        for ended in 0..sweeps {
            match motion.sweep((system, &mut self.cells), cache, ledger, pause)? {
                Some(excess) => *pressure_integral += system.ideal_pressure() * excess,
                None => return Ok(ended),
            }
            tally.absorb(&mut ledger.tally);
            tuning.1 += 1;
        }
        Ok(sweeps)
    }

    fn tune(&mut self) {
        let State { motion, ledger, tuning, .. } = &mut self.state;
        motion.tune(&self.shared.system, &self.cells, ledger.counters.since(tuning.0), tuning.1);
        (*tuning, self.cache) = ((ledger.counters, 0), None);
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        self.state.motion.tuned()
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        M::diagnostics(self.state.tally)
    }

    fn counters(&self) -> Counters {
        self.state.ledger.counters
    }

    fn integrals(&self) -> Vec<f64> {
        vec![self.state.pressure_integral]
    }

    fn clear_integrals(&mut self) {
        (self.state.pressure_integral, self.state.tally) = Default::default();
    }

    fn observe(&self, probe: &dyn Any, out: &mut [f64], stop: &Stop) -> Result<()> {
        let (system, probe) = (&self.shared.system, probe.downcast_ref::<Probe<D>>());
        match probe.ok_or_else(Error::foreign_probe)? {
            Probe::Energy => out[0] = self.totals(stop)?.energy,
            Probe::Pressure => {
                let mut excess = system.beta * self.totals(stop)?.virial / (D * system.n) as f64;
                if let Some(path) = self.state.motion.probe_path().filter(|_| system.has_jumps()) {
                    // Far along the chain's own stream, where the chain never gets.
                    let mut random = self.state.ledger.random.clone();
                    random.jump();
                    excess += impulses(&self.shared, self.cells.clone(), path, random, stop)?;
                }
                out[0] = system.ideal_pressure() * (1.0 + excess);
            }
            Probe::ReactionCoordinate => {
                let tether = system.topology.tether().ok_or_else(Error::foreign_probe)?;
                out[0] = tether.coordinate(&tether.corners(&system.space, &self.cells.points)).0;
            }
            Probe::Molecular(molecular) => molecular.measure(system, &self.cells.points, out),
            Probe::Geometric(geometric) => {
                let sizes = (system.spacing.min(system.space.sides().min()) / 2.0, 0.8 * system.spacing);
                let grid = Grid::new(system.space, self.cells.points.clone(), sizes, |_| 0);
                geometric.measure(&grid, &self.cells.wraps, out, stop)?;
            }
        }
        Ok(())
    }

    fn energy(&self, stop: &Stop) -> Result<Option<f64>> {
        Ok(Some(self.totals(stop)?.energy))
    }

    fn configuration(&self) -> Configuration {
        self.cells.space.configuration(self.cells.points.iter().copied())
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        let system = &self.shared.system;
        self.cells = Cells::new(system, self.cells.mesh, system.space.points(&configuration.values));
        self.cells.wraps = system.topology.wraps(&system.space, &self.cells.points);
        (self.cache, self.totals) = Default::default();
        self.state.motion.restart(system, &mut self.state.ledger.random);
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.ledger.random = streams.open("moves");
        self.state.motion.restart(&self.shared.system, &mut self.state.ledger.random);
    }

    fn save(&self) -> Result<Vec<u8>> {
        encode(M::FORMAT, &self.cells.points, &self.cells.wraps, &self.state)
    }
}
