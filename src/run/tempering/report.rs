//! The run of a ladder, taken apart into its rungs.

use super::ladder::Ladder;
use crate::stats::Bennett;
use crate::{Estimate, ReplicaStats, Result, Series, Trace, estimate};

/// With fewer in any ladder, the cold end has hardly heard from the hot one.
const FEWEST_ROUND_TRIPS: u64 = 4;

/// The result of [`parallel_tempering`](super::parallel_tempering), in the order of the ladder.
#[derive(Clone, Debug)]
pub struct Tempered {
    /// One for each rung. Their replicas are independent ladders.
    pub traces: Vec<Trace>,
    /// Those of the rungs.
    pub temperatures: Vec<f64>,
    /// The sweeps between swaps.
    pub swap_every: u64,
    /// For each rung but the last, the share of its swaps with the next that were accepted.
    pub swap_rates: Vec<f64>,
    /// For each ladder, how often a configuration came back to the hot end from the cold one, after warm-up.
    pub round_trips: Vec<u64>,
    /// For each rung, -ln Z, less that of the hot end: the free energy over the temperature. If the ends are equally hot, that is the last.
    pub free_energies: Vec<Estimate>,
}

/// The works of one pair of rungs, in all draws.
pub fn works_of(works: &Series, pair: usize) -> Vec<[f64; 2]> {
    works.all_draws().map(|draw| draw.as_chunks().0[pair]).collect()
}

impl Tempered {
    /// Also returns the works.
    pub(super) fn new(ladder: &Ladder, mut whole: Trace) -> Result<(Self, Series)> {
        let (count, mut series) = (ladder.samplers.len(), std::mem::take(&mut whole.series));
        let (stats, last) = (std::mem::take(&mut whole.stats), std::mem::take(&mut whole.last));
        let works = series.pop().expect("a ladder records its works");
        let rates = |k: usize| {
            stats.iter().map(|all| all.parts[k].diagnostics[0].1).sum::<f64>() / stats.len() as f64
        };
        let swap_rates: Vec<f64> = (0..count - 1).map(rates).collect();
        let round_trips: Vec<u64> = stats.iter().map(|all| all.parts[0].diagnostics[1].1 as u64).collect();
        whole.doubts.extend(doubt(&round_trips, &swap_rates));
        let share = |all: &ReplicaStats, k: usize| {
            let own = &all.parts[k];
            ReplicaStats {
                cpu_seconds: own.cpu_seconds + all.cpu_seconds / count as f64,
                warmup_cpu_seconds: own.warmup_cpu_seconds + all.warmup_cpu_seconds / count as f64,
                diagnostics: own.diagnostics[2..].to_vec(),
                ..own.clone()
            }
        };
        let rung = |k: usize| Trace {
            sampler: ladder.samplers[k],
            stats: stats.iter().map(|all| share(all, k)).collect(),
            last: last.iter().map(|stack| stack.part(k)).collect(),
            ..whole.clone()
        };
        let mut traces: Vec<Trace> = (0..count).map(rung).collect();
        for (one, (k, name)) in series.into_iter().zip(&ladder.origins) {
            traces[*k].series.push(Series { name: name.clone(), ..one });
        }
        let tempered = Self {
            traces,
            temperatures: (0..count).map(|k| ladder.rules.temperature(k)).collect(),
            swap_every: ladder.rules.period,
            swap_rates,
            round_trips,
            free_energies: free_energies(&works, ladder.rules.ends()[0], whole.doubts.is_empty())?,
        };
        Ok((tempered, works))
    }
}

fn doubt(round_trips: &[u64], swap_rates: &[f64]) -> Option<String> {
    let fewest = round_trips.iter().min().filter(|&&fewest| fewest < FEWEST_ROUND_TRIPS)?;
    let (k, rate) = swap_rates.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1))?;
    Some(format!(
        "A ladder made only {fewest} round trips, and {FEWEST_ROUND_TRIPS} are needed. Its lowest swap rate is {rate:.2}, \
         between rungs {k} and {}. Add rungs where that is low, or take more draws.",
        k + 1
    ))
}

/// Sums over pairs draw by draw, so that the errors allow for correlations between rungs too.
fn free_energies(works: &Series, hot: usize, mut is_sound: bool) -> Result<Vec<Estimate>> {
    let (mut sums, nan) = (vec![0.0; works.replicas * works.draws], f64::NAN);
    let mut all =
        vec![Estimate { mean: 0.0, error: 0.0, tau: nan, ess: nan, r_hat: nan, reliable: is_sound }];
    let (pairs, sign) = (works.layout.shape[0], if hot == 0 { 1.0 } else { -1.0 });
    for pair in (0..pairs).map(|k| if hot == 0 { k } else { pairs - 1 - k }) {
        let Bennett { terms, overlaps } = Bennett::new(&works_of(works, pair));
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += sign * term);
        let found = estimate(&sums, works.replicas)?;
        is_sound &= overlaps;
        all.push(Estimate { reliable: found.reliable && is_sound, ..found });
    }
    if hot > 0 {
        all.reverse();
    }
    Ok(all)
}
