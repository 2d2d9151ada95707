//! The spectral density at frequency zero, which is the variance of a mean times the number of draws.
//!
//! Rules that cut the sum of autocorrelations at a sign change assume a reversible chain, and miss a slow mode
//! behind an oscillation. Here an autoregressive model is fitted instead, which follows oscillations, and it
//! is fitted again to block means of 2, 4, 8, ... draws, where a weak slow mode stands out.

use crate::engine::linear::dot_in;

/// The longest autoregression at any one block size.
const MOST_LAGS: usize = 24;
/// The fewest blocks, over all replicas, that are worth a fit.
const FEWEST_BLOCKS: usize = 8;
/// Standard errors by which a noisier fit must exceed a more precise one to replace it.
const EVIDENCE: f64 = 2.25;
/// Only a fit with at most this uncertainty can lower the estimate. A noisier one is now and then far too low.
const FIRM: f64 = 0.15;
/// What a further lag must gain. Akaike's 2 lets chance lags in, and those too can make the estimate too low.
const PENALTY: f64 = 3.0;

/// One estimate of the density.
#[derive(Clone, Copy, Debug)]
pub struct Density {
    pub value: f64,
    /// The standard error of its logarithm.
    pub uncertainty: f64,
}

impl Density {
    fn bound(self, errors: f64) -> f64 {
        self.value.ln() + errors * self.uncertainty
    }
}

/// The density of `replicas` series of equal length, laid end to end and centred on their common mean, so
/// that a disagreement between them counts as a slow mode.
pub fn density_at_zero(mut series: Vec<f64>, replicas: usize) -> Density {
    let mut fits = vec![fit(&series, replicas)];
    let (mut length, mut block) = (series.len() / replicas, 1.0);
    while length / 2 * replicas >= FEWEST_BLOCKS {
        let half = length / 2;
        for replica in 0..replicas {
            for k in 0..half {
                let pair = replica * length + 2 * k;
                series[replica * half + k] = series[pair].midpoint(series[pair + 1]);
            }
        }
        series.truncate(half * replicas);
        (length, block) = (half, 2.0 * block);
        let blocked = fit(&series, replicas);
        fits.push(Density { value: blocked.value * block, ..blocked });
    }
    // Larger blocks see lower frequencies, so they overrule smaller ones when the evidence is there: upwards
    // for a slow mode, and downwards, on stronger evidence, for a slow cancellation.
    let stands = |k: &usize| {
        let floor = fits[*k].bound(-EVIDENCE);
        fits[k + 1..]
            .iter()
            .all(|coarser| coarser.uncertainty > FIRM || floor <= coarser.bound(2.0 * EVIDENCE))
    };
    let standing = (0..fits.len()).filter(stands).map(|k| fits[k]);
    standing.max_by(|a, b| a.bound(-EVIDENCE).total_cmp(&b.bound(-EVIDENCE))).unwrap_or(fits[0])
}

fn fit(series: &[f64], replicas: usize) -> Density {
    let (count, length) = (series.len(), series.len() / replicas);
    let lags = MOST_LAGS.min(length / 2).min(count / FEWEST_BLOCKS);
    let covariance = |lag: usize| {
        let sum: f64 = series.chunks(length).map(|one| dot_in::<8>(&one[lag..], &one[..length - lag])).sum();
        // Each replica's ends lose `lag` products. One replica's loss is kept: it steadies the long lags.
        sum / (count - lag * (replicas - 1)) as f64
    };
    let mut covariances: Vec<f64> = (0..=lags).map(covariance).collect();
    // Centring took the variance of the mean out of every covariance.
    let lost = (autoregress(&covariances, count as f64).value / count as f64).min(covariances[0]);
    for covariance in &mut covariances {
        *covariance += lost;
    }
    autoregress(&covariances, count as f64)
}

/// Levinson's recursion, with the order chosen by a penalised likelihood.
fn autoregress(covariances: &[f64], count: f64) -> Density {
    let (mut weights, mut noise): (Vec<f64>, f64) = (Vec::new(), covariances[0]);
    let mut latest = Density { value: noise, uncertainty: (2.0 / count).sqrt() };
    let (mut best, mut best_score, mut information) = (latest, count * noise.ln(), 0.0);
    for order in 1..covariances.len() {
        let predicted: f64 = weights.iter().zip(covariances[1..order].iter().rev()).map(|(w, c)| w * c).sum();
        let partial = (covariances[order] - predicted) / noise;
        if partial.is_nan() || partial.abs() >= 1.0 {
            break;
        }
        weights = weights.iter().zip(weights.iter().rev()).map(|(w, mirror)| w - partial * mirror).collect();
        weights.push(partial);
        noise *= 1.0 - partial * partial;
        // The variance of the sum of the weights is noise / count times the sum of 1 / density over lower orders.
        information += latest.value.recip();
        let value = noise / (1.0 - weights.iter().sum::<f64>()).powi(2);
        latest = Density { value, uncertainty: ((2.0 + 4.0 * value * information) / count).sqrt() };
        let score = count * noise.ln() + PENALTY * order as f64;
        if score < best_score {
            (best, best_score) = (latest, score);
        }
    }
    best
}
