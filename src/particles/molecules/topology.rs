//! Which particles are joined, and which pairs are excluded.

use super::factor::{Factor, Shape};
use crate::engine::Vector;
use crate::error::ensure;
use crate::particles::interaction::Interaction;
use crate::space::{PeriodicBox, Point};
use crate::{Bias, Result, Substance};

const MOST_EXCLUSIONS: usize = 3;
const MOST_BONDS_OF_ONE: usize = 64;
/// A bond is never longer than at rest by this many thermal widths: the chance is about 1e-14.
const WIDTHS: f64 = 8.0;

/// A sorted list for each particle. It holds nothing if all are empty.
#[derive(Debug, Default)]
struct Lists {
    ends: Vec<u32>,
    entries: Vec<u32>,
}

impl Lists {
    fn new(n: usize, mut pairs: Vec<(u32, u32)>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        let ends = (0..=n as u32)
            .filter(|_| !pairs.is_empty())
            .map(|index| pairs.partition_point(|pair| pair.0 < index) as u32);
        Self { ends: ends.collect(), entries: pairs.iter().map(|pair| pair.1).collect() }
    }

    #[inline(always)]
    fn of(&self, index: usize) -> &[u32] {
        self.ends.get(index..index + 2).map_or(&[], |ends| &self.entries[ends[0] as usize..ends[1] as usize])
    }
}

#[derive(Debug, Default)]
pub struct Topology {
    /// In the order given, then the images of excluded charges, and last a tether.
    pub factors: Vec<Factor>,
    memberships: Lists,
    neighbors: Lists,
    excluded: Lists,
    /// Each molecule's particles, each with the one from which it is reached, which comes before it. The first is the
    /// lowest index, and is reached from itself. A particle with no bond is in no molecule.
    pub molecules: Vec<Vec<(usize, usize)>>,
}

impl Topology {
    pub fn new<const D: usize>(
        n: usize,
        substance: &Substance,
        charges: &[f64],
        space: &PeriodicBox<D>,
    ) -> Result<Self> {
        let (mut factors, depth) = (Vec::new(), substance.exclusions);
        ensure!(
            depth <= MOST_EXCLUSIONS,
            "exclusions counts bonds, from 0 to {MOST_EXCLUSIONS}, got {depth}"
        );
        for rows in substance.interactions.iter().filter_map(Interaction::rows) {
            factors.extend(rows.factors(n)?);
        }
        let bonds =
            factors.iter().filter(|factor| matches!(factor.shape, Shape::Bond { .. })).map(Factor::members);
        let neighbors =
            Lists::new(n, bonds.flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]).collect());
        for factor in &factors {
            let members = factor.members();
            ensure!(D == 3 || members.len() < 4, "Dihedral needs three dimensions");
            ensure!(
                neighbors.of(members[0] as usize).len().max(neighbors.of(members[1] as usize).len())
                    <= MOST_BONDS_OF_ONE,
                "a particle of {members:?} has more than the limit of {MOST_BONDS_OF_ONE} bonds"
            );
            if let Some(pair) =
                members.windows(2).find(|pair| !neighbors.of(pair[0] as usize).contains(&pair[1]))
            {
                ensure!(
                    false,
                    "the angle or dihedral {members:?} must follow bonds, but there is no Bond {pair:?}"
                );
            }
        }
        let mut topology = Self { factors, neighbors, ..Self::default() };
        topology.find_molecules(n);
        topology.exclude(n, depth, substance.temperature, space)?;
        for index in (0..charges.len()).filter(|&index| charges[index] != 0.0) {
            let partners = topology.excluded.of(index).iter().map(|&other| other as usize);
            let charged = partners.filter(|&other| other < index && charges[other] != 0.0);
            topology.factors.extend(charged.map(|other| Factor::new(&[other, index], Shape::Images)));
        }
        topology.enrol(n);
        Ok(topology)
    }

    fn enrol(&mut self, n: usize) {
        let numbered = self.factors.iter().zip(0..);
        let memberships =
            numbered.flat_map(|(factor, k)| factor.members().iter().map(move |&member| (member, k)));
        self.memberships = Lists::new(n, memberships.collect());
    }

    pub fn add_tether(&mut self, n: usize, pair: [usize; 2], bias: Bias) {
        self.factors.push(Factor::new(&pair, Shape::Tether { k: bias.stiffness, r0: bias.centre }));
        self.enrol(n);
    }

    pub fn tether(&self) -> Option<&Factor> {
        self.factors.last().filter(|factor| matches!(factor.shape, Shape::Tether { .. }))
    }

    fn find_molecules(&mut self, n: usize) {
        let mut seen = vec![false; n];
        for root in 0..n {
            if seen[root] || self.neighbors.of(root).is_empty() {
                continue;
            }
            let (mut molecule, mut next) = (vec![(root, root)], 0);
            seen[root] = true;
            while let Some(&(from, _)) = molecule.get(next) {
                let new = self
                    .neighbors
                    .of(from)
                    .iter()
                    .filter(|&&to| !std::mem::replace(&mut seen[to as usize], true));
                molecule.extend(new.map(|&to| (to as usize, from)));
                next += 1;
            }
            self.molecules.push(molecule);
        }
    }

    /// Lists the pairs up to `depth` bonds apart. They and all bonds must stay within half the box, so that the
    /// nearest image is the one that is meant.
    fn exclude<const D: usize>(
        &mut self,
        n: usize,
        depth: usize,
        temperature: f64,
        space: &PeriodicBox<D>,
    ) -> Result<()> {
        let (mut pairs, mut span) = (Vec::new(), 1);
        for &(index, _) in self.molecules.iter().flatten() {
            let mut within = vec![index as u32];
            for steps in 1..=depth {
                let known = within.len();
                within.extend(within.clone().into_iter().flat_map(|from| self.neighbors.of(from as usize)));
                within.sort_unstable();
                within.dedup();
                span = if within.len() > known { span.max(steps) } else { span };
            }
            pairs.extend(
                within
                    .into_iter()
                    .filter(|&other| other as usize != index)
                    .map(|other| (index as u32, other)),
            );
        }
        self.excluded = Lists::new(n, pairs);
        for factor in &self.factors {
            if let Shape::Bond { k, r0 } = factor.shape {
                let reach = span as f64 * r0 + WIDTHS * (span as f64 * temperature / k).sqrt();
                ensure!(
                    reach < space.sides().min() / 2.0,
                    "{span} bond(s) like {:?} can stretch to {reach:.4}, which is longer than half the box \
                     {:.4?}: take a larger box or a lower density",
                    factor.members(),
                    space.sides().0
                );
            }
        }
        Ok(())
    }

    /// The factors that a particle is in.
    #[inline(always)]
    pub fn factors_of(&self, index: usize) -> impl Iterator<Item = &Factor> {
        self.memberships.of(index).iter().map(|&k| &self.factors[k as usize])
    }

    pub fn neighbors_of(&self, index: usize) -> &[u32] {
        self.neighbors.of(index)
    }

    #[inline(always)]
    pub fn excluded_from(&self, index: usize) -> &[u32] {
        self.excluded.of(index)
    }

    /// Whether the image at `separation` is the direct term of an excluded pair.
    #[inline(always)]
    pub fn excludes<const D: usize>(
        &self,
        [a, b]: [usize; 2],
        separation: Vector<D>,
        space: &PeriodicBox<D>,
    ) -> bool {
        self.excluded.of(a).contains(&(b as u32)) && space.image(separation).square() == 0.0
    }

    /// Per particle and axis, the crossings of the boundary with which every molecule is whole.
    pub fn wraps<const D: usize>(&self, space: &PeriodicBox<D>, points: &[Point<D>]) -> Vec<i64> {
        let mut wraps = vec![0; points.len() * D];
        for &(index, from) in self.molecules.iter().flatten() {
            let crossed = space.translate(points[from], space.separation(points[from], points[index]));
            let rounding = space.position(crossed.0) - space.position(points[index]);
            for a in 0..D {
                wraps[index * D + a] =
                    wraps[from * D + a] + crossed.1[a] + (rounding[a] / space.sides()[a]).round() as i64;
            }
        }
        wraps
    }

    /// Writes where each particle of a molecule is from its first, with the molecule made whole.
    pub fn unfold<const D: usize>(
        molecule: &[(usize, usize)],
        (space, points): (&PeriodicBox<D>, &[Point<D>]),
        offsets: &mut [Vector<D>],
    ) {
        offsets[molecule[0].0] = Vector::ZERO;
        for &(index, from) in &molecule[1..] {
            offsets[index] = offsets[from] + space.separation(points[from], points[index]);
        }
    }
}
