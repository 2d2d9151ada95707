//! The cell veto of the long-ranged Coulomb factors.
//!
//! A candidate must pass ever tighter bounds: that of its cell, that of its cell along this direction, and that of
//! its particle's rough gradient. Few are left for the Ewald sum.

use super::charges::{Charges, Long};
use super::scan::{Room, Scan, Tally, mean_rate};
use crate::engine::machine::prefetch;
use crate::engine::thinning::{choose, confirm, exponential};
use crate::engine::{Vector, offsets};
use crate::particles::cells::Tag;
use crate::particles::ewald::Octet;
use crate::{Random, Result};

/// Candidates lie all over the box, so a batch takes each step together and its fetches overlap. Those after a
/// confirmed one are wasted, so long batches pay only where fetches are slow.
const SHORT_BATCH: usize = 8;
const LONG_BATCH: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct Candidate<const D: usize> {
    /// Its place in the batch as drawn, and in the table.
    rank: usize,
    item: usize,
    slot: u32,
    travel: f64,
    /// Uniform below the cell's bound, once that is known, and the tightest bound so far.
    level: f64,
    bound: f64,
    offset: [i32; D],
    occupant: (Tag, [f32; D]),
}

impl<const D: usize> Candidate<D> {
    const NONE: Self = Self {
        rank: 0,
        item: 0,
        slot: 0,
        travel: 0.0,
        level: 0.0,
        bound: 0.0,
        offset: [0; D],
        occupant: (Tag::NONE, [0.0; D]),
    };
}

impl<const D: usize, const FINITE: bool> Scan<'_, D, FINITE> {
    pub(super) fn coulomb(
        &mut self,
        (charges, charge): (&Charges<D>, f64),
        Room { batch, waves, .. }: &mut Room<D>,
        random: &mut Random,
        tally: &mut Tally,
    ) -> Result<()> {
        let (system, slots) = (self.system, self.cells.fullest());
        let rate =
            system.beta * charge.abs() * system.largest_charge * f64::from(slots) * charges.table.total();
        let size = if self.cells.exceeds_cache() { LONG_BATCH } else { SHORT_BATCH };
        batch.resize(size, Candidate::NONE);
        let (mut next, end) = (exponential(random), self.limit * rate);
        while next < end {
            let mut drawn = 0;
            while drawn < size && next < end {
                let one = &mut batch[drawn];
                (one.item, (one.slot, one.level)) = (charges.table.pick(random), choose(slots, random));
                (one.rank, one.travel) =
                    (drawn, if FINITE { self.length / 2.0 } else { next * rate.recip() });
                (drawn, next) = (drawn + 1, next + exponential(random));
            }
            let kept = self.sift((charges, charge), &mut batch[..drawn]);
            for one in &batch[..kept] {
                if self.decide((charges, charge), one, waves)? {
                    (tally.vetoes, tally.confirmed) =
                        (tally.vetoes + one.rank as u64 + 1, tally.confirmed + 1);
                    return Ok(());
                }
            }
            tally.vetoes += drawn as u64;
        }
        Ok(())
    }

    /// A bound on the rate of any particle in a cell, along this segment.
    #[inline(always)]
    pub(super) fn directed_bound(&self, (charges, charge): (&Charges<D>, f64), item: usize) -> f64 {
        let (gradient, signs) = (charges.table.item(item).0.1, self.place.mirror());
        let mean = Vector::from_fn(|a| f64::from(gradient.mean[a]) * f64::from(signs[a]));
        let ([low, high], slope) = (charges.extremes, -charge * mean.dot(self.direction));
        let spread = charge.abs() * self.system.largest_charge * f64::from(gradient.spread);
        ((low * slope).max(high * slope) + spread) * (self.system.beta / charges.radius.powi(2))
    }

    /// Moves the candidates that pass their directed bound and have a particle to the front, and counts them.
    #[inline(always)]
    fn sift(&self, source: (&Charges<D>, f64), batch: &mut [Candidate<D>]) -> usize {
        let (system, signs, mut kept) = (self.system, self.place.mirror(), 0);
        let strongest = system.beta * source.1.abs() * system.largest_charge;
        for k in 0..batch.len() {
            let (one, directed) = (batch[k], self.directed_bound(source, batch[k].item));
            let &((offset, _), bound) = source.0.table.item(one.item);
            let (offset, level) =
                (std::array::from_fn(|a| offset[a] * signs[a]), one.level * strongest * bound);
            batch[kept] = Candidate { offset, level, bound: directed.min(strongest * bound), ..one };
            kept += usize::from(level < directed);
        }
        if self.cells.exceeds_cache() {
            for one in &batch[..kept] {
                self.cells.prefetch(std::array::from_fn(|a| self.place.cell[a] + one.offset[a]));
            }
        }
        let mut occupied = 0;
        for k in 0..kept {
            let occupant = self.cells.seen(&self.place, batch[k].offset, batch[k].slot);
            prefetch(&system.charges, occupant.0.index());
            batch[occupied] = Candidate { occupant, ..batch[k] };
            // A particle's own images exert no force on it.
            occupied += usize::from((occupant.0 != Tag::NONE) & (occupant.0 != self.tag));
        }
        occupied
    }

    #[inline(always)]
    fn decide(
        &mut self,
        (charges, charge): (&Charges<D>, f64),
        one: &Candidate<D>,
        waves: &mut Vec<Octet>,
    ) -> Result<bool> {
        let (system, cells, (other, rough)) = (self.system, self.cells, one.occupant);
        let (long, product) =
            (Long::new(system, charges.radius), system.beta * charge * system.charges[other.index()]);
        let ahead = |travel: f64| self.direction * (travel - self.length / 2.0);
        let rough = cells.space.nearest(Vector(rough.map(f64::from)) * cells.mesh.unit - ahead(one.travel));
        let (gradient, error) = long.rough(rough, if FINITE { self.length } else { 0.0 });
        let tighter = product.abs() * error - product * gradient.dot(self.direction);
        // An excluded pair has a bonded factor in place of this one.
        if one.level >= tighter
            || system.topology.excluded_from(self.tag.index()).contains(&(other.index() as u32))
        {
            return Ok(false);
        }
        let seen = |travel| {
            cells
                .space
                .separation(cells.space.translate(self.middle, ahead(travel)).0, cells.points[other.index()])
        };
        if !FINITE && cells.exceeds_cache() {
            // Most that come this far are confirmed, and the next flight starts there.
            prefetch(&cells.points, other.index());
            for around in offsets([-1; D], [1; D]) {
                cells.prefetch(std::array::from_fn(|a| self.place.cell[a] + one.offset[a] + around[a]));
            }
        }
        let (end, gradient) = long.exact(seen(if FINITE { self.length } else { one.travel }), waves);
        let rate = if FINITE {
            mean_rate(product * (end - long.exact(seen(0.0), waves).0), product / charges.radius, self.length)
        } else {
            -product * gradient.dot(self.direction)
        };
        let confirmed = confirm(rate, tighter.min(one.bound), one.level)?;
        if confirmed {
            self.stop(one.travel, other, gradient, false);
        }
        Ok(confirmed)
    }
}
