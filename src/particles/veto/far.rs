//! The cell veto of potentials that act image by image.
//!
//! The box and its images are one endless lattice of cells. Each slot of each cell has candidates at a constant rate
//! that bounds the rate of any particle that could be there. Only the offset between two cells matters, so the tables
//! do not grow with the box.

use super::bins::{SHIFT, bin_of, edge, origin};
use crate::Random;
use crate::engine::thinning::{AliasTable, choose};
use crate::engine::{Vector, gap, offsets};
use crate::particles::cells::{Cells, Tag, square_of};
use crate::particles::mesh::{Mesh, Place};

/// More than single precision errs by in a distance, in the mesh's unit.
pub const FUZZ: f64 = 2e-4;

/// The images that are looked at one by one: those in the cells within `reach` whose squared distance from the
/// middle of the segment, in single precision and the mesh's unit, is below `square`.
#[derive(Clone, Copy, Debug)]
pub struct Near<const D: usize> {
    pub reach: [i32; D],
    pub square: f32,
    /// No other image is closer to the middle than this.
    pub clearance: f64,
}

/// A cell, and the square below which a particle in it is near.
#[derive(Clone, Copy, Debug)]
pub struct Target<const D: usize> {
    pub offset: [i32; D],
    pub floor: f32,
}

/// A candidate that has found a particle.
#[derive(Clone, Copy, Debug)]
pub struct Veto<const D: usize> {
    pub other: Tag,
    /// Where that is, in the mesh's unit.
    pub rough: [f32; D],
    /// Uniform below `bound`.
    pub level: f64,
    pub bound: f64,
}

#[derive(Debug)]
pub struct CellTable<const D: usize> {
    /// A bound for any partner, by the bin of its distance from the middle of the segment. The last is zero.
    envelope: Vec<f64>,
    origin: i32,
    /// One for each place of the middle: along each axis, the first or the second quarter of its cell. The other
    /// quarters are their mirror images.
    tables: Vec<AliasTable<Target<D>>>,
}

/// Whether a cell is in a table of this radius.
pub fn covers<const D: usize>(mesh: &Mesh<D>, radius: f64, offset: Vector<D>) -> bool {
    Vector::<D>::from_fn(|a| offset[a] * mesh.cell[a]).square() < radius * radius
}

impl<const D: usize> CellTable<D> {
    /// `bound(from, to)` holds for a partner whose distance from the middle is between the two.
    pub fn new(mesh: &Mesh<D>, near: &Near<D>, radius: f64, bound: impl Fn(f64, f64) -> f64) -> Self {
        let (fuzz, diagonal) = (FUZZ * mesh.unit, mesh.cell.square().sqrt());
        let (first, last) =
            (bin_of(near.clearance - fuzz), bin_of(radius.max(near.clearance) + diagonal + fuzz));
        let bounds =
            (first..=last).map(|bin| bound(edge(bin).max(near.clearance) - fuzz, edge(bin + 1) + fuzz));
        let envelope: Vec<f64> = bounds.chain([0.0]).collect();
        let (reach, ball) = (mesh.reach(radius), f64::from(near.square).sqrt() * mesh.unit);
        let table = |quarters: usize| {
            let cells = offsets(reach.map(|cells| -cells), reach);
            AliasTable::new(cells.filter(|offset| covers(mesh, radius, Vector(offset.map(f64::from)))).map(
                |offset| {
                    let middle = |a: usize| ((quarters >> a & 1) as f64 + 0.5) / 4.0;
                    let centre =
                        Vector::<D>::from_fn(|a| (f64::from(offset[a]) + 0.5 - middle(a)) * mesh.cell[a]);
                    let (half, in_reach) =
                        (mesh.cell * 0.625, (0..D).all(|a| offset[a].abs() <= near.reach[a]));
                    let nearest = gap(centre, half).max(if in_reach { ball } else { near.clearance }) - fuzz;
                    let farthest = (Vector(centre.0.map(f64::abs)) + half).square().sqrt() + fuzz;
                    let bins = bin_of(nearest).max(first)..=bin_of(farthest).min(last);
                    let bound = bins.map(|bin| envelope[bin - first]).fold(0.0, f64::max);
                    (Target { offset, floor: if in_reach { near.square } else { 0.0 } }, bound)
                },
            ))
        };
        let count = if envelope.iter().any(|&bound| bound > 0.0) { 1 << D } else { 0 };
        Self { tables: (0..count).map(table).collect(), envelope, origin: origin(mesh.unit, first) }
    }

    /// A table that has every image, however close. `bound` must be finite.
    pub fn with_none_near(mesh: &Mesh<D>, radius: f64, bound: impl Fn(f64, f64) -> f64) -> Self {
        // The first bin stands for all shorter distances too.
        let near = Near { reach: [-1; D], square: 0.0, clearance: mesh.unit / 4.0 };
        Self::new(mesh, &near, radius, |from, to| bound(if from < near.clearance { 0.0 } else { from }, to))
    }

    /// The table for a middle at `place`, unless all bounds are zero, and the signs to give its offsets.
    #[inline(always)]
    pub fn seen_from(&self, place: &Place<D>) -> Option<(&AliasTable<Target<D>>, [i32; D])> {
        let quarter = |a: usize| ((place.fraction[a] >> 30 ^ place.fraction[a] >> 31) & 1) << a;
        self.tables.get((0..D).map(quarter).sum::<u32>() as usize).map(|table| (table, place.mirror()))
    }

    /// Draws a candidate from what [`CellTable::seen_from`] gave. Each slot up to the fullest cell's has the table's
    /// total rate.
    #[inline(always)]
    pub fn veto(
        &self,
        (table, signs): (&AliasTable<Target<D>>, [i32; D]),
        (cells, place): (&Cells<D>, &Place<D>),
        random: &mut Random,
    ) -> Option<Veto<D>> {
        let (&(target, bound), (slot, uniform)) = (table.draw(random), choose(cells.fullest(), random));
        let (other, rough) = cells.seen(place, std::array::from_fn(|a| target.offset[a] * signs[a]), slot);
        let (square, level) = (square_of(rough), uniform * bound);
        // An empty slot is beyond the last bin.
        ((level < self.at(square)) & (square >= target.floor)).then(|| Veto {
            other,
            rough,
            level,
            bound: bound.min(self.at(square)),
        })
    }

    /// The bound at a squared distance from the middle, in the mesh's unit.
    #[inline(always)]
    pub fn at(&self, square: f32) -> f64 {
        let bin = (square.to_bits() >> SHIFT) as i32 + self.origin;
        self.envelope[(bin.max(0) as usize).min(self.envelope.len() - 1)]
    }
}
