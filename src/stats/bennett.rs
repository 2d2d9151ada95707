//! The difference of two free energies by Bennett's acceptance ratio (Bennett 1976).

/// The difference is trusted if about so many draws lie where the two laws overlap.
const LEAST_OVERLAP: f64 = 10.0;

pub struct Bennett {
    /// One term for each pair of draws. Their mean is ln Z - ln Z', and to first order its error is theirs.
    pub terms: Vec<f64>,
    pub overlaps: bool,
}

impl Bennett {
    /// Each of `works` has, in kT, the rise of the energy for a draw of Z if it were one of Z', and the same the other way.
    pub fn new(works: &[[f64; 2]]) -> Self {
        let chances = |[forth, back]: [f64; 2], difference: f64| {
            [forth - difference, back + difference].map(|excess| (1.0 + excess.exp()).recip())
        };
        // It rises with the difference, and is zero at the estimate.
        let imbalance = |difference: f64| {
            works
                .iter()
                .map(|&pair| chances(pair, difference))
                .fold((0.0, 0.0), |(sum, slope), [a, b]| (sum + a - b, slope + a * (1.0 - a) + b * (1.0 - b)))
        };
        let ends = works.iter().flat_map(|&[forth, back]| [forth, -back]).filter(|end| end.is_finite());
        let (mut low, mut high) = ends
            .fold(None, |span: Option<(f64, f64)>, end| {
                Some(span.map_or((end, end), |(low, high)| (low.min(end), high.max(end))))
            })
            .map_or((0.0, 0.0), |(low, high)| (low - 30.0, high + 30.0));
        // This is the answer if the works are normal.
        let guess = works.iter().map(|[forth, back]| forth - back).sum::<f64>() / (2 * works.len()) as f64;
        let (mut difference, mut slope) = (if guess.is_finite() { guess } else { low.midpoint(high) }, 0.0);
        for _ in 0..200 {
            let sum;
            (sum, slope) = imbalance(difference);
            // The terms below make one more step of Newton's.
            if sum.abs() <= 1e-3 * slope {
                break;
            }
            *if sum < 0.0 { &mut low } else { &mut high } = difference;
            let newton = difference - sum / slope;
            difference = if low < newton && newton < high { newton } else { low.midpoint(high) };
        }
        let scale = works.len() as f64 / slope.max(1e-100);
        let terms =
            works.iter().map(|&pair| chances(pair, difference)).map(|[a, b]| difference - scale * (a - b));
        Self { terms: terms.collect(), overlaps: slope >= LEAST_OVERLAP }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::linear::normal;
    use crate::{Streams, estimate};

    proptest! {
        #![proptest_config(crate::seeded_cases(32))]
        #[test]
        fn normal_works_give_their_free_energy(difference in -1e4..1e4f64, width in 0.1..4.0f64, seed in 0..1000u64) {
            let random = &mut Streams::new(seed, "", 0).open("works");
            let mut work = |sign: f64| sign * difference + width * (width / 2.0 + normal(random));
            let found = Bennett::new(&(0..4000).map(|_| [work(1.0), work(-1.0)]).collect::<Vec<_>>());
            let mean = estimate(&found.terms, 1).unwrap();
            prop_assert!(found.overlaps && mean.error < 0.1 && (mean.mean - difference).abs() < 4.0 * mean.error);
        }
    }

    #[test]
    fn laws_that_are_far_apart_do_not_overlap() {
        assert!(!Bennett::new(&[[900.0, 800.0], [f64::INFINITY, 700.0]].repeat(100)).overlaps);
    }
}
