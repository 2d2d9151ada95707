//! A pair potential that is given by a table.

use super::PairPotential;
use crate::error::ensure;
use crate::{Json, Result, fingerprint, json};

const MOST_KNOTS: usize = 1 << 20;

/// The piecewise cubic interpolant of a table that has no extremum between two knots (PCHIP; Fritsch and Butland
/// 1984). It is infinite below the first knot and zero past the last.
#[derive(Clone, Debug)]
pub struct Tabulated {
    knots: Vec<f64>,
    /// Per interval, the coefficients of the powers of the distance from its first knot.
    cubics: Vec<[f64; 4]>,
    description: Json,
}

impl Tabulated {
    /// The potential with the values `energy` at the distances `r`.
    ///
    /// # Errors
    /// Unless both are finite and equally long, with two entries or more, and `r` rises from zero or above.
    pub fn new(r: &[f64], energy: &[f64]) -> Result<Self> {
        let n = r.len();
        ensure!((2..=MOST_KNOTS).contains(&n), "a table needs from 2 to {MOST_KNOTS} distances, got {n}");
        ensure!(
            energy.len() == n,
            "a table needs one energy for each of its {n} distances, got {}",
            energy.len()
        );
        for k in 0..n {
            ensure!(
                r[k].is_finite() && energy[k].is_finite(),
                "a table must be finite, but entry {k} is r = {}, energy = {}. Distances below the first are \
                 forbidden, so leave out infinite energies",
                r[k],
                energy[k]
            );
        }
        if let Some(k) = (1..n).find(|&k| r[k] <= r[k - 1]) {
            ensure!(
                false,
                "a table must be sorted by increasing r, but entry {k} is {} after {}",
                r[k],
                r[k - 1]
            );
        }
        ensure!(r[0] >= 0.0, "a table's distances cannot be negative, got {}", r[0]);
        let chords: Vec<(f64, f64)> =
            (1..n).map(|k| (r[k] - r[k - 1], (energy[k] - energy[k - 1]) / (r[k] - r[k - 1]))).collect();
        let slope = |k: usize| match k {
            _ if n == 2 => chords[0].1,
            0 => end_slope(chords[0], chords[1]),
            _ if k == n - 1 => end_slope(chords[k - 1], chords[k - 2]),
            _ => inner_slope(chords[k - 1], chords[k]),
        };
        let cubic = |k: usize| {
            let ((width, chord), left, right) = (chords[k], slope(k), slope(k + 1));
            [
                energy[k],
                left,
                (3.0 * chord - 2.0 * left - right) / width,
                (left + right - 2.0 * chord) / width / width,
            ]
        };
        let cubics: Vec<[f64; 4]> = (0..n - 1).map(cubic).collect();
        ensure!(cubics.as_flattened().iter().all(|c| c.is_finite()), "the table is too steep to interpolate");
        let description = json!({"name": "Tabulated", "r": fingerprint(r), "energy": fingerprint(energy)});
        Ok(Self { knots: r.to_vec(), cubics, description })
    }

    fn interval(&self, r: f64) -> usize {
        self.knots[1..self.cubics.len()].partition_point(|&knot| knot <= r)
    }

    fn slope_in(&self, k: usize, r: f64) -> f64 {
        let ([_, linear, square, cube], x) = (self.cubics[k], r - self.knots[k]);
        linear + x * (2.0 * square + x * 3.0 * cube)
    }
}

/// A weighted harmonic mean of the chords on both sides, each a width and a slope.
fn inner_slope((a, before): (f64, f64), (b, after): (f64, f64)) -> f64 {
    if before * after > 0.0 { 3.0 * (a + b) / ((a + 2.0 * b) / before + (2.0 * a + b) / after) } else { 0.0 }
}

/// The slope of the parabola through three knots, limited so that the outer interval is monotonic.
fn end_slope((a, outer): (f64, f64), (b, inner): (f64, f64)) -> f64 {
    (((2.0 * a + b) * outer - a * inner) / (a + b)).clamp((3.0 * outer).min(0.0), (3.0 * outer).max(0.0))
}

impl PairPotential for Tabulated {
    fn describe(&self) -> Json {
        self.description.clone()
    }

    fn range(&self) -> f64 {
        self.knots[self.cubics.len()]
    }

    fn core(&self) -> f64 {
        self.knots[0]
    }

    fn energy(&self, r: f64) -> f64 {
        let k = self.interval(r);
        let ([value, linear, square, cube], x) = (self.cubics[k], r - self.knots[k]);
        value + x * (linear + x * (square + x * cube))
    }

    fn slope(&self, r: f64) -> f64 {
        self.slope_in(self.interval(r), r)
    }

    /// In each interval the slope is a parabola, whose extremes are at the ends or at its vertex.
    fn slope_bounds(&self, from: f64, to: f64) -> (f64, f64) {
        let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
        for k in self.interval(from)..=self.interval(to) {
            let ([.., square, cube], left, right) =
                (self.cubics[k], from.max(self.knots[k]), to.min(self.knots[k + 1]));
            // `max` and `min` pass over the NaN of a straight line.
            for r in [left, right, (self.knots[k] - square / (3.0 * cube)).max(left).min(right)] {
                (low, high) = (low.min(self.slope_in(k, r)), high.max(self.slope_in(k, r)));
            }
        }
        (low, high)
    }
}
