//! Who is coupled to whom. Each spin sees its partners in order of falling strength; a place in that row is a rank.

mod lattice;

mod sums;

use std::ops::Range;
use std::sync::Arc;

use crate::engine::{Symmetric, Vector};
pub use lattice::{Lattice, LatticeOptions};
pub use sums::Pairs;

use crate::error::ensure;
use crate::{Json, Result, json};

const MOST_SPINS: usize = 1 << 26;
/// The most spins whose couplings are written out in full.
const MOST_DENSE: usize = 1 << 15;

/// The J of the energy -sum over i < j of `J_ij S_i . S_j`. Clones share their tables.
#[derive(Clone, Debug)]
pub struct Couplings {
    pub(super) graph: Arc<Graph>,
    description: Json,
}

impl Couplings {
    /// Between nearest neighbours on a periodic lattice of one to three sides, in row-major order. A side of 1 has no
    /// bonds, and across a side of 2 the two bonds add up.
    ///
    /// # Errors
    /// If the shape or an option is refused.
    pub fn nearest_neighbor(shape: &[usize], options: LatticeOptions) -> Result<Self> {
        let options = options.resolved()?;
        let description = json!({
            "name": "NearestNeighbor", "shape": shape, "random_signs": options.random_signs, "seed": options.seed,
            "strength": options.strength,
        });
        Ok(Self { graph: Arc::new(Graph::Lattice(Lattice::nearest(shape, options)?)), description })
    }

    /// 1 / r^`exponent` between all sites of such a lattice, at their nearest images. If `normalize`, the squares of
    /// a spin's couplings sum to 1, before they are multiplied by the strength.
    ///
    /// # Errors
    /// If the shape, the exponent or an option is refused.
    pub fn power_law(
        shape: &[usize],
        exponent: f64,
        normalize: bool,
        options: LatticeOptions,
    ) -> Result<Self> {
        let options = options.resolved()?;
        let description = json!({
            "name": "PowerLaw", "shape": shape, "exponent": exponent, "random_signs": options.random_signs,
            "normalize": normalize, "seed": options.seed, "strength": options.strength,
        });
        Ok(Self {
            graph: Arc::new(Graph::Lattice(Lattice::power_law(shape, (exponent, normalize), options)?)),
            description,
        })
    }

    /// A symmetric matrix of `n` rows, from the row, column and value of its entries in both triangles. Repeated
    /// entries add up, and the diagonal is passed over.
    ///
    /// # Errors
    /// If an entry is out of range or not finite, or the matrix is not symmetric to rounding.
    pub fn from_entries(
        n: usize,
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
    ) -> Result<Self> {
        ensure!((1..=MOST_SPINS).contains(&n), "there must be 1 to {MOST_SPINS} spins, got {n}");
        let matrix = Symmetric::new("couplings", n, entries, |_, _, largest| 1e-12 * largest)?;
        let description = json!({ "name": "Matrix", "n": n, "entries": matrix.contents().map(|part| crate::fingerprint(&part)) });
        Ok(Self { graph: Arc::new(Graph::Matrix(matrix)), description })
    }

    /// The number of spins.
    pub fn size(&self) -> usize {
        self.graph.size()
    }

    /// The seed of the random signs, if there are any.
    pub fn seed(&self) -> Option<u64> {
        self.description["seed"].as_u64()
    }

    /// All couplings, row by row.
    ///
    /// # Errors
    /// If there are more than 32,768 spins.
    pub fn matrix(&self) -> Result<Vec<f64>> {
        let n = self.size();
        ensure!(n <= MOST_DENSE, "a dense matrix is limited to {MOST_DENSE} spins, got {n}");
        let mut matrix = vec![0.0; n * n];
        for (i, row) in matrix.chunks_mut(n).enumerate() {
            self.graph.each(i, 0..self.graph.degree(i), |j, coupling| row[j] = coupling);
        }
        Ok(matrix)
    }

    pub(super) fn describe(&self) -> Json {
        self.description.clone()
    }
}

#[derive(Debug)]
pub enum Graph {
    Lattice(Lattice),
    Matrix(Symmetric),
}

impl Graph {
    #[inline(always)]
    pub fn size(&self) -> usize {
        match self {
            Self::Lattice(lattice) => lattice.n,
            Self::Matrix(matrix) => matrix.size(),
        }
    }

    pub fn lattice(&self) -> Option<&Lattice> {
        if let Self::Lattice(lattice) = self { Some(lattice) } else { None }
    }

    /// The spins from 0 up to this number have all the rows of strengths that there are.
    pub fn distinct_rows(&self) -> usize {
        if self.lattice().is_some() { 1 } else { self.size() }
    }

    #[inline(always)]
    pub fn degree(&self, i: usize) -> usize {
        match self {
            Self::Lattice(lattice) => lattice.offsets.len(),
            Self::Matrix(matrix) => matrix.row(i).0.len(),
        }
    }

    pub fn mean_degree(&self) -> f64 {
        (0..self.distinct_rows()).map(|i| self.degree(i) as f64).sum::<f64>() / self.distinct_rows() as f64
    }

    /// The size of a spin's coupling of some rank.
    #[inline(always)]
    pub fn strength(&self, i: usize, rank: usize) -> f64 {
        match self {
            Self::Lattice(lattice) => lattice.offsets[rank].coupling.abs(),
            Self::Matrix(matrix) => matrix.row(i).1[rank].abs(),
        }
    }

    /// Visits a spin's partners of these ranks, each with its coupling.
    #[inline(always)]
    pub fn each(&self, i: usize, ranks: Range<usize>, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Lattice(lattice) => lattice.each(i, ranks, visit),
            Self::Matrix(matrix) => {
                let (partners, couplings) = matrix.row(i);
                for (&j, &coupling) in partners[ranks.clone()].iter().zip(&couplings[ranks]) {
                    visit(j as usize, coupling);
                }
            }
        }
    }

    /// The field that those partners exert on it.
    #[inline(always)]
    pub fn pull<const K: usize>(&self, spins: &[Vector<K>], i: usize, ranks: Range<usize>) -> Vector<K> {
        if let Some(ring) = self.lattice().filter(|lattice| lattice.is_long_on_ring(&ranks)) {
            return ring.pull_on_ring(spins, i, ranks);
        }
        let mut sum = Vector::ZERO;
        self.each(
            i,
            ranks,
            #[inline(always)]
            |j, coupling| sum += spins[j] * coupling,
        );
        sum
    }

    /// Whether no coupling is negative.
    pub fn is_ferromagnetic(&self) -> bool {
        match self {
            Self::Lattice(lattice) => {
                !lattice.is_random() && lattice.offsets.iter().all(|offset| offset.coupling > 0.0)
            }
            Self::Matrix(matrix) => {
                (0..matrix.size()).all(|i| matrix.row(i).1.iter().all(|&coupling| coupling > 0.0))
            }
        }
    }

    /// Whether no choice of signs for the spins satisfies all couplings.
    pub fn is_frustrated(&self) -> bool {
        !self.is_ferromagnetic() && self.gauge().is_none()
    }

    /// Signs for the spins that satisfy all couplings, if there are any.
    pub fn gauge(&self) -> Option<Vec<i8>> {
        let (mut signs, mut stack, mut frustrated) = (vec![0i8; self.size()], Vec::new(), false);
        for root in 0..self.size() {
            if signs[root] == 0 {
                signs[root] = 1;
                stack.push(root);
            }
            while let Some(i) = stack.pop() {
                self.each(i, 0..self.degree(i), |j, coupling| {
                    let wanted = signs[i] * coupling.signum() as i8;
                    frustrated |= signs[j] == -wanted;
                    if std::mem::replace(&mut signs[j], wanted) == 0 {
                        stack.push(j);
                    }
                });
                if frustrated {
                    return None;
                }
            }
        }
        Some(signs)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn stretches_of_a_ring_are_its_ranks(
            n in 2usize..300,
            exponent in prop::sample::select(vec![0.0, 1.0, 200.0]),
            (site, first, last, seed) in any::<(usize, usize, usize, u64)>(),
        ) {
            let options = LatticeOptions { random_signs: true, seed: Some(seed), strength: -2.0 };
            let graph = Couplings::power_law(&[n], exponent, false, options)?.graph;
            let spins: Vec<_> = (0..n).map(|k| Vector([(k as f64).sin(), 1.0])).collect();
            let end = last % (graph.degree(0) + 1);
            let (ranks, mut sum, mut size) = (first % (end + 1)..end, Vector::ZERO, 0.0);
            graph.each(site % n, ranks.clone(), |j, coupling| {
                (sum, size) = (sum + spins[j] * coupling, size + coupling.abs());
            });
            let miss = graph.lattice().unwrap().pull_on_ring(&spins, site % n, ranks) - sum;
            prop_assert!(miss.0.iter().all(|miss| miss.abs() <= 1e-12 * size + 1e-300));
        }
    }
}
