//! The [`Chain`] of a lattice gas.

use std::any::Any;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::ring::{Ring, Rule, activate};
use crate::engine::{Beginning, after_format};
use crate::error::ensure;
use crate::{Chain, Configuration, Counters, Error, Random, Result, Stop, Streams};

const FORMAT: &str = "lattice gas 1";
/// The steps that spend a unit of a budget.
const STEPS: u64 = 16;

pub enum Probe {
    Occupation,
    /// A mode, with its exponentials if the ring is small enough to keep them.
    StructureFactor(u64, Vec<[f64; 2]>),
}

#[derive(Serialize, Deserialize)]
struct State {
    ring: Ring,
    active: usize,
    random: Random,
    counters: Counters,
    /// The steps that the current sweep has had.
    done: u64,
}

pub struct GasChain<R> {
    rule: R,
    state: State,
}

pub fn places_of(occupation: &Configuration) -> Vec<i64> {
    occupation.values.iter().enumerate().filter(|site| *site.1 > 0.0).map(|site| site.0 as i64).collect()
}

impl<R: Rule> GasChain<R> {
    pub fn build(rule: R, (n, sites): (usize, usize), from: Beginning<i64>) -> Result<Box<dyn Chain>> {
        let state: State = match from {
            Beginning::Saved(state) => postcard::from_bytes(after_format(FORMAT, state)?)?,
            Beginning::Fresh(places, streams) => {
                let (ring, mut random) = (Ring { places, sites: sites as i64 }, streams.open("moves"));
                State {
                    active: activate(&ring, &mut random),
                    ring,
                    random,
                    counters: Counters::default(),
                    done: 0,
                }
            }
        };
        ensure!(state.ring.places.len() == n && state.active < n, "the saved state is not of {n} particles");
        Ok(Box::new(Self { rule, state }))
    }

    fn step(&mut self, steps: u64) {
        // Copies, which can stay in registers.
        let (rule, mut active, mut random) = (self.rule, self.state.active, self.state.random.clone());
        let (sites, places, mut hops) = (self.state.ring.sites, &mut self.state.ring.places[..], 0);
        for _ in 0..steps {
            let choice = rule.choose(places.len(), &mut random);
            hops += u64::from(rule.apply(places, sites, &mut active, choice));
        }
        self.state.counters.add(Counters { events: hops, proposals: steps });
        (self.state.active, self.state.random) = (active, random);
    }

    fn occupation(&self, out: &mut [f64]) {
        out.fill(0.0);
        self.state.ring.occupied().for_each(|site| out[site] = 1.0);
    }
}

impl<R: Rule> Chain for GasChain<R> {
    fn advance(&mut self, sweeps: u64, budget: u64) -> Result<u64> {
        let n = self.state.ring.places.len() as u64;
        let steps =
            sweeps.saturating_mul(n).saturating_sub(self.state.done).min(budget.saturating_mul(STEPS));
        if n == 1 {
            // A lone particle would be periodic, so it rests at half of its steps.
            for _ in 0..steps {
                let moves = self.state.random.random::<bool>();
                self.step(moves.into());
            }
        } else {
            self.step(steps);
        }
        let done = self.state.done + steps;
        self.state.done = done % n;
        Ok(done / n)
    }

    fn tune(&mut self) {}

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn counters(&self) -> Counters {
        self.state.counters
    }

    fn integrals(&self) -> Vec<f64> {
        Vec::new()
    }

    fn clear_integrals(&mut self) {}

    fn observe(&self, probe: &dyn Any, out: &mut [f64], _: &Stop) -> Result<()> {
        match probe.downcast_ref::<Probe>().ok_or_else(Error::foreign_probe)? {
            Probe::Occupation => self.occupation(out),
            Probe::StructureFactor(mode, waves) => out[0] = self.state.ring.structure_factor(*mode, waves),
        }
        Ok(())
    }

    fn configuration(&self) -> Configuration {
        let mut values = vec![0.0; self.state.ring.sites as usize];
        self.occupation(&mut values);
        Configuration { shape: vec![values.len()], values, sides: None }
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        let State { ring, active, random, .. } = &mut self.state;
        ring.places = places_of(configuration);
        *active = activate(ring, random);
    }

    fn reseed(&mut self, streams: &Streams) {
        let State { ring, active, random, .. } = &mut self.state;
        *random = streams.open("moves");
        *active = activate(ring, random);
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_vec(&(FORMAT, &self.state))?)
    }
}
