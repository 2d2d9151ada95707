//! What molecular chains make of a system, once for all replicas.

use std::f64::consts::PI;

use super::body::MOST_ATOMS;
use super::cloud::Cloud;
use super::dipoles::Dipoles;
use super::leftovers::Leftovers;
use super::ripples::Spectrum;
use crate::Result;
use crate::engine::Vector;
use crate::error::ensure;
use crate::particles::mesh::Mesh;
use crate::particles::molecules::Shape;
use crate::particles::system::System;
use crate::space::Point;

/// In spacings: the near cloud's radius at which lists and waves take equally long for 648 atoms, and its limits.
const RADIUS: f64 = 3.6;
const RADII: [f64; 2] = [3.0, 8.0];
/// The highest wavenumber times the wide cloud's radius. With less, the omitted waves have many candidates.
const SHARPNESS: f64 = 20.0;
/// Beyond about this many waves, the clouds are widened instead, and a cell veto makes up the difference.
const MOST_WAVES: f64 = 25_000.0;

/// How a system is split. Any choice is exact.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// The cloud whose radius the listed pairs reach, and the one that the waves carry. The second may be wider.
    pub near: Cloud,
    pub wide: Cloud,
    pub k_max: f64,
    /// Pairs this close are looked at often.
    pub inner: f64,
    /// How far an atom flies before its lists are made again.
    pub skin: f64,
}

#[derive(Debug)]
pub struct Plan<const D: usize> {
    pub split: Split,
    /// The thermal width of the stiffest bond.
    pub width: f64,
    pub mesh: Mesh<D>,
    pub units: Units,
    /// For each pair of kinds, the coefficients of (radius / r)^12 and (radius / r)^6, with the near cloud's radius.
    pub cores: Vec<[f64; 2]>,
    /// For each kind, whether it has any of those.
    pub cored: Vec<bool>,
    pub spectrum: Spectrum<D>,
    pub leftovers: Leftovers<D>,
    pub dipoles: Dipoles<D>,
}

/// The molecules, and then each free particle on its own.
#[derive(Debug)]
pub struct Units {
    /// Each atom's index, and the place in its unit of the atom from which it is reached.
    members: Vec<(usize, usize)>,
    ends: Vec<usize>,
    /// The unit of each particle.
    pub of: Vec<u32>,
}

impl Units {
    fn new<const D: usize>(system: &System<D>) -> Self {
        let mut units = Self { members: Vec::new(), ends: vec![0], of: vec![0; system.n] };
        let mut add = |molecule: &[(usize, usize)]| {
            for &(index, from) in molecule {
                units.members.push((index, molecule.iter().take_while(|member| member.0 != from).count()));
                units.of[index] = units.ends.len() as u32 - 1;
            }
            units.ends.push(units.members.len());
        };
        system.topology.molecules.iter().for_each(|molecule| add(molecule));
        let free = (0..system.n).filter(|&index| system.topology.neighbors_of(index).is_empty());
        free.for_each(|index| add(&[(index, index)]));
        units
    }

    pub fn len(&self) -> usize {
        self.ends.len() - 1
    }

    #[inline(always)]
    pub fn members(&self, unit: usize) -> &[(usize, usize)] {
        &self.members[self.ends[unit]..self.ends[unit + 1]]
    }

    /// Writes where each atom is from the first, with the unit made whole.
    #[inline(always)]
    pub fn unfold<const D: usize>(
        &self,
        unit: usize,
        (system, points): (&System<D>, &[Point<D>]),
        offsets: &mut [Vector<D>],
    ) {
        let members = self.members(unit);
        offsets[0] = Vector::ZERO;
        for (k, &(index, from)) in members.iter().enumerate().skip(1) {
            offsets[k] = offsets[from] + system.space.separation(points[members[from].0], points[index]);
        }
    }
}

/// The thermal width of the stiffest bond.
pub fn narrowest_bond<const D: usize>(system: &System<D>) -> f64 {
    let springs = system
        .topology
        .factors
        .iter()
        .map(|factor| if let Shape::Bond { k, .. } = factor.shape { k } else { 0.0 });
    (system.beta * springs.fold(0.0, f64::max)).sqrt().recip()
}

/// Whether a molecule has two cores. No list has a molecule's own images, so the radius must then keep them outside.
fn has_sibling_cores<const D: usize>(system: &System<D>) -> bool {
    let cored = |index: usize| {
        system.radials_of(system.kinds[index] as usize).iter().any(|radial| !radial.powers.is_empty())
    };
    system.topology.molecules.iter().any(|one| one.iter().filter(|member| cored(member.0)).count() > 1)
}

impl<const D: usize> Plan<D> {
    /// Whether molecular chains are the best for a system. They are not where a thin box cuts the radius short.
    pub fn suits(system: &System<D>) -> bool {
        let thinnest = system.space.sides().min();
        let is_thin =
            thinnest < 2.0 * RADII[0] * system.spacing && system.space.volume() > 8.0 * thinnest.powi(3);
        Self::admit(system).is_ok() && !(is_thin && has_sibling_cores(system))
    }

    /// Whether molecular chains can sample a system, and if not, why.
    #[allow(clippy::float_cmp, reason = "the kernels have these very exponents")]
    pub fn admit(system: &System<D>) -> Result<()> {
        let molecules = &system.topology.molecules;
        ensure!(
            molecules.iter().flatten().any(|&(index, _)| system.charge(index) != 0.0),
            "variant 'molecular' needs molecules with charges, and Coulomb"
        );
        ensure!(system.topology.tether().is_none(), "variant 'molecular' takes no bias: use another");
        let largest = molecules.iter().map(Vec::len).fold(0, usize::max);
        ensure!(
            largest <= MOST_ATOMS,
            "variant 'molecular' takes molecules of up to {MOST_ATOMS} atoms, got {largest}"
        );
        let radials = system.radials();
        ensure!(
            radials.iter().all(|radial| radial.range() == 0.0)
                && radials
                    .iter()
                    .flat_map(|radial| &radial.powers)
                    .all(|power| [6.0, 12.0].contains(&power.exponent)),
            "variant 'molecular' takes no pair terms but Coulomb, and LennardJones with no cutoff"
        );
        Ok(())
    }

    pub fn new(system: &System<D>) -> Self {
        let balanced = RADIUS * (system.n as f64 / 648.0).powf(1.0 / 6.0);
        let spacings = balanced.clamp(RADII[0], RADII[1]);
        let mut near = spacings * system.spacing;
        if has_sibling_cores(system) {
            near = near.min(system.space.sides().min() / 2.0);
        }
        let wide = near.max(SHARPNESS * (system.space.volume() / (6.0 * PI * PI * MOST_WAVES)).cbrt());
        // Both in proportion to the radius, which a thin box may have cut short.
        let (inner, skin) = (near * 0.9 / spacings.sqrt(), near * 0.24 / spacings);
        Self::with(
            system,
            Split { near: Cloud::new(near), wide: Cloud::new(wide), k_max: SHARPNESS / wide, inner, skin },
        )
    }

    pub fn with(system: &System<D>, split: Split) -> Self {
        let (mesh, units) = (Mesh::new(system, 0), Units::new(system));
        let cores: Vec<[f64; 2]> = system
            .radials()
            .iter()
            .map(|radial| {
                [12, 6].map(|exponent| {
                    let terms = radial.powers.iter().filter(|power| power.exponent as i32 == exponent);
                    terms.map(|power| power.energy(split.near.radius)).sum()
                })
            })
            .collect();
        Self {
            cored: cores
                .chunks(system.kind_count)
                .map(|row| row.as_flattened().iter().any(|&term| term != 0.0))
                .collect(),
            cores,
            spectrum: Spectrum::new(system, split),
            leftovers: Leftovers::new(system, &mesh, split),
            dipoles: Dipoles::new(system, (&mesh, &units), split),
            split,
            width: narrowest_bond(system),
            mesh,
            units,
        }
    }
}
