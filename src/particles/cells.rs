//! Cells that hold a few particles each, or any number, laid out for vector loads.
//!
//! A cell's particles are sorted by index, so what the cells show depends on the points and not on their history.
//! Coordinates here are single precision. They pick out and rank pairs; what happens to a pair is decided from its
//! points.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};

use super::mesh::{Mesh, Place};
use super::system::System;
use crate::engine::Vector;
use crate::engine::machine::{collect_large, prefetch, vectorized};
use crate::space::{PeriodicBox, Point};

const KIND_BITS: u32 = 6;
pub const MOST_TYPES: usize = 1 << KIND_BITS;
pub const MOST_PARTICLES: usize = 1 << 24;
pub const LANES: usize = 8;
/// The coordinate of an empty lane: beyond every distance, and with a finite square.
const NOWHERE: f32 = 1e18;

/// A particle's index and kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u32);

impl Tag {
    pub const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn new<const D: usize>(system: &System<D>, index: usize) -> Self {
        Self((index as u32) << KIND_BITS | u32::from(system.kinds[index]))
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 >> KIND_BITS) as usize
    }

    #[inline(always)]
    pub fn kind(self) -> usize {
        self.0 as usize % MOST_TYPES
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct Bucket<const D: usize> {
    offsets: [[f32; LANES]; D],
    tags: [u32; LANES],
}

impl<const D: usize> Bucket<D> {
    const EMPTY: Self = Self { offsets: [[NOWHERE; LANES]; D], tags: [Tag::NONE.0; LANES] };
}

/// A cell's run of buckets. Its length is the power of two that its count needs, or more.
#[derive(Clone, Copy, Debug)]
struct Run {
    first: u32,
    count: u32,
}

fn buckets_for(count: u32) -> usize {
    (count as usize).div_ceil(LANES).next_power_of_two()
}

/// Images of particles as seen from a place, in the mesh's unit. The arrays are longer than `count`.
#[derive(Clone, Debug)]
pub struct Found<const D: usize> {
    pub separations: [Vec<f32>; D],
    pub tags: Vec<u32>,
    pub count: usize,
}

impl<const D: usize> Default for Found<D> {
    fn default() -> Self {
        Self { separations: std::array::from_fn(|_| Vec::new()), tags: Vec::new(), count: 0 }
    }
}

impl<const D: usize> Found<D> {
    #[inline(always)]
    pub fn get(&self, k: usize) -> (Tag, [f32; D]) {
        (Tag(self.tags[k]), std::array::from_fn(|a| self.separations[a][k]))
    }

    #[cold]
    fn grow(&mut self, length: usize) {
        self.separations.iter_mut().for_each(|values| values.resize(length, 0.0));
        self.tags.resize(length, 0);
    }
}

#[derive(Clone, Debug)]
pub struct Cells<const D: usize> {
    pub space: PeriodicBox<D>,
    pub mesh: Mesh<D>,
    pub points: Vec<Point<D>>,
    /// Per particle and axis, the crossings of the box's boundary.
    pub wraps: Vec<i64>,
    runs: Vec<Run>,
    /// The first stays empty. Cell k has the bucket k + 1 unless it needs more.
    buckets: Vec<Bucket<D>>,
    /// Longer runs that are free again, by the logarithm of their length.
    spare: Vec<Vec<u32>>,
    /// How many cells hold 0, 1, 2, ... particles. The last entry is not zero.
    census: Vec<u32>,
}

impl<const D: usize> Cells<D> {
    pub fn new(system: &System<D>, mesh: Mesh<D>, points: Vec<Point<D>>) -> Self {
        Self::holding(system, mesh, points, 0..system.n)
    }

    /// Cells that show only some of the particles.
    pub fn holding(
        system: &System<D>,
        mesh: Mesh<D>,
        points: Vec<Point<D>>,
        shown: impl Iterator<Item = usize>,
    ) -> Self {
        let total: usize = mesh.counts.iter().product();
        let mut cells = Self {
            space: system.space,
            mesh,
            wraps: vec![0; points.len() * D],
            points: collect_large(points.into_iter()),
            runs: (0..total as u32).map(|cell| Run { first: cell + 1, count: 0 }).collect(),
            buckets: collect_large(std::iter::repeat_n(Bucket::EMPTY, total + 1)),
            spare: vec![Vec::new(); 32],
            census: vec![total as u32],
        };
        for index in shown {
            let place = mesh.place(cells.points[index]);
            cells.insert(mesh.index(place.cell), Tag::new(system, index), place.offset);
        }
        cells
    }

    /// The same particles on another mesh.
    pub fn remesh(&mut self, system: &System<D>, mesh: Mesh<D>) {
        if mesh != self.mesh {
            let (points, wraps) = (std::mem::take(&mut self.points), std::mem::take(&mut self.wraps));
            *self = Self { wraps, ..Self::new(system, mesh, points) };
        }
    }

    /// The most particles that any cell holds.
    #[inline(always)]
    pub fn fullest(&self) -> u32 {
        self.census.len() as u32 - 1
    }

    /// The number of particles in a particle's cell, on average.
    pub fn company(&self) -> f64 {
        let pairs =
            self.census.iter().enumerate().map(|(count, &cells)| (count * count) as f64 * f64::from(cells));
        pairs.sum::<f64>() / self.points.len() as f64
    }

    /// Whether the cells and their particles outgrow a typical second-level cache, so that fetching ahead pays.
    #[inline(always)]
    pub fn exceeds_cache(&self) -> bool {
        self.points.len() > 1 << 13
    }

    /// Fetches the bucket that a cell has unless it is crowded.
    #[inline(always)]
    pub fn prefetch(&self, cell: [i32; D]) {
        let index = self.mesh.index(cell);
        prefetch(&self.runs, index);
        prefetch(&self.buckets[index + 1].offsets[0], 0);
        prefetch(&self.buckets[index + 1].tags, 0);
    }

    /// The particle in a cell's `slot`, and its offset. An empty slot holds no tag, at a vast offset.
    #[inline(always)]
    pub fn occupant(&self, cell: usize, slot: u32) -> (Tag, [f32; D]) {
        let Run { first, count } = self.runs[cell];
        let bucket = std::hint::select_unpredictable(slot < count, first + slot / LANES as u32, 0);
        let (bucket, lane) = (&self.buckets[bucket as usize], slot as usize % LANES);
        (Tag(bucket.tags[lane]), std::array::from_fn(|a| bucket.offsets[a][lane]))
    }

    /// The particle in a slot of the cell at `offset` from a place's own, and where it is from that place.
    #[inline(always)]
    pub fn seen(&self, place: &Place<D>, offset: [i32; D], slot: u32) -> (Tag, [f32; D]) {
        let mesh = &self.mesh;
        let (tag, inside) =
            self.occupant(mesh.index(std::array::from_fn(|a| place.cell[a] + offset[a])), slot);
        (tag, std::array::from_fn(|a| inside[a] + mesh.shift(place, a, offset[a])))
    }

    /// The vector from `from` to that image of a particle which is about `rough` away, in the mesh's unit.
    #[inline(always)]
    pub fn separation(&self, from: Point<D>, index: usize, rough: [f32; D]) -> Vector<D> {
        let separation = self.space.separation(from, self.points[index]);
        separation + self.space.image(Vector(rough.map(f64::from)) * self.mesh.unit - separation)
    }

    /// Finds the images, except those of `skip`, whose squared distance from `place` is below `square` and whose
    /// cells lie from `reach[0]` to `reach[1]` from its own. A `WIDE` search passes over cells outside the ball.
    #[inline(always)]
    #[allow(unsafe_code)]
    #[allow(clippy::range_plus_one, reason = "loops over inclusive ranges are not unrolled")]
    pub fn gather<S: Simd, const WIDE: bool>(
        &self,
        simd: S,
        (place, skip): (&Place<D>, Tag),
        (reach, square): ([[i32; D]; 2], f32),
        found: &mut Found<D>,
    ) {
        let (mesh, last) = (&self.mesh, D - 1);
        let row_room = (reach[1][0] - reach[0][0] + 1) as usize * self.fullest() as usize + 2 * LANES;
        // The squared distance along an axis to the cell at `shift`.
        let gap = |a: usize, shift: f32| shift.max(-shift - mesh.sides[a]).max(0.0).powi(2);
        let (limit, skip, mut count) = (f32x8::splat(simd, square), u32x8::splat(simd, skip.0), 0);
        let (mut shifts, first_column) = ([0.0; D], mesh.wrap(0, place.cell[0] + reach[0][0]));
        for z in if D == 3 { reach[0][last]..reach[1][last] + 1 } else { 0..1 } {
            shifts[last] = mesh.shift(place, last, z);
            let layer = if D == 3 { mesh.wrap(last, place.cell[last] + z) * mesh.counts[1] } else { 0 };
            for y in reach[0][1]..reach[1][1] + 1 {
                shifts[1] = mesh.shift(place, 1, y);
                let row = (layer + mesh.wrap(1, place.cell[1] + y)) * mesh.counts[0];
                let (mut columns, mut column) = (reach[0][0]..reach[1][0] + 1, first_column);
                if WIDE {
                    let rest = 1.0001 * square - (1..D).map(|a| gap(a, shifts[a])).sum::<f32>();
                    if rest < 0.0 {
                        continue;
                    }
                    let end =
                        |sign: f32| ((place.offset[0] + sign * rest.sqrt()) / mesh.sides[0]).floor() as i32;
                    columns = columns.start.max(end(-1.0))..columns.end.min(end(1.0) + 1);
                    column = mesh.wrap(0, place.cell[0] + columns.start);
                }
                if found.tags.len() < count + row_room {
                    found.grow(2 * (count + row_room));
                }
                let tags = found.tags.as_mut_ptr();
                let separations: [*mut f32; D] = std::array::from_fn(|a| found.separations[a].as_mut_ptr());
                for x in columns {
                    shifts[0] = mesh.shift(place, 0, x);
                    let Run { first, count: held } = self.runs[row + column];
                    column = if column + 1 == mesh.counts[0] { 0 } else { column + 1 };
                    for k in 0.. {
                        let bucket = &self.buckets[first as usize + k];
                        let mut vector = [limit; D];
                        let mut sum = f32x8::splat(simd, 0.0);
                        for a in 0..D {
                            vector[a] = f32x8::load_array_ref(simd, &bucket.offsets[a]) + shifts[a];
                            // Unfused, to round like `square_of`.
                            sum = if a == 0 { vector[a] * vector[a] } else { sum + vector[a] * vector[a] };
                        }
                        let names = u32x8::load_array_ref(simd, &bucket.tags);
                        let close = sum.simd_lt(limit) & !names.simd_eq(skip);
                        // SAFETY: a row finds no more than its cells hold, since empty lanes are too far away, and
                        // all arrays of `found` have room for that and a whole vector more.
                        unsafe {
                            for a in 0..D {
                                separations[a]
                                    .add(count)
                                    .cast::<[f32; LANES]>()
                                    .write(vector[a].compress(close).to_array());
                            }
                            tags.add(count).cast::<[u32; LANES]>().write(names.compress(close).to_array());
                        }
                        count += close.to_bitmask().count_ones() as usize;
                        if (k + 1) * LANES >= held as usize {
                            break;
                        }
                    }
                }
            }
        }
        found.count = count;
    }

    /// A wide [`Cells::gather`].
    pub fn search(&self, from: (&Place<D>, Tag), ball: ([[i32; D]; 2], f32), found: &mut Found<D>) {
        vectorized!(simd => self.gather::<_, true>(simd, from, ball, found));
    }

    /// Moves a particle by less than seven sides of the box.
    #[inline(always)]
    pub fn shift(&mut self, tag: Tag, step: Vector<D>) {
        let index = tag.index();
        let (from, (to, wraps)) = (self.points[index], self.space.translate(self.points[index], step));
        self.points[index] = to;
        if wraps.iter().fold(0, |any, count| any | count) != 0 {
            std::hint::cold_path();
            (0..D).for_each(|a| self.wraps[index * D + a] += wraps[a]);
        }
        let (mesh, place) = (&self.mesh, self.mesh.place(to));
        let inside =
            |cell: [i32; D]| (0..D).rev().fold(0, |index, a| index * mesh.counts[a] + cell[a] as usize);
        let (old, new) = (inside(mesh.place(from).cell), inside(place.cell));
        if old == new {
            self.set(self.runs[old].first, self.rank(old, tag), (tag, place.offset));
        } else {
            self.remove(old, tag);
            self.insert(new, tag, place.offset);
        }
    }

    /// The slot that a particle has in a cell, or would have.
    #[inline(always)]
    fn rank(&self, cell: usize, tag: Tag) -> u32 {
        let Run { first, count } = self.runs[cell];
        // Filling in order, as at the start, then takes constant time however full a cell is.
        let mut k = count.saturating_sub(1) / LANES as u32;
        while k > 0 && self.buckets[(first + k) as usize].tags[0] > tag.0 {
            k -= 1;
        }
        k * LANES as u32
            + self.buckets[(first + k) as usize]
                .tags
                .iter()
                .map(|&other| u32::from(other < tag.0))
                .sum::<u32>()
    }

    #[inline(always)]
    fn set(&mut self, first: u32, slot: u32, (tag, offset): (Tag, [f32; D])) {
        let (bucket, lane) =
            (&mut self.buckets[first as usize + slot as usize / LANES], slot as usize % LANES);
        bucket.tags[lane] = tag.0;
        (0..D).for_each(|a| bucket.offsets[a][lane] = offset[a]);
    }

    fn insert(&mut self, cell: usize, tag: Tag, offset: [f32; D]) {
        let (rank, count) = (self.rank(cell, tag), self.runs[cell].count);
        self.recount(cell, count + 1);
        let first = self.runs[cell].first;
        for slot in (rank..count).rev() {
            self.set(first, slot + 1, self.occupant(cell, slot));
        }
        self.set(first, rank, (tag, offset));
    }

    fn remove(&mut self, cell: usize, tag: Tag) {
        let Run { first, count } = self.runs[cell];
        for slot in self.rank(cell, tag)..count {
            self.set(first, slot, self.occupant(cell, slot + 1));
        }
        self.recount(cell, count - 1);
    }

    /// Changes a cell's count by one, and moves it to a run of the length that it now needs.
    fn recount(&mut self, cell: usize, count: u32) {
        let Run { first: old, count: before } = self.runs[cell];
        self.census.resize(self.census.len().max(count as usize + 1), 0);
        self.census[before as usize] -= 1;
        self.census[count as usize] += 1;
        self.census.pop_if(|cells| *cells == 0);
        self.runs[cell].count = count;
        let (had, needs) = (buckets_for(before), buckets_for(count));
        if had != needs {
            let free =
                if needs == 1 { Some(cell as u32 + 1) } else { self.spare[needs.ilog2() as usize].pop() };
            let first = free.map_or(self.buckets.len(), |first| first as usize);
            self.buckets.resize(self.buckets.len().max(first + needs), Bucket::EMPTY);
            self.buckets[first..first + needs].fill(Bucket::EMPTY);
            self.buckets.copy_within(old as usize..old as usize + had.min(needs), first);
            self.spare[had.ilog2() as usize].extend((had > 1).then_some(old));
            self.runs[cell].first = first as u32;
        }
    }
}

/// A squared length, rounded exactly as [`Cells::gather`] rounds it.
#[inline(always)]
pub fn square_of<const D: usize>(vector: [f32; D]) -> f32 {
    (1..D).fold(vector[0] * vector[0], |sum, a| sum + vector[a] * vector[a])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Substance;

    proptest! {
        #![proptest_config(crate::seeded_cases(128))]
        #[test]
        fn after_any_moves_each_image_within_a_distance_is_found_once(
            sides in prop::array::uniform3(1.0..9.0),
            crowding in 0..6u32,
            points in prop::collection::vec(any::<[u64; 3]>(), 2..150),
            moves in prop::collection::vec((any::<usize>(), prop::array::uniform3(-1.0..1.0)), 0..400),
            distance in 0.1..3.0f64,
        ) {
            let system = System::new(points.len(), Vector(sides), &Substance::new(1.0, [])).unwrap();
            let mesh = Mesh::new(&system, 0);
            let points = points.iter().map(|point| Point(point.map(|x| x >> crowding)));
            let mut cells = Cells::new(&system, mesh, points.collect());
            for (index, step) in moves {
                cells.shift(Tag::new(&system, index % system.n), Vector(step));
            }
            let fresh = Cells::new(&system, mesh, cells.points.clone());
            prop_assert_eq!(&cells.census, &fresh.census);
            let slots = |cell| (0..=fresh.fullest()).map(move |slot| (cell, slot));
            for (cell, slot) in (0..cells.runs.len()).flat_map(slots) {
                prop_assert_eq!(cells.occupant(cell, slot), fresh.occupant(cell, slot));
            }
            let (origin, mut expected): (Point<3>, _) = (cells.points[0], 0.0f64);
            for &point in &cells.points[1..] {
                for image in 0..9 * 9 * 9 {
                    let shift = Vector::<3>::from_fn(|a| f64::from(image / 9i32.pow(a as u32) % 9 - 4) * sides[a]);
                    let square = (cells.space.separation(origin, point) + shift).square();
                    expected += (distance * distance - square).max(0.0);
                }
            }
            let (reach, found) = (mesh.reach(distance), &mut Found::default());
            let ball = ([reach.map(|cells| -cells), reach], (distance / mesh.unit).powi(2) as f32);
            cells.search((&mesh.place(origin), Tag(0)), ball, found);
            let depth = |(tag, rough): (Tag, _)| {
                distance * distance - cells.separation(origin, tag.index(), rough).square()
            };
            prop_assert!(((0..found.count).map(|k| depth(found.get(k))).sum::<f64>() - expected).abs() < 1e-5);
        }
    }
}
