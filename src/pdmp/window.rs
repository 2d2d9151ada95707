//! The points that a chain has visited since it was last tuned.

use serde::{Deserialize, Serialize};

use crate::engine::linear::{add_scaled, dot, norm, scale};

/// Evenly spaced rows of numbers. When it is full, it drops every other row and takes half as many from then on.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Window {
    rows: Vec<Vec<f64>>,
    offered: u64,
    halvings: u32,
    sweeps: u64,
    /// The sweeps of the previous window. Tunings come at doubling distances, so this one ends at twice as many.
    needed: u64,
}

impl Window {
    /// A window that has outlasted the next tuning is after warm-up, and keeps nothing.
    fn is_open(&self) -> bool {
        self.sweeps <= 2 * self.needed + 2
    }

    pub fn end_sweep(&mut self) {
        self.sweeps += 1;
        if !self.is_open() {
            self.rows = Vec::new();
        }
    }

    pub fn offer(&mut self, parts: &[&[f64]]) {
        if self.is_open() && self.offered.trailing_zeros() >= self.halvings {
            let row = parts.concat();
            if self.rows.len() >= 2 * ((1 << 20) / row.len()).clamp(8, 256) {
                self.rows = std::mem::take(&mut self.rows).into_iter().step_by(2).collect();
                self.halvings += 1;
            }
            self.rows.push(row);
        }
        self.offered += 1;
    }

    /// The rows and the sweeps that they span, unless those are fewer than the last time.
    pub fn take(&mut self) -> Option<(Vec<Vec<f64>>, u64)> {
        if !self.is_open() {
            *self = Self { needed: self.needed, ..Self::default() };
        }
        let sweeps = self.sweeps;
        (sweeps >= self.needed.max(1))
            .then(|| (std::mem::replace(self, Self { needed: sweeps, ..Self::default() }).rows, sweeps))
    }
}

/// Subtracts the mean from the rows, and returns it.
pub fn centre(rows: &mut [Vec<f64>]) -> Vec<f64> {
    // Measured from the first row, so that a constant leaves exact zeros.
    let (mut mean, share) = (rows[0].clone(), (rows.len() as f64).recip());
    let mut shift = vec![0.0; mean.len()];
    for row in rows.iter_mut() {
        add_scaled(row, -1.0, &mean);
        add_scaled(&mut shift, share, row);
    }
    for row in rows {
        add_scaled(row, -1.0, &shift);
    }
    add_scaled(&mut mean, 1.0, &shift);
    mean
}

/// The standard deviation of centred rows along their widest direction, or zero if they are too few.
///
/// Half of the rows choose the direction, and the others measure it. Among many coordinates, some direction is wide by
/// chance in the rows that chose it.
pub fn widest_spread(rows: &[Vec<f64>]) -> f64 {
    if rows.len() < 8 {
        return 0.0;
    }
    let half = |parity: usize| rows.iter().skip(parity).step_by(2);
    let squares = |parity: usize| {
        let mut direction = rows[parity].clone();
        for _ in 0..6 {
            let mut next = vec![0.0; direction.len()];
            half(parity).for_each(|row| add_scaled(&mut next, dot(row, &direction), row));
            direction = next;
            let length = norm(&direction).max(f64::MIN_POSITIVE);
            scale(&mut direction, length.recip());
        }
        half(1 - parity).map(|row| dot(row, &direction).powi(2)).sum::<f64>()
    };
    let spread = ((squares(0) + squares(1)) / rows.len() as f64).sqrt();
    if spread.is_finite() { spread } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Streams;
    use crate::engine::linear::normals;

    #[test]
    fn a_wide_direction_is_found_and_none_is_made_up() {
        let random = &mut Streams::new(1, "", 0).open("test");
        for wide in [1.0, 30.0] {
            let mut rows: Vec<_> = (0..200).map(|_| normals(1000, random)).collect();
            for row in &mut rows {
                row[7] = 5.0 + wide * row[7];
            }
            centre(&mut rows);
            // Four standard errors of a deviation from 200 draws.
            assert!((widest_spread(&rows) / wide - 1.0).abs() < 0.2);
        }
    }
}
