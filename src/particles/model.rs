//! The public model.

use std::sync::Arc;

use super::cells::{Cells, MOST_PARTICLES};
use super::chain::{Motion, Probe, Shared, SoftChain};
use super::dilution::is_dilute;
use super::event_chain::{Flights, free_path};
use super::ewald::Ewald;
use super::interaction::Interaction;
use super::mesh::Mesh;
use super::molecules::Molecular;
use super::start::{admit, ensure_room, generate};
use super::system::{Substance, System};
use super::trials::{Consensus, Reference};
use super::visits::{EVENTS_PER_ATOM, Plan, Visits};
use crate::engine::{Beginning, Vector};
use crate::error::{ensure, ensure_positive};
use crate::space::observe::Geometric;
use crate::space::{Aspect, Point, Start, ensure_count, per_axis};
use crate::store::brief;
use crate::{
    Along, Bias, Chain, Configuration, Cost, Domain, Dtype, EventChain, Json, Layout, Measurement,
    Metropolis, Model, Observable, Result, Sampler, Source, Stop, Streams, Thermal, Variant, fingerprint,
    json,
};

/// Up to this size, a model proves on construction that it has a start.
const PROVED_SIZE: usize = 256;
/// The pairs of an energy that take as long as an event.
const PAIRS_PER_EVENT: f64 = 30.0;

/// Particles in a periodic box of `D` dimensions, with pair energies summed over all images.
///
/// ```
/// use nrmc::{Interaction, Particles, Settings, Substance, sample};
///
/// let argon = Substance::new(1.0, [Interaction::lennard_jones(1.0, 1.0)]);
/// let liquid = Particles::<3>::new(108, 0.8, argon)?;
/// let (warmup, interval) = (Some(500), Some(25));
/// let settings = Settings { draws: 30, replicas: 2, warmup, interval, seed: Some(1), ..Settings::default() };
/// let energy = sample(&liquid, None, &settings)?.estimate("energy")?;
/// assert!((energy.mean / 108.0 + 5.53).abs() < 0.06);
/// # Ok::<(), nrmc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Particles<const D: usize> {
    shared: Arc<Shared<D>>,
    substance: Substance,
    origin: Origin<D>,
    description: Json,
    bias: Option<Bias>,
}

/// Where replicas start.
#[derive(Clone, Debug)]
enum Origin<const D: usize> {
    Given(Vec<Point<D>>),
    Generated(Option<Start>),
}

impl<const D: usize> Particles<D> {
    /// `n` particles at a number density, in a square or a cube.
    ///
    /// # Errors
    /// If a parameter is refused, the energy has no lower bound or no finite sum, or hard cores cannot be placed.
    pub fn new(n: usize, density: f64, substance: Substance) -> Result<Self> {
        Self::with_options(n, density, substance, &Aspect::Equal, None)
    }

    /// Like [`Particles::new`], with the shape of the box and the kind of start. `None` starts a simple crystal from
    /// a lattice, and all else disordered.
    ///
    /// # Errors
    /// As for `new`.
    pub fn with_options(
        n: usize,
        density: f64,
        substance: Substance,
        aspect: &Aspect,
        start: Option<Start>,
    ) -> Result<Self> {
        ensure_count(n, MOST_PARTICLES)?;
        ensure_positive("density", density)?;
        let description = json!({
            "name": "Particles", "n": n, "density": density, "dim": D, "aspect": aspect.describe(), "start": start,
        });
        let model = Self::build(
            n,
            aspect.sides(n, n as f64 / density)?,
            (substance, None),
            Origin::Generated(start),
            description,
        )?;
        let system = &model.shared.system;
        ensure_room(system)?;
        if n <= PROVED_SIZE && (system.has_jumps() || !system.topology.molecules.is_empty()) {
            generate(system, (start, 0), &mut Streams::new(0, "", 0).open("proof"), &Stop::default())?;
        }
        Ok(model)
    }

    /// Particles that start at `positions`, which are wrapped into the box of the given `sides`.
    ///
    /// # Errors
    /// As for [`Particles::new`], and if a position is not finite or hard cores overlap by more than rounding.
    pub fn from_positions(positions: &[[f64; D]], sides: &[f64], substance: Substance) -> Result<Self> {
        let (n, values) = (positions.len(), positions.as_flattened().to_vec());
        let description = json!({
            "name": "Particles.from_positions", "n": n, "box": sides, "positions": fingerprint(&values),
        });
        let mut model =
            Self::build(n, per_axis("box", sides)?, (substance, None), Origin::Generated(None), description)?;
        let given = Configuration { values, shape: vec![n, D], sides: None };
        model.origin = Origin::Given(admit(&model.shared.system, &given, &Stop::default())?);
        Ok(model)
    }

    fn build(
        n: usize,
        sides: Vector<D>,
        (substance, bias): (Substance, Option<Bias>),
        origin: Origin<D>,
        mut description: Json,
    ) -> Result<Self> {
        let mut system = System::new(n, sides, &substance)?;
        if let Some(bias @ Bias { along: Along::Distance(pair), .. }) = bias {
            system.topology.add_tether(n, pair, bias);
        }
        let shared = Arc::new(Shared::new(system));
        description["temperature"] = json!(substance.temperature);
        description["interactions"] = substance.interactions.iter().map(Interaction::describe).collect();
        description["charges"] =
            json!(substance.charges.as_ref().map(|charges| brief(charges, |charge| charge)));
        description["types"] = json!(substance.types.as_ref().map(|types| brief(types, |one| one as f64)));
        description["exclusions"] = json!(substance.exclusions);
        Ok(Self { shared, substance, origin, description, bias })
    }

    fn rebuilt(&self, temperature: f64, bias: Option<Bias>) -> Result<Box<dyn Model>> {
        let (substance, origin) = (Substance { temperature, ..self.substance.clone() }, self.origin.clone());
        Ok(Box::new(Self::build(
            self.size(),
            Vector(self.sides()),
            (substance, bias),
            origin,
            self.description.clone(),
        )?))
    }

    /// The side lengths of the box.
    pub fn sides(&self) -> [f64; D] {
        self.shared.system.space.sides().0
    }

    /// The sweeps that take as long as the total energy.
    fn energy_cost(&self, sampler: &Sampler) -> f64 {
        if matches!(sampler, Sampler::Metropolis(_)) {
            return 0.0;
        }
        let events = if is_molecular(sampler) { EVENTS_PER_ATOM as f64 } else { 1.0 };
        Ewald::cost(&self.shared.system) / PAIRS_PER_EVENT / events
    }

    fn assemble(&self, sampler: &Sampler, from: (Beginning<Point<D>>, &Stop)) -> Result<Box<dyn Chain>> {
        let system = &self.shared.system;
        match self.resolve(Some(sampler))? {
            Sampler::EventChain(EventChain { variant: Some(Variant::Molecular), chain_length, .. }) => {
                self.boxed(from, |_| Ok(Visits::new(system, chain_length)))
            }
            Sampler::EventChain(chain) => self.boxed(from, |path| Ok(Flights::new(system, path()?, chain))),
            Sampler::FactorizedMetropolis(Metropolis { step }) => {
                self.boxed(from, |path| Ok(Consensus::new(system, path()?, step)))
            }
            Sampler::Metropolis(Metropolis { step }) => {
                self.boxed(from, |path| Ok(Reference::new(system, path()?, step)))
            }
            _ => unreachable!("`resolve` refuses the others"),
        }
    }

    /// `motion` makes the sampler's first state, and may ask for the mean free path.
    fn boxed<M: Motion<D> + 'static>(
        &self,
        from: (Beginning<Point<D>>, &Stop),
        motion: impl FnOnce(&mut dyn FnMut() -> Result<f64>) -> Result<M>,
    ) -> Result<Box<dyn Chain>> {
        let shared = self.shared.clone();
        Ok(Box::new(match from.0 {
            Beginning::Saved(state) => SoftChain::restore(shared, state, from.1)?,
            Beginning::Fresh(points, streams) => {
                let mut cells = Cells::new(&shared.system, Mesh::new(&shared.system, 0), points);
                let motion =
                    motion(&mut || free_path(&shared, &mut cells, &mut streams.open("free path"), from.1))?;
                SoftChain::new(shared, cells, motion, streams.open("moves"))
            }
        }))
    }
}

fn is_molecular(sampler: &Sampler) -> bool {
    matches!(sampler, Sampler::EventChain(EventChain { variant: Some(Variant::Molecular), .. }))
}

impl<const D: usize> Thermal for Particles<D> {
    fn energy(&self, configuration: &Configuration, stop: &Stop) -> Result<f64> {
        let system = &self.shared.system;
        Ok(self.shared.totals(system.space.fitted(configuration, system.n)?.0, stop)?.energy)
    }

    fn temperature(&self) -> f64 {
        self.substance.temperature
    }

    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>> {
        self.rebuilt(temperature, self.bias)
    }

    fn domain(&self) -> Option<Domain> {
        Some(Domain::Box { n: self.size(), sides: self.sides().to_vec() })
    }

    fn gradient(&self, configuration: &Configuration, gradient: &mut [f64], stop: &Stop) -> Result<f64> {
        let system = &self.shared.system;
        let cells = Cells::new(system, Mesh::new(system, 0), system.space.fitted(configuration, system.n)?.0);
        system.ewald().gradient((system, &cells), gradient, stop)?;
        Ok(system.ewald().totals(system, &cells, stop)?.energy)
    }

    fn biased(&self, bias: Bias) -> Result<Box<dyn Model>> {
        let (Along::Distance([i, j]), n) = (bias.along, self.size()) else {
            return Err(bias.misfit("Particles"));
        };
        ensure!(
            i != j && i.max(j) < n,
            "a distance is between two of the {n} particles, which count from 0; got {i} and {j}"
        );
        bias.validate([0.0, Vector(self.sides()).square().sqrt() / 2.0], self.bias.is_some())?;
        self.rebuilt(self.substance.temperature, Some(bias))
    }

    fn exchange_cost(&self, sampler: &Sampler) -> f64 {
        self.energy_cost(sampler) + 0.75
    }
}

impl<const D: usize> Model for Particles<D> {
    fn describe(&self) -> Json {
        Bias::describe(self.bias, self.description.clone())
    }

    fn size(&self) -> usize {
        self.shared.system.n
    }

    fn chain_bytes(&self, sampler: &Sampler) -> usize {
        // Points, wraps, velocities and cells, and as much again while the energy is measured. Molecular chains
        // may keep two more sets of cells.
        self.size() * (56 * D + 40) * if is_molecular(sampler) { 2 } else { 1 }
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        // A trial crosses in one step what a flight does in many, and in a gas it is seldom refused.
        let jumps = (sampler.is_none() && is_dilute(&self.shared.system))
            .then(|| Sampler::FactorizedMetropolis(Metropolis::default()));
        let sampler = Sampler::for_particles(
            sampler.or(jumps.as_ref()),
            if Plan::suits(&self.shared.system) { Variant::Molecular } else { Variant::Newtonian },
        )?;
        let (spacing, sides) = (self.shared.system.spacing, self.shared.system.space.sides());
        let fits = |name: &str, length: Option<f64>, most: f64| {
            let range = 1e-9 * spacing..=most;
            let length = length.unwrap_or(most);
            ensure!(
                range.contains(&length),
                "{name} {length} does not fit this model: use {:.1e} to {most:.3e}",
                range.start()
            );
            Ok(())
        };
        match &sampler {
            Sampler::EventChain(chain) => {
                fits("chain_length", chain.chain_length, f64::MAX)?;
                if is_molecular(&sampler) {
                    Plan::admit(&self.shared.system)?;
                }
            }
            Sampler::FactorizedMetropolis(Metropolis { step }) => {
                fits("step", *step, sides.min().min(3.0 * spacing))?;
            }
            Sampler::Metropolis(Metropolis { step }) => fits("step", *step, sides.max())?,
            _ => {
                ensure!(
                    false,
                    "MolecularDynamics is for hard particles: use EventChain, FactorizedMetropolis or Metropolis"
                );
            }
        }
        Ok(sampler)
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        let molecular =
            Molecular::all(&self.shared.system).into_iter().map(|entry| (entry.0, entry.1)).collect();
        let mut own = vec![("energy", Cost::Cheap), ("pressure", Cost::Cheap)];
        own.extend(self.bias.map(|_| (Bias::OBSERVABLE, Cost::Cheap)));
        [own, molecular, Geometric::<D>::names(), vec![("partial_rdf", Cost::Costly)]].concat()
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        let system = &self.shared.system;
        let (probe, layout) = match request.name.as_str() {
            "energy" => request.read([]).map(|[]| (Probe::Energy, Layout::new(Dtype::Real, &[])))?,
            "pressure" => request.read([]).map(|[]| (Probe::Pressure, Layout::new(Dtype::Real, &[])))?,
            Bias::OBSERVABLE => {
                request.read([]).map(|[]| (Probe::ReactionCoordinate, Layout::new(Dtype::Real, &[])))?
            }
            name if let Some((.., probe, layout)) =
                Molecular::all(system).into_iter().find(|entry| entry.0 == name) =>
            {
                request.read([]).map(|[]| (Probe::Molecular(probe), layout))?
            }
            "partial_rdf" => {
                let types = self.substance.types.clone().unwrap_or_else(|| vec![0; system.n]);
                Geometric::by_type(request, &system.space, types)
                    .map(|(probe, layout)| (Probe::Geometric(probe), layout))?
            }
            _ => Geometric::new(request, &system.space, system.n)
                .map(|(probe, layout)| (Probe::Geometric(probe), layout))?,
        };
        let with_impulses = matches!(probe, Probe::Pressure) && system.has_jumps();
        let probe = Arc::new(probe);
        Ok(Measurement {
            layout,
            source: if with_impulses { Source::Sum(probe, 0) } else { Source::Instant(probe) },
        })
    }

    fn monitors(&self) -> Vec<Observable> {
        Geometric::monitors(self.observables(), &self.shared.system.space)
    }

    fn least_interval(&self, sampler: &Sampler) -> u64 {
        // The probe of the impulses takes two sweeps.
        let probe = !matches!(sampler, Sampler::EventChain(_)) && self.shared.system.has_jumps();
        (2.0 * self.energy_cost(sampler)) as u64 + if probe { 6 } else { 2 }
    }

    fn admit(&self, configuration: &Configuration, stop: &Stop) -> Result<Configuration> {
        let system = &self.shared.system;
        Ok(system.space.configuration(admit(system, configuration, stop)?.into_iter()))
    }

    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        stop: &Stop,
    ) -> Result<Box<dyn Chain>> {
        let system = &self.shared.system;
        let points = match (initial, &self.origin) {
            (Some(configuration), _) => system.space.points(&configuration.values),
            (None, Origin::Given(points)) => points.clone(),
            (None, Origin::Generated(start)) => {
                generate(system, (*start, streams.replica()), &mut streams.open("start"), stop)?
            }
        };
        self.assemble(sampler, (Beginning::Fresh(points, streams), stop))
    }

    fn restore(&self, sampler: &Sampler, state: &[u8], stop: &Stop) -> Result<Box<dyn Chain>> {
        self.assemble(sampler, (Beginning::Saved(state), stop))
    }

    fn thermal(&self) -> Option<&dyn Thermal> {
        Some(self)
    }
}
