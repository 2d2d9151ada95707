//! The preconditioner that warm-up learns from points and the gradients at them.
//!
//! Along any principal axis of a normal law, the deviation of the points over that of the gradients is the variance, even
//! if the points have covered little of it. So few points serve (Seyboldt, Carlson and Carpenter, as in nutpie).

use faer::{Mat, MatRef, Side};
use serde::{Deserialize, Serialize};

use crate::engine::linear::{add_scaled, dot};

/// A direction is stretched only if its scale is off by more than this logarithm.
const NOTICEABLE: f64 = 0.25;
/// Where the points are too few to span all coordinates, at most so many directions are stretched.
const MOST_DIRECTIONS: usize = 24;

/// The linear map from the coordinates of the process to the density's: it stretches some orthonormal directions, and
/// then scales each axis.
#[derive(Debug, Serialize, Deserialize)]
pub struct Frame {
    pub scales: Vec<f64>,
    stretches: Vec<(f64, Vec<f64>)>,
}

/// The scale that follows `old`, for these sums of squares of `count` points and of their gradients.
///
/// In equilibrium it is at most the deviation of the points. That limits its growth where the gradient is constant. Only
/// between walls does it also shrink the scale, for points that have hardly moved do not show that it is small.
fn fitting(old: f64, [points, gradients]: [f64; 2], count: usize, has_walls: bool) -> Option<f64> {
    let deviation = (points / count as f64).sqrt();
    let most = if has_walls { (1.2 * deviation).max(old / 16.0) } else { (20.0 * deviation).max(old) };
    Some((points.sqrt() / gradients.sqrt()).sqrt().min(most)).filter(|scale| scale.is_normal())
}

/// The eigenvectors of a symmetric matrix, and the matrix to a power.
fn power(matrix: &Mat<f64>, exponent: f64) -> Option<(Mat<f64>, Mat<f64>)> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
    let (vectors, values) = (eigen.U(), eigen.S().column_vector());
    let least = 1e-15 * values.norm_max();
    let scaled = Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| {
        vectors[(i, j)] * values[j].max(least).powf(exponent)
    });
    Some((vectors.to_owned(), scaled * vectors.transpose()))
}

/// The principal axes of the matrix S for which S G S = P, where P and G are the covariances of the columns of `points`
/// and of `gradients`. It is the covariance of a normal law that has them.
fn axes(points: MatRef<f64>, gradients: MatRef<f64>) -> Option<Mat<f64>> {
    let (d, count) = points.shape();
    let basis = (d > 2 * count).then(|| faer::concat![[points, gradients]].qr().compute_thin_Q());
    let covariance = |columns: MatRef<f64>| {
        let inner = basis.as_ref().map_or_else(|| columns.to_owned(), |basis| basis.transpose() * columns);
        let floor = inner.squared_norm_l2() / inner.nrows() as f64 * if count > d { 1e-12 } else { 1e-3 };
        &inner * inner.transpose() + Mat::<f64>::identity(inner.nrows(), inner.nrows()) * floor
    };
    let (of_points, of_gradients) = (covariance(points), covariance(gradients));
    let (root, inverse_root) = (power(&of_gradients, 0.5)?.1, power(&of_gradients, -0.5)?.1);
    let axes = power(&(&inverse_root * power(&(&root * of_points * &root), 0.5)?.1 * &inverse_root), 1.0)?.0;
    Some(basis.map_or_else(|| axes.clone(), |basis| basis * &axes))
}

impl Frame {
    pub fn diagonal(scales: Vec<f64>) -> Self {
        Self { scales, stretches: Vec::new() }
    }

    pub fn rank(&self) -> usize {
        self.stretches.len()
    }

    fn stretch(&self, v: &mut [f64], by: impl Fn(f64) -> f64) {
        for (stretch, direction) in &self.stretches {
            add_scaled(v, (by(*stretch) - 1.0) * dot(v, direction), direction);
        }
    }

    /// A displacement, from the process's coordinates to the density's.
    pub fn push(&self, v: &mut [f64]) {
        self.stretch(v, |stretch| stretch);
        v.iter_mut().zip(&self.scales).for_each(|(v, scale)| *v *= scale);
    }

    /// The way back.
    pub fn unpush(&self, v: &mut [f64]) {
        v.iter_mut().zip(&self.scales).for_each(|(v, scale)| *v /= scale);
        self.stretch(v, f64::recip);
    }

    /// A gradient, from the density's coordinates to the process's.
    pub fn pull(&self, g: &mut [f64]) {
        g.iter_mut().zip(&self.scales).for_each(|(g, scale)| *g *= scale);
        self.stretch(g, |stretch| stretch);
    }

    /// Learns the scales from centred rows, each of a point and its gradient.
    pub fn learn_scales(&mut self, rows: &[Vec<f64>], has_walls: bool) {
        let mut squares = vec![0.0; 2 * self.scales.len()];
        for row in rows {
            squares.iter_mut().zip(row).for_each(|(sum, entry)| *sum += entry * entry);
        }
        let (points, gradients) = squares.split_at(self.scales.len());
        for (k, scale) in self.scales.iter_mut().enumerate() {
            // A coordinate that has moved only by rounding has steps so long that each is taken back.
            let found = fitting(*scale, [points[k], gradients[k]], rows.len(), has_walls)
                .filter(|_| points[k].sqrt() > 1e-9 * *scale);
            *scale = found.map_or(*scale / 16.0, |found| found.max(1e-3 * *scale));
        }
        self.stretches.clear();
    }

    /// Learns the stretches from the same rows. Half of them choose the directions and the others measure them, so that
    /// none is stretched for what chance did.
    pub fn learn_stretches(&mut self, rows: &[Vec<f64>], has_walls: bool) {
        let d = self.scales.len();
        // The work grows as the square of this count, and beyond the dimension it only buys outlying directions.
        let count = (rows.len() / 2).min(if d < rows.len() / 2 { usize::MAX } else { 64 });
        if d < 2 || count < 8 {
            return;
        }
        let half = |parity: usize| {
            let row = |j: usize| &rows[2 * (j * (rows.len() / 2) / count) + parity];
            let points = Mat::from_fn(d, count, |i, j| row(j)[i] / self.scales[i]);
            [points, Mat::from_fn(d, count, |i, j| row(j)[d + i] * self.scales[i])]
        };
        let [points, gradients] = half(0);
        let is_usable = |columns: &Mat<f64>| columns.squared_norm_l2().is_normal();
        let Some(axes) =
            (is_usable(&points) && is_usable(&gradients)).then(|| axes(points.as_ref(), gradients.as_ref()))
        else {
            return;
        };
        let Some(axes) = axes else { return };
        let along = half(1).map(|columns| columns.transpose() * &axes);
        let measured = |k: usize| {
            if along[0].col(k).norm_l2() < 1e-9 {
                return None;
            }
            Some((
                fitting(1.0, along.each_ref().map(|all| all.col(k).squared_norm_l2()), count, has_walls)?,
                k,
            ))
        };
        let mut found: Vec<(f64, usize)> = (0..axes.ncols()).filter_map(measured).collect();
        found.sort_by(|a, b| b.0.ln().abs().total_cmp(&a.0.ln().abs()));
        // To stretch a few of many directions that are all about as wide would cost time and gain nothing.
        let bulk = found
            .get(MOST_DIRECTIONS.min(found.len() / 2))
            .filter(|_| count <= d)
            .map_or(0.0, |one| one.0.ln().abs());
        found.retain(|one| one.0.ln().abs() > bulk + NOTICEABLE);
        self.stretches =
            found.into_iter().map(|(stretch, k)| (stretch, axes.col(k).iter().copied().collect())).collect();
    }
}
