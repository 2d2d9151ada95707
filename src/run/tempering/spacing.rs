//! Temperatures between two ends, at which all swaps fail equally often.

use super::ladder::MOST_RUNGS;

/// The share of swaps that fail on a ladder whose length is left open. Round trips are cheapest near a half.
const REJECTION: f64 = 0.4;

/// How far apart two rungs are: the share of swaps that fail. Once nearly all do, that says no more, and the mean sum of
/// their works goes on from it as it would if they were normal.
pub fn distance(swap_rate: f64, works: &[[f64; 2]]) -> f64 {
    let dissipation = works.iter().map(|[forth, back]| forth + back).sum::<f64>() / works.len() as f64;
    let far = if swap_rate < 0.2 { (dissipation / std::f64::consts::PI).sqrt() } else { 0.0 };
    (1.0 - swap_rate).max(far).clamp(1e-3, MOST_RUNGS as f64)
}

/// The number of rungs for these distances. A first guess at them is rough, so it grows by steps.
pub fn count(distances: &[f64]) -> usize {
    let gaps = (distances.iter().sum::<f64>() / REJECTION).ceil() as usize;
    (1 + gaps.clamp(1, 4 * distances.len())).min(MOST_RUNGS)
}

/// `count` temperatures at equal distances, where `distances` lie between the `old` ones. Each comes with the nearest old.
pub fn respaced(old: &[f64], distances: &[f64], count: usize) -> Vec<(f64, usize)> {
    let (spacing, mut gap, mut passed) = (distances.iter().sum::<f64>() / (count - 1) as f64, 0, 0.0);
    let inner = (1..count - 1).map(|k| {
        while gap + 1 < distances.len() && passed + distances[gap] < k as f64 * spacing {
            (gap, passed) = (gap + 1, passed + distances[gap]);
        }
        let (share, width) = ((k as f64 * spacing - passed) / distances[gap], (old[gap + 1] / old[gap]).ln());
        let temperature = old[gap] * (share * width).exp();
        // Short numbers make readable keys, and come out the same with another machine's logarithm.
        let step = width.abs() * (spacing / distances[gap]).min(1.0);
        let digits = (2.0 - step.log10()).clamp(2.0, 16.0).ceil() as usize;
        (format!("{temperature:.digits$e}").parse().unwrap_or(temperature), gap + usize::from(share > 0.5))
    });
    [(old[0], 0)].into_iter().chain(inner).chain([(old[old.len() - 1], old.len() - 1)]).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn a_ladder_keeps_its_ends_and_its_order(
            gaps in prop::collection::vec((1e-4..2.0f64, 1e-3..30.0f64), 1..12), count in 2..200usize,
        ) {
            let mut old = vec![0.3];
            old.extend(gaps.iter().scan(0.3, |at, gap| { *at *= gap.0.exp(); Some(*at) }));
            let new = respaced(&old, &gaps.iter().map(|gap| gap.1).collect::<Vec<_>>(), count);
            prop_assert_eq!((new.len(), new[0], new[count - 1]), (count, (0.3, 0), (old[gaps.len()], gaps.len())));
            prop_assert!(new.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 <= pair[1].1));
        }
    }
}
