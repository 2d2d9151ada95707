//! The cells beyond the table, out to infinity.
//!
//! Candidates are points y of space, at a rate per volume that falls as a power of |y|. Each stands for the cell at
//! the nearest offset. Everywhere in that cell's box the rate per volume, times the box's volume, is above the rate
//! of any particle in the cell, so thinning by the ratio of the two leaves the particle exactly its own rate.

use rand::RngExt;

use super::far::{FUZZ, Veto, covers};
use crate::Random;
use crate::engine::Vector;
use crate::engine::thinning::choose;
use crate::particles::cells::{Cells, Tag};
use crate::particles::mesh::{Mesh, Place};
use crate::particles::radial::Radial;
use crate::space::ball_volume;

#[derive(Clone, Copy, Debug)]
pub struct Tail {
    /// That of the table.
    pub radius: f64,
    /// No partner is closer to the segment than |y| - `slack`, which is at least `nearest`.
    pub slack: f64,
    pub nearest: f64,
    /// From `nearest` on, no slope is above `steepest` (`nearest` / r)^`power`.
    steepest: f64,
    power: f64,
    /// The integral of the rate per volume, for one slot of each cell.
    pub total: f64,
}

impl Tail {
    /// By how much a table's radius exceeds the distance from which its tail's bound must hold. `half` is half the
    /// longest segment.
    pub fn margin<const D: usize>(mesh: &Mesh<D>, half: f64) -> f64 {
        2.0 * mesh.cell.square().sqrt() + half + FUZZ * mesh.unit
    }

    pub fn new<const D: usize>(mesh: &Mesh<D>, radials: &[Radial], radius: f64, half: f64) -> Self {
        let nearest = radius - Self::margin(mesh, half);
        let slack = Self::margin(mesh, half) - mesh.cell.square().sqrt() / 2.0;
        let endless =
            |radial: &Radial| radial.powers.clone().into_iter().filter(|power| power.cutoff.is_infinite());
        let softest =
            radials.iter().flat_map(endless).map(|power| power.exponent).fold(D as f64 + 6.0, f64::min);
        // Bounds on the slope, each with the distance up to which it holds, in units of `nearest`.
        let mut slopes: Vec<(f64, f64)> = Vec::new();
        for radial in radials {
            slopes.push((endless(radial).map(|term| term.slope(nearest).abs()).sum(), 1.0));
            let edges =
                std::iter::successors(Some(nearest), |r| Some(1.02 * r)).take_while(|&r| r < radial.range());
            slopes.extend(edges.map(|r| {
                (radial.steepness(r, 1.02 * r, 1).into_iter().fold(0.0, f64::max), 1.02 * r / nearest)
            }));
        }
        let surface = D as f64 * ball_volume(D, nearest + slack) / (nearest + slack);
        let with_power = |power: f64| {
            let steepest = slopes.iter().map(|(slope, r)| slope * r.powf(power)).fold(0.0, f64::max);
            let total =
                steepest * nearest * surface / ((power - D as f64) * mesh.cell.0.iter().product::<f64>());
            Self { radius, slack, nearest, steepest, power, total }
        };
        // Any power up to that of the softest endless term will do. A soft term with a far cutoff wants a low one.
        let powers = std::iter::successors(Some(softest + 1.0), |power| Some(power - 0.25));
        let tails = powers.take_while(|&power| power > D as f64 + 0.2).map(with_power);
        tails.fold(with_power(softest + 1.0), |best, tail| if tail.total < best.total { tail } else { best })
    }

    /// The rate per volume at this distance, times the volume of a cell.
    pub fn bound<const D: usize>(&self, y: f64) -> f64 {
        let falls = self.nearest / (y - self.slack);
        // The last factor is at least 1.
        self.steepest
            * falls.powf(self.power)
            * ((self.nearest + self.slack) / (falls * y)).powi(D as i32 - 1)
    }

    /// Draws a candidate. Each slot up to the fullest cell's has the rate `total`.
    pub fn veto<const D: usize>(
        &self,
        (cells, place): (&Cells<D>, &Place<D>),
        random: &mut Random,
    ) -> Option<Veto<D>> {
        let mesh = &cells.mesh;
        let ((offset, bound), (slot, uniform)) = (self.draw(mesh, random)?, choose(cells.fullest(), random));
        let wrapped: [f64; D] = std::array::from_fn(|a| offset[a] % mesh.counts[a] as f64);
        let (other, rough) = cells.seen(place, wrapped.map(|cells| cells as i32), slot);
        let rough = std::array::from_fn(|a| rough[a] + (offset[a] - wrapped[a]) as f32 * mesh.sides[a]);
        (other != Tag::NONE).then_some(Veto { other, rough, level: uniform * bound, bound })
    }

    /// A candidate's offset in cells and its bound, unless that cell is in the table.
    pub fn draw<const D: usize>(&self, mesh: &Mesh<D>, random: &mut Random) -> Option<(Vector<D>, f64)> {
        let y =
            self.slack + self.nearest * (1.0 - random.random::<f64>()).powf((D as f64 - self.power).recip());
        let point = Vector::<D>::direction(random) * y;
        let offset = Vector::from_fn(|a| (point[a] / mesh.cell[a]).round());
        // Cells further out than rounding tells apart have a share of the true rate below rounding.
        (!covers(mesh, self.radius, offset) && y < 1e16 * self.nearest).then(|| (offset, self.bound::<D>(y)))
    }
}
