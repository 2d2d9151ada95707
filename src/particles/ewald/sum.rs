//! The total energy and its virial, and the change of the energy when one particle moves.

use super::DEPTH;
use super::powers::{CHUNK, power_sum};
use super::special::{smooth, taylor, transform};
use super::waves::{Octet, Waves, contract};
use crate::engine::Vector;
use crate::particles::cells::{Cells, Found, MOST_TYPES, Tag};
use crate::particles::molecules::Shape;
use crate::particles::potential::Power;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::space::{Point, ball_volume};
use crate::{Result, Stop};

/// What a near pair costs, in waves.
const PAIR_COST: f64 = 220.0;
/// The least cutoff, in spacings. With it, steep powers are negligible where the sum over pairs ends.
const LEAST_CUTOFF: f64 = 3.5;

/// The energy, and the sum of -r du/dr over the smooth stretches of the potentials.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub energy: f64,
    pub virial: f64,
}

impl Totals {
    /// A power is homogeneous in all lengths, the box included, so its virial is its exponent times its energy.
    #[inline(always)]
    fn add_power(&mut self, exponent: f64, energy: f64) {
        self.energy += energy;
        self.virial += exponent * energy;
    }
}

/// One exponent's terms with no cutoff: a coupling times (alpha r)^-exponent between each two sources.
#[derive(Debug)]
struct Series {
    exponent: f64,
    couplings: Vec<f64>,
    taylor: Vec<f64>,
    weights: Vec<Octet>,
}

/// The sources are the kinds of particle, where each has the strength 1, and last the charges.
#[derive(Debug)]
pub struct Ewald<const D: usize> {
    cutoff: f64,
    alpha: f64,
    sources: usize,
    series: Vec<Series>,
    waves: Waves<D, true>,
}

/// For each source that takes part in a series, the amplitude of each wave.
#[derive(Clone, Debug, Default)]
pub struct Amplitudes(Vec<Vec<Octet>>);

/// Scratch space.
#[derive(Clone, Debug, Default)]
pub struct Room<const D: usize> {
    found: Found<D>,
    /// Per source, the squared distances of the pairs at hand, and their weights.
    pairs: Vec<(Vec<f64>, Vec<f64>)>,
    factors: Vec<Octet>,
    /// The change of a unit source's amplitudes in the latest trial.
    change: Vec<Octet>,
}

impl<const D: usize> Ewald<D> {
    /// The cutoff at which pairs and waves take equally long, or a longer one that the potentials need.
    fn cutoff(system: &System<D>) -> (f64, bool) {
        let range = system.radials().iter().map(Radial::range).fold(0.0, f64::max);
        let mut powers = system.radials().iter().flat_map(|radial| &radial.powers);
        if system.charges.is_empty() && powers.all(|power| power.cutoff.is_finite()) {
            return (range, false);
        }
        let waves = system.n as f64 * (DEPTH / std::f64::consts::PI).powi(D as i32);
        let balanced = (2.0 * waves / PAIR_COST).powf(0.5 / D as f64);
        (range.max(system.spacing * balanced.max(LEAST_CUTOFF)).max(Self::reach_of_large(system)), true)
    }

    /// The cutoff that particles far larger than the spacing need. The splitting hardly screens a steep power,
    /// which must have fallen by itself, from where it is kT or its own unit.
    fn reach_of_large(system: &System<D>) -> f64 {
        let reach = |pair: usize, power: &Power| {
            let (a, root) = (power.exponent / 2.0, power.exponent.recip());
            let size = power.sigma * (system.beta * power.epsilon.abs()).max(1.0).powf(root);
            let unscreened = (1.0 - DEPTH.powf(a) * smooth(a, DEPTH)).max(0.0);
            size.min(system.room(pair)) * (1e11 * unscreened).powf(root)
        };
        let pairs = system.radials().iter().enumerate();
        let powers = pairs.flat_map(|(pair, radial)| radial.powers.iter().map(move |power| (pair, power)));
        powers
            .filter(|entry| entry.1.cutoff.is_infinite())
            .map(|(pair, power)| reach(pair, power))
            .fold(0.0, f64::max)
    }

    /// The near pairs of a particle, each counted once, that take as long as its share of the total energy.
    pub fn cost(system: &System<D>) -> f64 {
        let (cutoff, endless) = Self::cutoff(system);
        ball_volume(D, cutoff / system.spacing) * if endless { 1.0 } else { 0.5 }
    }

    #[allow(clippy::float_cmp, reason = "terms with the very same exponent share a series")]
    pub fn new(system: &System<D>) -> Self {
        let ((cutoff, endless), kinds) = (Self::cutoff(system), system.kind_count);
        let (alpha, sources) = (DEPTH.sqrt() / cutoff.max(system.spacing), kinds + 1);
        let waves = Waves::new(system.space.sides(), if endless { 2.0 * alpha * DEPTH.sqrt() } else { 0.0 });
        let mut series: Vec<Series> = Vec::new();
        let mut couple = |exponent: f64, [a, b]: [usize; 2], coupling: f64| {
            if series.iter().all(|one| one.exponent != exponent) {
                let (kernel, volume) =
                    (transform(exponent / 2.0, D), system.space.volume() * alpha.powi(D as i32));
                let weights = waves.weights(|square| kernel(square / (4.0 * alpha * alpha)) / (2.0 * volume));
                let (couplings, taylor) = (vec![0.0; sources * sources], taylor(exponent / 2.0, DEPTH / 2.0));
                series.push(Series { exponent, couplings, taylor, weights });
            }
            for one in series.iter_mut().filter(|one| one.exponent == exponent) {
                one.couplings[a * sources + b] += coupling;
            }
        };
        for (pair, radial) in system.radials().iter().enumerate() {
            for power in radial.powers.iter().filter(|power| power.cutoff.is_infinite()) {
                couple(power.exponent, [pair / kinds, pair % kinds], power.energy(alpha.recip()));
            }
        }
        if !system.charges.is_empty() {
            couple(1.0, [kinds, kinds], alpha);
        }
        Self { cutoff, alpha, sources, series, waves }
    }

    /// The series in which a source couples to another, with that other and the coupling.
    fn couplings(&self, source: usize) -> impl Iterator<Item = (&Series, usize, f64)> {
        self.series.iter().flat_map(move |series| {
            let row = series.couplings[source * self.sources..][..self.sources].iter().enumerate();
            row.filter(|entry| *entry.1 != 0.0).map(move |(other, &coupling)| (series, other, coupling))
        })
    }

    /// The two sources that a particle is, with its strengths.
    fn roles(&self, system: &System<D>, index: usize) -> [(usize, f64); 2] {
        [(system.kinds[index] as usize, 1.0), (self.sources - 1, system.charge(index))]
    }

    pub fn amplitudes(
        &self,
        (system, points): (&System<D>, &[Point<D>]),
        room: &mut Room<D>,
        stop: &Stop,
    ) -> Result<Amplitudes> {
        const BATCH: usize = 8;
        let mut all = vec![Vec::new(); self.sources];
        for source in (0..self.sources).filter(|&source| self.couplings(source).next().is_some()) {
            let roles = (0..system.n).flat_map(|index| self.roles(system, index).map(|role| (index, role)));
            let members = roles.filter(|(_, role)| role.0 == source && role.1 != 0.0);
            let members: Vec<_> = members.map(|(index, role)| (points[index], role.1)).collect();
            all[source] = vec![Octet::default(); self.waves.octets];
            for (round, batch) in members.chunks(BATCH).enumerate() {
                stop.check_in_loop(round)?;
                let batch = std::array::from_fn(|b| batch.get(b).copied().unwrap_or((points[0], 0.0)));
                self.waves.add::<BATCH>(batch, &mut all[source], &mut room.factors);
            }
        }
        Ok(Amplitudes(all))
    }

    /// The energy is infinite if particles overlap or coincide.
    pub fn totals(&self, system: &System<D>, cells: &Cells<D>, stop: &Stop) -> Result<Totals> {
        let (mut totals, room) = (Totals::default(), &mut Room::default());
        for index in 0..system.n {
            stop.check_in_loop(index)?;
            self.add_pairs::<true>((system, cells), (index, cells.points[index]), room, &mut totals);
        }
        let Amplitudes(amplitudes) = self.amplitudes((system, &cells.points), room, stop)?;
        let mut squares = vec![0.0; self.sources];
        for (source, strength) in (0..system.n).flat_map(|index| self.roles(system, index)) {
            squares[source] += strength * strength;
        }
        for source in 0..self.sources {
            for (series, other, coupling) in self.couplings(source).filter(|entry| entry.1 <= source) {
                let sum = contract(&series.weights, &amplitudes[source], &amplitudes[other]);
                // The waves count each particle's smooth part with itself, which is no pair.
                let own = squares[source] * smooth(series.exponent / 2.0, 0.0) / 2.0;
                totals.add_power(
                    series.exponent,
                    coupling * if other == source { sum - own } else { 2.0 * sum },
                );
            }
        }
        if !totals.energy.is_finite() {
            totals = Totals { energy: f64::INFINITY, virial: f64::INFINITY };
        }
        Ok(totals)
    }

    /// The change of the energy if a particle moved to `to`. It is infinite or NaN if that is forbidden.
    pub fn trial(
        &self,
        (system, cells): (&System<D>, &Cells<D>),
        (index, to): (usize, Point<D>),
        amplitudes: &Amplitudes,
        room: &mut Room<D>,
    ) -> f64 {
        let mut ends = [Totals::default(); 2];
        for (end, point) in ends.iter_mut().zip([to, cells.points[index]]) {
            self.add_pairs::<false>((system, cells), (index, point), room, end);
            if !end.energy.is_finite() {
                return if point == to { f64::INFINITY } else { f64::NEG_INFINITY };
            }
        }
        let mut change = ends[0].energy - ends[1].energy;
        self.displace([cells.points[index], to], room);
        for (source, strength) in self.roles(system, index) {
            for (series, other, coupling) in self.couplings(source).filter(|_| strength != 0.0) {
                let mut sum = 2.0 * contract(&series.weights, &room.change, &amplitudes.0[other]);
                if other == source {
                    sum += strength * contract(&series.weights, &room.change, &room.change);
                }
                change += coupling * strength * sum;
            }
        }
        change
    }

    /// The gradient of the energy by central differences, in which a jump or a core counts as flat or as steep. It steers
    /// the training of flows, and no sampler relies on it.
    pub fn gradient(
        &self,
        (system, cells): (&System<D>, &Cells<D>),
        gradient: &mut [f64],
        stop: &Stop,
    ) -> Result<()> {
        let (room, step) = (&mut Room::default(), 1e-5 * system.spacing);
        let amplitudes = self.amplitudes((system, &cells.points), room, stop)?;
        for (entry, out) in gradient.iter_mut().enumerate() {
            stop.check_in_loop(entry)?;
            let [ahead, behind] = [step, -step].map(|step| {
                let to = system.space.translate(cells.points[entry / D], Vector::along(entry % D, step)).0;
                self.trial((system, cells), (entry / D, to), &amplitudes, room)
            });
            *out = Some((ahead - behind) / (2.0 * step)).filter(|slope| slope.is_finite()).unwrap_or(0.0);
        }
        Ok(())
    }

    /// Notes in `room` how the amplitudes change when a unit source goes from one point to the other.
    pub fn displace(&self, [from, to]: [Point<D>; 2], room: &mut Room<D>) {
        if !self.series.is_empty() {
            room.change.clear();
            room.change.resize(self.waves.octets, Octet::default());
            self.waves.add([(to, 1.0), (from, -1.0)], &mut room.change, &mut room.factors);
        }
    }

    /// Applies the change that was last noted in `room`, for this particle.
    #[inline(always)]
    pub fn accept(&self, system: &System<D>, index: usize, amplitudes: &mut Amplitudes, room: &Room<D>) {
        for (source, strength) in self.roles(system, index) {
            for (amplitude, change) in
                Octet::flat_mut(&mut amplitudes.0[source]).iter_mut().zip(Octet::flat(&room.change))
            {
                *amplitude += strength * change;
            }
        }
    }

    /// Adds the bonded factors of a particle at `point`, or the `HALF` that counts each once. Takes back what the waves
    /// have of its excluded pairs.
    fn add_bonded<const HALF: bool>(
        &self,
        (system, cells): (&System<D>, &Cells<D>),
        (index, point): (usize, Point<D>),
        totals: &mut Totals,
    ) {
        for factor in system.topology.factors_of(index).filter(|factor| !HALF || factor.place(index) == 0) {
            let mut corners = factor.corners(&system.space, &cells.points);
            corners[factor.place(index)] += system.space.separation(cells.points[index], point);
            let x = factor.coordinate(&factor.settled(&system.space, corners)).0;
            let (energy, slope) = factor.energy(x);
            totals.energy += energy;
            // Angles do not change with the volume.
            totals.virial -=
                if let Shape::Bond { .. } | Shape::Tether { .. } = factor.shape { x * slope } else { 0.0 };
        }
        let partners = system.topology.excluded_from(index).iter().map(|&other| other as usize);
        for other in partners.filter(|&other| !HALF || other < index) {
            let x = self.alpha.powi(2) * system.space.separation(point, cells.points[other]).square();
            for (own, its) in self.roles(system, index).into_iter().zip(self.roles(system, other)) {
                for (series, _, coupling) in self.couplings(own.0).filter(|entry| entry.1 == its.0) {
                    totals.add_power(
                        series.exponent,
                        -coupling * own.1 * its.1 * smooth(series.exponent / 2.0, x),
                    );
                }
            }
        }
    }

    /// Adds the near pairs of a particle at `point`: with all others, or the `HALF` that counts each pair once over
    /// all particles, which includes its own images.
    fn add_pairs<const HALF: bool>(
        &self,
        (system, cells): (&System<D>, &Cells<D>),
        (index, point): (usize, Point<D>),
        room: &mut Room<D>,
        totals: &mut Totals,
    ) {
        let (Room { found, pairs, .. }, mesh) = (room, &cells.mesh);
        let (tag, charge, charged) = (Tag::new(system, index), system.charge(index), self.sources - 1);
        let (reach, place) = (mesh.reach(self.cutoff), mesh.place(point));
        let mut ball =
            ([reach.map(|cells| -cells), reach], (1.0001 * self.cutoff / mesh.unit).powi(2) as f32);
        if HALF {
            ball.0[0][D - 1] = 0;
        }
        cells.search((&place, if HALF { Tag::NONE } else { tag }), ball, found);
        self.add_bonded::<HALF>((system, cells), (index, point), totals);
        pairs.resize(self.sources, Default::default());
        for (squares, weights) in pairs.iter_mut().filter(|list| list.0.len() < found.count + CHUNK) {
            squares.resize(2 * found.count + CHUNK, 0.0);
            weights.resize(squares.len(), 0.0);
        }
        let mut counts = [0; MOST_TYPES + 1];
        for k in 0..found.count {
            let (other, rough) = found.get(k);
            let separation = cells.separation(point, other.index(), rough);
            // Exact separations are opposite for the two particles of a pair, so one of them takes it.
            let ahead = if separation[D - 1] == 0.0 {
                (0..D)
                    .rev()
                    .map(|a| separation[a])
                    .find(|&x| x != 0.0)
                    .map_or(other.index() < index, |x| x > 0.0)
            } else {
                separation[D - 1] > 0.0
            };
            if system.excludes([index, other.index()], separation) {
                continue;
            }
            let mut push = |source: usize, weight: f64| {
                (pairs[source].0[counts[source]], pairs[source].1[counts[source]]) =
                    (separation.square(), weight);
                counts[source] += usize::from((ahead | !HALF) & (weight != 0.0));
            };
            push(other.kind(), 1.0);
            if charge != 0.0 {
                push(charged, charge * system.charges[other.index()]);
            }
        }
        for (source, (squares, weights)) in pairs.iter_mut().enumerate().filter(|entry| counts[entry.0] > 0) {
            let (count, padded) = (counts[source], counts[source].next_multiple_of(CHUNK));
            squares[count..padded].fill(self.cutoff * self.cutoff);
            weights[count..padded].fill(0.0);
            let chunks = (squares[..padded].as_chunks().0, weights[..padded].as_chunks().0);
            let own = if source == charged { charged } else { tag.kind() };
            for series in &self.series {
                let coupling = series.couplings[own * self.sources + source];
                if coupling != 0.0 {
                    let shape = (self.alpha.recip(), series.exponent, f64::INFINITY);
                    totals.add_power(series.exponent, coupling * power_sum(chunks, shape, &series.taylor));
                }
            }
            if source == charged {
                continue;
            }
            let radial = system.radial(own, source);
            if radial.core > 0.0 && squares[..count].iter().any(|&square| radial.overlaps(square)) {
                totals.energy = f64::INFINITY;
                return;
            }
            for power in radial.powers.iter().filter(|power| power.cutoff.is_finite()) {
                let shape = (power.sigma, power.exponent, power.cutoff);
                totals.add_power(power.exponent, power.epsilon * power_sum(chunks, shape, &[]));
            }
            for (potential, range) in &radial.others {
                for r in
                    squares[..count].iter().map(|square| square.sqrt().max(radial.core)).filter(|r| r < range)
                {
                    totals.energy += potential.energy(r);
                    totals.virial -= if HALF && r > 0.0 { r * potential.slope(r) } else { 0.0 };
                }
            }
        }
    }
}
