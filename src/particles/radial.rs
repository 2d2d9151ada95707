//! The sum of all terms between two types of particle, as a function of their distance.
//!
//! For the samplers it is a hard core, a continuous part, and a step wherever a term ends. The continuous part holds
//! each term at its last value beyond its range.

use std::sync::Arc;

use super::potential::{PairPotential, Power};
use crate::space::CONTACT_TOLERANCE;

/// Inside `radius`, the energy is higher by `height`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub radius: f64,
    pub height: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Radial {
    pub core: f64,
    pub powers: Vec<Power>,
    /// Each with its range.
    pub others: Vec<(Arc<dyn PairPotential>, f64)>,
    pub steps: Vec<Step>,
}

impl Radial {
    pub fn add_power(&mut self, power: Power) {
        if power.epsilon != 0.0 && power.sigma != 0.0 && power.cutoff != 0.0 {
            self.powers.push(power);
            self.add_step(power.cutoff, power.energy(power.cutoff));
        }
    }

    pub fn add_other(&mut self, potential: Arc<dyn PairPotential>) {
        let range = potential.range();
        self.core = self.core.max(potential.core());
        self.add_step(range, potential.energy(range));
        self.others.push((potential, range));
    }

    /// Drops what lies inside the core, once all terms are added.
    pub fn finish(&mut self) {
        let core = self.core * (1.0 + CONTACT_TOLERANCE);
        self.powers.retain(|power| power.cutoff > core);
        self.others.retain(|other| other.1 > core);
        self.steps.retain(|step| step.radius > core);
    }

    /// Steps that only rounding tells apart are one, or a pair that turns back at one might meet the other.
    fn add_step(&mut self, radius: f64, height: f64) {
        match self.steps.iter_mut().find(|step| (step.radius / radius - 1.0).abs() <= CONTACT_TOLERANCE) {
            Some(step) => step.height += height,
            None => self.steps.push(Step { radius, height }),
        }
        self.steps.retain(|step| step.height != 0.0);
    }

    /// The distance beyond which only powers without a cutoff are left.
    pub fn range(&self) -> f64 {
        let ranges =
            self.powers.iter().map(|power| power.cutoff).chain(self.others.iter().map(|other| other.1));
        ranges.filter(|range| range.is_finite()).fold(self.core, f64::max)
    }

    /// Whether a pair at this squared distance overlaps by more than rounding.
    #[inline(always)]
    pub fn overlaps(&self, square: f64) -> bool {
        square < (self.core * (1.0 - CONTACT_TOLERANCE)).powi(2)
    }

    /// The continuous part, up to a constant.
    #[inline(always)]
    pub fn continuous(&self, r: f64) -> f64 {
        let (r, mut sum) = (r.max(self.core), 0.0);
        for power in &self.powers {
            sum += power.energy(r.min(power.cutoff));
        }
        for (potential, range) in &self.others {
            sum += potential.energy(r.min(*range));
        }
        sum
    }

    /// The slope of the continuous part.
    #[inline(always)]
    pub fn slope(&self, r: f64) -> f64 {
        let (r, mut sum) = (r.max(self.core), 0.0);
        for power in &self.powers {
            sum += if r < power.cutoff { power.slope(r) } else { 0.0 };
        }
        for (potential, range) in &self.others {
            sum += if r < *range { potential.slope(r) } else { 0.0 };
        }
        sum
    }

    /// Bounds on how steeply the continuous part rises inwards and outwards between two distances. They come from
    /// interval arithmetic over the terms, on `pieces` equal pieces: where terms cancel, more pieces are tighter.
    pub fn steepness(&self, from: f64, to: f64, pieces: usize) -> [f64; 2] {
        let (from, to) = (from.max(self.core), to.max(self.core));
        let edge = |k: usize| if k == pieces { to } else { from + (to - from) * k as f64 / pieces as f64 };
        let mut steepest = [0.0f64; 2];
        for k in 0..pieces {
            let (from, to, mut sum) = (edge(k), edge(k + 1), [0.0; 2]);
            let mut add = |range: f64, (low, high): (f64, f64)| {
                let least = if to >= range { 0.0 } else { f64::NEG_INFINITY };
                // The margin covers the rounding of the term, which cancellation would magnify.
                let margin = 1e-12 * (low.abs() + high.abs());
                sum = [sum[0] + (-low).max(least) + margin, sum[1] + high.max(least) + margin];
            };
            for power in self.powers.iter().filter(|power| from < power.cutoff) {
                let (near, far) = (power.slope(from), power.slope(to.min(power.cutoff)));
                add(power.cutoff, (near.min(far), near.max(far)));
            }
            for (potential, range) in self.others.iter().filter(|other| from < other.1) {
                add(*range, potential.slope_bounds(from, to.min(*range)));
            }
            for way in 0..2 {
                steepest[way] = if sum[way].is_nan() { f64::INFINITY } else { steepest[way].max(sum[way]) };
            }
        }
        steepest
    }

    /// Whether the energy, with a further `coulomb / r`, has a lower bound. The steepest term decides.
    pub fn is_stable(&self, coulomb: f64) -> bool {
        let r = 1e-9 * self.range();
        let diverges = |other: &(Arc<dyn PairPotential>, f64)| other.0.energy(r) * r > coulomb.abs();
        let all = || {
            let charges = Power { epsilon: coulomb, sigma: 1.0, exponent: 1.0, cutoff: f64::INFINITY };
            self.powers.iter().copied().chain((coulomb != 0.0).then_some(charges))
        };
        let steepest = all().map(|power| power.exponent).fold(0.0, f64::max);
        let leading = all().filter(|power| power.exponent >= steepest);
        let length = leading.clone().map(|power| power.sigma).fold(0.0, f64::max);
        self.core > 0.0
            || leading.map(|power| power.energy(length)).sum::<f64>() > 0.0
            || all().all(|power| power.epsilon > 0.0)
            || (all().all(|power| power.epsilon > 0.0 || power.exponent <= 1.0)
                && self.others.iter().any(diverges))
    }
}
