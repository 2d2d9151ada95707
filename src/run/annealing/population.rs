//! One population: its members, their energies and their families.

use rand::RngExt;

use crate::run::replica::advance;
use crate::{Chain, Configuration, Error, Random, Result, Stop, Thermal};

pub struct Population {
    /// A stack.
    pub members: Configuration,
    pub energies: Vec<f64>,
    /// For each member, the fresh draw that it descends from. They stay in order.
    ancestors: Vec<u64>,
    /// The logarithm of an unbiased estimate of Z, over that at the start.
    pub log_z: f64,
    pub random: Random,
}

impl Population {
    pub fn new(members: Configuration, thermal: &dyn Thermal, random: Random, stop: &Stop) -> Result<Self> {
        let energy = |k: usize| stop.check().and_then(|()| thermal.energy(&members.part(k), stop));
        let energies = (0..members.shape[0]).map(energy).collect::<Result<Vec<_>>>()?;
        if !energies.iter().any(|energy| energy.is_finite()) {
            return Err(Error::Stuck(format!(
                "a population collapsed at once: none of its {} members can occur, as among hard cores or outside \
                 walls. Start from a finite temperature with hottest, or give a density a narrower reference",
                energies.len()
            )));
        }
        Ok(Self { ancestors: (0..energies.len() as u64).collect(), members, energies, log_z: 0.0, random })
    }

    /// The lowest energy, and the weights over that of its member if 1 / T rises by `step`.
    fn weights(&self, step: f64) -> (f64, impl Iterator<Item = f64>) {
        let least = self.energies.iter().copied().fold(f64::INFINITY, f64::min);
        (least, self.energies.iter().map(move |energy| (step * (least - energy)).exp()))
    }

    /// The step of 1 / T, up to `most`, after which the effective size is the share `survival` of those that can occur.
    pub fn step(&self, survival: f64, most: f64) -> f64 {
        let wanted = survival * self.energies.iter().filter(|energy| energy.is_finite()).count() as f64;
        let is_short = |step: f64| {
            let (sum, squares) =
                self.weights(step).1.fold((0.0, 0.0), |(sum, squares), w| (sum + w, squares + w * w));
            sum * sum >= wanted * squares
        };
        let (mut short, mut long) = (most, most);
        while !is_short(short) && short > 1e-90 * most {
            (short, long) = (short / 16.0, short);
        }
        for _ in 0..if short < most { 6 } else { 0 } {
            let middle = short * (long / short).sqrt();
            *if is_short(middle) { &mut short } else { &mut long } = middle;
        }
        short
    }

    /// Raises 1 / T by `step`. Returns the mean energy there.
    pub fn cool(&mut self, step: f64) -> f64 {
        let (least, weights) = self.weights(step);
        let weights: Vec<f64> = weights.collect();
        let terms = weights.iter().zip(&self.energies).filter(|term| *term.0 > 0.0);
        let mean = terms.map(|(weight, energy)| weight * energy).sum::<f64>() / weights.iter().sum::<f64>();
        self.resample(&weights, -step * least);
        mean
    }

    /// Chooses among the members, and the newcomers that have been put behind their values and energies. Returns the share of
    /// the weight that the members had.
    pub fn select(&mut self, log_weights: &[f64]) -> f64 {
        let (count, most) = (self.ancestors.len(), log_weights.iter().copied().fold(f64::MIN, f64::max));
        let mut weights: Vec<f64> =
            log_weights.iter().map(|&log| if log > f64::MIN { (log - most).exp() } else { 0.0 }).collect();
        let first = self.ancestors[count - 1] + 1;
        self.ancestors.extend(first..first + (weights.len() - count) as u64);
        // If nothing has any weight, Z is as good as zero, and the members only stand by.
        if weights.iter().all(|&weight| weight == 0.0) {
            weights[..count].fill(1.0);
        }
        self.resample(&weights, most.max(-1e6));
        weights[..count].iter().sum::<f64>() / weights.iter().sum::<f64>()
    }

    /// Systematic resampling, by weights whose unit is exp(`log_unit`).
    fn resample(&mut self, weights: &[f64], log_unit: f64) {
        let (count, total) = (self.members.shape[0], weights.iter().sum::<f64>());
        self.log_z += (total / count as f64).ln() + log_unit;
        let (mut reach, mut parents) = (self.random.random::<f64>(), Vec::with_capacity(count + 1));
        for (k, weight) in weights.iter().enumerate().filter(|entry| *entry.1 > 0.0) {
            reach += weight * count as f64 / total;
            parents.resize(reach as usize, k);
        }
        // Rounding can leave one too many, or too few.
        parents.resize(count, parents[parents.len() - 1]);
        let width = self.members.values.len() / weights.len();
        let mut values = Vec::with_capacity(count * width);
        for parent in &parents {
            values.extend_from_slice(&self.members.values[parent * width..][..width]);
        }
        self.members.values = values;
        self.energies = parents.iter().map(|&parent| self.energies[parent]).collect();
        self.ancestors = parents.iter().map(|&parent| self.ancestors[parent]).collect();
    }

    /// Has `chain` take each member on by so many sweeps.
    pub fn stir(
        &mut self,
        chain: &mut dyn Chain,
        thermal: &dyn Thermal,
        sweeps: u64,
        stop: &Stop,
    ) -> Result<()> {
        let mut member = self.members.part(0);
        for (values, energy) in self.members.values.chunks_mut(member.values.len()).zip(&mut self.energies) {
            member.values.copy_from_slice(values);
            chain.set_configuration(&member);
            advance(chain, (&mut 0, sweeps), 0, stop)?;
            member = chain.configuration();
            values.copy_from_slice(&member.values);
            *energy = thermal.energy(&member, stop)?;
        }
        Ok(())
    }

    /// The mean rank of the energies among the sorted `marks`, from 0 to 1.
    pub fn standing(&self, marks: &[f64]) -> f64 {
        let ranks = self.energies.iter().map(|energy| marks.partition_point(|mark| mark < energy));
        ranks.sum::<usize>() as f64 / (marks.len() * self.energies.len()) as f64
    }

    /// The sizes of the families that are left.
    pub fn families(&self) -> Vec<usize> {
        self.ancestors.chunk_by(|a, b| a == b).map(<[u64]>::len).collect()
    }
}
