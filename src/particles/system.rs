//! What is fixed in a system of soft particles, checked and arranged for the kernels.

use std::sync::OnceLock;

use super::cells::{MOST_PARTICLES, MOST_TYPES};
use super::ewald::{CoulombField, Ewald};
use super::interaction::Interaction;
use super::molecules::{Topology, shields};
use super::radial::Radial;
use crate::Result;
use crate::engine::Vector;
use crate::error::{ensure, ensure_positive};
use crate::space::{PeriodicBox, ensure_count};

/// The longest side over the shortest, at most.
const FLATTEST: f64 = 1e3;

/// What particles are made of, and how hot they are.
#[derive(Clone, Debug)]
pub struct Substance {
    /// In units of energy: Boltzmann's constant is 1.
    pub temperature: f64,
    /// The terms of the energy.
    pub interactions: Vec<Interaction>,
    /// One for all particles, or one for each.
    pub charges: Option<Vec<f64>>,
    /// For each particle, its row in the matrices of the interactions.
    pub types: Option<Vec<usize>>,
    /// Pairs up to this many bonds apart have no direct pair energy. They still feel each other's images.
    pub exclusions: usize,
}

impl Substance {
    /// One type of particle, with no charge, and with pairs up to two bonds apart excluded.
    pub fn new(temperature: f64, interactions: impl Into<Vec<Interaction>>) -> Self {
        Self { temperature, interactions: interactions.into(), charges: None, types: None, exclusions: 2 }
    }
}

#[derive(Debug)]
pub struct System<const D: usize> {
    pub n: usize,
    pub space: PeriodicBox<D>,
    pub spacing: f64,
    pub beta: f64,
    /// The types that the interactions tell apart and that occur, numbered anew.
    pub kinds: Vec<u8>,
    pub kind_count: usize,
    /// How many there are of each.
    pub populations: Vec<usize>,
    radials: Vec<Radial>,
    /// Scaled so that the Coulomb prefactor is 1. Empty if nothing is charged.
    pub charges: Vec<f64>,
    pub largest_charge: f64,
    /// What a charge of 1 has become.
    pub charge_unit: f64,
    pub topology: Topology,
    ewald: OnceLock<Ewald<D>>,
    field: OnceLock<CoulombField<D>>,
}

impl<const D: usize> System<D> {
    /// The longest finite range, in spacings. The cost of a pair sum grows with its volume.
    const LONGEST_RANGE: f64 = if D == 2 { 1024.0 } else { 100.0 };

    pub fn new(n: usize, sides: Vector<D>, substance: &Substance) -> Result<Self> {
        const { assert!(D == 2 || D == 3, "particles live in two or three dimensions") };
        ensure_count(n, MOST_PARTICLES)?;
        ensure_positive("temperature", substance.temperature)?;
        ensure!(
            substance.temperature >= 1e-200,
            "temperature must be at least 1e-200, got {:e}",
            substance.temperature
        );
        ensure!(
            sides.min() >= 1e-30 && sides.max() <= 1e30,
            "the box {:?} must lie between 1e-30 and 1e30",
            sides.0
        );
        ensure!(
            sides.max() <= FLATTEST * sides.min(),
            "the box {:?} is more than {FLATTEST} times as long as it is thin",
            sides.0
        );
        let (types, kinds) = kinds(n, substance)?;
        let radial = |pair: usize| {
            let (mut radial, types) =
                (Radial::default(), [types[pair / types.len()], types[pair % types.len()]]);
            substance.interactions.iter().for_each(|interaction| interaction.add_to(&mut radial, types));
            radial.finish();
            radial
        };
        let (space, (charges, charge_unit)) = (PeriodicBox::new(sides), charges::<D>(n, substance)?);
        let mut populations = vec![0; types.len()];
        for &kind in &kinds {
            populations[kind as usize] += 1;
        }
        let system = Self {
            topology: Topology::new(n, substance, &charges, &space)?,
            charge_unit,
            populations,
            n,
            space,
            spacing: space.spacing(n),
            beta: substance.temperature.recip(),
            kinds,
            kind_count: types.len(),
            radials: (0..types.len().pow(2)).map(radial).collect(),
            largest_charge: charges.iter().fold(0.0, |largest, charge| charge.abs().max(largest)),
            charges,
            ewald: OnceLock::new(),
            field: OnceLock::new(),
        };
        system.check_pairs(&types).map(|()| system)
    }

    fn check_pairs(&self, types: &[usize]) -> Result<()> {
        let mut extremes = vec![(0.0f64, 0.0f64); self.kind_count];
        for (&kind, &charge) in self.kinds.iter().zip(&self.charges) {
            let (low, high) = &mut extremes[kind as usize];
            (*low, *high) = (low.min(charge), high.max(charge));
        }
        for (pair, radial) in self.radials.iter().enumerate() {
            let (a, b) = (pair / self.kind_count, pair % self.kind_count);
            let between = if self.kind_count > 1 {
                format!(" between types {} and {}", types[a], types[b])
            } else {
                String::new()
            };
            for power in radial.powers.iter().filter(|power| power.cutoff.is_infinite()) {
                ensure!(
                    power.exponent > D as f64,
                    "the sum of r^-{} over periodic images diverges in {D} dimensions: take an exponent above {D}, \
                     or give a cutoff",
                    power.exponent
                );
            }
            ensure!(
                radial.is_stable(0.0),
                "the attraction{between} has no repulsive core, so particles would collapse"
            );
            let attraction = (extremes[a].0 * extremes[b].1).min(extremes[a].1 * extremes[b].0);
            ensure!(
                radial.is_stable(attraction)
                    || shields(self, [a, b], extremes[b])
                    || shields(self, [b, a], extremes[a]),
                "opposite charges have no repulsive core{between}, nor a large enough one on a bonded particle, so \
                 they would collapse: add HardCore, LennardJones or InversePower"
            );
            ensure!(
                radial.core <= self.space.sides().min(),
                "the box {:?} is narrower than the hard core {}{between}, so a particle overlaps its own image",
                self.space.sides().0,
                radial.core
            );
            ensure!(
                radial.range() <= Self::LONGEST_RANGE * self.spacing,
                "the cutoff or last knot {}{between} is above the limit of {} mean spacings of {}",
                radial.range(),
                Self::LONGEST_RANGE,
                self.spacing
            );
            // Beyond this, bounds overflow. It is a mistake in the units.
            let room = self.room(pair);
            let force = radial.steepness(room, 2.0 * room, 1).into_iter().fold(0.0, f64::max);
            let strength = self.beta * (force * room + self.largest_charge.powi(2) / self.spacing);
            ensure!(
                strength <= 1e12,
                "at the mean spacing of {room}, the interaction{between} is {strength:.0e} times the temperature: \
                 check the units of density, temperature and lengths"
            );
        }
        Ok(())
    }

    /// Whether this image of a pair has no direct energy.
    #[inline(always)]
    pub fn excludes(&self, pair: [usize; 2], separation: Vector<D>) -> bool {
        self.topology.excludes(pair, separation, &self.space)
    }

    /// The mean spacing of the rarer of a pair of kinds, which is as far as they can keep apart.
    pub fn room(&self, pair: usize) -> f64 {
        let rarer = self.populations[pair / self.kind_count].min(self.populations[pair % self.kind_count]);
        self.space.spacing(rarer).min(Self::LONGEST_RANGE / 3.0 * self.spacing)
    }

    #[inline(always)]
    pub fn radial(&self, a: usize, b: usize) -> &Radial {
        &self.radials[a * self.kind_count + b]
    }

    pub fn radials(&self) -> &[Radial] {
        &self.radials
    }

    /// What a kind of particle has with each kind.
    pub fn radials_of(&self, kind: usize) -> &[Radial] {
        &self.radials[kind * self.kind_count..][..self.kind_count]
    }

    #[inline(always)]
    pub fn charge(&self, index: usize) -> f64 {
        self.charges.get(index).copied().unwrap_or(0.0)
    }

    pub fn ideal_pressure(&self) -> f64 {
        self.n as f64 / (self.beta * self.space.volume())
    }

    /// Whether the energy jumps anywhere, so that impulses add to the pressure.
    pub fn has_jumps(&self) -> bool {
        self.radials.iter().any(|radial| radial.core > 0.0 || !radial.steps.is_empty())
    }

    pub fn ewald(&self) -> &Ewald<D> {
        self.ewald.get_or_init(|| Ewald::new(self))
    }

    #[inline(always)]
    pub fn field(&self) -> &CoulombField<D> {
        self.field.get_or_init(|| CoulombField::new(&self.space, self.n))
    }
}

/// The type of each kind, and the kind of each particle.
fn kinds(n: usize, substance: &Substance) -> Result<(Vec<usize>, Vec<u8>)> {
    let sizes: Vec<Option<usize>> =
        substance.interactions.iter().map(Interaction::validate).collect::<Result<_>>()?;
    let given = substance.types.as_ref().map_or(n, Vec::len);
    ensure!(given == n, "types must have {n} entries, one per particle, got {given}");
    let (types, size) = match (&substance.types, sizes.into_iter().flatten().min()) {
        (Some(types), Some(size)) => (types, size),
        (_, size) => {
            let size = size.unwrap_or(1);
            ensure!(size == 1, "an interaction has a matrix for {size} types, but no types were given");
            return Ok((vec![0], vec![0; n]));
        }
    };
    let mut present = types.clone();
    present.sort_unstable();
    present.dedup();
    let last = present[present.len() - 1];
    ensure!(
        last < size,
        "there is a particle of type {last}, but a matrix has only {size} rows: types count from 0"
    );
    ensure!(present.len() <= MOST_TYPES, "there can be at most {MOST_TYPES} types, got {}", present.len());
    let kinds = types.iter().map(|one| present.partition_point(|other| other < one) as u8).collect();
    Ok((present, kinds))
}

fn charges<const D: usize>(n: usize, substance: &Substance) -> Result<(Vec<f64>, f64)> {
    let given = substance.charges.as_deref().unwrap_or(&[0.0]);
    let count = given.len();
    ensure!(count == 1 || count == n, "charges must be one number or {n}, one per particle, got {count}");
    if let Some(k) = given.iter().position(|charge| !charge.is_finite()) {
        ensure!(false, "charges must be finite, but entry {k} is {}", given[k]);
    }
    let mut sum = 0.0;
    for interaction in &substance.interactions {
        if let Interaction::Coulomb { prefactor } = interaction {
            ensure!(
                D == 3,
                "Coulomb needs three dimensions: in two, the sum of 1 / r over periodic images is not defined here"
            );
            ensure!(
                substance.charges.is_some(),
                "Coulomb needs charges: give one for all particles, or one for each"
            );
            sum += prefactor;
        }
    }
    let count = if sum > 0.0 && given.iter().any(|&charge| charge != 0.0) { n } else { 0 };
    Ok((given.iter().cycle().take(count).map(|charge| charge * sum.sqrt()).collect(), sum.sqrt()))
}
