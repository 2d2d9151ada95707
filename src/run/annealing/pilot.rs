//! The population that goes ahead and makes all choices. The others then follow a fixed plan, which keeps their Z unbiased.

use super::population::Population;
use crate::run::replica::advance;
use crate::{Chain, Model, Result, Sampler, Stop, Streams, Thermal};

/// The sweeps for which the sampler is tuned at each temperature.
const TUNING: u64 = 128;
const MOST_SWEEPS: u64 = 256;
/// Members are stirred until their energies have this correlation with what they were,
const CORRELATION: f64 = 0.3;
/// or until twice the sweeps no longer raise 1 minus it by this factor, as when it is between valleys that they differ.
const GAIN: f64 = 1.15;
/// Below this, such a standstill is taken for a slow mode, unless most members are frozen.
const LEAST_FORGOTTEN: f64 = 0.2;

/// On one member alone: from the spread of all, a sampler would take distant valleys for one wide one.
pub fn tuned(
    pilot: &Population,
    model: &dyn Model,
    sampler: &Sampler,
    streams: &Streams,
    stop: &Stop,
) -> Result<Box<dyn Chain>> {
    let mut order: Vec<usize> = (0..pilot.energies.len()).collect();
    let typical = *order
        .select_nth_unstable_by(pilot.energies.len() / 2, |&a, &b| {
            pilot.energies[a].total_cmp(&pilot.energies[b])
        })
        .1;
    let mut chain = model.chain(sampler, Some(&pilot.members.part(typical)), streams, stop)?;
    advance(chain.as_mut(), (&mut 0, TUNING), TUNING, stop).map(|()| chain)
}

/// Stirs the pilot for as long as that helps, and returns the sweeps.
pub fn stir(
    pilot: &mut Population,
    chain: &mut dyn Chain,
    thermal: &dyn Thermal,
    stop: &Stop,
) -> Result<u64> {
    let (energies, before) = (pilot.energies.clone(), ranks(&pilot.energies));
    let (mut sweeps, mut forgotten) = (0, 0.0);
    loop {
        pilot.stir(chain, thermal, sweeps.max(1), stop)?;
        sweeps += sweeps.max(1);
        let moves =
            ranks(&pilot.energies).into_iter().zip(&before).map(|(now, before)| (now - before).powi(2));
        // One minus Spearman's correlation.
        let earlier = std::mem::replace(&mut forgotten, 6.0 * moves.sum::<f64>() / before.len() as f64);
        let frozen =
            pilot.energies.iter().zip(&energies).filter(|(a, b)| (*a - *b).abs() <= 1e-12 * b.abs()).count();
        let may_stand = sweeps >= 4 && (forgotten >= LEAST_FORGOTTEN || 2 * frozen > energies.len());
        if forgotten >= 1.0 - CORRELATION
            || (may_stand && forgotten <= GAIN * earlier)
            || sweeps >= MOST_SWEEPS
        {
            return Ok(sweeps);
        }
    }
}

/// Some of the pilot's energies at even ranks, by which to tell where those of a population stand.
pub fn marks(pilot: &Population) -> Vec<f64> {
    let mut sorted = pilot.energies.clone();
    sorted.sort_by(f64::total_cmp);
    // Just below each, so that rounding does not decide among equal energies.
    let some = sorted.iter().step_by(sorted.len().div_ceil(32));
    some.map(|energy| energy - 1e-12 * energy.abs()).collect()
}

/// From 0 to 1. Near an infinite temperature, a few energies outweigh all others.
fn ranks(values: &[f64]) -> Vec<f64> {
    let (mut order, mut ranks) = ((0..values.len()).collect::<Vec<_>>(), vec![0.0; values.len()]);
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order.into_iter().enumerate().for_each(|(rank, k)| ranks[k] = rank as f64 / values.len() as f64);
    ranks
}
