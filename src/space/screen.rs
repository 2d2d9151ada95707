//! The vector screen: single-precision tests on all cells of a window at once.
//!
//! The screen never decides anything. It tests spheres that are a little too large, so the particles that it
//! names include every true candidate, and the caller confirms those in double precision. Trajectories are
//! therefore the same with every instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u32x8};

use super::grid::{CROWDED, EMPTY, INDEX, SIZE_SHIFT, SPAN};
use super::{Grid, MAX_SIZE_CLASS, Ray, Window};
use crate::engine::Vector;

const LANES: usize = 8;
/// Vectors in the largest window.
const MOST_VECTORS: usize = SPAN * SPAN * SPAN / LANES;
/// Added to each squared contact distance, in cells. Coordinates are below 2.5 cells and are rounded to 2^-24
/// of that a few times, which leaves an error below 2^-16 in a squared length.
const SLACK: f32 = 1.0 / 16384.0;
/// Covers the error of an approximate reciprocal, which is at most 2^-8.
const RECIPROCAL_SLACK: f64 = 1.01;
/// An integer written into the mantissa of this number is added to it, so no conversion is needed.
const BIAS: f32 = 8_388_608.0;

/// Constants of the screen for one grid. Lengths are in units of the longest cell side.
#[derive(Clone, Debug)]
pub struct Screen<const D: usize> {
    per_length: f64,
    /// The length of one step of a slot's offset.
    step: [f32; D],

    /// A bound on the error of a separation.
    blur: f32,
    /// Size class `k` has a radius of at most `radius + k * radius_step`, with the blur included.
    radius: f32,
    radius_step: f32,
    /// The enlarged squared contact distance of two particles of class 0.
    contact_square: f32,
}

/// The particle that looks. Its radius is `None` if all particles have the same.
#[derive(Clone, Copy, Debug)]
pub struct Looker {
    pub index: usize,
    pub radius: Option<f64>,
}

/// The tags of the window that was screened last.
#[derive(Clone, Debug, Default)]
#[repr(align(32))]
pub struct Tags([[i32; LANES]; MOST_VECTORS]);

/// Eight slots, as seen from the window's point.
struct Lanes<S: Simd, const D: usize> {
    separation: [f32x8<S>; D],
    /// The enlarged squared contact distance.
    contact_square: f32x8<S>,
    tags: i32x8<S>,
    /// Slots that are empty or hold the particle that looks.
    void: mask32x8<S>,
}

/// What the screen saw along a ray.
pub struct Sighting<S: Simd> {
    /// Twice a lower bound on each slot's contact time, or infinity.
    bounds: [f32x8<S>; MOST_VECTORS],
    /// The smallest bound, with its lane in the low bits.
    key: i32,
    crowded: bool,
}

/// Lanes that need a closer look, one bit each: for their first particle, or for all of a crowded cell.
#[derive(Clone, Copy, Debug)]
pub struct Doubts {
    heads: u64,
    crowds: u64,
}

impl<const D: usize> Screen<D> {
    const VECTORS: usize = SPAN.pow(D as u32) / LANES;
    const BITS: u32 = Grid::<D>::BITS;

    /// False for a box so narrow that a window might hold other than the nearest image.
    pub fn suits(grid: &Grid<D>) -> bool {
        grid.counts.iter().all(|&count| count > SPAN + 1)
    }

    /// The screen for particles whose size class `k` has a radius of at most `radius + k * radius_step`.
    pub fn new(grid: &Grid<D>, radius: f64, radius_step: f64) -> Self {
        let per_length = grid.cell.max().recip();
        let step = grid.cell.0.map(|side| (side * per_length * 0.5f64.powi(Self::BITS as i32)) as f32);
        // Both ends of a separation are truncated to whole steps, which errs by less than a step on each axis.
        let blur = Vector(step.map(f64::from)).square().sqrt() + 0.5f64.powi(18);
        Self {
            per_length,
            step,
            blur: blur as f32,
            radius: (radius * per_length + blur) as f32,
            radius_step: (radius_step * per_length) as f32,
            contact_square: (2.0 * radius * per_length + blur).powi(2) as f32 + SLACK,
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, window: &Window<D>, looker: Looker, vector: usize) -> Lanes<S, D> {
        let (low, high) = (window.load_row(simd, 2 * vector), window.load_row(simd, 2 * vector + 1));
        let offsets: u32x8<S> = low.0.combine(high.0).bitcast();
        let tags: i32x8<S> = low.1.combine(high.1).bitcast();
        let mut contact_square = f32x8::splat(simd, self.contact_square);
        if let Some(radius) = looker.radius {
            let class: f32x8<S> = ((tags >> SIZE_SHIFT) & MAX_SIZE_CLASS as i32).to_float();
            let contact = class.mul_add(self.radius_step, self.radius + (radius * self.per_length) as f32);
            contact_square = contact.mul_add(contact, SLACK);
        }
        let mut separation = [contact_square; D];
        for a in 0..D {
            let mut cells = [0; LANES];
            for (k, cell) in cells.iter_mut().enumerate() {
                *cell = BIAS.to_bits() | ((((vector * LANES + k) >> (2 * a)) % SPAN) as u32) << Self::BITS;
            }
            let steps = ((offsets >> (a as u32 * Self::BITS)) & ((1 << Self::BITS) - 1))
                | u32x8::load_array(simd, cells);
            // The window starts 1.5 cells before a point of offset zero.
            let own = f32::from_bits(
                BIAS.to_bits() + (3 << (Self::BITS - 1)) + (window.offset[a] >> (32 - Self::BITS)),
            );
            separation[a] = (steps.bitcast::<f32x8<S>>() - own) * self.step[a];
        }
        let index = tags & INDEX as i32;
        Lanes {
            separation,
            contact_square,
            tags,
            void: index.simd_eq(EMPTY as i32) | index.simd_eq(looker.index as i32),
        }
    }

    /// The lanes that may overlap the looker at the window's point.
    #[inline(always)]
    pub fn overlaps<S: Simd>(&self, simd: S, window: &Window<D>, looker: Looker, tags: &mut Tags) -> Doubts {
        let (mut heads, mut flags) = (0, i32x8::splat(simd, 0));
        for vector in 0..Self::VECTORS {
            let lanes = self.load(simd, window, looker, vector);
            let mut square = lanes.separation[0] * lanes.separation[0];
            for a in 1..D {
                square = lanes.separation[a].mul_add(lanes.separation[a], square);
            }
            heads |= (square.simd_lt(lanes.contact_square) & !lanes.void).to_bitmask() << (vector * LANES);
            lanes.tags.store_array(&mut tags.0[vector]);
            flags |= lanes.tags;
        }
        Doubts { heads, crowds: if flags.simd_lt(0).any_true() { Self::crowds(simd, tags) } else { 0 } }
    }

    /// Bounds the time at which the looker would hit each particle if it left the window's point along `ray`.
    #[inline(always)]
    pub fn look<S: Simd>(
        &self,
        simd: S,
        window: &Window<D>,
        looker: Looker,
        ray: &Ray<D>,
        tags: &mut Tags,
    ) -> Sighting<S> {
        let never = f32x8::splat(simd, f32::INFINITY);
        let (mut v, mut speed_square, mut lead) = ([0.0; D], -0.0, -0.0);
        for a in 0..D {
            v[a] = ray.velocity[a] as f32;
            speed_square += v[a] * v[a];
            // The blur times at least the speed.
            lead += v[a].abs() * self.blur;
        }
        if ray.axis.is_some() {
            lead = self.blur;
        }
        let (mut bounds, mut keys, mut flags) =
            ([never; MOST_VECTORS], i32x8::splat(simd, i32::MAX), i32x8::splat(simd, 0));
        for vector in 0..Self::VECTORS {
            let lanes = self.load(simd, window, looker, vector);
            let (r, mut clearance) = (lanes.separation, -lanes.contact_square);
            // Along the flight the clearance is clearance - 2 ahead t + speed^2 t^2. It must have a root.
            let (ahead, has_root);
            if let Some(axis) = ray.axis {
                for a in 1..D {
                    clearance = r[(axis + a) % D].mul_add(r[(axis + a) % D], clearance);
                }
                (ahead, has_root) = (r[axis], clearance.simd_lt(0.0));
                clearance = ahead.mul_add(ahead, clearance);
            } else {
                let mut sum = r[0] * v[0];
                clearance = r[0].mul_add(r[0], clearance);
                for a in 1..D {
                    sum = r[a].mul_add(v[a], sum);
                    clearance = r[a].mul_add(r[a], clearance);
                }
                (ahead, has_root) = (sum, (sum * sum).simd_ge(clearance * speed_square));
            }
            // The root is later than clearance / (2 ahead), which needs no square root.
            let at_most = ahead + lead;
            let possible = has_root & at_most.simd_gt(0.0) & !lanes.void;
            bounds[vector] = possible.select(clearance * at_most.approximate_recip(), never);
            let lane = i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + (vector * LANES) as i32;
            keys = keys.min((bounds[vector].bitcast::<i32x8<S>>() & !63) | lane);
            lanes.tags.store_array(&mut tags.0[vector]);
            flags |= lanes.tags;
        }
        Sighting { bounds, key: keys.reduce_min(), crowded: flags.simd_lt(0).any_true() }
    }

    /// The particle with the smallest bound.
    #[inline(always)]
    pub fn likeliest<S: Simd>(seen: &Sighting<S>, tags: &Tags) -> Option<usize> {
        (seen.key < f32::INFINITY.to_bits() as i32).then(|| tags.index::<D>(seen.key as u32))
    }

    /// The lanes, other than the likeliest, that might be hit by `time`.
    #[inline(always)]
    pub fn rivals<S: Simd>(&self, simd: S, seen: &Sighting<S>, tags: &Tags, time: f64) -> Option<Doubts> {
        // A bound is strictly below its contact time, so a strict test keeps ties and drops the void.
        let (limit, mut heads) = ((time * (2.0 * RECIPROCAL_SLACK * self.per_length)) as f32, 0);
        for vector in 0..Self::VECTORS {
            heads |= seen.bounds[vector].simd_lt(limit).to_bitmask() << (vector * LANES);
        }
        heads &= !(1 << (seen.key & 63));
        if heads == 0 && !seen.crowded {
            return None;
        }
        Some(Doubts { heads, crowds: if seen.crowded { Self::crowds(simd, tags) } else { 0 } })
    }

    #[inline(always)]
    fn crowds<S: Simd>(simd: S, tags: &Tags) -> u64 {
        const { assert!(CROWDED == 1 << 31, "the flag is read as a sign") };
        let mut lanes = 0;
        for vector in 0..Self::VECTORS {
            lanes |= i32x8::load_array_ref(simd, &tags.0[vector]).simd_lt(0).to_bitmask() << (vector * LANES);
        }
        lanes
    }
}

impl Tags {
    #[inline(always)]
    fn index<const D: usize>(&self, lane: u32) -> usize {
        (self.0.as_flattened()[lane as usize % SPAN.pow(D as u32)] as u32 & INDEX) as usize
    }
}

impl Doubts {
    /// Shows `test` the doubtful particles, except `own`, until it returns true. The grid may have changed by
    /// one move since it was screened; that particle may be missed, and no other.
    #[inline(always)]
    pub fn any<const D: usize>(
        mut self,
        window: &Window<D>,
        tags: &Tags,
        own: usize,
        mut test: impl FnMut(usize) -> bool,
    ) -> bool {
        while self.heads != 0 {
            if test(tags.index::<D>(self.heads.trailing_zeros())) {
                return true;
            }
            self.heads &= self.heads - 1;
        }
        while self.crowds != 0 {
            let lane = self.crowds.trailing_zeros() as usize;
            let mut next = Some(window.row(lane / SPAN)[lane % SPAN][1]);
            while let Some(tag) = next {
                if (tag & INDEX) as usize != own && test((tag & INDEX) as usize) {
                    return true;
                }
                next = window.grid.follower(tag);
            }
            self.crowds &= self.crowds - 1;
        }
        false
    }
}
