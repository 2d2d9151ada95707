//! The cell grid: every particle's point, filed under the cell that holds it.
//!
//! Cells are so small that most hold one particle or none. Each has one [`Slot`], so that a row of cells is
//! a vector load. Further particles of a crowded cell hang behind the slot in a list of any length. The list
//! is sorted by index, which makes the whole grid a function of the points and not of their history.

use super::{PeriodicBox, Point};
use crate::engine::Vector;
use crate::engine::machine::collect_large;

const INDEX_BITS: u32 = 26;
/// Selects the particle's index in a tag. The index with all bits set marks an empty cell.
pub(super) const INDEX: u32 = (1 << INDEX_BITS) - 1;
pub(super) const EMPTY: u32 = INDEX;
pub(super) const SIZE_SHIFT: u32 = INDEX_BITS;
/// Set in a tag if another particle follows in the same cell.
pub(super) const CROWDED: u32 = 1 << 31;
/// Cells along each axis of a [`Window`](super::Window).
pub(super) const SPAN: usize = 4;
/// Cells per particle at most. Below the density where this binds, cells grow and memory does not.
const CELLS_PER_PARTICLE: f64 = 6.0;

/// The most particles that a grid can index.
pub const MAX_PARTICLES: usize = EMPTY as usize;
/// The largest size class that fits in a tag.
pub const MAX_SIZE_CLASS: u32 = 31;

/// A cell's first particle: its offset in the cell, with `32 / D` bits an axis, and its tag, which holds its
/// index, size class and the `CROWDED` flag.
pub(super) type Slot = [u32; 2];

/// A point in units of cells, with 32 bits after the binary point.
pub(super) type Place<const D: usize> = [u64; D];

#[derive(Clone, Debug)]
pub struct Grid<const D: usize> {
    pub(super) space: PeriodicBox<D>,
    pub(super) counts: [usize; D],
    pub(super) strides: [usize; D],
    pub(super) cell: Vector<D>,
    /// The length of one unit of a [`Place`], and `counts` in that unit.
    pub(super) place_step: Vector<D>,
    places: [u64; D],
    turns: [u64; D],
    /// Entry `k` is the stride times the cell `k - 2`, wrapped. There are `SPAN` more entries than cells.
    pub(super) wrapped: [Vec<u32>; D],
    /// Each row along axis 0 ends with copies of its first `SPAN - 1` slots, so that no load has to wrap.
    pub(super) slots: Vec<Slot>,
    /// For a particle whose tag is `CROWDED`, the tag of the next one.
    next: Vec<u32>,
    points: Vec<Point<D>>,
}

impl<const D: usize> Grid<D> {
    /// Bits of an offset, per axis.
    pub(super) const BITS: u32 = 32 / D as u32;

    /// Files `points` in cells of about the side `preferred`, and no smaller than `smallest`, which must
    /// fit in the box. `size_class` gives each particle a number that the screen can read.
    pub fn new(
        space: PeriodicBox<D>,
        points: Vec<Point<D>>,
        (smallest, preferred): (f64, f64),
        size_class: impl Fn(usize) -> u32,
    ) -> Self {
        let sides = space.sides();
        let mut axes: [usize; D] = std::array::from_fn(|a| a);
        axes.sort_by(|&a, &b| sides[a].total_cmp(&sides[b]));
        // Short axes first: what they cannot use of the budget goes to the long ones.
        let (mut counts, mut budget) = ([1; D], CELLS_PER_PARTICLE * points.len() as f64);
        for (done, &a) in axes.iter().enumerate() {
            let volume: f64 = axes[done..].iter().map(|&b| sides[b]).product();
            let side = preferred.max((volume / budget).powf(((D - done) as f64).recip()));
            counts[a] = ((sides[a] / side).round().min((sides[a] / smallest).floor()) as usize).max(1);
            budget /= counts[a] as f64;
        }
        let (mut strides, mut length) = ([1; D], counts[0] + SPAN - 1);
        for a in 1..D {
            strides[a] = length;
            length *= counts[a];
        }
        let cell = Vector::from_fn(|a| sides[a] / counts[a] as f64);
        let (slots, next) = (collect_large((0..length).map(|_| [0, EMPTY])), vec![0; points.len()]);
        let points = collect_large(points.into_iter());
        let (place_step, places) = (cell * 0.5f64.powi(32), counts.map(|count| (count as u64) << 32));
        let wrap = |a: usize, k: usize| ((k + 2 * counts[a] - 2) % counts[a] * strides[a]) as u32;
        let wrapped = std::array::from_fn(|a| (0..counts[a] + SPAN).map(|k| wrap(a, k)).collect());
        let mut grid = Self {
            space,
            counts,
            strides,
            cell,
            place_step,
            places,
            turns: counts.map(|count| u64::MAX / count as u64),
            wrapped,
            slots,
            next,
            points,
        };
        // In falling order each particle goes to the head of its list, however long that is.
        for index in (0..grid.points.len()).rev() {
            grid.link(index as u32 | size_class(index) << SIZE_SHIFT);
        }
        grid
    }

    #[inline(always)]
    pub fn space(&self) -> &PeriodicBox<D> {
        &self.space
    }

    #[inline(always)]
    pub fn points(&self) -> &[Point<D>] {
        &self.points
    }

    /// Whether the cells outgrow a typical second-level cache, so that fetching ahead pays.
    #[inline(always)]
    pub fn exceeds_cache(&self) -> bool {
        self.slots.len() > 1 << 17
    }

    /// The side of a cell in the units of a point's coordinate.
    #[inline(always)]
    pub fn cell_turns(&self, axis: usize) -> u64 {
        self.turns[axis]
    }

    /// The sides of a cell.
    #[inline(always)]
    pub fn cell(&self) -> Vector<D> {
        self.cell
    }

    #[inline(always)]
    pub(super) fn place(&self, point: Point<D>) -> Place<D> {
        let mut place = [0; D];
        for a in 0..D {
            place[a] = ((u128::from(point.0[a]) * u128::from(self.places[a])) >> 64) as u64;
        }
        place
    }

    /// How far through its half cell a point is along each axis, from 0 to 1.
    #[inline(always)]
    pub fn half_cell_fraction(&self, point: Point<D>) -> Vector<D> {
        let place = self.place(point);
        Vector::from_fn(|a| f64::from((place[a] as u32) << 1) * 0.5f64.powi(32))
    }

    /// The slot of a point's cell, the slot of its copy (itself if it has none), and the point's offset.
    #[inline(always)]
    fn address(&self, point: Point<D>) -> (usize, usize, u32) {
        let place = self.place(point);
        let column = (place[0] >> 32) as usize;
        let (mut slot, mut offset) = (column, place[0] as u32 >> (32 - Self::BITS));
        for a in 1..D {
            slot += (place[a] >> 32) as usize * self.strides[a];
            offset |= place[a] as u32 >> (32 - Self::BITS) << (a as u32 * Self::BITS);
        }
        (slot, slot + std::hint::select_unpredictable(column < SPAN - 1, self.counts[0], 0), offset)
    }

    /// A point's offset in its cell, as a slot holds it.
    pub(super) fn offset(&self, point: Point<D>) -> u32 {
        self.address(point).2
    }

    /// Moves a particle to `to`.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn relocate(&mut self, index: usize, to: Point<D>) {
        let (old, old_copy, _) = self.address(self.points[index]);
        let (new, new_copy, offset) = self.address(to);
        debug_assert!(old_copy.max(new_copy) < self.slots.len());
        let slots = self.slots.as_mut_ptr();
        // SAFETY: a place is below `counts`, so an address is the slot of a cell, or of a copy in the same row.
        unsafe {
            let (tag, resident) = ((*slots.add(old))[1], (*slots.add(new))[1]);
            // Whether the cell changes is unpredictable, so the usual case treats both alike.
            if (tag & CROWDED) | (resident ^ EMPTY).min(resident ^ tag) == 0 {
                // Word by word: copied as one vector, the fresh words would take a slow way through memory.
                for a in 0..D {
                    self.points[index].0[a] = to.0[a];
                }
                (*slots.add(old))[1] = EMPTY;
                (*slots.add(old_copy))[1] = EMPTY;
                *slots.add(new) = [offset, tag];
                *slots.add(new_copy) = [offset, tag];
                return;
            }
        }
        self.relocate_in_crowd(index, Point(std::array::from_fn(|a| to.0[a])));
    }

    #[cold]
    fn relocate_in_crowd(&mut self, index: usize, to: Point<D>) {
        let tag = self.unlink(index);
        self.points[index] = to;
        self.link(tag);
    }

    /// The tag after `tag` in its cell.
    #[inline(always)]
    pub(super) fn follower(&self, tag: u32) -> Option<u32> {
        (tag & CROWDED != 0).then(|| self.next[(tag & INDEX) as usize])
    }

    /// Puts `tag` in the slot of the cell that holds `point`.
    fn set_head(&mut self, point: Point<D>, tag: u32) {
        let head = if tag == EMPTY { point } else { self.points[(tag & INDEX) as usize] };
        let (slot, copy, offset) = self.address(head);
        self.slots[slot] = [offset, tag];
        self.slots[copy] = [offset, tag];
    }

    /// Replaces the tag after the particle `before`, or the head of `point`'s cell if there is none.
    fn set_after(&mut self, before: Option<u32>, point: Point<D>, tag: u32) {
        match before {
            Some(before) => self.next[(before & INDEX) as usize] = tag,
            None => self.set_head(point, tag),
        }
    }

    /// Walks a particle's cell to its place in the list: the two tags before it, and the tag at it.
    fn seek(&self, index: u32) -> [Option<u32>; 3] {
        let head = self.slots[self.address(self.points[index as usize]).0][1];
        let mut tags = [None, None, (head != EMPTY).then_some(head)];
        while let Some(tag) = tags[2].filter(|tag| tag & INDEX < index) {
            tags = [tags[1], Some(tag), self.follower(tag)];
        }
        tags
    }

    fn link(&mut self, tag: u32) {
        let index = (tag & INDEX) as usize;
        let (point, [earlier, before, after]) = (self.points[index], self.seek(tag & INDEX));
        if let Some(after) = after {
            self.next[index] = after;
        } else if let Some(last) = before {
            self.set_after(earlier, point, last | CROWDED);
        }
        self.set_after(before, point, if after.is_some() { tag | CROWDED } else { tag });
    }

    fn unlink(&mut self, index: usize) -> u32 {
        let (point, [earlier, before, tag]) = (self.points[index], self.seek(index as u32));
        let tag = tag.expect("every particle is filed under its cell");
        match (self.follower(tag), before) {
            (Some(after), _) => self.set_after(before, point, after),
            (None, Some(last)) => self.set_after(earlier, point, last & !CROWDED),
            (None, None) => self.set_head(point, EMPTY),
        }
        tag & !CROWDED
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn contents(grid: &Grid<2>) -> Vec<(u32, Vec<u32>)> {
        let list = |tag| std::iter::successors(Some(tag), |&tag| grid.follower(tag)).collect();
        grid.slots.iter().map(|&[offset, tag]| (if tag == EMPTY { 0 } else { offset }, list(tag))).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn moves_leave_the_grid_that_the_final_points_build(
            sides in prop::array::uniform2(1.0..9.0),
            points in prop::collection::vec(any::<[u64; 2]>(), 1..40),
            moves in prop::collection::vec(any::<(usize, [u64; 2])>(), 0..100),
        ) {
            let build = |points| Grid::new(PeriodicBox::new(Vector(sides)), points, (1.0, 1.0), |i| i as u32 % 32);
            let mut grid = build(points.iter().copied().map(Point).collect());
            for (index, to) in moves {
                grid.relocate(index % points.len(), Point(to));
            }
            prop_assert_eq!(contents(&grid), contents(&build(grid.points.clone())));
        }
    }
}
