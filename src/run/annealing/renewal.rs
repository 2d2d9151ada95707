//! Renewing a density's population with fresh draws of a mixture, which reach every mode that it knows.
//!
//! Let p be the law at this temperature, not normalised, and q the mixture. For any ceiling c, p is the sum of
//! min(p, c q) and the rest. Draws of q stand for the first part, with the bounded weights min(p / q, c). The old members
//! stand for the rest, with their weights times 1 - c q / p where that is positive. So they keep whatever q misses.
//! Since q and c depend on the pilot alone, the other populations keep an unbiased Z.

use super::mixture::Mixture;
use super::population::Population;
use crate::{Configuration, Domain, Normal, Random, Result, Stop, Thermal};

/// The ceiling, over the pilot's Z.
const CEILING: f64 = 4.0;
/// Fresh draws are worth their readings if they take over this share of the weight.
const WORTHWHILE: f64 = 0.1;
/// Members need their usual sweeps if the old ones keep more than this share of the weight,
const MOST_KEPT: f64 = 0.1;
/// or if less than this share of some component's draws count: its mode may be light now, and heavy later.
const POOR_FIT: f64 = 0.25;

/// The log density at 1 / T = `beta` of a point that has this energy, over the partition function at 0.
fn log_law((reference, log_volume): &(Normal, f64), beta: f64, x: &[f64], energy: f64) -> f64 {
    let laws = reference.mean.iter().zip(&reference.scales);
    let square: f64 = x.iter().zip(laws).map(|(x, (mean, scale))| ((x - mean) / scale).powi(2)).sum();
    -beta * energy - 0.5 * square - log_volume
}

pub struct Renewal {
    reference: (Normal, f64),
    mixture: Mixture,
    random: Random,
    beta: f64,
    log_ceiling: f64,
    /// Whether the mixture is worth its draws at this temperature.
    pub is_useful: bool,
}

impl Renewal {
    /// If the way starts from a normal law of few coordinates.
    pub fn new(thermal: &dyn Thermal, random: Random) -> Option<Self> {
        let domain = thermal.domain()?;
        let (log_volume, Domain::Normal(normal)) = (domain.log_volume(), domain) else { return None };
        let mixture = Mixture::of(&normal)?;
        Some(Self {
            reference: (normal, log_volume),
            mixture,
            random,
            beta: 0.0,
            log_ceiling: 0.0,
            is_useful: false,
        })
    }

    /// Fits the law at 1 / T = `beta`, which the pilot has reached, and renews that. Returns whether one sweep will then
    /// do.
    pub fn plan(
        &mut self,
        pilot: &mut Population,
        beta: f64,
        thermal: &dyn Thermal,
        stop: &Stop,
    ) -> Result<bool> {
        let mut point = pilot.members.part(0);
        let mut law = |x: &[f64]| {
            stop.check()?;
            point.values.copy_from_slice(x);
            Ok(log_law(&self.reference, beta, x, thermal.energy(&point, stop)?))
        };
        let mut fit = self.mixture.follow(&mut law, &mut self.random)?;
        if self.mixture.grow(&pilot.members.values, &self.reference.0.scales, &mut self.random) {
            fit = self.mixture.follow(&mut law, &mut self.random)?;
        }
        (self.beta, self.log_ceiling) = (beta, pilot.log_z + CEILING.ln());
        let kept = self.renew(pilot, thermal, stop)?;
        self.is_useful = kept <= 1.0 - WORTHWHILE;
        Ok(kept <= MOST_KEPT && fit >= POOR_FIT)
    }

    /// Returns the share of the weight that the old members kept. All must weigh the same.
    pub fn renew(&self, population: &mut Population, thermal: &dyn Thermal, stop: &Stop) -> Result<f64> {
        let log_ceiling = self.log_ceiling;
        let Population { members, energies, log_z, random, .. } = population;
        // The logarithm of p over c q.
        let excess = |x: &[f64], energy: f64| {
            log_law(&self.reference, self.beta, x, energy) - self.mixture.log_density(x) - log_ceiling
        };
        let (mut point, count): (Configuration, _) = (members.part(0), energies.len());
        // In logarithms, over the population's Z.
        let old =
            members.values.chunks(point.values.len()).zip(&*energies).map(|(x, &energy)| excess(x, energy));
        let rest = |excess: f64| if excess > 0.0 { (-(-excess).exp_m1()).ln() } else { f64::NEG_INFINITY };
        let mut log_weights: Vec<f64> = old.map(rest).collect();
        for _ in 0..count {
            stop.check()?;
            self.mixture.draw(&mut point.values, random);
            let energy = thermal.energy(&point, stop)?;
            log_weights.push(excess(&point.values, energy).min(0.0) + log_ceiling - *log_z);
            members.values.extend_from_slice(&point.values);
            energies.push(energy);
        }
        Ok(population.select(&log_weights))
    }
}
