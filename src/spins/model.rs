//! The public model.

use std::sync::Arc;

use super::bias::{Tether, Total};
use super::chain::{Motion, SpinChain, configuration_of, shape_of, spins_of};
use super::clock::{Ticks, forecast};
use super::clusters::{SwendsenWang, Wolff};
use super::couplings::Couplings;
use super::event_chain::Turns;
use super::local::{Local, unit};
use super::observe::{Probe, energy, energy_cost};
use super::system::System;
use crate::engine::{Beginning, Vector};
use crate::error::{ensure, ensure_positive};
use crate::{
    Along, Bias, Chain, Clusters, Configuration, Cost, Domain, EventChain, Json, Measurement, Metropolis,
    Model, Observable, Result, Sampler, Source, Stop, Streams, Thermal, json,
};

/// With up to this many partners for each spin, couplings count as short-ranged.
const SHORT: f64 = 32.0;
/// The nanoseconds, roughly, that a sweep takes for each spin.
const SWEEP_COST: f64 = 10.0;
/// The sweeps of reflections that follow one of trials, unless the user says.
const REFLECTIONS: u32 = 4;

/// Unit vectors of `K` components, with the energy -sum over i < j of `J_ij S_i . S_j`, less the field times the sum of
/// the first components.
///
/// ```
/// use nrmc::{Couplings, Ising, LatticeOptions, Settings, sample};
///
/// let square = Couplings::nearest_neighbor(&[16, 16], LatticeOptions::default())?;
/// let critical = Ising::new(square, 2.0 / (1.0 + 2f64.sqrt()).ln(), 0.0)?;
/// let energy = sample(&critical, None, &Settings { seed: Some(1), ..Settings::default() })?.estimate("energy")?;
/// assert!((energy.mean - 256.0 * -1.453065).abs() < 4.0 * energy.error && energy.error < 2.0);
/// # Ok::<(), nrmc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Spins<const K: usize> {
    couplings: Couplings,
    temperature: f64,
    system: Arc<System>,
}

/// Spins that are +1 or -1.
pub type Ising = Spins<1>;
/// Spins in a plane.
pub type XY = Spins<2>;
/// Spins in space.
pub type Heisenberg = Spins<3>;

impl<const K: usize> Spins<K> {
    const NAME: &'static str = ["Ising", "XY", "Heisenberg"][K - 1];

    /// The temperature is in units of energy.
    ///
    /// # Errors
    /// If the temperature is not positive, or the field is not finite.
    pub fn new(couplings: Couplings, temperature: f64, field: f64) -> Result<Self> {
        Self::tethered(couplings, temperature, field, None)
    }

    fn tethered(couplings: Couplings, temperature: f64, field: f64, tether: Option<Tether>) -> Result<Self> {
        ensure_positive("temperature", temperature)?;
        ensure!(field.abs() <= 1e100, "field must be a finite number below 1e100, got {field}");
        ensure!(
            (1e-100..=1e100).contains(&temperature),
            "temperature must lie between 1e-100 and 1e100, got {temperature:e}"
        );
        let system = System::new(couplings.graph.clone(), temperature, field, tether);
        Ok(Self { couplings, temperature, system: Arc::new(system) })
    }

    pub(crate) fn system(&self) -> &System {
        &self.system
    }

    fn best_sampler(&self) -> Sampler {
        let (system, graph) = (&*self.system, &self.system.graph);
        // A field holds clusters back, unless it lies along the only axis and agrees with all couplings.
        let has_clusters =
            if system.field == 0.0 { !graph.is_frustrated() } else { K == 1 && graph.is_ferromagnetic() };
        // A field this strong leaves one phase, with correlations of a few sites, and then flips are cheaper.
        let pull = system.beta * system.field.abs();
        let is_pinned = graph.lattice().is_some()
            && graph.mean_degree() <= SHORT
            && pull > 0.05_f64.max(20.0 / system.n as f64);
        // Well above the mean-field transition, clusters are single spins, which a trial turns further than a mirror.
        let is_hot = K > 1 && system.beta * system.strongest < 0.6 * K as f64;
        if is_hot {
            Sampler::Clock { box_size: None }
        } else if has_clusters && system.tether.is_none() && !is_pinned {
            Sampler::Cluster { variant: None }
        } else if graph.mean_degree() > SHORT && forecast::<K>(system).1 < graph.mean_degree() / 4.0 {
            Sampler::Clock { box_size: None }
        } else if K == 1 {
            Sampler::Metropolis(Metropolis::default())
        } else {
            Sampler::Overrelaxation { reflections: None }
        }
    }

    fn sweep_cost(&self, sampler: &Sampler) -> f64 {
        let all_couplings = matches!(sampler, Sampler::Metropolis(_) | Sampler::Overrelaxation { .. });
        SWEEP_COST + if all_couplings { self.system.graph.mean_degree() } else { 0.0 }
    }

    fn assemble(&self, sampler: &Sampler, from: Beginning<Vector<K>>) -> Result<Box<dyn Chain>> {
        let system = &*self.system;
        match self.resolve(Some(sampler))? {
            Sampler::Metropolis(Metropolis { step }) => self.boxed(from, || Local::new(system, step, 0)),
            Sampler::Overrelaxation { reflections } => {
                self.boxed(from, || Local::new(system, None, reflections.unwrap_or(REFLECTIONS)))
            }
            Sampler::Clock { box_size } => self.boxed(from, || Ticks::new::<K>(system, box_size)),
            Sampler::Cluster { variant: Some(Clusters::SwendsenWang) } => {
                self.boxed(from, SwendsenWang::default)
            }
            Sampler::Cluster { .. } => self.boxed(from, Wolff::default),
            Sampler::EventChain(settings) if K > 1 => self.boxed(from, || Turns::new(system, settings)),
            _ => unreachable!("`resolve` refuses the others"),
        }
    }

    fn boxed<M: Motion<K> + 'static>(
        &self,
        from: Beginning<Vector<K>>,
        motion: impl FnOnce() -> M,
    ) -> Result<Box<dyn Chain>> {
        let system = self.system.clone();
        Ok(Box::new(match from {
            Beginning::Fresh(spins, streams) => {
                SpinChain::new(system, spins, motion(), streams.open("moves"))
            }
            Beginning::Saved(state) => SpinChain::restore(system, state)?,
        }))
    }

    /// A ferromagnet starts ordered, since order melts faster than walls and vortices heal. All else starts at random.
    fn start(&self, streams: &Streams) -> Vec<Vector<K>> {
        let (system, mut random) = (&self.system, streams.open("start"));
        let spin = |vector: Vector<K>| if K == 1 { Vector(vector.0.map(f64::signum)) } else { unit(vector) };
        if !system.graph.is_ferromagnetic() {
            return (0..system.n).map(|_| spin(Vector::maxwell(&mut random))).collect();
        }
        // Replicas point up and down in turn, so that they disagree if they cannot turn over. Only a field whose
        // energy for the whole is well above the temperature overrides that.
        let (mut direction, pull) =
            (Vector::<K>::maxwell(&mut random), system.beta * system.field * system.n as f64);
        direction[0] =
            if streams.replica().is_multiple_of(2) { 1.0 } else { -1.0 } + pull.clamp(-1e8, 1e8) / 4.0;
        vec![spin(direction + Vector::along(0, 1e-9)); system.n]
    }

    /// The spins of a configuration: in a row or in the lattice's shape, and for XY spins perhaps as angles.
    fn read(&self, Configuration { values, shape, .. }: &Configuration) -> Result<Vec<Vector<K>>> {
        let n = self.system.n;
        let fits = |sites: &[usize]| {
            sites == [n] || self.system.graph.lattice().is_some_and(|lattice| sites == lattice.shape)
        };
        if K == 2 && fits(shape) && values.len() == n {
            ensure!(values.iter().all(|angle| angle.is_finite()), "the angles of the spins must be finite");
            return Ok(values
                .iter()
                .map(|angle| Vector::from_fn(|a| if a == 0 { angle.cos() } else { angle.sin() }))
                .collect());
        }
        ensure!(
            values.len() == n * K
                && if K == 1 {
                    fits(shape)
                } else {
                    shape.split_last().is_some_and(|(_, sites)| fits(sites))
                },
            "a configuration of this model has the shape {:?}, or on a lattice its sides in place of {n}; got {shape:?}",
            shape_of::<K>(n)
        );
        let spin = |(i, &spin): (usize, &[f64; K])| {
            let (spin, wanted) = (Vector(spin), if K == 1 { "+1 or -1" } else { "unit vectors" });
            // Enough for single precision, or for six decimals.
            let error = (spin.square() - 1.0).abs();
            ensure!(
                error <= if K == 1 { 0.0 } else { 1e-5 },
                "spins must be {wanted}, but spin {i} is {:?}",
                spin.0
            );
            Ok(if error < 1e-14 { spin } else { unit(spin) })
        };
        values.as_chunks().0.iter().enumerate().map(spin).collect()
    }
}

impl<const K: usize> Thermal for Spins<K> {
    fn energy(&self, configuration: &Configuration, stop: &Stop) -> Result<f64> {
        energy(&self.system, &self.read(configuration)?, stop)
    }

    fn temperature(&self) -> f64 {
        self.temperature
    }

    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>> {
        Ok(Box::new(Self::tethered(
            self.couplings.clone(),
            temperature,
            self.system.field,
            self.system.tether,
        )?))
    }

    fn domain(&self) -> Option<Domain> {
        Some(Domain::Spheres { n: self.system.n, components: K })
    }

    fn gradient(&self, configuration: &Configuration, gradient: &mut [f64], stop: &Stop) -> Result<f64> {
        let (system, spins) = (&self.system, self.read(configuration)?);
        ensure!(
            gradient.len() == K * system.n,
            "a gradient is by the components of the spins, not by their angles"
        );
        let outer = system.field + system.tether.map_or(0.0, |tether| tether.field(Total::of(&spins)));
        for (i, out) in gradient.as_chunks_mut().0.iter_mut().enumerate() {
            stop.check_in_loop(i)?;
            *out = ((system.graph.pull(&spins, i, 0..system.graph.degree(i)) + Vector::along(0, outer))
                * -1.0)
                .0;
        }
        energy(system, &spins, stop)
    }

    fn biased(&self, bias: Bias) -> Result<Box<dyn Model>> {
        if bias.along != Along::Magnetization {
            return Err(bias.misfit(Self::NAME));
        }
        bias.validate([-1.0, 1.0], self.system.tether.is_some())?;
        let tether = Some(Tether::new(bias, self.system.n));
        Ok(Box::new(Self::tethered(self.couplings.clone(), self.temperature, self.system.field, tether)?))
    }

    fn exchange_cost(&self, sampler: &Sampler) -> f64 {
        // Local moves sum their fields afresh. That is as if all spins had flipped, and in a sweep few Ising spins do.
        let fields = if matches!(sampler, Sampler::Metropolis(_) | Sampler::Overrelaxation { .. }) {
            if K == 1 { 3.5 } else { 1.5 }
        } else {
            0.5
        };
        fields + energy_cost::<K>(&self.system) / self.sweep_cost(sampler) + 32.0 / self.system.n as f64
    }
}

impl<const K: usize> Model for Spins<K> {
    fn describe(&self) -> Json {
        let plain = json!({
        "name": Self::NAME, "couplings": self.couplings.describe(), "temperature": self.temperature,
                   "field": self.system.field,
               });
        Bias::describe(self.system.tether.map(|tether| tether.bias), plain)
    }

    fn size(&self) -> usize {
        self.system.n
    }

    fn chain_bytes(&self, _: &Sampler) -> usize {
        // Spins, their fields or clusters, and a Fourier transform.
        self.system.n * (16 * K + 32)
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        let (mut sampler, system) = (sampler.copied().unwrap_or_else(|| self.best_sampler()), &self.system);
        sampler.validate()?;
        let turning = |name: &str| {
            ensure!(
                K > 1,
                "{name} needs spins that can turn, as in XY and Heisenberg: for Ising use Cluster, Clock or Metropolis()"
            );
            Ok(())
        };
        match &mut sampler {
            Sampler::Cluster { variant } => {
                ensure!(
                    system.tether.is_none(),
                    "clusters jump far beyond a window: under a bias, use EventChain, Clock or Metropolis"
                );
                // Single clusters go to the largest part of a system, and hardly ever visit a small one that hangs
                // loose.
                let is_even = system.field == 0.0 && system.graph.lattice().is_some();
                variant.get_or_insert(if is_even { Clusters::Wolff } else { Clusters::SwendsenWang });
            }
            Sampler::Overrelaxation { reflections } => {
                turning("Overrelaxation")?;
                reflections.get_or_insert(REFLECTIONS);
            }
            Sampler::Metropolis(Metropolis { step: Some(step) }) => {
                turning("Metropolis with a step")?;
                ensure!(*step <= 1e6, "step {step} does not fit spins, whose length is 1");
            }
            Sampler::EventChain(chain) => {
                turning("EventChain")?;
                let (plain, least) = (
                    EventChain { chain_length: chain.chain_length, ..EventChain::default() },
                    1e-3 * system.wavering(),
                );
                ensure!(*chain == plain, "for spins, EventChain takes no setting but chain_length");
                // An endless chain would never leave the part of the system in which it began.
                let most = 100.0 * system.n as f64 * system.wavering();
                ensure!(
                    (least..=most).contains(&chain.chain_length.unwrap_or(least)),
                    "chain_length does not fit this model: use {least:.1e} to {most:.1e}"
                );
                ensure!(
                    system.wavering() >= 1e-6,
                    "EventChain needs a temperature above 1e-12 of the couplings and the field"
                );
            }
            Sampler::FactorizedMetropolis(_) => {
                ensure!(false, "for spins, the factorised Metropolis filter is Clock: use that");
            }
            Sampler::MolecularDynamics => {
                ensure!(false, "MolecularDynamics is for hard particles, not for spins");
            }
            other => other.ensure_physical()?,
        }
        Ok(sampler)
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        Probe::all::<K>(&self.system).into_iter().map(|entry| (entry.0, entry.1)).collect()
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        request.read([])?;
        let found = Probe::all::<K>(&self.system).into_iter().find(|entry| entry.0 == request.name);
        let (.., probe, layout) =
            found.ok_or_else(|| crate::error::unknown_name("observable", &request.name, &[]))?;
        Ok(Measurement { layout, source: Source::Instant(Arc::new(probe)) })
    }

    fn monitors(&self) -> Vec<Observable> {
        // In the cold, the direction of the magnetization never settles, and need not.
        let cheap = self
            .observables()
            .into_iter()
            .filter(|entry| entry.1 == Cost::Cheap && entry.0 != "magnetization");
        cheap.map(|entry| entry.0.into()).collect()
    }

    fn least_interval(&self, sampler: &Sampler) -> u64 {
        let is_recorded = self.observables().contains(&("energy", Cost::Cheap));
        1 + (if is_recorded { energy_cost::<K>(&self.system) } else { 16.0 * (K * K) as f64 }
            / self.sweep_cost(sampler)) as u64
    }

    fn admit(&self, configuration: &Configuration, _: &Stop) -> Result<Configuration> {
        Ok(configuration_of(&self.read(configuration)?))
    }

    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        _: &Stop,
    ) -> Result<Box<dyn Chain>> {
        self.assemble(
            sampler,
            Beginning::Fresh(initial.map_or_else(|| self.start(streams), spins_of), streams),
        )
    }

    fn restore(&self, sampler: &Sampler, state: &[u8], _: &Stop) -> Result<Box<dyn Chain>> {
        self.assemble(sampler, Beginning::Saved(state))
    }

    fn thermal(&self) -> Option<&dyn Thermal> {
        Some(self)
    }
}
