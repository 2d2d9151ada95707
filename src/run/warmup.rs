//! Choosing the length of warm-up and the interval between draws.
//!
//! Warm-up doubles in length until its second half, pooled over the replicas, spans enough autocorrelation
//! times of the model's monitors. Only sweep counts enter: neither the clock nor the number of draws does.

use serde::{Deserialize, Serialize};

use super::{Model, Sampler, Settings};
use crate::{Result, estimate};

/// Pilot draws per leg, at most, and the fewest sweeps between them.
const PILOT_DRAWS: u64 = 128;
const PILOT_INTERVAL: u64 = 4;
/// Autocorrelation times that the pilot must span, in each replica and in all of them together.
const TIMES_EACH: f64 = 10.0;
const TIMES_IN_ALL: f64 = 40.0;
const AGREEMENT: f64 = 1.1;
/// Draws per autocorrelation time of the slowest monitor.
const DRAWS_PER_TIME: f64 = 4.0;
/// A run this many times as long as its warm-up is judged by its own draws alone.
const FORGETTING: u64 = 16;

/// A stretch of a run: advance to the sweep `start`, then take `draws` draws, `interval` sweeps apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leg {
    pub start: u64,
    pub interval: u64,
    /// The number of pilot draws. `None` marks the last leg, which takes the draws that the user asked for.
    pub pilot: Option<u64>,
}

impl Leg {
    /// The sweep at which this leg's warm-up ends.
    pub fn warmup_end(&self) -> u64 {
        self.start + self.interval * self.pilot.unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Warmup {
    pub sweeps: Option<u64>,
    pub interval: Option<u64>,
    /// Where automatic warm-up gives up: about 2^28 events, within 2^9 to 2^20 sweeps.
    limit: u64,
    /// The model's least interval, which holds for pilot draws too.
    least: u64,
    /// The length at which automatic warm-up is first judged.
    first_end: u64,
}

impl Warmup {
    pub fn new(settings: &Settings, model: &dyn Model, sampler: &Sampler) -> Self {
        let limit = 1 << ((1 << 28) / model.size().max(1) as u64).clamp(1 << 9, 1 << 20).ilog2();
        let (least, first_end) = (model.least_interval(sampler), model.least_warmup(sampler));
        Self { sweeps: settings.warmup, interval: settings.interval, limit, least, first_end }
    }

    pub fn first_leg(&self) -> Leg {
        match (self.sweeps, self.interval) {
            (Some(start), Some(interval)) => Leg { start, interval, pilot: None },
            (end, _) => self.pilot_leg(end.unwrap_or(self.first_end)),
        }
    }

    /// The slowest autocorrelation time in a pilot leg, in sweeps, and whether more warm-up is needless. Each of `pilots`
    /// is one scalar, with its replicas one after the other.
    fn judge(
        &self,
        leg: Leg,
        (pilots, is_warm): (&[Vec<f64>], bool),
        replicas: usize,
    ) -> Result<(f64, bool)> {
        let (end, draws) = (leg.warmup_end(), leg.pilot.unwrap_or(0) as usize);
        let (mut slowest, mut agree) = (0.0f64, is_warm);
        for pilot in pilots.iter().filter(|_| draws > 0) {
            // NaN, from a constant or from too few draws, is passed over.
            agree &= estimate(pilot, replicas)?.r_hat.max(1.0) <= AGREEMENT;
            // Each replica about its own mean: an offset that never decays says nothing about the interval.
            let centre = |one: &[f64]| {
                let mean = one.iter().sum::<f64>() / draws as f64;
                one.iter().map(|value| value - mean).collect::<Vec<_>>()
            };
            let centred: Vec<f64> = pilot.chunks(draws).flat_map(centre).collect();
            slowest = slowest.max(estimate(&centred, replicas)?.tau * leg.interval as f64);
        }
        let times = (end - leg.start) as f64 / slowest.max(leg.interval as f64);
        let long_enough = times >= TIMES_EACH && times * replicas as f64 >= TIMES_IN_ALL;
        // Replicas that each look settled and still disagree are stuck apart, as crystals with different
        // defects are. They get a longer chance, and then the estimates say so.
        let stuck = times >= 4.0 * TIMES_EACH && end >= self.limit / 16;
        Ok((slowest, long_enough && agree || stuck))
    }

    /// The leg after a pilot leg.
    pub fn next_leg(&self, leg: Leg, pilots: (&[Vec<f64>], bool), replicas: usize) -> Result<Leg> {
        let (end, (slowest, is_done)) = (leg.warmup_end(), self.judge(leg, pilots, replicas)?);
        if self.sweeps.is_none() && end < self.limit && !is_done {
            return Ok(self.pilot_leg(2 * end));
        }
        let automatic = ((slowest / DRAWS_PER_TIME).round() as u64).clamp(1, self.limit.max(end) / 256);
        Ok(Leg { start: end, interval: self.interval.unwrap_or(automatic.max(self.least)), pilot: None })
    }

    /// Why not to trust a run of so many `sweeps` after the last pilot leg, if automatic warm-up gave up there.
    pub fn doubt(
        &self,
        leg: Leg,
        pilots: &[Vec<f64>],
        replicas: usize,
        sweeps: u64,
    ) -> Result<Option<String>> {
        let end = leg.warmup_end();
        let matters = self.sweeps.is_none() && end >= self.limit && sweeps / FORGETTING < end;
        let is_known = pilots.iter().all(|pilot| !pilot.is_empty());
        Ok((matters && is_known && !self.judge(leg, (pilots, true), replicas)?.1).then(|| {
        format!(
            "Automatic warm-up stopped at its limit of {end} sweeps, before the slowest mode had settled. Give a \
             longer warmup, or take {FORGETTING} times as many sweeps in draws."
        )
    }))
    }

    /// The leg that takes pilot draws over the second half of the first `end` sweeps.
    fn pilot_leg(&self, end: u64) -> Leg {
        let interval = (end / 2 / PILOT_DRAWS).max(PILOT_INTERVAL).max(self.least);
        let draws = end / 2 / interval;
        Leg { start: end - draws * interval, interval, pilot: Some(draws) }
    }
}

/// Chains are tuned after 1, 2, 4, ... sweeps of warm-up. This is the next such count after `sweeps`.
pub(super) fn next_tuning(sweeps: u64) -> u64 {
    (sweeps + 1).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warm_up_that_gave_up_leaves_a_doubt_until_the_draws_outweigh_it() -> Result<()> {
        let warmup = Warmup { sweeps: None, interval: None, limit: 1024, least: 1, first_end: 128 };
        let leg = warmup.pilot_leg(1024);
        let drifting = [(0..256).map(|draw| f64::from(draw % 128).sqrt()).collect()];
        let settled = [(0..256).map(|draw| (crate::engine::hash(1, 0, draw) % 100) as f64).collect()];
        assert!(warmup.doubt(leg, &drifting, 2, 1000)?.is_some());
        assert!(warmup.doubt(leg, &drifting, 2, FORGETTING * 1024)?.is_none());
        assert!(warmup.doubt(leg, &settled, 2, 1000)?.is_none());
        Ok(())
    }
}
