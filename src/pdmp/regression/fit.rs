//! The mode of a regression, and the coordinates in which the Hessian there is the identity.
//!
//! Each step of Newton's method rewrites the rows in the coordinates of its own Hessian. So a Hessian that rounding has
//! spoilt, as that of huge collinear columns, is mended by the next, and the last is the identity to rounding.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Accum, ColRef, Mat, MatMut, MatRef, Par, Side};

use super::links::chances;
use super::{add_product, product, times};
use crate::engine::linear::{add_scaled, dot, scale};
use crate::{Error, Result, Stop};

/// Separable data take a step for each factor of e in their squared scale. After these, the point stays where it is:
/// the process is exact about any point.
const MOST_STEPS: usize = 600;
/// The entries of the rows that are worked on at once.
const BLOCK: usize = 1 << 14;

#[derive(Debug)]
pub struct Fit {
    pub mode: Vec<f64>,
    /// The coefficients are `mode + coloring z`, and z is `whitening (x - mode)`.
    pub coloring: Mat<f64>,
    pub whitening: Mat<f64>,
    /// Of the rows, at the mode.
    pub predictors: Vec<f64>,
    /// At the mode, in z: the gradient of the energy, which is small; and the gradient and the Hessian of its prior.
    pub tilt: Vec<f64>,
    pub prior_tilt: Vec<f64>,
    pub prior_hessian: Mat<f64>,
}

/// The slope of the logistic function, which keeps its digits far out on either side.
pub fn weight(predictor: f64) -> f64 {
    let small = (-predictor.abs()).exp();
    small / ((1.0 + small) * (1.0 + small))
}

/// Of a matrix that is positive definite but for rounding.
fn upper_factor(mut hessian: Mat<f64>) -> Result<Mat<f64>> {
    for power in -14..0 {
        if let Ok(factor) = hessian.llt(Side::Lower) {
            return Ok(factor.L().transpose().to_owned());
        }
        (0..hessian.nrows()).for_each(|k| hessian[(k, k)] *= 1.0 + 10f64.powi(power));
    }
    Err(too_wide())
}

fn too_wide() -> Error {
    Error::Invalid(
        "the scales of X and of the prior are too far apart for double precision: rescale the columns".into(),
    )
}

impl Fit {
    pub fn new(rows: &mut [f64], prior_precisions: &[f64], stop: &Stop) -> Result<Self> {
        let (n, d) = (rows.len() / prior_precisions.len(), prior_precisions.len());
        let prior = ColRef::from_slice(prior_precisions).as_diagonal();
        let mut fit = Self {
            mode: vec![0.0; d],
            coloring: Mat::identity(d, d),
            whitening: Mat::identity(d, d),
            predictors: vec![0.0; n],
            tilt: Vec::new(),
            prior_tilt: Vec::new(),
            prior_hessian: prior * Mat::<f64>::identity(d, d),
        };
        for step in 0..MOST_STEPS + 8 {
            let hessian = fit.hessian(rows, stop)?;
            let is_steady = (&hessian - Mat::<f64>::identity(d, d)).norm_l2() < 0.25;
            fit.change_coordinates(rows, &upper_factor(hessian)?, stop)?;
            fit.prior_hessian = fit.coloring.transpose() * (prior * &fit.coloring);
            fit.prior_tilt = product(fit.coloring.transpose(), &times(prior_precisions, &fit.mode));
            let (matrix, mut misses) = (MatRef::from_row_major_slice(rows, n, d), Vec::new());
            chances(&fit.predictors, (0.0, &fit.predictors), &mut misses);
            fit.tilt.clone_from(&fit.prior_tilt);
            add_product(&mut fit.tilt, 1.0, matrix.transpose(), &misses);
            if is_steady && (step >= MOST_STEPS || dot(&fit.tilt, &fit.tilt) < 0.01) {
                return Ok(fit);
            } else if step < MOST_STEPS {
                fit.descend(matrix, misses);
            }
        }
        Err(too_wide())
    }

    pub fn whiten(&self, x: &[f64]) -> Vec<f64> {
        product(
            self.whitening.as_ref(),
            &x.iter().zip(&self.mode).map(|(x, mode)| x - mode).collect::<Vec<_>>(),
        )
    }

    fn hessian(&self, rows: &[f64], stop: &Stop) -> Result<Mat<f64>> {
        let (d, mut hessian, mut weighted) = (self.mode.len(), self.prior_hessian.clone(), Vec::new());
        let count = (BLOCK / d).max(256);
        for (block, predictors) in rows.chunks(count * d).zip(self.predictors.chunks(count)) {
            stop.check()?;
            block.clone_into(&mut weighted);
            weighted
                .chunks_mut(d)
                .zip(predictors)
                .for_each(|(row, &predictor)| scale(row, weight(predictor)));
            let [left, right] =
                [block, &weighted].map(|all| MatRef::from_row_major_slice(all, predictors.len(), d));
            matmul(&mut hessian, Accum::Add, left.transpose(), right, 1.0, Par::Seq);
        }
        Ok(hessian)
    }

    /// Goes on in the coordinates `upper z`.
    fn change_coordinates(&mut self, rows: &mut [f64], upper: &Mat<f64>, stop: &Stop) -> Result<()> {
        let (d, mut before) = (self.mode.len(), Vec::new());
        let mut inverse = Mat::zeros(d, d);
        invert_upper_triangular(inverse.as_mut(), upper.as_ref(), Par::Seq);
        for block in rows.chunks_mut((BLOCK / d).max(256) * d) {
            stop.check()?;
            block.clone_into(&mut before);
            let count = block.len() / d;
            let after = MatMut::from_row_major_slice_mut(block, count, d);
            matmul(
                after,
                Accum::Replace,
                MatRef::from_row_major_slice(&before, count, d),
                &inverse,
                1.0,
                Par::Seq,
            );
        }
        (self.coloring, self.whitening) = (&self.coloring * inverse, upper * &self.whitening);
        Ok(())
    }

    /// Takes Newton's step, or a part of it that does not run far up the other side. The slope judges that, since the
    /// energy of separable data is lost in rounding.
    fn descend(&mut self, matrix: MatRef<f64>, mut misses: Vec<f64>) {
        let speeds = product(matrix, &self.tilt);
        let (push, bend) = (
            dot(&self.tilt, &self.prior_tilt),
            dot(&self.tilt, &product(self.prior_hessian.as_ref(), &self.tilt)),
        );
        let mut time = -1.0;
        while time < -1e-12 {
            chances(&self.predictors, (time, &speeds), &mut misses);
            if dot(&misses, &speeds) + push + time * bend >= -0.25 * dot(&self.tilt, &self.tilt) {
                break;
            }
            time *= 0.5;
        }
        add_scaled(&mut self.predictors, time, &speeds);
        add_product(&mut self.mode, time, self.coloring.as_ref(), &self.tilt);
    }
}
