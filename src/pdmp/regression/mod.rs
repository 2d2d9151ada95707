//! Bayesian logistic regression.
//!
//! A row of a success is stored negated, so that every row adds ln(1 + exp(row . x)) to the energy.

mod fit;
mod full;
mod links;
mod subsample;
mod terrain;

use std::sync::OnceLock;

use faer::linalg::matmul::matmul;
use faer::{Accum, ColMut, ColRef, Mat, MatRef, Par};
use fit::Fit;
pub use terrain::Posterior;

use super::LogDensity;
use crate::engine::linear::{add_scaled, dot, norm};
use crate::error::ensure;
use crate::store::brief;
use crate::{Json, Result, Stop, fingerprint, json};

/// With more coefficients than this, no Hessian is formed.
const MOST_FITTED: usize = 1024;
/// Rows of fewer entries do not fill enough vectors.
const SHORT_ROW: usize = 48;

/// Adds `factor` times the product of `matrix` and `x` to `sum`.
fn add_product(sum: &mut [f64], factor: f64, matrix: MatRef<f64>, x: &[f64]) {
    matmul(ColMut::from_slice_mut(sum), Accum::Add, matrix, ColRef::from_slice(x), factor, Par::Seq);
}

fn product(matrix: MatRef<f64>, x: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; matrix.nrows()];
    add_product(&mut sum, 1.0, matrix, x);
    sum
}

fn times(diagonal: &[f64], x: &[f64]) -> Vec<f64> {
    diagonal.iter().zip(x).map(|(a, b)| a * b).collect()
}

#[derive(Debug)]
pub struct Regression {
    pub dimension: usize,
    /// Row by row, in the coordinates of the fit if there is one.
    rows: Vec<f64>,
    /// The same, for products with all rows if those are short.
    by_columns: OnceLock<Mat<f64>>,
    /// Of each coefficient.
    prior_precisions: Vec<f64>,
    fit: Option<Fit>,
    /// A point near the bulk, and the standard deviation of each coefficient there when all others are held.
    pub centre: Vec<f64>,
    pub scales: Vec<f64>,
    pub description: Json,
}

impl Regression {
    pub fn new(x: &[f64], y: &[bool], prior_scales: &[f64], intercept: bool, stop: &Stop) -> Result<Self> {
        ensure!(!y.is_empty(), "a regression needs at least one row");
        let (columns, n) = (x.len() / y.len(), y.len());
        ensure!(
            columns * n == x.len(),
            "the {} entries of X do not make a row for each of {n} labels",
            x.len()
        );
        ensure!(columns > 0 || intercept, "X has no columns");
        let dimension = columns + usize::from(intercept);
        ensure!(
            [1, dimension].contains(&prior_scales.len()),
            "prior_scale must be one number, or one for each of the {dimension} coefficients, got {}",
            prior_scales.len()
        );
        for scale in prior_scales {
            ensure!((1e-50..=1e50).contains(scale), "prior_scale must be from 1e-50 to 1e50, got {scale}");
        }
        if let Some(k) = x.iter().position(|entry| entry.is_nan() || entry.abs() > 1e50) {
            let (row, column) = (k / columns, k % columns);
            ensure!(
                false,
                "X must be finite and below 1e50, but it is {} in row {row}, column {column}",
                x[k]
            );
        }
        let prior_precisions: Vec<f64> =
            prior_scales.iter().map(|scale| scale.powi(-2)).cycle().take(dimension).collect();
        let mut rows = Vec::with_capacity(n * dimension);
        for (k, &success) in y.iter().enumerate() {
            let entries = intercept.then_some(&1.0).into_iter().chain(&x[k * columns..][..columns]);
            rows.extend(entries.map(|&entry| if success { -entry } else { entry }));
        }
        let table = if x.len() <= 16 {
            json!(x.chunks(columns.max(1)).collect::<Vec<_>>())
        } else {
            json!(fingerprint(x))
        };
        let prior_scale =
            if let [scale] = prior_scales { json!(scale) } else { brief(prior_scales, f64::from) };
        let description = json!({
            "name": "LogisticRegression", "X": table, "y": brief(y, f64::from), "prior_scale": prior_scale,
            "intercept": intercept,
        });
        let fit =
            (dimension <= MOST_FITTED).then(|| Fit::new(&mut rows, &prior_precisions, stop)).transpose()?;
        let (centre, scales) = if let Some(fit) = &fit {
            (fit.mode.clone(), fit.whitening.col_iter().map(|column| column.norm_l2().recip()).collect())
        } else {
            let mut curvatures = prior_precisions.clone();
            for row in rows.chunks(dimension) {
                for (curvature, entry) in curvatures.iter_mut().zip(row) {
                    *curvature += 0.25 * entry * entry;
                }
            }
            (vec![0.0; dimension], curvatures.iter().map(|curvature| curvature.sqrt().recip()).collect())
        };
        Ok(Self {
            dimension,
            rows,
            by_columns: OnceLock::new(),
            prior_precisions,
            fit,
            centre,
            scales,
            description,
        })
    }

    fn matrix(&self) -> MatRef<'_, f64> {
        let rows = MatRef::from_row_major_slice(&self.rows, self.rows.len() / self.dimension, self.dimension);
        if self.dimension < SHORT_ROW {
            self.by_columns.get_or_init(|| rows.to_owned()).as_ref()
        } else {
            rows
        }
    }

    pub fn entries(&self) -> usize {
        self.rows.len()
    }

    /// The distance of `x` from the mode, in standard deviations of the fit.
    pub fn distance(&self, x: &[f64]) -> f64 {
        self.fit.as_ref().map_or_else(|| norm(x), |fit| norm(&fit.whiten(x)))
    }

    /// Each row's product with `x`.
    fn predictors(&self, x: &[f64]) -> Vec<f64> {
        let Some(fit) = &self.fit else { return product(self.matrix(), x) };
        let mut predictors = fit.predictors.clone();
        add_product(&mut predictors, 1.0, self.matrix(), &fit.whiten(x));
        predictors
    }

    pub fn energy(&self, x: &[f64]) -> f64 {
        links::loss(&self.predictors(x)) + 0.5 * dot(x, &times(&self.prior_precisions, x))
    }
}

impl LogDensity for Regression {
    fn evaluate(&self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let (predictors, mut chances) = (self.predictors(x), Vec::new());
        links::chances(&predictors, (0.0, &predictors), &mut chances);
        let pull = product(self.matrix().transpose(), &chances);
        gradient.fill(0.0);
        match &self.fit {
            Some(fit) => add_product(gradient, -1.0, fit.whitening.transpose(), &pull),
            None => add_scaled(gradient, -1.0, &pull),
        }
        let prior = times(&self.prior_precisions, x);
        add_scaled(gradient, -1.0, &prior);
        Ok(-links::loss(&predictors) - 0.5 * dot(x, &prior))
    }
}
