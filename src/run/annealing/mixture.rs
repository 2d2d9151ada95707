//! A mixture of normal laws that follows a law as it cools. No fit, however poor, can bias a result.
//!
//! The members of a population show where components are needed. Each component is then fitted to weighted draws of
//! its own (Cappé, Douc, Guillin, Marin and Robert 2008), so it keeps hold of a mode that is too light to have members.

use std::f64::consts::TAU;

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Par, Side};
use rand::RngExt;

use crate::engine::linear::{add_scaled, dot, fill_normal, normals, scale};
use crate::engine::thinning::AliasTable;
use crate::{Normal, Random, Result};

/// Beyond this, a population says too little about a covariance.
pub const MOST_COORDINATES: usize = 32;
const MOST_COMPONENTS: usize = 12;
const MOST_POINTS: usize = 1024;
/// The share of the draws that a component has at least, about.
const LEAST_WEIGHT: f64 = 0.01;
/// A further component must raise the log likelihood by this for each of its parameters. With no copies among the
/// points, 1 would be Akaike's rule.
const PRICE: f64 = 2.0;

#[derive(Clone, Debug)]
struct Component {
    mean: Vec<f64>,
    /// These are square and by rows. The last two are lower triangles: a root of the first, and its inverse.
    covariance: Vec<f64>,
    coloring: Vec<f64>,
    whitening: Vec<f64>,
    log_volume: f64,
}

impl Component {
    /// From the lower triangle of `covariance`, if that is positive definite.
    fn new(mean: Vec<f64>, covariance: Vec<f64>) -> Option<Self> {
        let d = mean.len();
        let factor = Mat::from_fn(d, d, |i, j| covariance[i.max(j) * d + i.min(j)]).llt(Side::Lower).ok()?;
        let (root, mut inverse) = (factor.L(), Mat::zeros(d, d));
        invert_lower_triangular(inverse.as_mut(), root, Par::Seq);
        let [coloring, whitening] =
            [root, inverse.as_ref()].map(|matrix| (0..d * d).map(|k| matrix[(k / d, k % d)]).collect());
        let log_volume = (0..d).map(|i| (root[(i, i)] * TAU.sqrt()).ln()).sum::<f64>();
        log_volume.is_finite().then_some(Self { mean, covariance, coloring, whitening, log_volume })
    }

    /// Writes `x` less the mean, and returns the square of that in standard deviations.
    #[inline(always)]
    fn square(&self, x: &[f64], offset: &mut [f64]) -> f64 {
        offset.iter_mut().zip(x).zip(&self.mean).for_each(|((offset, x), mean)| *offset = x - mean);
        let mut square = 0.0;
        for (i, row) in self.whitening.chunks_exact(x.len()).enumerate() {
            square += dot(&row[..=i], &offset[..=i]).powi(2);
        }
        square
    }

    fn draw(&self, x: &mut [f64], random: &mut Random) {
        let z = &mut [0.0; MOST_COORDINATES][..x.len()];
        fill_normal(z, random);
        for (i, row) in self.coloring.chunks_exact(z.len()).enumerate() {
            x[i] = self.mean[i] + dot(&row[..=i], &z[..=i]);
        }
    }

    /// The normal of a plane across a long axis, with lengths in `units`.
    fn across(&self, units: &[f64], random: &mut Random) -> Vec<f64> {
        let d = units.len();
        let mut axis = normals(d, random);
        for _ in 0..random.random_range(2..16) {
            let entry = |i: usize, j: usize| self.covariance[i.max(j) * d + i.min(j)] / (units[i] * units[j]);
            axis = (0..d).map(|i| (0..d).map(|j| entry(i, j) * axis[j]).sum()).collect();
            let largest = axis.iter().fold(0.0, |most, entry| entry.abs().max(most));
            scale(&mut axis, largest.recip());
        }
        axis.iter().zip(units).map(|(entry, unit)| entry / unit).collect()
    }
}

/// Sums over the points that a component answers for, about its mean.
#[derive(Clone)]
struct Moments {
    weight: f64,
    squares: f64,
    first: Vec<f64>,
    second: Vec<f64>,
}

impl Moments {
    #[inline(always)]
    fn add(&mut self, share: f64, offset: &[f64]) {
        (self.weight, self.squares) = (self.weight + share, self.squares + share * share);
        add_scaled(&mut self.first, share, offset);
        for (i, row) in self.second.chunks_exact_mut(offset.len()).enumerate() {
            add_scaled(&mut row[..=i], share * offset[i], &offset[..=i]);
        }
    }

    /// The number of equal weights that would scatter as much.
    fn count(&self) -> f64 {
        if self.squares > 0.0 { self.weight * self.weight / self.squares } else { 0.0 }
    }

    /// The old component counts as a few points, so one with few of its own hardly changes.
    fn component(&self, old: &Component) -> Component {
        let (d, Self { weight, first, second, .. }) = (old.mean.len(), self);
        let (mut mean, trust) = (old.mean.clone(), self.count() / (self.count() + d as f64 + 2.0));
        let shift: Vec<f64> = first.iter().map(|sum| trust * sum / weight).collect();
        add_scaled(&mut mean, 1.0, &shift);
        let entry = |k: usize| {
            trust * second[k] / weight + (1.0 - trust) * old.covariance[k] - shift[k / d] * shift[k % d]
        };
        Component::new(mean, (0..d * d).map(entry).collect()).unwrap_or_else(|| old.clone())
    }
}

/// A point and its weight.
type Weighted<'a> = (&'a [f64], f64);

/// Parts the points of a component: by a plane through its mean, or with no normal into a core and the rest.
struct Cut {
    component: usize,
    normal: Option<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub struct Mixture {
    components: AliasTable<Component>,
    /// The logarithm of each one's density at its mean, times its weight.
    heights: Vec<f64>,
}

impl Mixture {
    fn new(components: Vec<(Component, f64)>) -> Self {
        let total = components.iter().map(|one| one.1).sum::<f64>();
        // The table rounds the weights, and the density must have those that it draws by.
        let components = AliasTable::new(
            components.into_iter().map(|(one, weight)| (one, (weight / total).max(LEAST_WEIGHT))),
        );
        let height = |(one, weight): &(Component, f64)| (weight / components.total()).ln() - one.log_volume;
        Self { heights: components.items().iter().map(height).collect(), components }
    }

    /// One normal law, if it has few enough coordinates.
    pub fn of(Normal { mean, scales }: &Normal) -> Option<Self> {
        let d = Some(mean.len()).filter(|&d| d <= MOST_COORDINATES)?;
        let covariance = (0..d * d).map(|k| if k / d == k % d { scales[k / d].powi(2) } else { 0.0 });
        Some(Self::new(vec![(Component::new(mean.clone(), covariance.collect())?, 1.0)]))
    }

    pub fn draw(&self, x: &mut [f64], random: &mut Random) {
        self.components.draw(random).0.draw(x, random);
    }

    pub fn log_density(&self, x: &[f64]) -> f64 {
        let (most, sum) = self.terms(x, &mut [0.0; MOST_COMPONENTS]);
        most + sum.ln()
    }

    /// Writes each component's term of the density over the largest. Returns the logarithm of that, and their sum.
    #[inline(always)]
    fn terms(&self, x: &[f64], terms: &mut [f64; MOST_COMPONENTS]) -> (f64, f64) {
        let (terms, offset) = (&mut terms[..self.heights.len()], &mut [0.0; MOST_COORDINATES][..x.len()]);
        for ((term, one), height) in terms.iter_mut().zip(self.components.items()).zip(&self.heights) {
            *term = height - 0.5 * one.0.square(x, offset);
        }
        let most = terms.iter().copied().fold(f64::MIN, f64::max);
        for term in &mut *terms {
            // Beside 1, a term below exp(-40) is lost in rounding.
            *term = if *term >= most {
                1.0
            } else if *term < most - 40.0 {
                0.0
            } else {
                (*term - most).exp()
            };
        }
        (most, terms.iter().sum())
    }

    /// The expectation step: each component's share of the points, and last that which is cut off; and the log likelihood.
    fn moments(&self, points: &[Weighted], cut: Option<&Cut>) -> (Vec<Moments>, f64) {
        let (d, olds) = (points[0].0.len(), self.components.items());
        let empty = Moments { weight: 0.0, squares: 0.0, first: vec![0.0; d], second: vec![0.0; d * d] };
        let (mut sums, mut likelihood) = (vec![empty; olds.len() + usize::from(cut.is_some())], 0.0);
        let (mut terms, mut offset) = ([0.0; MOST_COMPONENTS], vec![0.0; d]);
        for &(x, weight) in points {
            let (most, sum) = self.terms(x, &mut terms);
            likelihood += weight * (most + sum.ln());
            for (k, (old, _)) in olds.iter().enumerate().filter(|entry| terms[entry.0] > 1e-4) {
                offset.iter_mut().zip(x).zip(&old.mean).for_each(|((offset, x), mean)| *offset = x - mean);
                let is_cut_off = cut.filter(|cut| cut.component == k).is_some_and(|cut| match &cut.normal {
                    Some(normal) => dot(normal, &offset) > 0.0,
                    None => old.square(x, &mut offset) > d as f64,
                });
                sums[if is_cut_off { olds.len() } else { k }].add(weight * terms[k] / sum, &offset);
            }
        }
        (sums, likelihood)
    }

    /// The maximisation step.
    fn fitted(&self, sums: &[Moments], cut: Option<&Cut>) -> Self {
        let olds = self.components.items();
        let parents = olds.iter().chain(cut.map(|cut| &olds[cut.component]));
        Self::new(sums.iter().zip(parents).map(|(sum, old)| (sum.component(&old.0), sum.weight)).collect())
    }

    /// After a few steps, of which the first makes the `cut`; and the log likelihood then.
    fn refitted(&self, points: &[Weighted], cut: Option<&Cut>) -> (Self, f64) {
        let mut mixture = self.fitted(&self.moments(points, cut).0, cut);
        for _ in 0..2 {
            mixture = mixture.fitted(&mixture.moments(points, None).0, None);
        }
        let likelihood = mixture.likelihood(points);
        (mixture, likelihood)
    }

    fn likelihood(&self, points: &[Weighted]) -> f64 {
        points.iter().map(|(x, weight)| weight * self.log_density(x)).sum()
    }

    /// Splits components for as long as that pays, for `members` that stand end to end. Returns whether any did.
    pub fn grow(&mut self, members: &[f64], units: &[f64], random: &mut Random) -> bool {
        let (d, all) = (units.len(), members.chunks_exact(units.len()));
        let points: Vec<_> = all.clone().step_by(all.len().div_ceil(MOST_POINTS)).map(|x| (x, 1.0)).collect();
        let (price, first) = (PRICE * ((d + 1) * (d + 2) / 2) as f64, self.likelihood(&points));
        let (mut plain, mut best) = self.refitted(&points, None);
        while plain.heights.len() < MOST_COMPONENTS {
            let component = plain.components.pick(random);
            let across = plain.components.items()[component].0.across(units, random);
            let cut = Cut { component, normal: random.random_bool(0.75).then_some(across) };
            let (parted, likelihood) = plain.refitted(&points, Some(&cut));
            if likelihood <= best + price || likelihood.is_nan() {
                break;
            }
            (plain, best) = (parted, likelihood);
        }
        let pays =
            plain.heights.len() > self.heights.len() || best > first + price * plain.heights.len() as f64;
        if pays {
            *self = plain;
        }
        pays
    }

    /// Fits the components to draws of their own, weighted to follow `law`, a log density. Returns the share of those that
    /// counted for the worst of them.
    pub fn follow(&mut self, mut law: impl FnMut(&[f64]) -> Result<f64>, random: &mut Random) -> Result<f64> {
        let components = self.components.items();
        let (d, even) = (
            components[0].0.mean.len(),
            Self::new(components.iter().map(|one| (one.0.clone(), 1.0)).collect()),
        );
        let each = 128 + 64 * d;
        let (mut draws, mut logs) = (vec![0.0; components.len() * each * d], Vec::new());
        for (k, x) in draws.chunks_exact_mut(d).enumerate() {
            components[k / each].0.draw(x, random);
            logs.push(law(x)? - even.log_density(x));
        }
        let most = logs.iter().copied().fold(f64::MIN, f64::max);
        let weighted = draws.chunks_exact(d).zip(logs.iter().map(|log| (log - most).exp()));
        let points: Vec<_> = weighted.filter(|point| point.1 > 0.0).collect();
        if points.is_empty() {
            return Ok(0.0);
        }
        let sums = self.moments(&points, None).0;
        *self = self.fitted(&sums, None);
        Ok(sums.iter().map(Moments::count).fold(f64::MAX, f64::min) / each as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Streams;

    /// A tenth of the points are in a small round mode, and the others in a long slanted one.
    #[test]
    fn it_finds_two_modes_and_draws_by_its_own_density() {
        let random = &mut Streams::new(1, "", 0).open("test");
        let point = |(k, z): (usize, &[f64])| {
            if k % 10 == 0 { [20.0 + 0.3 * z[0], 0.3 * z[1]] } else { [z[0], z[0] + 0.2 * z[1]] }
        };
        let members: Vec<f64> = normals(4000, random).chunks(2).enumerate().flat_map(point).collect();
        let mut mixture = Mixture::of(&Normal { mean: vec![0.0; 2], scales: vec![30.0; 2] }).unwrap();
        (0..4).for_each(|_| _ = mixture.grow(&members, &[30.0; 2], random));

        // Weighted by a known law over the mixture's, draws have the mean 1, and a small variance if it fits.
        let known = |[x, y]: [f64; 2]| {
            0.1 / 0.09 * (-((x - 20.0).powi(2) + y * y) / 0.18).exp()
                + 0.9 / 0.2 * (-x * x / 2.0 - (y - x).powi(2) / 0.08).exp()
        };
        // One fit rests on a few hundred draws, so its quality scatters widely.
        let (mut x, mut sums) = ([0.0; 2], [0.0; 2]);
        for _ in 0..50 {
            assert!(mixture.follow(|x| Ok(known([x[0], x[1]]).ln()), random).unwrap() > 0.5);
            for _ in 0..2000 {
                mixture.draw(&mut x, random);
                let weight = known(x) / TAU / mixture.log_density(&x).exp();
                sums = [sums[0] + weight / 1e5, sums[1] + (weight - 1.0).powi(2) / 1e5];
            }
        }
        assert!(sums[1] < 0.03 && (sums[0] - 1.0).abs() < 4.0 * (sums[1] / 1e5).sqrt(), "{sums:?}");
    }
}
