//! The public model.

use std::sync::Arc;

use super::chain::{HardChain, Motion};
use super::dynamics::Dynamics;
use super::event_chain::{Collisions, FORWARD, NEWTONIAN, REFLECTIVE, STRAIGHT};
use super::metropolis::Trials;
use super::packing::Packing;
use super::shape::Shape;
use super::start::{Origin, admit};
use crate::engine::machine::vectorized;
use crate::engine::{Beginning, Vector};
use crate::error::ensure;
use crate::space::observe::Geometric;
use crate::space::{Aspect, Point, Start};
use crate::{
    Chain, Configuration, Cost, Dtype, Json, Layout, Measurement, Metropolis, Model, Observable, Result,
    Sampler, Source, Stop, Streams, Variant, fingerprint, json,
};

/// Hard particles in a periodic box: every configuration without an overlap is equally likely.
///
/// The `pressure` is beta P in the units of the box, which is beta P d^D for diameter 1.
///
/// ```
/// use nrmc::{HardDisks, HardSpheres};
///
/// let spheres = HardSpheres::new(500, 0.45)?;
/// assert!((spheres.sides()[0] - 8.348).abs() < 1e-3);
///
/// let mixture = HardDisks::from_positions(&[[1.0, 1.0], [3.0, 2.5]], &[5.0, 4.0], &[1.0, 1.4])?;
/// assert!((mixture.packing_fraction() - 0.116).abs() < 1e-3);
/// # Ok::<(), nrmc::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct HardParticles<const D: usize> {
    shape: Shape<D>,
    origin: Origin<D>,
    description: Json,
}

/// Hard particles in two dimensions.
pub type HardDisks = HardParticles<2>;
/// Hard particles in three dimensions.
pub type HardSpheres = HardParticles<3>;

impl<const D: usize> HardParticles<D> {
    const NAME: &str = if D == 2 { "HardDisks" } else { "HardSpheres" };

    /// `n` particles of diameter 1 that fill the share `packing_fraction` of a square or a cube.
    ///
    /// # Errors
    /// If `n` is below 2, or the particles cannot be placed at that density.
    pub fn new(n: usize, packing_fraction: f64) -> Result<Self> {
        Self::with_options(n, packing_fraction, &Aspect::Equal, None)
    }

    /// Like [`HardParticles::new`], with the shape of the box and the kind of start. `None` starts a fluid
    /// disordered and a solid from a lattice.
    ///
    /// # Errors
    /// As for `new`, and if a side is shorter than a diameter.
    pub fn with_options(
        n: usize,
        packing_fraction: f64,
        aspect: &Aspect,
        start: Option<Start>,
    ) -> Result<Self> {
        let shape = Shape::uniform(n, packing_fraction, aspect)?;
        let aspect = aspect.describe();
        let description = json!({
            "name": Self::NAME, "n": n, "packing_fraction": packing_fraction, "aspect": aspect, "start": start,
        });
        Ok(Self { origin: Origin::generated(&shape, start)?, shape, description })
    }

    /// Particles that start at `positions`, which are wrapped into the box of the given `sides`. `diameters`
    /// has one entry for all, or one for each.
    ///
    /// # Errors
    /// If a number is not finite, or particles overlap by more than rounding.
    pub fn from_positions(positions: &[[f64; D]], sides: &[f64], diameters: &[f64]) -> Result<Self> {
        let shape = Shape::new(positions.len(), sides, diameters)?;
        let given =
            Configuration { values: positions.as_flattened().to_vec(), shape: vec![shape.n, D], sides: None };
        let description = json!({
            "name": format!("{}.from_positions", Self::NAME),
            "n": shape.n,
            "box": sides,
            "diameters": if shape.smallest_radius < shape.largest_radius { json!(fingerprint(diameters)) } else { json!(diameters[0]) },
            "positions": fingerprint(&given.values),
        });
        Ok(Self { origin: Origin::Given(admit(&shape, &given, &Stop::default())?), shape, description })
    }

    /// The side lengths of the box.
    pub fn sides(&self) -> [f64; D] {
        self.shape.space.sides().0
    }

    /// The share of the box that the particles fill.
    pub fn packing_fraction(&self) -> f64 {
        self.shape.packing_fraction()
    }
}

/// The mean free path that the equation of state suggests, unless the start is much tighter than that.
fn free_path<const D: usize>(packing: &mut Packing<D>) -> f64 {
    const RAYS: usize = 64;
    let (guess, n) = (packing.shape.free_path_guess(), packing.shape.n);
    let limit = guess.min(packing.shape.space.spacing(n));
    let gap = |ray: usize| {
        let direction = Vector::along(ray / 2 % D, if ray.is_multiple_of(2) { 1.0 } else { -1.0 });
        vectorized!(simd => packing.clearance::<_, false>(simd, ray * n / RAYS, direction, limit).0)
    };
    let openness = (0..RAYS).map(gap).sum::<f64>() / (RAYS as f64 * limit);
    guess * (4.0 * openness).clamp(1e-9, 1.0)
}

impl<const D: usize> Model for HardParticles<D> {
    fn describe(&self) -> Json {
        self.description.clone()
    }

    fn size(&self) -> usize {
        self.shape.n
    }

    fn chain_bytes(&self, sampler: &Sampler) -> usize {
        let cells = (self.shape.space.volume() / (1.5 * self.shape.ordinary_radius).powi(D as i32)) as usize;
        let each = 24 * D + if *sampler == Sampler::MolecularDynamics { 50 } else { 4 };
        self.shape.n * each + 8 * cells.min(6 * self.shape.n)
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        let sampler = Sampler::for_particles(sampler, Variant::Newtonian)?;
        match &sampler {
            Sampler::EventChain(chain) => {
                ensure!(
                    chain.variant != Some(Variant::Molecular),
                    "variant 'molecular' is for charged molecules, not for hard particles"
                );
                let (length, least) =
                    (chain.chain_length.unwrap_or(f64::MAX), 1e-3 * self.shape.free_path_guess());
                ensure!(
                    length >= least,
                    "chain_length {length} does not fit this model: use {least:.1e} or more"
                );
            }
            Sampler::Metropolis(Metropolis { step: Some(step) }) => {
                let longest = self.shape.space.sides().max();
                ensure!(
                    *step <= longest,
                    "step {step} does not fit this model, whose longest side is {longest}"
                );
            }
            Sampler::FactorizedMetropolis(_) => {
                ensure!(false, "for hard particles, FactorizedMetropolis is Metropolis: use that");
            }
            _ => {}
        }
        Ok(sampler)
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        [vec![("pressure", Cost::Cheap)], Geometric::<D>::names()].concat()
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        if request.name == "pressure" {
            request.read([])?;
            return Ok(Measurement { layout: Layout::new(Dtype::Real, &[]), source: Source::Average(0) });
        }
        let (probe, layout) = Geometric::new(request, &self.shape.space, self.shape.n)?;
        Ok(Measurement { layout, source: Source::Instant(Arc::new(probe)) })
    }

    fn monitors(&self) -> Vec<Observable> {
        Geometric::monitors(self.observables(), &self.shape.space)
    }

    fn admit(&self, configuration: &Configuration, stop: &Stop) -> Result<Configuration> {
        Ok(self.shape.space.configuration(admit(&self.shape, configuration, stop)?.into_iter()))
    }

    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        stop: &Stop,
    ) -> Result<Box<dyn Chain>> {
        let points = match initial {
            Some(configuration) => self.shape.space.points(&configuration.values),
            None => self.origin.points(&self.shape, streams, stop)?,
        };
        self.assemble(sampler, Beginning::Fresh(points, streams))
    }

    fn restore(&self, sampler: &Sampler, state: &[u8], _: &Stop) -> Result<Box<dyn Chain>> {
        self.assemble(sampler, Beginning::Saved(state))
    }
}

impl<const D: usize> HardParticles<D> {
    fn assemble(&self, sampler: &Sampler, from: Beginning<Point<D>>) -> Result<Box<dyn Chain>> {
        match self.resolve(Some(sampler))? {
            Sampler::EventChain(chain) => match chain.variant {
                Some(Variant::Straight) => {
                    self.boxed(from, |packing, path| Collisions::<D, STRAIGHT>::new(packing, path, chain))
                }
                Some(Variant::Reflective) => {
                    self.boxed(from, |packing, path| Collisions::<D, REFLECTIVE>::new(packing, path, chain))
                }
                Some(Variant::Forward) => {
                    self.boxed(from, |packing, path| Collisions::<D, FORWARD>::new(packing, path, chain))
                }
                _ => self.boxed(from, |packing, path| Collisions::<D, NEWTONIAN>::new(packing, path, chain)),
            },
            Sampler::Metropolis(Metropolis { step }) => {
                self.boxed(from, |packing, path| Trials::new(packing, path, step))
            }
            Sampler::MolecularDynamics => self.boxed(from, |_, path| Dynamics::new(path)),
            _ => unreachable!("`resolve` refuses the others"),
        }
    }

    /// `motion` makes the sampler's first state from the packing and its mean free path.
    fn boxed<M: Motion<D> + 'static>(
        &self,
        from: Beginning<Point<D>>,
        motion: impl FnOnce(&Packing<D>, f64) -> M,
    ) -> Result<Box<dyn Chain>> {
        Ok(Box::new(match from {
            Beginning::Saved(state) => HardChain::restore(&self.shape, state)?,
            Beginning::Fresh(points, streams) => {
                let mut packing = Packing::new(&self.shape, points);
                let path = free_path(&mut packing);
                let motion = motion(&packing, path);
                HardChain::new(packing, motion, streams.open("moves"))
            }
        }))
    }
}
