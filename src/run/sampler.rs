//! Samplers: small, immutable settings that say how to move. `None` leaves a choice to the model or to
//! warm-up.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{ensure, ensure_positive, named};
use crate::{Error, EventChain, Result, Variant};

/// The Metropolis algorithm, with trial moves of one particle after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metropolis {
    /// The largest displacement along an axis; for spins, the root mean square of what is added to one.
    pub step: Option<f64>,
}

/// Which clusters of spins a move takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clusters {
    /// That of one random spin.
    Wolff,
    /// Each of all, with the chance 1/2.
    SwendsenWang,
}

impl Clusters {
    /// Every kind.
    pub const ALL: [Self; 2] = [Self::Wolff, Self::SwendsenWang];

    /// The name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        ["wolff", "swendsen_wang"][self as usize]
    }
}

impl FromStr for Clusters {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("variant", name, Self::ALL, Self::name)
    }
}

/// The coordinates in which a piecewise deterministic process runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preconditioner {
    /// The density's own.
    Identity,
    /// Each in its own unit.
    Diagonal,
    /// Combinations of them that are not correlated.
    Dense,
}

impl Preconditioner {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Identity, Self::Diagonal, Self::Dense];

    /// The name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        ["identity", "diagonal", "dense"][self as usize]
    }
}

impl FromStr for Preconditioner {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("preconditioner", name, Self::ALL, Self::name)
    }
}

/// How a forward event chain renews the part of its velocity that lies across the gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refreshment {
    /// From time to time, it draws that part afresh.
    Orthogonal,
    /// At every event, it swaps that part's components along two random directions.
    Switch,
    /// From time to time, it draws the whole velocity afresh.
    Full,
}

impl Refreshment {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Orthogonal, Self::Switch, Self::Full];

    /// The name that [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        ["orthogonal", "switch", "full"][self as usize]
    }
}

impl FromStr for Refreshment {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        named("refreshment", name, Self::ALL, Self::name)
    }
}

/// The settings of a piecewise deterministic process on a density. In unit time, each coordinate of the
/// preconditioner flies about the distance 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// The coordinates in which it runs.
    pub preconditioner: Option<Preconditioner>,
    /// The mean time between refreshments of the velocity.
    pub refresh_time: Option<f64>,
    /// The duration of a sweep.
    pub sweep_time: Option<f64>,
    /// For Gaussians: whether an event turns only the one or two coordinates of a factor.
    pub local: Option<bool>,
    /// Whether it runs in steps with a Metropolis test, as it must where no event times can be had.
    pub corrected: Option<bool>,
    /// For forward event chains only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshment: Option<Refreshment>,
}

/// Any sampler.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
#[non_exhaustive]
pub enum Sampler {
    /// See [`EventChain`].
    EventChain(EventChain),
    /// See [`Metropolis`].
    Metropolis(Metropolis),
    /// Trial moves that every factor of the energy must accept on its own, so that the energy is never summed.
    FactorizedMetropolis(Metropolis),
    /// Event-driven molecular dynamics at zero total momentum.
    MolecularDynamics,
    /// For spins: the factorised Metropolis filter, whose objections are drawn in constant time.
    Clock {
        /// The couplings in one factor.
        #[serde(rename = "box")]
        box_size: Option<usize>,
    },
    /// For spins: cluster moves.
    Cluster {
        /// Which clusters.
        variant: Option<Clusters>,
    },
    /// For XY and Heisenberg spins: reflections about the local field, mixed with Metropolis trials.
    Overrelaxation {
        /// The sweeps of reflections that follow each sweep of trials.
        reflections: Option<u32>,
    },
    /// For densities: at an event, the velocity along the gradient is drawn afresh.
    ForwardEventChain(Process),
    /// For densities: at an event, the velocity is reflected.
    BouncyParticle(Process),
    /// For densities: at an event, one coordinate turns back.
    ZigZag(Process),
    /// For lattice gases: a random particle tries to hop either way.
    #[serde(rename = "SSEP")]
    Ssep,
    /// For lattice gases: a random particle tries to hop forwards.
    #[serde(rename = "TASEP")]
    Tasep,
    /// For lattice gases: the active particle hops forwards, or else the one that blocks it becomes active.
    #[serde(rename = "LiftedTASEP")]
    LiftedTasep {
        /// The chance that the particle behind then becomes active. `None` is the density, which is critical.
        pullback: Option<f64>,
    },
}

impl Sampler {
    /// The checked sampler for particles, hard or soft: an event chain if there is none, of the variant `best` unless
    /// it must be straight.
    pub(crate) fn for_particles(given: Option<&Self>, best: Variant) -> Result<Self> {
        let mut sampler = given.copied().unwrap_or(Self::EventChain(EventChain::default()));
        sampler.validate()?;
        ensure!(
            !matches!(sampler, Self::Clock { .. } | Self::Cluster { .. } | Self::Overrelaxation { .. }),
            "Clock, Cluster and Overrelaxation are for spins: for particles use EventChain or Metropolis"
        );
        sampler.ensure_physical()?;
        if let Self::EventChain(chain) = &mut sampler {
            chain.variant.get_or_insert(if chain.reversible {
                Variant::Straight
            } else if chain.lifting.is_some() {
                Variant::Newtonian
            } else {
                best
            });
        }
        Ok(sampler)
    }

    /// The settings of a piecewise deterministic process, if this is one.
    pub(crate) fn process(&self) -> Option<Process> {
        match *self {
            Self::ForwardEventChain(process) | Self::BouncyParticle(process) | Self::ZigZag(process) => {
                Some(process)
            }
            _ => None,
        }
    }

    /// Refuses the samplers of densities and of lattice gases.
    pub(crate) fn ensure_physical(&self) -> Result<()> {
        ensure!(
            self.process().is_none(),
            "ForwardEventChain, BouncyParticle and ZigZag are for densities: here use EventChain or Metropolis"
        );
        ensure!(
            !matches!(self, Self::Ssep | Self::Tasep | Self::LiftedTasep { .. }),
            "SSEP, TASEP and LiftedTASEP are for a LatticeGas: here use EventChain or Metropolis"
        );
        Ok(())
    }

    /// Checks what can be checked without a model.
    ///
    /// # Errors
    /// If a length is not positive, or two settings contradict each other.
    pub fn validate(&self) -> Result<()> {
        match *self {
            Self::EventChain(EventChain { variant, chain_length, reversible, lifting }) => {
                ensure!(
                    lifting.is_none() || variant != Some(Variant::Molecular),
                    "lifting does not apply to variant 'molecular', in which all atoms of a factor fly on"
                );
                let variant = variant.unwrap_or(Variant::Straight);
                ensure!(
                    !reversible || variant == Variant::Straight,
                    "reversible applies to straight chains only, not to variant '{}'",
                    variant.name()
                );
                chain_length.map_or(Ok(()), |length| ensure_positive("chain_length", length))
            }
            Self::Metropolis(Metropolis { step }) | Self::FactorizedMetropolis(Metropolis { step }) => {
                step.map_or(Ok(()), |step| ensure_positive("step", step))
            }
            Self::Clock { box_size } => {
                ensure!(
                    (1..=1 << 26).contains(&box_size.unwrap_or(1)),
                    "box counts couplings, from 1 to 2^26, got {}",
                    box_size.unwrap_or(1)
                );
                Ok(())
            }
            Self::Overrelaxation { reflections } => {
                ensure!(
                    (1..=1000).contains(&reflections.unwrap_or(1)),
                    "reflections must be from 1 to 1000, got {}",
                    reflections.unwrap_or(1)
                );
                Ok(())
            }
            Self::ForwardEventChain(process) | Self::BouncyParticle(process) | Self::ZigZag(process) => {
                ensure!(
                    process.refreshment.is_none() || matches!(self, Self::ForwardEventChain(_)),
                    "refreshment is a setting of ForwardEventChain alone"
                );
                for (name, time) in
                    [("refresh_time", process.refresh_time), ("sweep_time", process.sweep_time)]
                {
                    let time = time.unwrap_or(1.0);
                    ensure!((1e-9..=1e9).contains(&time), "{name} must be from 1e-9 to 1e9, got {time}");
                }
                Ok(())
            }
            Self::LiftedTasep { pullback } => {
                let chance = pullback.unwrap_or(0.0);
                ensure!((0.0..=1.0).contains(&chance), "pullback is a chance, from 0 to 1, got {chance}");
                Ok(())
            }
            Self::MolecularDynamics | Self::Cluster { .. } | Self::Ssep | Self::Tasep => Ok(()),
        }
    }
}

impl From<Variant> for Sampler {
    fn from(variant: Variant) -> Self {
        Self::EventChain(EventChain { variant: Some(variant), ..EventChain::default() })
    }
}
