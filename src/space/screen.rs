//! The vector screen: single-precision tests on the 4^D cells around a point.
//!
//! The screen never decides anything. It tests spheres that are a little too large, so the particles that it
//! names include every true candidate, and the caller confirms those in double precision. Trajectories are
//! therefore the same with every instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i32x8, mask32x8};

use super::grid::{EMPTY, INDEX, SIZE_SHIFT, SPAN};
use super::{Grid, MAX_SIZE_CLASS, Point, Vector};

const LANES: usize = 8;
/// Vectors in the largest window.
const MOST_VECTORS: usize = SPAN * SPAN * SPAN / LANES;
/// Added to each squared contact distance, in cells. Coordinates are below 2.5 cells and rounded to 2^-24
/// a few times, which leaves an error under 2^-16 in a squared length, and under 2^-19 in a length. The slack
/// covers the first, and moves an entry point forward by more than the second.
const SLACK: f32 = 1.0 / 8192.0;

/// The 4^D cells whose centre is the cell corner nearest to a point. They reach at least 1.5 cells from it.
#[derive(Clone, Copy, Debug)]
pub struct Window<const D: usize> {
    /// The first cell on each axis.
    first: [usize; D],
    /// The point's distance from the centre plus a half, in units of 2^-32 cells.
    offset: [u32; D],
}

impl<const D: usize> Window<D> {
    /// The reach to give [`Grid::near`] for the same cells.
    pub const REACH: [usize; D] = [SPAN - 1; D];

    #[inline(always)]
    pub fn around(grid: &Grid<D>, point: Point<D>) -> Self {
        let place = grid.place(point);
        let mut window = Self { first: [0; D], offset: [0; D] };
        for a in 0..D {
            let corner = place[a].wrapping_sub(3 << 31);
            let cell = (corner as i64 >> 32) as usize;
            window.first[a] = cell.min(cell.wrapping_add(grid.counts[a]));
            window.offset[a] = corner as u32;
        }
        window
    }

    /// Where the point is, measured from the window's centre. The window ends two cells from there.
    #[inline(always)]
    pub fn off_centre(&self, grid: &Grid<D>) -> Vector<D> {
        Vector::from_fn(|a| (f64::from(self.offset[a]) * 0.5f64.powi(32) - 0.5) * grid.cell[a])
    }

    /// The slot at which a row of the window starts.
    #[inline(always)]
    fn row(&self, grid: &Grid<D>, row: usize) -> usize {
        let mut slot = self.first[0];
        for a in 1..D {
            let cell = self.first[a] + (row >> (2 * (a - 1))) % SPAN;
            slot += cell.min(cell.wrapping_sub(grid.counts[a])) * grid.strides[a];
        }
        slot
    }

    /// Asks the processor to load the window's cells.
    #[inline(always)]
    pub fn prefetch(&self, grid: &Grid<D>) {
        for row in 0..SPAN.pow(D as u32 - 1) {
            let start = grid.slots.as_ptr().wrapping_add(self.row(grid, row));
            prefetch(start);
            prefetch(start.wrapping_add(SPAN - 1));
        }
    }
}

#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// Constants of the screen for one grid. Lengths are in units of the longest cell side.
#[derive(Clone, Debug)]
pub struct Screen<const D: usize> {
    per_length: f64,
    /// The length of one step of a slot's offset.
    step: [f32; D],
    /// For each vector and axis, where an offset of zero lies, measured from the point of offset zero.
    origins: [[[f32; LANES]; D]; MOST_VECTORS],
    /// A bound on the distance between a particle and the place that its slot gives.
    blur: f32,
    /// Size class `k` has a radius of at most `radius + k * radius_step`, with the blur included.
    radius: f32,
    radius_step: f32,
}

/// The tags of a window's slots, and which of them the screen let through.
pub struct Survivors {
    tags: [[i32; LANES]; MOST_VECTORS],
    crowded: bool,
}

impl Survivors {
    #[inline(always)]
    fn new() -> Self {
        Self { tags: [[0; LANES]; MOST_VECTORS], crowded: false }
    }

    #[inline(always)]
    fn tag(&self, lane: u32) -> u32 {
        self.tags.as_flattened()[lane as usize % (MOST_VECTORS * LANES)] as u32
    }

    /// Shows `visit` the particles in `lanes`, and those hidden behind a slot, except `skip`.
    #[inline(always)]
    fn visit<const D: usize>(
        &self,
        grid: &Grid<D>,
        mut lanes: u64,
        skip: usize,
        mut visit: impl FnMut(usize),
    ) {
        while lanes != 0 {
            visit((self.tag(lanes.trailing_zeros()) & INDEX) as usize);
            lanes &= lanes - 1;
        }
        if self.crowded {
            for lane in 0..SPAN.pow(D as u32) {
                let mut tag = self.tag(lane as u32);
                while let Some(next) = grid.follower(tag) {
                    tag = next;
                    if (tag & INDEX) as usize != skip {
                        visit((tag & INDEX) as usize);
                    }
                }
            }
        }
    }
}

/// Eight slots, as seen from the window's point.
struct Lanes<S: Simd, const D: usize> {
    separation: [f32x8<S>; D],
    /// The squared separation minus the squared, enlarged contact distance.
    clearance: f32x8<S>,
    tags: i32x8<S>,
    /// Slots that are empty or hold the particle to skip.
    void: mask32x8<S>,
}

impl<const D: usize> Screen<D> {
    const VECTORS: usize = SPAN.pow(D as u32) / LANES;

    /// The screen for particles whose size class `k` has a radius of at most `radius + k * radius_step`.
    ///
    /// There is none for a box so narrow that a window might hold other than the nearest image.
    pub fn new(grid: &Grid<D>, radius: f64, radius_step: f64) -> Option<Self> {
        if grid.counts.iter().any(|&count| count <= SPAN + 1) {
            return None;
        }
        let per_length = grid.cell.max().recip();
        let cell = grid.cell * per_length;
        let step = cell * 0.5f64.powi(Grid::<D>::BITS as i32);
        let origin = |a: usize, lane: usize| ((lane >> (2 * a)) % SPAN) as f64 * cell[a] - 1.5 * cell[a];
        let origins = std::array::from_fn(|vector| {
            std::array::from_fn(|a| {
                std::array::from_fn(|k| (origin(a, vector * LANES + k) + step[a] / 2.0) as f32)
            })
        });
        // Offsets are truncated, so the middle of a step is within half a step; the rest is rounding.
        let blur = step.square().sqrt() / 2.0 + 0.5f64.powi(18);
        Some(Self {
            per_length,
            step: step.0.map(|step| step as f32),
            origins,
            blur: blur as f32,
            radius: (radius * per_length + blur) as f32,
            radius_step: (radius_step * per_length) as f32,
        })
    }

    #[inline(always)]
    fn load<S: Simd>(
        &self,
        simd: S,
        grid: &Grid<D>,
        window: &Window<D>,
        (skip, radius): (usize, f64),
        vector: usize,
    ) -> Lanes<S, D> {
        let (low, high) =
            (read_row(simd, grid, window, 2 * vector), read_row(simd, grid, window, 2 * vector + 1));
        let offsets: i32x8<S> = low.0.combine(high.0).bitcast();
        let tags: i32x8<S> = low.1.combine(high.1).bitcast();
        let mut contact = f32x8::splat(simd, self.radius + (radius * self.per_length) as f32);
        if self.radius_step > 0.0 {
            let class: f32x8<S> = ((tags >> SIZE_SHIFT) & MAX_SIZE_CLASS as i32).to_float();
            contact = class.mul_add(self.radius_step, contact);
        }
        let mut clearance = f32x8::splat(simd, -SLACK) - contact * contact;
        let mut separation = [clearance; D];
        for a in 0..D {
            let bits = Grid::<D>::BITS;
            let steps: f32x8<S> = ((offsets >> (a as u32 * bits)) & ((1 << bits) - 1)).to_float();
            let own = (window.offset[a] >> 8) as i32 as f32 * (self.step[a] * 0.5f32.powi(24 - bits as i32));
            separation[a] =
                steps.mul_add(self.step[a], f32x8::load_array_ref(simd, &self.origins[vector][a]) - own);
            clearance = separation[a].mul_add(separation[a], clearance);
        }
        let index = tags & INDEX as i32;
        Lanes { separation, clearance, tags, void: index.simd_eq(EMPTY as i32) | index.simd_eq(skip as i32) }
    }

    /// Shows `confirm` every particle that may overlap one of `radius` at the window's point, except `skip`.
    #[inline(always)]
    pub fn overlaps<S: Simd>(
        &self,
        simd: S,
        grid: &Grid<D>,
        window: &Window<D>,
        (skip, radius): (usize, f64),
        confirm: impl FnMut(usize),
    ) {
        let (mut survivors, mut close, mut flags) = (Survivors::new(), 0, i32x8::splat(simd, 0));
        for vector in 0..Self::VECTORS {
            let lanes = self.load(simd, grid, window, (skip, radius), vector);
            close |= (lanes.clearance.simd_lt(0.0) & !lanes.void).to_bitmask() << (vector * LANES);
            lanes.tags.store_array(&mut survivors.tags[vector]);
            flags |= lanes.tags;
        }
        survivors.crowded = flags.simd_lt(0).any_true();
        survivors.visit(grid, close, skip, confirm);
    }

    /// Shows `confirm` every particle, except `skip`, that one of `radius` might hit first if it leaves the
    /// window's point with `velocity`. `confirm` returns the earliest contact time that it knows so far.
    #[inline(always)]
    pub fn contacts<S: Simd>(
        &self,
        simd: S,
        grid: &Grid<D>,
        window: &Window<D>,
        (skip, radius): (usize, f64),
        velocity: Vector<D>,
        mut confirm: impl FnMut(usize) -> f64,
    ) {
        let never = f32x8::splat(simd, f32::INFINITY);
        let (mut v, mut speed_square, mut speed_bound) = ([0.0; D], 0.0, 0.0);
        for a in 0..D {
            v[a] = velocity[a] as f32;
            speed_square += v[a] * v[a];
            speed_bound += v[a].abs();
        }
        let (mut survivors, mut flags) = (Survivors::new(), i32x8::splat(simd, 0));
        // Lower bounds on the contact times, times the squared speed.
        let mut entries = [never; MOST_VECTORS];
        let mut first = i32x8::splat(simd, i32::MAX);
        for vector in 0..Self::VECTORS {
            let lanes = self.load(simd, grid, window, (skip, radius), vector);
            let mut ahead = lanes.separation[0] * v[0];
            for a in 1..D {
                ahead = lanes.separation[a].mul_add(v[a], ahead);
            }
            let discriminant = ahead.mul_sub(ahead, lanes.clearance * speed_square);
            let possible = discriminant.simd_ge(0.0) & ahead.simd_gt(-self.blur * speed_bound) & !lanes.void;
            entries[vector] = possible.select(ahead - discriminant.abs().sqrt(), never);
            // With the lane in its low bits, the smallest key names the likeliest particle.
            let lane = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + (vector * LANES) as i32;
            first = first.min((entries[vector].bitcast::<i32x8<S>>() & !63) | lane);
            lanes.tags.store_array(&mut survivors.tags[vector]);
            flags |= lanes.tags;
        }
        survivors.crowded = flags.simd_lt(0).any_true();
        let (key, mut rivals) = (first.reduce_min(), 0);
        if key < f32::INFINITY.to_bits() as i32 {
            let lane = key as u32 % 64;
            let time = confirm((survivors.tag(lane) & INDEX) as usize);
            let bound = (time * self.per_length) as f32 * speed_square * 1.000_01;
            for vector in 0..Self::VECTORS {
                // Strictly below, so that an infinite bound leaves out the void; a true contact is strictly
                // later than its entry.
                rivals |= entries[vector].simd_lt(bound).to_bitmask() << (vector * LANES);
            }
            rivals &= !(1 << lane);
        }
        survivors.visit(grid, rivals, skip, |index| {
            confirm(index);
        });
    }
}

/// The offsets and the tags of one row of a window, as raw bits.
#[inline(always)]
fn read_row<S: Simd, const D: usize>(
    simd: S,
    grid: &Grid<D>,
    window: &Window<D>,
    row: usize,
) -> (f32x4<S>, f32x4<S>) {
    let start = window.row(grid, row);
    let words = grid.slots[start..start + SPAN].as_flattened();
    let left: f32x4<S> = fearless_simd::u32x4::from_slice(simd, &words[..4]).bitcast();
    let right: f32x4<S> = fearless_simd::u32x4::from_slice(simd, &words[4..]).bitcast();
    left.deinterleave(right)
}
