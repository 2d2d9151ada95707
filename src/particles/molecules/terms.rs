//! Bonded terms as users state them. Each parameter has one entry for all rows of `indices`, or one for each.

use std::f64::consts::PI;

use super::factor::{Factor, Shape};
use crate::error::ensure;
use crate::particles::interaction::{FINITE, Rule, SIZE};
use crate::store::brief;
use crate::{Json, Result, json};

/// k / 2 (r - r0)^2 between two particles. Bonds make molecules, and so decide which pairs are excluded.
#[derive(Clone, Debug)]
pub struct Bonds {
    /// The two particles of each.
    pub indices: Vec<[usize; 2]>,
    /// The stiffness.
    pub k: Vec<f64>,
    /// The length at rest.
    pub r0: Vec<f64>,
}

/// k / 2 (theta - theta0)^2, for the angle between two bonds.
#[derive(Clone, Debug)]
pub struct Angles {
    /// The three particles of each, with the vertex in the middle.
    pub indices: Vec<[usize; 3]>,
    /// The stiffness, per radian squared.
    pub k: Vec<f64>,
    /// The angle at rest, in radians. A straight chain has pi.
    pub theta0: Vec<f64>,
}

/// k (1 + cos(multiplicity phi - phase)), for the torsion about the second of three bonds. Cis is phi = 0.
#[derive(Clone, Debug)]
pub struct Dihedrals {
    /// The four particles of each, in the order of their bonds.
    pub indices: Vec<[usize; 4]>,
    /// Half the height of the barrier.
    pub k: Vec<f64>,
    /// A whole number.
    pub multiplicity: Vec<f64>,
    /// In radians.
    pub phase: Vec<f64>,
}

const STIFF: Rule = ("positive and finite", |value| value > 0.0 && value.is_finite());
const ANGLE: Rule = ("from 0 to pi, in radians", |value| (0.0..=PI * (1.0 + 1e-6)).contains(&value));
const PHASE: Rule = ("from -2 pi to 2 pi, in radians", |value| value.abs() <= 2.0 * PI * (1.0 + 1e-6));
const WHOLE: Rule =
    ("a whole number from 1 to 12", |value| value.fract() == 0.0 && (1.0..=12.0).contains(&value));

/// What the three kinds have in common.
pub struct Rows<'a> {
    name: &'static str,
    width: usize,
    indices: &'a [usize],
    parameters: Vec<(&'static str, &'a [f64], Rule)>,
    shape: fn(&[f64]) -> Shape,
}

impl Bonds {
    pub(crate) fn rows(&self) -> Rows<'_> {
        let parameters = vec![("k", &self.k[..], STIFF), ("r0", &self.r0, SIZE)];
        Rows {
            name: "Bond",
            width: 2,
            indices: self.indices.as_flattened(),
            parameters,
            shape: |p| Shape::Bond { k: p[0], r0: p[1] },
        }
    }
}

impl Angles {
    pub(crate) fn rows(&self) -> Rows<'_> {
        let parameters = vec![("k", &self.k[..], SIZE), ("theta0", &self.theta0, ANGLE)];
        let shape = |p: &[f64]| Shape::Angle { k: p[0], theta0: p[1] };
        Rows { name: "Angle", width: 3, indices: self.indices.as_flattened(), parameters, shape }
    }
}

impl Dihedrals {
    pub(crate) fn rows(&self) -> Rows<'_> {
        let parameters = vec![
            ("k", &self.k[..], FINITE),
            ("multiplicity", &self.multiplicity, WHOLE),
            ("phase", &self.phase, PHASE),
        ];
        let shape = |p: &[f64]| Shape::Dihedral { k: p[0], multiplicity: p[1], phase: p[2] };
        Rows { name: "Dihedral", width: 4, indices: self.indices.as_flattened(), parameters, shape }
    }
}

impl Rows<'_> {
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn validate(&self) -> Result<()> {
        let (name, count) = (self.name, self.indices.len() / self.width);
        for &(parameter, values, (wanted, holds)) in &self.parameters {
            let given = values.len();
            ensure!(
                given == 1 || given == count,
                "{parameter} of {name} must be one number or {count}, one per row, got {given}"
            );
            if let Some(value) = values.iter().find(|&&value| !holds(value)) {
                ensure!(false, "{parameter} of {name} must be {wanted}, got {value}");
            }
        }
        let mut rows: Vec<Vec<usize>> = Vec::new();
        for row in self.indices.chunks(self.width) {
            ensure!(
                (1..row.len()).all(|k| !row[..k].contains(&row[k])),
                "{name} {row:?} has a repeated index"
            );
            rows.push(row.to_vec().min(row.iter().rev().copied().collect()));
        }
        // A torsion is often a sum of several terms.
        rows.sort_unstable();
        if let Some([twin, _]) = rows.windows(2).find(|pair| pair[0] == pair[1] && self.width < 4) {
            ensure!(false, "{name} {twin:?} is repeated, forwards or backwards");
        }
        Ok(())
    }

    pub fn describe(&self) -> Json {
        let rows: Vec<&[usize]> = self.indices.chunks(self.width).collect();
        let indices =
            if self.indices.len() <= 16 { json!(rows) } else { brief(self.indices, |index| index as f64) };
        let mut description = json!({"name": self.name, "indices": indices});
        for &(parameter, values, _) in &self.parameters {
            description[parameter] =
                if let [value] = values { json!(value) } else { brief(values, |value| value) };
        }
        description
    }

    /// The factors, for a system of `n` particles.
    pub fn factors(&self, n: usize) -> Result<Vec<Factor>> {
        let factor = |(k, row): (usize, &[usize])| {
            ensure!(
                row.iter().all(|&index| index < n),
                "{} {row:?} is out of range: the {n} particles count from 0",
                self.name
            );
            let values: Vec<f64> =
                self.parameters.iter().map(|(_, values, _)| values[k.min(values.len() - 1)]).collect();
            Ok(Factor::new(row, (self.shape)(&values)))
        };
        self.indices.chunks(self.width).enumerate().map(factor).collect()
    }
}
