//! Near pairs: thinning along the distance, under a bound on the slope in each narrow bin.
//!
//! On a straight path the distance falls and then rises, so a pair's candidates are a Poisson process in the energy
//! that it would climb under those bounds. Running totals of that energy let most pairs be passed in a few steps.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use super::bins::{SHIFT, bin_of, edge, origin};
use crate::engine::Vector;
use crate::engine::thinning::{choose, confirm, exponential};
use crate::particles::cells::{Found, LANES};
use crate::particles::radial::{Radial, Step};
use crate::{Random, Result};

const INWARD: usize = 0;
const OUTWARD: usize = 1;
/// The tables begin at this distance, in the mesh's unit. Closer pairs have their bounds computed as needed.
const CLOSEST: f64 = 1.0 / 64.0;
/// Added to or taken from the bits of a square, this changes it by 2^-11 or more. Single precision errs by less than
/// 2^-19 units, which changes a square by less than that from `CLOSEST` on.
const MARGIN: i32 = 1 << 13;
/// Not a bound, but a mark: a bin of this mass is sure to be looked at. Totals above `STEEP` kT would lose the
/// digits of further bins.
pub const CERTAIN: f64 = 1e100;
const STEEP: f64 = 1e6;
/// A bin with more kT than this may hold too many false candidates, as at the foot of a wall.
const LOOSE: f64 = 16.0;

/// A partner, as seen from the start of a straight path.
#[derive(Clone, Copy, Debug)]
pub struct Passage {
    /// How far along the path it is closest, and the squared distance there.
    pub ahead: f64,
    pub miss: f64,
}

impl Passage {
    #[inline(always)]
    pub fn new<const D: usize>(from_middle: Vector<D>, direction: Vector<D>, length: f64) -> Self {
        let along = from_middle.dot(direction);
        Self { ahead: along + length / 2.0, miss: (from_middle - direction * along).square() }
    }

    /// The squared distance after `travel`.
    #[inline(always)]
    pub fn square(self, travel: f64) -> f64 {
        self.miss + (self.ahead - travel).powi(2)
    }

    /// The travel at which the distance is `r`, on the way in (0) or out (1).
    #[inline(always)]
    pub fn travel(self, r: f64, way: usize) -> f64 {
        let root = (r * r - self.miss).max(0.0).sqrt();
        (if way == INWARD { self.ahead - root } else { self.ahead + root }).max(0.0)
    }

    /// Where the path goes up a step, if it does before `limit`.
    #[inline(always)]
    pub fn ascent(self, step: Step, limit: f64) -> Option<f64> {
        let (depth, way) = (step.radius * step.radius - self.miss, usize::from(step.height < 0.0));
        let travel =
            if way == INWARD { self.ahead - depth.abs().sqrt() } else { self.ahead + depth.abs().sqrt() };
        (depth > 0.0 && (0.0..limit).contains(&travel)).then_some(travel)
    }

    /// The rise of the continuous part from the start to `length`.
    #[inline(always)]
    pub fn rise(self, radial: &Radial, length: f64) -> f64 {
        radial.continuous(self.square(length).sqrt()) - radial.continuous(self.square(0.0).sqrt())
    }

    /// The same of the steps.
    #[inline(always)]
    pub fn jump(self, radial: &Radial, length: f64) -> f64 {
        let inside = |step: &Step, travel| f64::from(self.square(travel) < step.radius * step.radius);
        radial.steps.iter().map(|step| step.height * (inside(step, length) - inside(step, 0.0))).sum()
    }
}

/// For each of the [`Found`], where its path's nearest point, start and end lie among the running totals.
#[derive(Clone, Debug, Default)]
pub struct Spans(pub [Vec<[i32; LANES]>; 3]);

/// Bounds for a list of potentials, over the same bins.
#[derive(Debug)]
pub struct Profiles {
    first: usize,
    origin: i32,
    /// Of the tabulated bins, and the end of the last.
    edges: Vec<f64>,
    /// Per potential and edge: how steeply it can rise inwards and outwards in the bin that begins there.
    steepness: Vec<[f64; 2]>,
    /// Likewise, the most energy that can be climbed in that bin and all further out, with and without the steps.
    totals: Vec<[f64; 2]>,
    slopes_only: Vec<[f64; 2]>,
}

fn running_totals(
    (edges, steepness): (&[f64], &[[f64; 2]]),
    core: f64,
    steps: &[Step],
    beta: f64,
) -> Vec<[f64; 2]> {
    let mut totals = vec![[0.0; 2]; edges.len()];
    for k in (0..steepness.len()).rev() {
        let mut mass = steepness[k].map(|slope| slope * (edges[k + 1] - edges[k]));
        for step in steps.iter().filter(|step| (edges[k]..edges[k + 1]).contains(&step.radius)) {
            mass[usize::from(step.height < 0.0)] += step.height.abs();
        }
        for way in [INWARD, OUTWARD] {
            let walled = way == INWARD && edges[k] <= core;
            let certain = k == 0 || walled || beta * (totals[k + 1][way] + mass[way]) > STEEP;
            totals[k][way] = totals[k + 1][way] + if certain { CERTAIN } else { mass[way] };
        }
    }
    totals
}

/// [`Profiles::climb`] within one bin, in stretches that are halved until their own bounds are low. None is above
/// the bin's, `ceiling`, so the pair stays within the energy that the running totals allow it.
#[cold]
fn climb_finely(
    radial: &Radial,
    (way, ceiling): (usize, f64),
    (mut r, to): (f64, f64),
    (energy, temperature): (&mut f64, f64),
    random: &mut Random,
) -> Result<Option<f64>> {
    let (sign, mut width) = (if way == INWARD { -1.0 } else { 1.0 }, (to - r).abs());
    while sign * (to - r) > 0.0 {
        let next = if width < sign * (to - r) { r + sign * width } else { to };
        let bound = radial.steepness(r.min(next), r.max(next), 1)[way].min(ceiling);
        let (mass, shortest) = (bound * sign * (next - r), width < 1e-14 * r);
        if mass > LOOSE * temperature && !shortest {
            width /= 2.0;
            continue;
        }
        // Across a stretch as short as rounding, only the ends count. Beyond the range of numbers there is a wall.
        let mass = if shortest { radial.continuous(next) - radial.continuous(r) } else { mass };
        if mass <= *energy {
            (*energy, r, width) = (*energy - mass.max(0.0), next, 2.0 * width);
        } else if shortest {
            return Ok(Some(r));
        } else {
            r += sign * *energy / bound;
            if confirm(sign * radial.slope(r), bound, bound * choose(1, random).1)? {
                return Ok(Some(r));
            }
            *energy = temperature * exponential(random);
        }
    }
    Ok(None)
}

impl Profiles {
    /// Covers pairs up to `farthest` apart. `beta` is the largest factor by which the energies are multiplied.
    pub fn new(radials: &[Radial], unit: f64, farthest: f64, beta: f64) -> Self {
        let first = bin_of(CLOSEST * unit);
        let edges: Vec<f64> = (first..bin_of(farthest).max(first) + 3).map(edge).collect();
        let (mut steepness, mut totals, mut slopes_only) = (Vec::new(), Vec::new(), Vec::new());
        for radial in radials {
            let bounds: Vec<_> = edges.windows(2).map(|bin| radial.steepness(bin[0], bin[1], 4)).collect();
            totals.extend(running_totals((&edges, &bounds), radial.core, &radial.steps, beta));
            slopes_only.extend(running_totals((&edges, &bounds), radial.core, &[], beta));
            steepness.extend(bounds.into_iter().chain([[0.0; 2]]));
        }
        Self { first, origin: origin(unit, first), edges, steepness, totals, slopes_only }
    }

    /// Fills `spans` for a segment along `direction` that extends `half` each way from where `found` were seen.
    #[inline(always)]
    pub fn locate<S: Simd, const D: usize>(
        &self,
        simd: S,
        found: &Found<D>,
        (direction, half): ([f32; D], f32),
        spans: &mut Spans,
    ) {
        const SLACK: f32 = 1e-4;
        let vectors = found.count.div_ceil(LANES);
        if spans.0[0].len() < vectors {
            spans.0.iter_mut().for_each(|span| span.resize(2 * vectors, [0; LANES]));
        }
        let last = self.edges.len() as i32 - 2;
        for k in 0..vectors {
            let (mut along, mut miss) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
            let mut separation = [along; D];
            for a in 0..D {
                separation[a] = f32x8::from_slice(simd, &found.separations[a][k * LANES..][..LANES]);
                along += separation[a] * direction[a];
            }
            for a in 0..D {
                let across = separation[a] - along * direction[a];
                miss += across * across;
            }
            let ends = [(along.abs() - half).max(0.0), along + half, along - half];
            let mut bins = [i32x8::splat(simd, 0); 3];
            for end in 0..3 {
                let bits: i32x8<S> = (miss + ends[end] * ends[end]).bitcast();
                let bin = ((bits + if end == 0 { -MARGIN } else { MARGIN }) >> SHIFT) + self.origin;
                bins[end] = bin.max(0).min(last) + i32::from(end > 0);
            }
            // A pair that never approaches climbs nothing inwards, and one that never recedes nothing outwards.
            bins[1] = ends[1].simd_lt(-SLACK).select(bins[0], bins[1]);
            bins[2] = ends[2].simd_gt(SLACK).select(bins[0], bins[2]);
            for end in 0..3 {
                bins[end].store_array(&mut spans.0[end][k]);
            }
        }
    }

    /// The most energy that a pair with the potential `which` can climb over a span.
    #[inline(always)]
    pub fn mass(&self, which: usize, [nearest, start, end]: [i32; 3]) -> f64 {
        let total = |bin: i32| &self.totals[which * self.edges.len() + bin as usize];
        (total(nearest)[INWARD] - total(start)[INWARD]) + (total(nearest)[OUTWARD] - total(end)[OUTWARD])
    }

    /// A bin's ends, and the bound in it.
    #[inline(always)]
    fn bin(&self, (which, radial): (usize, &Radial), bin: usize, way: usize) -> ([f64; 2], f64) {
        let k = bin.wrapping_sub(self.first);
        if k < self.edges.len() - 1 {
            ([self.edges[k], self.edges[k + 1]], self.steepness[which * self.edges.len() + k][way])
        } else {
            std::hint::cold_path();
            ([edge(bin), edge(bin + 1)], radial.steepness(edge(bin), edge(bin + 1), 1)[way])
        }
    }

    /// The first event of a pair before `limit`, and whether it is at a jump of the energy. The pair's first candidate
    /// comes when it has climbed `energy`; kT is `temperature`.
    #[inline(always)]
    pub fn first_event(
        &self,
        potential: (usize, &Radial),
        (passage, mut limit): (Passage, f64),
        (mut energy, temperature): (f64, f64),
        random: &mut Random,
    ) -> Result<Option<(f64, bool)>> {
        let (radial, mut event) = (potential.1, None);
        for &step in &radial.steps {
            if let Some(travel) = passage.ascent(step, limit) {
                energy -= step.height.abs();
                if energy < 0.0 {
                    (limit, event, energy) =
                        (travel, Some((travel, true)), temperature * exponential(random));
                }
            }
        }
        let turn = passage.ahead.max(0.0).min(limit);
        // Bins have no end towards zero, so distances below the rounding of positions are left out.
        let [start, nearest, end] =
            [0.0, turn, limit].map(|travel| passage.square(travel).sqrt().max(1e-14 * self.edges[0]));
        let (core, thermal) = (radial.core, (&mut energy, temperature));
        if turn > 0.0 {
            let way = (start, nearest.max(core));
            if let Some(r) = self.climb::<INWARD>(potential, way, (thermal.0, thermal.1), random)? {
                return Ok(Some((passage.travel(r, INWARD).min(turn), false)));
            } else if nearest < core {
                // A pair that rounding has left inside its core collides at once, so the overlap cannot grow.
                return Ok(Some((passage.travel(core, INWARD).min(turn), true)));
            }
        }
        let outward = self.climb::<OUTWARD>(potential, (nearest.max(core), end), thermal, random)?;
        Ok(outward.map(|r| (passage.travel(r, OUTWARD).min(limit), false)).or(event))
    }

    /// From the start of the first of `bins`, passes the whole bins before the second that `energy` pays for. Returns
    /// the next bin, its start and the energy left, unless the table does not reach there.
    #[inline(always)]
    fn skip<const WAY: usize>(
        &self,
        which: usize,
        bins: [usize; 2],
        energy: f64,
    ) -> Option<(usize, f64, f64)> {
        let totals = &self.slopes_only[which * self.edges.len()..][..self.edges.len()];
        let (from, to) = (bins[0].checked_sub(self.first)?, bins[1].saturating_sub(self.first));
        let start = totals.get(from + 1 - WAY)?[WAY];
        let edge = if WAY == INWARD {
            to + 1 + totals.get(to + 1..=from)?.partition_point(|total| total[WAY] - start > energy)
        } else {
            from + totals.get(from + 1..=to)?.partition_point(|total| start - total[WAY] <= energy)
        };
        Some((self.first + edge + WAY - 1, self.edges[edge], energy - (totals[edge][WAY] - start).abs()))
    }

    /// The distance of the first event as the distance goes one way from `r` to `to`.
    #[inline(always)]
    fn climb<const WAY: usize>(
        &self,
        potential: (usize, &Radial),
        (mut r, to): (f64, f64),
        (energy, temperature): (&mut f64, f64),
        random: &mut Random,
    ) -> Result<Option<f64>> {
        let (sign, mut bin) = (if WAY == INWARD { -1.0 } else { 1.0 }, bin_of(r));
        while sign * (to - r) > 0.0 {
            let (ends, bound) = self.bin(potential, bin, WAY);
            let next = if sign * (to - ends[WAY]) > 0.0 { ends[WAY] } else { to };
            let mut mass = bound * sign * (next - r);
            if mass > LOOSE * temperature
                && (bound.is_infinite() || sign * potential.1.slope(r) < bound / 4.0)
            {
                match climb_finely(potential.1, (WAY, bound), (r, next), (energy, temperature), random)? {
                    None => mass = 0.0,
                    event => return Ok(event),
                }
            }
            if mass <= *energy {
                (*energy, r) = (*energy - mass, next);
                bin = if WAY == INWARD { bin.saturating_sub(1) } else { bin + 1 };
                if sign * (to - r) > 0.0
                    && let Some(skip) = self.skip::<WAY>(potential.0, [bin, bin_of(to)], *energy)
                {
                    (bin, r, *energy) = skip;
                }
                continue;
            }
            r += sign * *energy / bound;
            if confirm(sign * potential.1.slope(r), bound, bound * choose(1, random).1)? {
                return Ok(Some(r));
            }
            *energy = temperature * exponential(random);
        }
        Ok(None)
    }

    #[cfg(test)]
    pub fn bound(&self, potential: (usize, &Radial), r: f64) -> [f64; 2] {
        [INWARD, OUTWARD].map(|way| self.bin(potential, bin_of(r), way).1)
    }
}
