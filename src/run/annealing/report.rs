//! What annealing returns, and the verdict on it.

use crate::{Estimate, Sampler, Series};

const FEWEST_POPULATIONS: usize = 8;
/// A population with fewer effective families than this, on average, has collapsed.
const FEWEST_FAMILIES: f64 = 5.0;
/// Fresh draws keep up the number of families, so that it shows no collapse. Then a population must be this large.
const FEWEST_RENEWED: usize = 100;
/// A drift of so many of its errors is no chance.
const LARGEST_DRIFT: f64 = 5.0;

/// One temperature on the way.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    /// 1 / T. On the way from a reference, the share of the model's log density, against the reference's.
    pub beta: f64,
    /// The sweeps of each member.
    pub sweeps: u64,
    /// For each population, the logarithm of its unbiased estimate of Z.
    pub log_z: Vec<f64>,
    /// For each population, its mean energy. On the way from a reference, the log density of that less the model's.
    pub energies: Vec<f64>,
    /// For each population, by how much the sweeps raised the mean rank of its energies, which is from 0 to 1. In
    /// equilibrium that is zero on average.
    pub drifts: Vec<f64>,
    /// Whether the populations took in fresh draws.
    pub is_renewed: bool,
}

/// The result of [`population_annealing`](super::population_annealing).
#[derive(Clone, Debug)]
pub struct Annealed {
    /// The observables of the last members. A replica is a population, and weighs as much as its Z.
    pub series: Vec<Series>,
    /// The last one is the model's own temperature.
    pub stages: Vec<Stage>,
    /// For each population, the sizes of its families: the members that descend from one fresh draw.
    pub families: Vec<Vec<usize>>,
    /// The energy of the chains that the populations started from, if they did.
    pub start: Option<Estimate>,
    /// The seed that reproduces the run.
    pub seed: u64,
    /// The sampler at the last temperature.
    pub sampler: Sampler,
}

impl Annealed {
    fn log_zs(&self) -> &[f64] {
        self.stages.last().map_or(&[], |stage| &stage.log_z)
    }

    /// Each population's Z over the mean of all, and the logarithm of that mean.
    fn weights(&self) -> (Vec<f64>, f64) {
        let (all, most) = (self.log_zs(), self.log_zs().iter().copied().fold(f64::MIN, f64::max));
        let mean = most + (all.iter().map(|one| (one - most).exp()).sum::<f64>() / all.len() as f64).ln();
        (all.iter().map(|one| (one - mean).exp()).collect(), mean)
    }

    /// For each population, 1 over the chance that two members are of one family.
    pub fn effective_families(&self) -> Vec<f64> {
        let moment =
            |sizes: &[usize], power: i32| sizes.iter().map(|&size| (size as f64).powi(power)).sum::<f64>();
        self.families.iter().map(|sizes| moment(sizes, 1).powi(2) / moment(sizes, 2)).collect()
    }

    /// The logarithm of the partition function, with the error that the scatter of the populations gives.
    pub fn log_z(&self) -> Estimate {
        let ((weights, mean), count) = (self.weights(), self.log_zs().len() as f64);
        let squares = weights.iter().map(|weight| weight * weight).sum::<f64>();
        let (error, ess) = (
            (weights.iter().map(|weight| (weight - 1.0).powi(2)).sum::<f64>() / (count * (count - 1.0)))
                .sqrt(),
            count * count / squares,
        );
        Estimate { mean, error, tau: count / ess, ess, r_hat: f64::NAN, reliable: self.doubts().is_empty() }
    }

    /// The summed drift over these stages, in units of its error. All populations lag alike, so their scatter hides a lag.
    fn drift(stages: &[Stage]) -> f64 {
        let count = stages.first().map_or(0, |stage| stage.drifts.len());
        let sums: Vec<f64> = (0..count).map(|k| stages.iter().map(|stage| stage.drifts[k]).sum()).collect();
        let mean = sums.iter().sum::<f64>() / count as f64;
        mean.abs()
            / (sums.iter().map(|sum| (sum - mean).powi(2)).sum::<f64>() / (count * (count - 1)) as f64).sqrt()
    }

    /// The reasons to trust no estimate.
    pub fn doubts(&self) -> Vec<String> {
        let (count, mut doubts) = (self.families.len(), Vec::new());
        let families = self.effective_families().iter().sum::<f64>() / count as f64;
        let counting =
            (count * count) as f64 / self.weights().0.iter().map(|weight| weight * weight).sum::<f64>();
        if count < FEWEST_POPULATIONS {
            doubts.push(format!("Errors need {FEWEST_POPULATIONS} populations, and there are {count}."));
        }
        if families < FEWEST_FAMILIES || counting < count as f64 / 2.0 {
            doubts.push(format!(
                "The populations have collapsed: each has {families:.1} effective families, and {counting:.1} of {count} \
                 carry the weight. Take a larger population, or more sweeps."
            ));
        }
        let members = self.families.first().map_or(0, |sizes| sizes.iter().sum());
        if members < FEWEST_RENEWED && self.stages.iter().any(|stage| stage.is_renewed) {
            doubts.push(format!(
                "Populations of {members} can lose a mode unnoticed. Take {FEWEST_RENEWED} members, or more."
            ));
        }
        // Over the whole way, its last half, its last quarter, and so on.
        let lasts =
            std::iter::successors(Some(self.stages.len()), |last| Some(last / 2).filter(|&half| half > 0));
        let drift =
            lasts.map(|last| Self::drift(&self.stages[self.stages.len() - last..])).fold(0.0, f64::max);
        if drift > LARGEST_DRIFT && count >= FEWEST_POPULATIONS {
            doubts.push(format!(
                "The populations lag behind the temperature: sweeps shift their energies by {drift:.0} errors. Take \
                 more sweeps, a larger survival, or a closer reference."
            ));
        }
        if self.start.is_some_and(|start| start.r_hat > 1.1) {
            doubts.push("The chains at the hottest temperature disagree. Start hotter.".to_owned());
        }
        doubts
    }
}
