//! A mean with its error, and the verdict on whether to trust it.

use super::spectrum::density_at_zero;
use crate::Result;
use crate::error::ensure;

/// A reliable estimate has a split R-hat of at most this,
const LARGEST_R_HAT: f64 = 1.05;
/// at least this many autocorrelation times in each replica,
const FEWEST_TIMES: f64 = 20.0;
/// and a squared error whose logarithm is known to within this.
const LARGEST_UNCERTAINTY: f64 = 0.3;

/// The mean of correlated draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The mean over all draws of all replicas.
    pub mean: f64,
    /// Its Monte Carlo standard error.
    pub error: f64,
    /// Draws per independent sample: 1 + 2 x the sum of the autocorrelations.
    pub tau: f64,
    /// The effective sample size: all draws over `tau`.
    pub ess: f64,
    /// Split R-hat, which is near 1 if the halves of all replicas agree.
    pub r_hat: f64,
    /// False if the run is too short for its own `tau`, the replicas disagree, or nothing varied.
    pub reliable: bool,
}

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mark = if self.reliable { "" } else { " (unreliable)" };
        write!(f, "{:.6} +/- {:.2e}{mark}", self.mean, self.error)
    }
}

/// Estimates the mean of `draws`, which holds `replicas` series of equal length, one after the other.
///
/// With fewer than four draws a replica, everything but the mean is NaN.
///
/// # Errors
/// If a draw is not finite, or the draws do not divide among the replicas.
pub fn estimate(draws: &[f64], replicas: usize) -> Result<Estimate> {
    let count = draws.len();
    ensure!(replicas > 0 && count.is_multiple_of(replicas), "{count} draws do not make {replicas} replicas");
    let length = count / replicas;
    if let Some(k) = draws.iter().position(|draw| !draw.is_finite()) {
        ensure!(false, "draw {} of replica {} is {}, so there is no mean", k % length, k / length, draws[k]);
    }
    // Measured from the first draw, so that a large offset costs no digits and a constant stays exact.
    let origin = draws.first().copied().unwrap_or(f64::NAN);
    let shift = draws.iter().map(|draw| draw - origin).sum::<f64>() / count as f64;
    let (mean, nan) = (origin + shift, f64::NAN);
    let unknown = Estimate { mean, error: nan, tau: nan, ess: nan, r_hat: nan, reliable: false };
    let scale = draws.iter().fold(0.0, |widest: f64, draw| widest.max((draw - origin).abs()));
    if length < 4 {
        return Ok(unknown);
    } else if scale == 0.0 {
        return Ok(Estimate { error: 0.0, ..unknown });
    }
    let centred: Vec<f64> = draws.iter().map(|draw| (draw - origin - shift) / scale).collect();
    let variance = centred.iter().map(|x| x * x).sum::<f64>() / (count - 1) as f64;
    let r_hat = split_r_hat(&centred, length);
    let density = density_at_zero(centred, replicas);
    // No run knows its mean worse than one draw does.
    let tau = (density.value / variance).min(count as f64);
    let reliable = r_hat <= LARGEST_R_HAT
        && length as f64 >= FEWEST_TIMES * tau.max(1.0)
        && density.uncertainty <= LARGEST_UNCERTAINTY;
    let ess = count as f64 / tau;
    Ok(Estimate { mean, error: scale * (variance / ess).sqrt(), tau, ess, r_hat, reliable })
}

/// Gelman and Rubin's statistic on the first and last halves of every replica.
fn split_r_hat(draws: &[f64], length: usize) -> f64 {
    let half = length / 2;
    let moments = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        (mean, values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64)
    };
    let halves = draws.chunks(length).flat_map(|one| [&one[..half], &one[length - half..]]);
    let (means, variances): (Vec<f64>, Vec<f64>) = halves.map(moments).unzip();
    (1.0 - (half as f64).recip() + moments(&means).1 / moments(&variances).0).sqrt()
}
