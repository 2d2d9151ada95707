//! One segment's way through all factors.

use crate::engine::machine::vectorized;
use serde::{Deserialize, Serialize};

use super::coulomb::Candidate;
use super::far::{CellTable, Veto};
use super::near::{CERTAIN, Passage, Profiles, Spans};
use super::tables::Tables;
use crate::engine::Vector;
use crate::engine::thinning::{confirm, exponential};
use crate::particles::cells::{Cells, Found, Tag};
use crate::particles::ewald::Octet;
use crate::particles::mesh::Place;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::space::Point;
use crate::{Random, Result};

/// Scratch space.
#[derive(Clone, Debug, Default)]
pub struct Room<const D: usize> {
    pub(super) found: Found<D>,
    pub(super) spans: Spans,
    pub waves: Vec<Octet>,
    pub(super) batch: Vec<Candidate<D>>,
}

/// Counts of candidates.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Near pairs that the running totals could not pass.
    pub near: u64,
    /// Cell vetoes, and those of them that were confirmed.
    pub vetoes: u64,
    pub confirmed: u64,
}

impl Tally {
    /// Adds another, and leaves that at zero.
    pub fn absorb(&mut self, other: &mut Self) {
        let Self { near, vetoes, confirmed } = std::mem::take(other);
        *self = Self {
            near: self.near + near,
            vetoes: self.vetoes + vetoes,
            confirmed: self.confirmed + confirmed,
        };
    }

    pub fn candidates(self) -> u64 {
        self.near + self.vetoes
    }

    pub fn diagnostics(self) -> Vec<(&'static str, f64)> {
        vec![("share_of_vetoes_confirmed", self.confirmed as f64 / self.vetoes.max(1) as f64)]
    }
}

/// The event that ends a flight.
#[derive(Clone, Copy, Debug)]
pub struct Hit<const D: usize> {
    pub partner: Tag,
    /// Parallel or opposite to the factor's gradient. At a jump of the energy it is the pair's separation.
    pub normal: Vector<D>,
    pub at_jump: bool,
}

/// A particle's flight along a segment, or with `FINITE` its trial move to the segment's end.
pub struct Scan<'a, const D: usize, const FINITE: bool> {
    pub(super) system: &'a System<D>,
    pub(super) tables: &'a Tables<D>,
    pub(super) cells: &'a Cells<D>,
    pub(super) tag: Tag,
    pub(super) direction: Vector<D>,
    pub(super) length: f64,
    pub(super) middle: Point<D>,
    pub(super) place: Place<D>,
    /// How far it gets, by the factors seen so far, and why. A vetoed move gets nowhere.
    pub limit: f64,
    pub hit: Option<Hit<D>>,
}

impl<'a, const D: usize, const FINITE: bool> Scan<'a, D, FINITE> {
    /// `direction` is a unit vector, and `length` is at most the tables' skin.
    #[inline(always)]
    pub fn new(
        (system, tables, cells): (&'a System<D>, &'a Tables<D>, &'a Cells<D>),
        tag: Tag,
        direction: Vector<D>,
        length: f64,
    ) -> Self {
        let middle = cells.space.translate(cells.points[tag.index()], direction * (length / 2.0)).0;
        let place = cells.mesh.place(middle);
        Self { system, tables, cells, tag, direction, length, middle, place, limit: length, hit: None }
    }

    /// Asks every factor.
    pub fn run(&mut self, room: &mut Room<D>, random: &mut Random, tally: &mut Tally) -> Result<()> {
        let (system, tables, kind) = (self.system, self.tables, self.tag.kind());
        let (zone, charge) = (&tables.zones[kind], system.charge(self.tag.index()));
        self.survey(room);
        let weigh = |other: Tag| (kind * system.kind_count + other.kind(), system.beta);
        self.near((&tables.profiles, system.radials()), weigh, room, random, tally)?;
        self.far::<false>(&zone.slopes, random, tally)?;
        self.far::<true>(&zone.steps, random, tally)?;
        if let Some(charges) = tables.charges.as_ref().filter(|_| charge != 0.0) {
            let weigh = |other: Tag| {
                let product = charge * system.charges[other.index()];
                (usize::from(product < 0.0), system.beta * product.abs())
            };
            self.near((&charges.profiles, &charges.radials), weigh, room, random, tally)?;
            self.coulomb((charges, charge), room, random, tally)?;
        }
        Ok(())
    }

    /// Lists the near images and their spans.
    pub(super) fn survey(&self, room: &mut Room<D>) {
        let (near, from) = (&self.tables.zones[self.tag.kind()].near, (&self.place, self.tag));
        let segment =
            (self.direction.0.map(|x| x as f32), (self.length / (2.0 * self.cells.mesh.unit)) as f32);
        if near.reach != [1; D] {
            self.cells.search(
                from,
                ([near.reach.map(|cells| -cells), near.reach], near.square),
                &mut room.found,
            );
        }
        vectorized!(simd => {
            if near.reach == [1; D] {
                self.cells.gather::<_, false>(simd, from, ([[-1; D], [1; D]], near.square), &mut room.found);
            }
            // The charges' profiles have the same bins.
            self.tables.profiles.locate(simd, &room.found, segment, &mut room.spans);
        });
    }

    #[inline(always)]
    pub(super) fn stop(&mut self, travel: f64, partner: Tag, normal: Vector<D>, at_jump: bool) {
        (self.limit, self.hit) = (if FINITE { 0.0 } else { travel }, Some(Hit { partner, normal, at_jump }));
    }

    /// Stops at an event of a radial factor with a partner at `separation` from the middle.
    #[inline(always)]
    fn stop_at(&mut self, travel: f64, (partner, separation): (Tag, Vector<D>), at_jump: bool) {
        self.stop(travel, partner, separation - self.direction * (travel - self.length / 2.0), at_jump);
    }

    /// The near pairs' stretches of energy are laid end to end, and one Poisson process runs through them all. `weigh`
    /// gives a partner's potential in the list, and its factor in units of kT.
    #[inline(always)]
    fn near(
        &mut self,
        (profiles, radials): (&Profiles, &[Radial]),
        weigh: impl Fn(Tag) -> (usize, f64),
        Room { found, spans, .. }: &Room<D>,
        random: &mut Random,
        tally: &mut Tally,
    ) -> Result<()> {
        let spans = spans.0.each_ref().map(|span| &span.as_flattened()[..found.count]);
        let mut budget = exponential(random);
        for (k, &tag) in found.tags[..found.count].iter().enumerate() {
            let (which, weight) = weigh(Tag(tag));
            let mass = weight * profiles.mass(which, [spans[0][k], spans[1][k], spans[2][k]]);
            if mass <= budget {
                budget -= mass;
                continue;
            }
            if self.limit <= 0.0 {
                break;
            }
            tally.near += 1;
            let ((other, rough), radial, temperature) = (found.get(k), &radials[which], weight.recip());
            let separation = self.cells.separation(self.middle, other.index(), rough);
            let passage = Passage::new(separation, self.direction, self.length);
            let event = if self.system.excludes([self.tag.index(), other.index()], separation) {
                None
            } else if FINITE {
                let (rise, jump) = (passage.rise(radial, self.length), passage.jump(radial, self.length));
                // The difference of two energies is rounded in proportion to them, which the bound allows for.
                let bound = if mass < weight * CERTAIN / 2.0 { mass + 1e-6 } else { f64::INFINITY };
                let vetoes = passage.square(self.length) < radial.core * radial.core
                    || rise.is_nan()
                    || confirm(weight * (rise.max(0.0) + jump.max(0.0)), bound, budget)?;
                vetoes.then_some((0.0, false))
            } else {
                let first = (budget * temperature, temperature);
                profiles.first_event((which, radial), (passage, self.limit), first, random)?
            };
            if let Some((travel, at_jump)) = event {
                self.stop_at(travel, (other, separation), at_jump);
            }
            budget = exponential(random);
        }
        Ok(())
    }

    /// The cell veto of the slopes, whose candidates are spread along the way, or of the `STEPS`.
    #[inline(always)]
    fn far<const STEPS: bool>(
        &mut self,
        cells: &CellTable<D>,
        random: &mut Random,
        tally: &mut Tally,
    ) -> Result<()> {
        let (slots, beta) = (self.cells.fullest(), self.system.beta);
        if let Some((table, signs)) = cells.seen_from(&self.place) {
            let (rate, mut clock) = (beta * f64::from(slots) * table.total(), exponential(random));
            while clock < if STEPS { f64::from(self.limit > 0.0) } else { self.limit } * rate {
                tally.vetoes += 1;
                if let Some(veto) = cells.veto((table, signs), (self.cells, &self.place), random) {
                    tally.confirmed += u64::from(self.confirm_far::<STEPS>(veto, clock / rate)?);
                }
                clock += exponential(random);
            }
        }
        let tail = &self.tables.zones[self.tag.kind()].tail;
        if STEPS || tail.total == 0.0 {
            return Ok(());
        }
        let (rate, mut clock) = (beta * f64::from(slots) * tail.total, exponential(random));
        while clock < self.limit * rate {
            std::hint::cold_path();
            tally.vetoes += 1;
            if let Some(veto) = tail.veto((self.cells, &self.place), random) {
                tally.confirmed += u64::from(self.confirm_far::<false>(veto, clock / rate)?);
            }
            clock += exponential(random);
        }
        Ok(())
    }

    /// Decides a veto that came after `travel`.
    #[inline(always)]
    fn confirm_far<const STEPS: bool>(
        &mut self,
        Veto { other, rough, level, bound }: Veto<D>,
        mut travel: f64,
    ) -> Result<bool> {
        // A particle's own images move with it.
        if other == self.tag {
            return Ok(false);
        }
        let (radial, separation) = (
            self.system.radial(self.tag.kind(), other.kind()),
            self.cells.separation(self.middle, other.index(), rough),
        );
        let passage = Passage::new(separation, self.direction, self.length);
        let rate = match (STEPS, FINITE) {
            _ if self.system.excludes([self.tag.index(), other.index()], separation) => 0.0,
            (true, true) => passage.jump(radial, self.length),
            (true, false) => {
                // The steps that are climbed share the stretch below the bound, and the level picks one.
                let mut heights = 0.0;
                for &step in &radial.steps {
                    if let Some(at) = passage.ascent(step, self.limit) {
                        travel = if heights <= level { at } else { travel };
                        heights += step.height.abs();
                    }
                }
                heights
            }
            (false, true) => mean_rate(
                passage.rise(radial, self.length),
                radial.continuous(passage.square(0.0).sqrt()),
                self.length,
            ),
            (false, false) => {
                let r = passage.square(travel).sqrt();
                radial.slope(r) * (travel - passage.ahead) / r
            }
        };
        let confirmed = confirm(rate, bound, level)?;
        if confirmed {
            self.stop_at(travel, (other, separation), STEPS);
        }
        Ok(confirmed)
    }
}

/// A rise over a length, less what the rounding of energies of this size explains. That would exceed any bound on
/// the shortest moves.
#[inline(always)]
pub(super) fn mean_rate(rise: f64, size: f64, length: f64) -> f64 {
    (rise - 1e-13 * size.abs()) / length
}
