//! The six nearest neighbours of every particle in two dimensions, eight particles at a time.
//!
//! A band of cell rows, with a margin, is copied into a list in the order of its columns. Eight particles that
//! follow each other in the band then share one stretch of that list as their candidates, and each lane of a
//! vector keeps the nearest for one of them. Single precision only ranks the candidates. Where the ranking is
//! in doubt, or a nearer particle might lie outside the stretch, the plain search decides.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use super::grid::{EMPTY, INDEX};
use super::{Grid, Neighbors};
use crate::engine::Vector;
use crate::engine::machine::vectorized;
use crate::{Result, Stop};

pub const BONDS: usize = 6;
const LANES: usize = 8;
/// A key holds a squared distance, with the candidate's place in the stretch in its low bits.
const PLACES: usize = 256;
/// Bits of a coordinate below the cell.
const FINE: u32 = 16;

/// Calls `emit(index, bonds)` for each particle, with the vectors to its six nearest neighbours. Periodic
/// images count as neighbours, so that any particle has six. The result is the same on every processor.
#[inline(always)]
pub fn for_each_six<const D: usize>(
    grid: &Grid<D>,
    stop: &Stop,
    mut emit: impl FnMut(usize, &[Vector<D>; BONDS]),
) -> Result<()> {
    let mut plain =
        Plain { grid, room: Neighbors::default(), spacing: grid.space.spacing(grid.points().len()) };
    // A disk of this radius holds six or seven others.
    let margins: [usize; 2] = std::array::from_fn(|a| (1.45 * plain.spacing / grid.cell[a]).ceil() as usize);

    if D != 2 || (0..2).any(|a| grid.counts[a] <= 4 * margins[a]) {
        for index in 0..grid.points().len() {
            stop.check_in_loop(index)?;
            emit(index, &plain.bonds(index));
        }
        return Ok(());
    }
    let mut band = Band::default();
    for row in (0..grid.counts[1]).step_by(2 * margins[1]) {
        stop.check()?;
        band.fill(grid, row, margins);
        vectorized!(simd => for group in band.members.chunks(LANES) {
            let (first, keys, sure) = band.rank(simd, grid, group, margins);
            for (lane, &member) in group.iter().enumerate() {
                let index = band.entries[member].index as usize;
                let neighbor = |k: usize| band.entries[first + keys[k][lane] as usize % PLACES].index as usize;
                if sure >> lane & 1 == 1 && neighbor(0) == index {
                    let mut bonds = [Vector::ZERO; BONDS];
                    for (k, bond) in bonds.iter_mut().enumerate() {
                        *bond = grid.space.separation(grid.points()[index], grid.points()[neighbor(k + 1)]);
                    }
                    emit(index, &bonds);
                } else {
                    emit(index, &plain.bonds(index));
                }
            }
        });
    }
    Ok(())
}

/// The search for one particle in double precision, in ever larger disks.
struct Plain<'a, const D: usize> {
    grid: &'a Grid<D>,
    room: Neighbors<D>,
    spacing: f64,
}

impl<const D: usize> Plain<'_, D> {
    #[inline(never)]
    fn bonds(&mut self, index: usize) -> [Vector<D>; BONDS] {
        let mut radius = 1.8 * self.spacing;
        loop {
            let near = self.grid.near(self.grid.points()[index], self.grid.reach(radius), &mut self.room);
            if near.len() > BONDS {
                // The nearest of all is the particle itself. Positive numbers are ordered like their bits.
                near.sort_unstable_by_key(|neighbor| neighbor.separation.square().to_bits());
                if near[BONDS].separation.square() <= radius * radius {
                    return std::array::from_fn(|k| near[k + 1].separation);
                }
            }
            radius *= 1.5;
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    /// From the corner of the margin, in 2^-16 cells. They may wrap, since only differences count.
    place: [i32; 2],
    index: u32,
    column: u32,
}

#[derive(Debug, Default)]
struct Band {
    entries: Vec<Entry>,
    /// Where each column starts in `entries`, and where the last one ends.
    columns: Vec<usize>,
    /// The entries that are not in the margin.
    members: Vec<usize>,
    rows: Vec<usize>,
}

impl Band {
    fn fill<const D: usize>(&mut self, grid: &Grid<D>, row: usize, [side, top]: [usize; 2]) {
        let (width, height) = (grid.counts[0], (2 * top).min(grid.counts[1] - row));
        self.rows.clear();
        self.rows.extend(
            (0..height + 2 * top)
                .map(|k| (row + grid.counts[1] + k - top) % grid.counts[1] * grid.strides[1]),
        );
        self.columns.clear();
        let mut count = 0;
        for (column, x) in (width - side..width).chain(0..width).chain(0..side).enumerate() {
            self.columns.push(count);
            for (y, start) in self.rows.iter().enumerate() {
                let [mut offset, mut tag] = grid.slots[start + x];
                loop {
                    if count == self.entries.len() {
                        self.entries.resize(2 * count + 64, Entry::default());
                    }
                    let place =
                        [(column << FINE) as u32 | offset & 0xffff, (y as u32) << FINE | offset >> FINE];
                    self.entries[count] = Entry {
                        place: place.map(u32::cast_signed),
                        index: tag & INDEX,
                        column: column as u32,
                    };
                    count += usize::from(tag != EMPTY);
                    let Some(next) = grid.follower(tag) else { break };
                    (offset, tag) = (grid.offset(grid.points()[(next & INDEX) as usize]), next);
                }
            }
        }
        self.columns.push(count);
        let inner = self.columns[side]..self.columns[side + width];
        self.members.resize(inner.len(), 0);
        let mut members = 0;
        for k in inner {
            self.members[members] = k;
            members += usize::from(((self.entries[k].place[1] >> FINE) as usize).wrapping_sub(top) < height);
        }
        self.members.truncate(members);
    }

    /// For a group of members: where their stretch starts, each one's smallest keys in order, and a bit for
    /// each whose six after itself are certain.
    #[inline(always)]
    fn rank<S: Simd, const D: usize>(
        &self,
        simd: S,
        grid: &Grid<D>,
        group: &[usize],
        [side, _]: [usize; 2],
    ) -> (usize, [[i32; LANES]; BONDS + 2], u64) {
        let column = |member: usize| self.entries[member].column as usize;
        let (left, right) = (column(group[0]) - side, column(group[group.len() - 1]) + side + 1);
        let stretch = &self.entries[self.columns[left]..self.columns[right]];
        if stretch.len() > PLACES || right - left >= 1 << (31 - FINE) {
            return (self.columns[left], [[0; LANES]; BONDS + 2], 0);
        }
        let mut own = [[0; LANES]; 2];
        for (lane, &member) in group.iter().enumerate() {
            [own[0][lane], own[1][lane]] = self.entries[member].place;
        }
        let (x, y) = (i32x8::load_array(simd, own[0]), i32x8::load_array(simd, own[1]));
        // In units of a step along x.
        let aspect = (grid.cell[1] / grid.cell[0]) as f32;
        let mut keys = [i32x8::splat(simd, f32::MAX.to_bits() as i32); BONDS + 2];
        for (place, entry) in stretch.iter().enumerate() {
            let dx: f32x8<S> = (x - entry.place[0]).to_float();
            let dy = (y - entry.place[1]).to_float::<f32x8<S>>() * aspect;
            let mut key = ((dx * dx + dy * dy).bitcast::<i32x8<S>>() & -(PLACES as i32)) | place as i32;
            for kept in &mut keys {
                (*kept, key) = (kept.min(key), kept.max(key));
            }
        }
        let across = (x - (left << FINE) as i32).min(i32x8::splat(simd, (right << FINE) as i32) - x);
        // At most two margins, which is under half the box: a certain neighbour is then its nearest image.
        let across = across.min(((2 * side) << FINE) as i32);
        let upward = y.min(i32x8::splat(simd, (self.rows.len() << FINE) as i32) - y);
        let edge = across.to_float::<f32x8<S>>().min(upward.to_float::<f32x8<S>>() * aspect);
        let (sixth, seventh) =
            (keys[BONDS].bitcast::<f32x8<S>>().sqrt(), keys[BONDS + 1].bitcast::<f32x8<S>>().sqrt());
        // A distance is off by under a step on each axis, and by 2^-16 of itself for the bits of the place.
        let sure = (sixth * 1.0001 + 2.0 * (1.0 + aspect)).simd_lt(seventh.min(edge));
        let mut ranked = [[0; LANES]; BONDS + 2];
        for (key, row) in keys.iter().zip(&mut ranked) {
            key.store_array(row);
        }
        (self.columns[left], ranked, sure.to_bitmask())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::space::{PeriodicBox, Point};

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]
        #[test]
        fn bands_find_what_the_plain_search_finds(
            sides in prop::array::uniform2(2.0..60.0),
            points in prop::collection::vec(any::<[u64; 2]>(), 2..500),
            squeeze in 0u32..3,
        ) {
            let space = PeriodicBox::new(Vector(sides));
            let points = points.into_iter().map(|[x, y]| Point([x >> squeeze, y])).collect();
            let grid = Grid::new(space, points, (0.7, 0.8), |_| 0);
            let mut plain = Plain { grid: &grid, room: Neighbors::default(), spacing: 1.0 };
            let mut visits = vec![0; grid.points().len()];
            for_each_six(&grid, &Stop::default(), |index, bonds| {
                let mut squares = bonds.map(Vector::square);
                squares.sort_by(f64::total_cmp);
                for (found, expected) in squares.iter().zip(plain.bonds(index)) {
                    assert!((found - expected.square()).abs() < 1e-9);
                }
                visits[index] += 1;
            })?;
            prop_assert!(visits.iter().all(|&count| count == 1));
        }
    }
}
