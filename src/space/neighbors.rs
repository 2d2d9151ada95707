//! Everything near a point, periodic images included, in a box of any size.

use super::grid::{CROWDED, EMPTY, INDEX};
use super::{Grid, Point};
use crate::engine::Vector;

/// One periodic image of a particle, as seen from a point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbor<const D: usize> {
    pub index: usize,
    pub separation: Vector<D>,
}

/// Room for the answers of [`Grid::near`], kept between calls.
#[derive(Clone, Debug, Default)]
pub struct Neighbors<const D: usize> {
    tags: Vec<u32>,
    found: Vec<Neighbor<D>>,
}

impl<const D: usize> Grid<D> {
    /// The reach, in half cells, that covers `distance`.
    pub fn reach(&self, distance: f64) -> [usize; D] {
        std::array::from_fn(|a| (2.0 * distance / self.cell[a]) as usize + 1)
    }

    /// Every image of every particle within `reach` half cells of `point` on each axis, and some beyond.
    /// A particle at `point` itself is among them. The order depends on the points alone.
    #[inline(always)]
    pub fn near<'a>(
        &self,
        point: Point<D>,
        reach: [usize; D],
        room: &'a mut Neighbors<D>,
    ) -> &'a mut [Neighbor<D>] {
        let count = self.gather(point, reach, &mut room.tags);
        room.found.clear();
        room.found.extend(room.tags[..count].iter().map(|tag| {
            let index = (tag & INDEX) as usize;
            Neighbor { index, separation: self.space.separation(point, self.points()[index]) }
        }));
        for a in 0..D {
            // The cells end within reach / 2 + 1 of the point. Up to half the box, that is the nearest image.
            if reach[a] + 2 >= self.counts[a] {
                self.add_images(a, (reach[a] as f64 / 2.0 + 1.0) * self.cell[a], &mut room.found);
            }
        }
        &mut room.found
    }

    /// Writes the tags of all particles in the cells within reach, each once, and returns their number.
    #[inline(always)]
    fn gather(&self, point: Point<D>, reach: [usize; D], tags: &mut Vec<u32>) -> usize {
        let place = self.place(point);
        let (mut first, mut lengths, mut strides) = ([0; 3], [1; 3], [0; 3]);
        for a in 0..D {
            lengths[a] = (reach[a] + 1).min(self.counts[a]);
            strides[a] = self.strides[a];
            if lengths[a] < self.counts[a] {
                let cell = (place[a] as i64 - ((reach[a] as i64) << 31)) >> 32;
                first[a] = (cell + if cell < 0 { self.counts[a] as i64 } else { 0 }) as usize;
            }
        }
        let cells = lengths[0] * lengths[1] * lengths[2];
        if tags.len() < cells {
            tags.resize(cells, 0);
        }
        let wrap = |a: usize, k: usize| {
            let (cell, count) = (first[a] + k, self.counts[a.min(D - 1)]);
            cell.min(cell.wrapping_sub(count))
        };
        let (mut count, mut flags) = (0, 0);
        for z in 0..lengths[2] {
            for y in 0..lengths[1] {
                let row = wrap(2, z) * strides[2] + wrap(1, y) * strides[1];
                for x in 0..lengths[0] {
                    let tag = self.slots[row + wrap(0, x)][1];
                    tags[count] = tag;
                    count += usize::from(tag != EMPTY);
                    flags |= tag;
                }
            }
        }
        if flags & CROWDED == 0 { count } else { self.add_followers(tags, count) }
    }

    #[cold]
    fn add_followers(&self, tags: &mut Vec<u32>, count: usize) -> usize {
        tags.truncate(count);
        let mut next = 0;
        while next < tags.len() {
            tags.extend(self.follower(tags[next]));
            next += 1;
        }
        tags.len()
    }

    /// Adds the further images along one axis that lie within `limit`.
    #[cold]
    fn add_images(&self, axis: usize, limit: f64, found: &mut Vec<Neighbor<D>>) {
        for k in 0..found.len() {
            for step in [self.space.sides()[axis], -self.space.sides()[axis]] {
                let mut image = found[k];
                image.separation[axis] += step;
                while image.separation[axis].abs() <= limit {
                    found.push(image);
                    image.separation[axis] += step;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::space::PeriodicBox;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn finds_each_image_within_a_distance_once(
            sides in prop::array::uniform3(1.0..12.0),
            points in prop::collection::vec(any::<[u64; 3]>(), 1..120),
            distance in 0.1..3.0,
        ) {
            let space = PeriodicBox::new(Vector(sides));
            let grid = Grid::new(space, points.into_iter().map(Point).collect(), (0.7, 0.8), |_| 0);
            let origin = grid.points()[0];
            let mut expected = Vec::new();
            for (index, &point) in grid.points().iter().enumerate() {
                for image in 0..9 * 9 * 9 {
                    let shift = Vector::from_fn(|a| f64::from(image / 9i32.pow(a as u32) % 9 - 4) * sides[a]);
                    if (space.separation(origin, point) + shift).square() < distance * distance {
                        expected.push(index);
                    }
                }
            }
            let room = &mut Neighbors::default();
            let near = grid.near(origin, grid.reach(distance), room).iter();
            let mut found: Vec<_> =
                near.filter(|n| n.separation.square() < distance * distance).map(|n| n.index).collect();
            found.sort_unstable();
            prop_assert_eq!(found, expected);
        }
    }
}
