//! Interactions as users state them, and the terms that they put between two types of particle.

use std::sync::Arc;

use super::molecules::{Angles, Bonds, Dihedrals, Rows};
use super::potential::{PairPotential, Power};
use super::radial::Radial;
use crate::error::ensure;

use crate::{Json, Result, json};

const STEEPEST: f64 = 256.0;

/// A parameter of a pair of particles: one value for all, or a symmetric matrix indexed by their types.
#[derive(Clone, Debug)]
pub enum PerPair<T = f64> {
    /// The same for every pair.
    All(T),
    /// Row and column are the two types.
    ByType(Vec<Vec<T>>),
}

impl From<f64> for PerPair {
    fn from(value: f64) -> Self {
        Self::All(value)
    }
}

impl<T> PerPair<T> {
    fn get(&self, [a, b]: [usize; 2]) -> &T {
        match self {
            Self::All(value) => value,
            Self::ByType(rows) => &rows[a.min(b)][a.max(b)],
        }
    }

    fn describe(&self, one: impl Fn(&T) -> Json) -> Json {
        match self {
            Self::All(value) => one(value),
            Self::ByType(rows) => rows.iter().map(|row| row.iter().map(&one).collect::<Json>()).collect(),
        }
    }

    /// Checks the shape, the symmetry and each entry, and returns the number of types if this is a matrix.
    fn check(
        &self,
        name: &str,
        same: impl Fn(&T, &T) -> bool,
        entry: impl Fn(&T) -> Result<()>,
    ) -> Result<Option<usize>> {
        let rows = match self {
            Self::All(value) => return entry(value).map(|()| None),
            Self::ByType(rows) => rows,
        };
        let square = !rows.is_empty() && rows.iter().all(|row| row.len() == rows.len());
        ensure!(square, "{name} must be one value or a square matrix, with a row and a column for each type");
        rows.iter().flatten().try_for_each(entry)?;
        for (a, row) in rows.iter().enumerate() {
            if let Some(b) = (0..a).find(|&b| !same(&row[b], &rows[b][a])) {
                ensure!(false, "{name} must be symmetric, but its entries ({a}, {b}) and ({b}, {a}) differ");
            }
        }
        Ok(Some(rows.len()))
    }
}

/// What a number must be, in words and as a test.
pub type Rule = (&'static str, fn(f64) -> bool);
pub const FINITE: Rule = ("finite", f64::is_finite);
pub const SIZE: Rule = ("finite and not negative", |value| value.is_finite() && value >= 0.0);
const CUTOFF: Rule = ("positive", |value| value > 0.0);
const CUTOFFS: Rule = ("zero or more", |value| value >= 0.0);
const EXPONENT: Rule = ("above 0 and at most 256", |value| value > 0.0 && value <= STEEPEST);

/// One term of the energy. A pair term is summed over all pairs and all their periodic images. A cutoff truncates it,
/// with no shift and no tail correction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Interaction {
    /// 4 epsilon ((sigma / r)^12 - (sigma / r)^6).
    LennardJones {
        /// The depth of the well.
        epsilon: PerPair,
        /// The distance at which it crosses zero.
        sigma: PerPair,
        /// The distance from which it is zero.
        cutoff: Option<PerPair>,
    },
    /// epsilon (sigma / r)^exponent.
    InversePower {
        /// Without a cutoff, it must exceed the dimension.
        exponent: PerPair,
        /// The energy at the distance sigma. A negative one attracts.
        epsilon: PerPair,
        /// The unit of length.
        sigma: PerPair,
        /// The distance from which it is zero.
        cutoff: Option<PerPair>,
    },
    /// Infinite below a distance.
    HardCore {
        /// That distance.
        diameter: PerPair,
    },
    /// prefactor q q' / r in three dimensions: the Ewald sum with tin-foil boundaries, and with a neutralising
    /// background if there is a net charge.
    Coulomb {
        /// The energy of two unit charges at unit distance.
        prefactor: f64,
    },
    /// A [`Tabulated`](crate::Tabulated) potential, or one of the caller's own.
    Pair(PerPair<Arc<dyn PairPotential>>),
    /// Springs between listed particles.
    Bond(Bonds),
    /// Angles between bonds.
    Angle(Angles),
    /// Torsions about bonds.
    Dihedral(Dihedrals),
}

impl Interaction {
    /// The Lennard-Jones potential of one kind of particle, with no cutoff.
    pub fn lennard_jones(epsilon: f64, sigma: f64) -> Self {
        Self::LennardJones { epsilon: epsilon.into(), sigma: sigma.into(), cutoff: None }
    }

    /// The same `potential` between all pairs.
    pub fn pair(potential: impl PairPotential + 'static) -> Self {
        Self::Pair(PerPair::All(Arc::new(potential)))
    }

    /// The rows of a bonded term.
    pub(super) fn rows(&self) -> Option<Rows<'_>> {
        match self {
            Self::Bond(bonds) => Some(bonds.rows()),
            Self::Angle(angles) => Some(angles.rows()),
            Self::Dihedral(dihedrals) => Some(dihedrals.rows()),
            _ => None,
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::LennardJones { .. } => "LennardJones",
            Self::InversePower { .. } => "InversePower",
            Self::HardCore { .. } => "HardCore",
            Self::Coulomb { .. } => "Coulomb",
            _ => self.rows().map_or("the pair potential", |rows| rows.name()),
        }
    }

    fn parameters(&self) -> Vec<(&'static str, &PerPair, Rule)> {
        let (mut all, cutoff) = match self {
            Self::LennardJones { epsilon, sigma, cutoff } => {
                (vec![("epsilon", epsilon, SIZE), ("sigma", sigma, SIZE)], cutoff)
            }
            Self::InversePower { exponent, epsilon, sigma, cutoff } => (
                vec![("exponent", exponent, EXPONENT), ("epsilon", epsilon, FINITE), ("sigma", sigma, SIZE)],
                cutoff,
            ),
            Self::HardCore { diameter } => (vec![("diameter", diameter, SIZE)], &None),
            _ => (Vec::new(), &None),
        };
        // In a matrix, zero switches a pair off. Alone, it would be meant as no cutoff.
        let rule = |cutoff: &PerPair| if matches!(cutoff, PerPair::All(_)) { CUTOFF } else { CUTOFFS };
        all.extend(cutoff.iter().map(|cutoff| ("cutoff", cutoff, rule(cutoff))));
        all
    }

    /// Checks what can be checked without a model, and returns the number of types that its matrices are for.
    ///
    /// # Errors
    /// If a parameter is out of range, or a matrix is not symmetric or differs in size from another.
    pub fn validate(&self) -> Result<Option<usize>> {
        self.rows().map_or(Ok(()), |rows| rows.validate())?;
        let mut sizes = Vec::new();
        for (parameter, values, (wanted, holds)) in self.parameters() {
            let name = format!("{parameter} of {}", self.name());
            let same =
                |a: &f64, b: &f64| a.total_cmp(b).is_eq() || (a - b).abs() <= 1e-12 * a.abs().min(b.abs());
            sizes.extend(values.check(&name, same, |&value| {
                ensure!(holds(value), "{name} must be {wanted}, got {value}");
                Ok(())
            })?);
        }
        match self {
            Self::Coulomb { prefactor } => {
                ensure!(SIZE.1(*prefactor), "prefactor of Coulomb must be {}, got {prefactor}", SIZE.0);
            }
            Self::Pair(potentials) => {
                let entry = |potential: &Arc<dyn PairPotential>| {
                    let (core, range) = (potential.core(), potential.range());
                    let sound = (0.0..range).contains(&core) && range.is_finite();
                    ensure!(
                        sound,
                        "a pair potential needs 0 <= core < range < infinity, got {core} and {range}"
                    );
                    Ok(())
                };
                sizes.extend(potentials.check(self.name(), |a, b| a.describe() == b.describe(), entry)?);
            }
            _ => {}
        }
        let agree = sizes.iter().all(|&size| size == sizes[0]);
        ensure!(agree, "the matrices of {} must have one size, got {sizes:?}", self.name());
        Ok(sizes.first().copied())
    }

    pub(super) fn describe(&self) -> Json {
        let mut description =
            self.rows().map_or_else(|| json!({"name": self.name()}), |rows| rows.describe());
        for (name, values, _) in self.parameters() {
            description[name] = values.describe(|&value| json!(value));
        }
        match self {
            Self::Coulomb { prefactor } => description["prefactor"] = json!(prefactor),
            Self::Pair(potentials) => description = potentials.describe(|potential| potential.describe()),
            _ => {}
        }
        description
    }

    /// Adds its terms for a pair of types. Coulomb has none, since it goes by charges.
    pub(super) fn add_to(&self, radial: &mut Radial, types: [usize; 2]) {
        let mut power = |exponent, epsilon, sigma: &PerPair, cutoff: &Option<PerPair>| {
            let cutoff = cutoff.as_ref().map_or(f64::INFINITY, |cutoff| *cutoff.get(types));
            radial.add_power(Power { epsilon, sigma: *sigma.get(types), exponent, cutoff });
        };
        match self {
            Self::LennardJones { epsilon, sigma, cutoff } => {
                power(12.0, 4.0 * epsilon.get(types), sigma, cutoff);
                power(6.0, -4.0 * epsilon.get(types), sigma, cutoff);
            }
            Self::InversePower { exponent, epsilon, sigma, cutoff } => {
                power(*exponent.get(types), *epsilon.get(types), sigma, cutoff);
            }
            Self::HardCore { diameter } => radial.core = radial.core.max(*diameter.get(types)),
            Self::Pair(potentials) => radial.add_other(potentials.get(types).clone()),
            Self::Coulomb { .. } | Self::Bond(_) | Self::Angle(_) | Self::Dihedral(_) => {}
        }
    }
}
