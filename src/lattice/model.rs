//! The public model.

use std::sync::Arc;

use super::chain::{GasChain, Probe, places_of};
use super::matrix::{Transitions, transitions};
use super::ring::{Exclusion, Lifted, wave};
use crate::engine::Beginning;
use crate::error::ensure;
use crate::{
    Chain, Configuration, Cost, Dtype, Json, Layout, Measurement, Model, Observable, Result, Sampler, Source,
    Stop, Streams, json,
};

const MOST_SITES: usize = 1 << 26;

/// Particles on a ring, at most one to a site. All configurations are equally likely.
///
/// ```
/// use nrmc::{LatticeGas, Settings, sample};
///
/// let trace = sample(&LatticeGas::new(32, 64)?, None, &Settings { seed: Some(1), ..Settings::default() })?;
/// let wave = trace.estimate("structure_factor")?;
/// assert!((wave.mean - 32.0 / 63.0).abs() < 4.0 * wave.error && wave.error < 0.03);
/// # Ok::<(), nrmc::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LatticeGas {
    n: usize,
    sites: usize,
}

/// Evaluates `$work` with `$rule` bound to the move rule of a checked sampler.
macro_rules! with_rule {
    ($sampler:expr, $rule:ident => $work:expr) => {
        match $sampler {
            Sampler::Ssep => {
                let $rule = Exclusion::<true>;
                $work
            }
            Sampler::LiftedTasep { pullback: Some(pullback) } => {
                let $rule = Lifted::new(pullback);
                $work
            }
            _ => {
                let $rule = Exclusion::<false>;
                $work
            }
        }
    };
}

impl LatticeGas {
    /// `n` particles on so many `sites`.
    ///
    /// # Errors
    /// Unless there is a particle and an empty site.
    pub fn new(n: usize, sites: usize) -> Result<Self> {
        ensure!((2..=MOST_SITES).contains(&sites), "sites must be from 2 to {MOST_SITES}, got {sites}");
        ensure!(
            (1..sites).contains(&n),
            "n must be from 1 to {}, which leaves one site empty, got {n}",
            sites - 1
        );
        Ok(Self { n, sites })
    }

    /// The transition matrix of one step. A sweep is `n` of them.
    ///
    /// # Errors
    /// If the sampler does not fit, there are too many states, or `stop` is requested.
    pub fn transitions(&self, sampler: Option<&Sampler>, stop: &Stop) -> Result<Transitions> {
        with_rule!(self.checked(sampler)?, rule => transitions(rule, (self.n, self.sites), stop))
    }

    fn checked(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        let mut sampler = sampler.copied().unwrap_or(Sampler::LiftedTasep { pullback: None });
        sampler.validate()?;
        if let Sampler::LiftedTasep { pullback } = &mut sampler {
            pullback.get_or_insert(self.n as f64 / self.sites as f64);
        } else {
            ensure!(
                matches!(sampler, Sampler::Ssep | Sampler::Tasep),
                "for a lattice gas, use SSEP, TASEP or LiftedTASEP"
            );
        }
        Ok(sampler)
    }

    fn assemble(&self, sampler: &Sampler, from: Beginning<i64>) -> Result<Box<dyn Chain>> {
        with_rule!(self.resolve(Some(sampler))?, rule => GasChain::build(rule, (self.n, self.sites), from))
    }
}

impl Model for LatticeGas {
    fn describe(&self) -> Json {
        json!({"name": "LatticeGas", "n": self.n, "sites": self.sites})
    }

    fn size(&self) -> usize {
        self.n
    }

    fn chain_bytes(&self, _: &Sampler) -> usize {
        8 * self.n + 16 * self.sites
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        let sampler = self.checked(sampler)?;
        if let Sampler::LiftedTasep { pullback: Some(pullback) } = sampler {
            ensure!(
                pullback > 0.0 && pullback < 1.0,
                "a pullback of {pullback} leaves most configurations out of reach"
            );
        }
        Ok(sampler)
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        vec![
            ("structure_factor", Cost::Cheap),
            ("occupation", if self.sites <= 256 { Cost::Cheap } else { Cost::Costly }),
        ]
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        let (probe, shape) = if request.name == "occupation" {
            request.read([])?;
            (Probe::Occupation, vec![self.sites])
        } else {
            let mode = request.read(["mode"])?[0].unwrap_or(1.0);
            ensure!(
                mode.fract() == 0.0 && (1.0..self.sites as f64).contains(&mode),
                "mode must be a whole number from 1 to {}, got {mode}",
                self.sites - 1
            );
            let kept = if self.sites <= (64 * self.n).min(1 << 22) { self.sites } else { 0 };
            let waves = (0..kept).map(|site| wave(mode as u64, site, self.sites)).collect();
            (Probe::StructureFactor(mode as u64, waves), Vec::new())
        };
        Ok(Measurement { layout: Layout::new(Dtype::Real, &shape), source: Source::Instant(Arc::new(probe)) })
    }

    fn monitors(&self) -> Vec<Observable> {
        vec!["structure_factor".into()]
    }

    fn admit(&self, configuration: &Configuration, _: &Stop) -> Result<Configuration> {
        let (Configuration { values, shape, .. }, Self { n, sites }) = (configuration, *self);
        ensure!(
            *shape == [sites] && values.len() == sites,
            "an occupation has the shape [{sites}], got {shape:?}"
        );
        ensure!(
            values.iter().all(|value| [0.0, 1.0].contains(value)),
            "an occupation must be 0 or 1 at each site"
        );
        let found = places_of(configuration).len();
        ensure!(found == n, "the occupation has {found} particles, and the model {n}");
        Ok(configuration.clone())
    }

    fn chain(
        &self,
        sampler: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        _: &Stop,
    ) -> Result<Box<dyn Chain>> {
        let scattered = || {
            let sites = rand::seq::index::sample(&mut streams.open("start"), self.sites, self.n);
            let mut places: Vec<i64> = sites.into_iter().map(|site| site as i64).collect();
            places.sort_unstable();
            places
        };
        self.assemble(sampler, Beginning::Fresh(initial.map_or_else(scattered, places_of), streams))
    }

    fn restore(&self, sampler: &Sampler, state: &[u8], _: &Stop) -> Result<Box<dyn Chain>> {
        self.assemble(sampler, Beginning::Saved(state))
    }
}
