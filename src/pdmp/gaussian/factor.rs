//! The Cholesky factor of a precision, which shows that it is positive definite and is its dense preconditioner.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltRegularization;
use faer::perm::PermRef;
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::linalg::{SupernodalThreshold, amd};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Par, Side, Spec};

use super::Precision;
use crate::engine::linear::{add_scaled, dot, normals, scale};
use crate::{Error, Result, Stop, Streams};

/// A factor is made if it has at most so many entries, and takes at most so many products: a few seconds' worth.
const MOST_ENTRIES: f64 = 5e7;
const MOST_PRODUCTS: f64 = 1e11;

/// The lower triangular L, where L L^T is the precision with its coordinates reordered to keep L sparse.
#[derive(Debug)]
pub struct Factor {
    /// The coordinate at each place of the order.
    order: Vec<usize>,
    inverse_pivots: Vec<f64>,
    /// Column by column, the entries under the diagonal and their places, in order.
    ends: Vec<usize>,
    places: Vec<u32>,
    entries: Vec<f64>,
}

fn indefinite() -> Error {
    Error::Invalid(
        "precision must be positive definite, but it has an eigenvalue that is negative, or zero to rounding"
            .to_owned(),
    )
}

impl Factor {
    /// Of a matrix whose diagonal is 1. `None` if it is positive definite, but its factor would be too large.
    pub fn of(matrix: &Precision, stop: &Stop) -> Result<Option<Self>> {
        let n = matrix.diagonal.len();
        let (mut ends, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        for i in 0..n {
            for (j, value) in matrix.partners(i).filter(|entry| entry.0 > i).chain([(i, 1.0)]) {
                rows.push(j);
                values.push(value);
            }
            ends.push(rows.len());
        }
        let pattern = SymbolicSparseColMatRef::new_unsorted_checked(n, n, &ends, None, &rows);
        let exhausted =
            |_| Error::TooLarge("there is not enough memory to factorise the precision".to_owned());
        let (mut order, mut inverse) = (vec![0; n], vec![0; n]);
        let room = &mut MemBuffer::new(amd::order_maybe_unsorted_scratch::<usize>(n, rows.len()));
        let work = amd::order_maybe_unsorted(
            &mut order,
            &mut inverse,
            pattern,
            amd::Control::default(),
            MemStack::new(room),
        );
        let work = work.map_err(exhausted)?;
        stop.check()?;
        if work.n_div > MOST_ENTRIES || work.n_mult_subs_ldl > MOST_PRODUCTS {
            return ensure_definite(matrix, stop).map(|()| None);
        }
        let ordering = SymmetricOrdering::Custom(PermRef::new_checked(&order, &inverse, n));
        let in_blocks = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let symbolic =
            factorize_symbolic_cholesky(pattern, Side::Lower, ordering, in_blocks).map_err(exhausted)?;
        let SymbolicCholeskyRaw::Supernodal(blocks) = symbolic.raw() else { unreachable!("it was forced") };
        let (mut numbers, lower) = (vec![0.0; symbolic.len_val()], SparseColMatRef::new(pattern, &values));
        let room =
            &mut MemBuffer::new(symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Spec::default()));
        let (plain, stack) = (LltRegularization::default(), MemStack::new(room));
        symbolic
            .factorize_numeric_llt(&mut numbers, lower, Side::Lower, plain, Par::Seq, stack, Spec::default())
            .map_err(|_| indefinite())?;
        Self::from_blocks(SupernodalLltRef::new(blocks, &numbers), order).map(Some)
    }

    fn from_blocks(blocks: SupernodalLltRef<usize, f64>, order: Vec<usize>) -> Result<Self> {
        let least = (4.0 * order.len() as f64 * f64::EPSILON).sqrt();
        let mut factor = Self {
            order,
            inverse_pivots: Vec::new(),
            ends: vec![0],
            places: Vec::new(),
            entries: Vec::new(),
        };
        for block in (0..blocks.symbolic().n_supernodes()).map(|k| blocks.supernode(k)) {
            let (first, values) = (block.start(), block.val());
            for column in 0..values.ncols() {
                let places = (first..first + values.ncols()).chain(block.pattern().iter().copied());
                for (place, &entry) in
                    places.zip(values.col(column).iter()).skip(column + 1).filter(|one| *one.1 != 0.0)
                {
                    factor.places.push(place as u32);
                    factor.entries.push(entry);
                }
                factor.ends.push(factor.places.len());
                factor.inverse_pivots.push(values[(column, column)].recip());
            }
        }
        if factor.inverse_pivots.iter().all(|inverse| inverse * least < 1.0) {
            Ok(factor)
        } else {
            Err(indefinite())
        }
    }

    /// The product of `y` with the part of column `k` that is under the diagonal.
    #[inline(always)]
    fn under(&self, k: usize, y: &[f64]) -> f64 {
        let (places, entries) =
            (&self.places[self.ends[k]..self.ends[k + 1]], &self.entries[self.ends[k]..self.ends[k + 1]]);
        if places.len() > 8 && k + 1 + places.len() == y.len() {
            return dot(entries, &y[k + 1..]);
        }
        places.iter().zip(entries).map(|(&place, entry)| entry * y[place as usize]).sum()
    }

    /// Solves L^T x = z, which takes a standard normal law to that of the precision.
    pub fn color(&self, z: &[f64], x: &mut [f64]) {
        let mut y = z.to_vec();
        for k in (0..y.len()).rev() {
            y[k] = (y[k] - self.under(k, &y)) * self.inverse_pivots[k];
            x[self.order[k]] = y[k];
        }
    }

    /// L^T x.
    pub fn whiten(&self, x: &[f64]) -> Vec<f64> {
        let y: Vec<f64> = self.order.iter().map(|&i| x[i]).collect();
        (0..y.len()).map(|k| y[k] / self.inverse_pivots[k] + self.under(k, &y)).collect()
    }
}

/// Conjugate gradients cannot shrink the part of a residual that lies along a negative or zero eigenvalue while all
/// curvatures that they meet are positive. So if they solve for a random vector, there is no such eigenvalue.
fn ensure_definite(matrix: &Precision, stop: &Stop) -> Result<()> {
    let n = matrix.diagonal.len();
    let mut residual = normals(n, &mut Streams::new(0, "", 0).open("definite"));
    let (mut direction, mut image, mut square) = (residual.clone(), Vec::new(), dot(&residual, &residual));
    while square > 1e-16 {
        stop.check()?;
        matrix.multiply(&direction, &mut image);
        let curvature = dot(&direction, &image);
        if curvature.is_nan() || curvature <= 1e-12 * dot(&direction, &direction) {
            return Err(indefinite());
        }
        add_scaled(&mut residual, -square / curvature, &image);
        let before = std::mem::replace(&mut square, dot(&residual, &residual));
        scale(&mut direction, square / before);
        add_scaled(&mut direction, 1.0, &residual);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::Symmetric;

    proptest! {
        #![proptest_config(crate::seeded_cases(128))]
        #[test]
        fn the_factor_whitens_whatever_conjugate_gradients_pass(
            n in 2usize..40,
            pairs in prop::collection::vec((0usize..40, 0usize..40, -0.4..0.4f64), 1..150),
        ) {
            let entries = pairs.iter().flat_map(|&(i, j, entry)| [(i % n, j % n, entry), (j % n, i % n, entry)]);
            let couplings = Symmetric::new("precision", n, entries, |_, _, _| 1e-12).unwrap();
            let (matrix, stop) = (Precision { diagonal: vec![1.0; n], couplings }, &Stop::default());
            let factor = Factor::of(&matrix, stop);
            prop_assert_eq!(factor.is_ok(), ensure_definite(&matrix, stop).is_ok());
            if let Ok(Some(factor)) = factor {
                let (z, mut x, mut image) = (normals(n, &mut Streams::new(1, "", 0).open("test")), vec![0.0; n], Vec::new());
                factor.color(&z, &mut x);
                matrix.multiply(&x, &mut image);
                prop_assert!((dot(&x, &image) / dot(&z, &z) - 1.0).abs() < 1e-9);
                prop_assert!(factor.whiten(&x).iter().zip(&z).all(|(back, z)| (back - z).abs() < 1e-9));
            }
        }
    }
}
