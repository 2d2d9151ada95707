//! The block of 4^D cells around a point.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, u32x4};

use super::grid::{EMPTY, INDEX, SPAN, Slot};
use super::{Grid, Point};
use crate::engine::Vector;
use crate::engine::machine::{at, prefetch};

/// The 4^D cells whose centre is the cell corner nearest to a point. They reach at least 1.5 cells from it.
#[derive(Clone, Copy)]
pub struct Window<'a, const D: usize> {
    pub(super) grid: &'a Grid<D>,
    /// The index of the central corner on each axis, from 0 to the number of cells.
    corner: [usize; D],
    /// The point's distance from that corner plus a half, in units of 2^-32 cells.
    pub(super) offset: [u32; D],
}

#[allow(unsafe_code)]
impl<'a, const D: usize> Window<'a, D> {
    /// The reach to give [`Grid::near`] for the same cells.
    pub const REACH: [usize; D] = [SPAN - 1; D];

    #[inline(always)]
    pub fn around(grid: &'a Grid<D>, point: Point<D>) -> Self {
        let place = grid.place(point);
        let mut window = Self { grid, corner: [0; D], offset: [0; D] };
        for a in 0..D {
            let shifted = place[a] + (1 << 31);
            (window.corner[a], window.offset[a]) = ((shifted >> 32) as usize, shifted as u32);
        }
        window
    }

    /// Where the point is, measured from the window's centre. The window ends two cells from there.
    #[inline(always)]
    pub fn off_centre(&self) -> Vector<D> {
        Vector::from_fn(|a| f64::from((self.offset[a] ^ (1 << 31)) as i32) * self.grid.place_step[a])
    }

    /// The slots of one of the window's 4^(D - 1) rows along axis 0.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [Slot; SPAN] {
        let mut start = 0;
        for a in 0..D {
            let step = if a == 0 { 0 } else { (row >> (2 * (a - 1))) % SPAN };
            // SAFETY: a place is below `counts`, so a corner is at most that, and the table has SPAN more.
            start += unsafe { *at(&self.grid.wrapped[a], self.corner[a] + step) } as usize;
        }
        debug_assert!(start + SPAN <= self.grid.slots.len());
        // SAFETY: the table's entries add up to the slot of a cell, and each row has SPAN - 1 slots after its
        // last cell.
        unsafe { &*self.grid.slots.as_ptr().add(start).cast() }
    }

    /// The offsets and the tags of a row, as raw bits.
    #[inline(always)]
    pub(super) fn load_row<S: Simd>(&self, simd: S, row: usize) -> (f32x4<S>, f32x4<S>) {
        let words = self.row(row).as_flattened();
        let left: f32x4<S> = u32x4::from_slice(simd, &words[..4]).bitcast();
        left.deinterleave(u32x4::from_slice(simd, &words[4..]).bitcast::<f32x4<S>>())
    }

    /// Asks the processor to load the window's cells.
    #[inline(always)]
    pub fn prefetch(&self) {
        for row in 0..SPAN.pow(D as u32 - 1) {
            prefetch(self.row(row), 0);
            prefetch(self.row(row), SPAN - 1);
        }
    }

    /// Shows `visit` the first particle of each cell, or only of those in the front half along `axis`. An empty
    /// cell gives an index out of range, so this is for prefetching.
    #[inline(always)]
    pub fn glance(&self, axis: Option<usize>, mut visit: impl FnMut(usize)) {
        for lane in 0..SPAN.pow(D as u32) {
            if axis.is_none_or(|axis| (lane >> (2 * axis)) % SPAN >= SPAN / 2) {
                visit((self.row(lane / SPAN)[lane % SPAN][1] & INDEX) as usize);
            }
        }
    }

    /// Shows `visit` every particle in the window, in an order that depends on the points alone.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        // Gathered first and without a branch, since it is unpredictable which cells are empty.
        let (mut tags, mut count) = ([0; SPAN * SPAN * SPAN], 0);
        for row in 0..SPAN.pow(D as u32 - 1) {
            for &[_, tag] in self.row(row) {
                tags[count % SPAN.pow(3)] = tag;
                count += usize::from(tag != EMPTY);
            }
        }
        for &tag in &tags[..count] {
            let mut next = Some(tag);
            while let Some(tag) = next {
                visit((tag & INDEX) as usize);
                next = self.grid.follower(tag);
            }
        }
    }
}
