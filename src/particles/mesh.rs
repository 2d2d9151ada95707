//! How a box is cut into cells, and where a point lies in them.

use super::system::System;
use crate::engine::Vector;
use crate::space::Point;

/// Particles in a cell of a uniform system. With more, cells would often need a second bucket.
pub const OCCUPANCY: f64 = 5.5;

/// How the box is cut into cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mesh<const D: usize> {
    pub counts: [usize; D],
    pub cell: Vector<D>,
    /// The length that is 1 in single precision: a power of two near the side of a cell.
    pub unit: f64,
    /// The sides of a cell in that unit.
    pub sides: [f32; D],
}

/// A point's cell, and its offset there in the mesh's unit.
#[derive(Clone, Copy, Debug)]
pub struct Place<const D: usize> {
    pub cell: [i32; D],
    pub offset: [f32; D],
    /// The offset in 2^-32 of the cell's sides.
    pub fraction: [u32; D],
}

impl<const D: usize> Place<D> {
    /// Along each axis, 1 in the first half of the cell and -1 in the second.
    #[inline(always)]
    pub fn mirror(&self) -> [i32; D] {
        self.fraction.map(|fraction| (fraction as i32 >> 31) | 1)
    }
}

impl<const D: usize> Mesh<D> {
    /// Each `level` halves the volume of a cell, for particles that gather in a part of the box.
    pub fn new(system: &System<D>, level: u8) -> Self {
        let side = system.spacing * (OCCUPANCY / f64::from(1 << level)).powf((D as f64).recip());
        let counts = system.space.sides().0.map(|length| ((length / side).round() as usize).max(1));
        let cell = Vector::from_fn(|a| system.space.sides()[a] / counts[a] as f64);
        let unit = cell.max().log2().round().exp2();
        Self { counts, cell, unit, sides: cell.0.map(|side| (side / unit) as f32) }
    }

    #[inline(always)]
    pub fn place(&self, point: Point<D>) -> Place<D> {
        let mut place = Place { cell: [0; D], offset: [0.0; D], fraction: [0; D] };
        for a in 0..D {
            let scaled = u128::from(point.0[a]) * self.counts[a] as u128;
            (place.cell[a], place.fraction[a]) = ((scaled >> 64) as i32, (scaled >> 32) as u32);
            place.offset[a] = place.fraction[a] as f32 * (self.sides[a] * 0.5f32.powi(32));
        }
        place
    }

    /// The cells on each side of a point's own that cover `distance`.
    pub fn reach(&self, distance: f64) -> [i32; D] {
        self.cell.0.map(|side| (distance / side).ceil() as i32)
    }

    /// From a place to the corner of the cell that is `offset` further along an axis.
    #[inline(always)]
    pub fn shift(&self, place: &Place<D>, axis: usize, offset: i32) -> f32 {
        offset as f32 * self.sides[axis] - place.offset[axis]
    }

    /// The index of a cell that may lie in an image of the box.
    #[inline(always)]
    pub fn index(&self, cell: [i32; D]) -> usize {
        (0..D).rev().fold(0, |index, a| index * self.counts[a] + self.wrap(a, cell[a]))
    }

    #[inline(always)]
    pub fn wrap(&self, axis: usize, cell: i32) -> usize {
        let count = self.counts[axis] as i32;
        let once = cell + (count & (cell >> 31)) - (count & ((count - 1 - cell) >> 31));
        if (once as u32) < count as u32 {
            once as usize
        } else {
            std::hint::cold_path();
            cell.rem_euclid(count) as usize
        }
    }
}
