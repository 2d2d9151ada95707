//! Population annealing (Hukushima and Iba 2003; Machta 2010): cool, resample, stir, and again.

mod mixture;
mod pilot;
mod population;
mod renewal;
mod report;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use population::Population;
use rayon::prelude::*;
use renewal::Renewal;
pub use report::{Annealed, Stage};

use super::job::lock;
use super::measure::Gauge;
use super::settings::resolve_seed;
use super::thermal::thermal;
use super::{Progress, Team, ensure_fits, teamwork};
use crate::error::ensure;
use crate::{
    Configuration, Dtype, Error, Function, Layout, Model, Normal, Observable, Result, Run, Sampler, Settings,
    Stop, Streams, Thermal, drive,
};

const MOST_STAGES: usize = 100_000;

/// The settings of [`population_annealing`].
#[derive(Clone)]
pub struct Annealing {
    /// The members of a population.
    pub population: usize,
    /// Independent populations. Their scatter gives the errors.
    pub replicas: usize,
    /// The sweeps of each member at each temperature; by default, until the energies have forgotten what they were.
    pub sweeps: Option<u64>,
    /// The effective share of a population that each step leaves. More makes smaller steps.
    pub survival: f64,
    /// The temperature to start at, from chains. Z is then over its value there. By default it is infinite.
    pub hottest: Option<f64>,
    /// What a density starts from; by default, a law a hundred times as wide as the valley of its initial point.
    pub reference: Option<Normal>,
    /// What to record of the last members; by default, the model's cheap observables.
    pub observe: Option<Vec<Observable>>,
    /// As in [`Settings`].
    pub seed: Option<u64>,
    /// As in [`Settings`].
    pub threads: Option<usize>,
}

impl Default for Annealing {
    fn default() -> Self {
        Self {
            population: 1000,
            replicas: 16,
            sweeps: None,
            survival: 0.8,
            hottest: None,
            reference: None,
            observe: None,
            seed: None,
            threads: None,
        }
    }
}

/// Cools populations to the model's temperature.
///
/// ```
/// use nrmc::{Annealing, Couplings, Ising, LatticeOptions, population_annealing};
///
/// let ring = Ising::new(Couplings::nearest_neighbor(&[16], LatticeOptions::default())?, 0.5, 0.0)?;
/// let log_z = population_annealing(&ring, None, &Annealing { seed: Some(1), ..Annealing::default() })?.log_z();
///
/// let exact = ((2.0 * 2f64.cosh()).powi(16) + (2.0 * 2f64.sinh()).powi(16)).ln();
/// assert!(log_z.reliable && log_z.error < 0.03 && (log_z.mean - exact).abs() < 4.0 * log_z.error);
/// # Ok::<(), nrmc::Error>(())
/// ```
///
/// # Errors
/// If an argument is refused, the populations would not fit in memory, or one dies out.
pub fn population_annealing(
    model: &dyn Model,
    sampler: Option<&Sampler>,
    settings: &Annealing,
) -> Result<Annealed> {
    anneal((model, sampler, settings), &Stop::default(), &mut |_| Ok(()))
}

type Poll<'a> = &'a mut dyn FnMut(Progress) -> Result<()>;

pub(crate) fn anneal(
    (model, sampler, settings): (&dyn Model, Option<&Sampler>, &Annealing),
    stop: &Stop,
    poll: Poll,
) -> Result<Annealed> {
    let (own, Annealing { population, replicas, hottest, .. }) = (thermal(model, "annealing")?, settings);
    settings.validate(own)?;
    let (last_sampler, seed) = (model.resolve(sampler)?, resolve_seed(settings.seed)?);
    let members = (replicas + 1) as f64 * *population as f64;
    ensure_fits(
        members * (48.0 * model.size() as f64 + 32.0),
        "the populations",
        "take fewer, or smaller ones",
    )?;
    let gauge = Gauge::new(model, last_sampler, settings.observe.as_deref(), replicas * population)?;
    let bridge = (hottest.is_none() && own.domain().is_none())
        .then(|| own.bridge(settings.reference.as_ref(), stop))
        .transpose()?;
    let thermal = bridge.as_deref().unwrap_or(own);
    let starts = hottest
        .map(|hottest| {
            chain_starts(thermal.at_temperature(hottest)?.as_ref(), sampler, (settings, seed), poll)
        })
        .transpose()?;
    let descent = Descent { thermal, sampler, settings, seed, sweeps: 0.into(), fraction: 0.0.into() };
    let progress = || Progress {
        sweeps: descent.sweeps.load(Ordering::Relaxed),
        fraction: *lock(&descent.fraction),
        warming_up: false,
    };
    teamwork(
        (settings.threads, replicas + 1),
        || poll(progress()),
        |team| {
            let populations = descent.populate(starts, team)?;
            let energies: Vec<f64> =
                populations.iter().flat_map(|one| one.energies.iter().copied()).collect();
            let start = hottest.map(|_| crate::estimate(&energies, populations.len())).transpose()?;
            let (populations, stages) = descent.run(populations, team)?;
            let families = populations.iter().map(Population::families).collect();
            let mut stack = Configuration::stack(populations.into_iter().map(|one| one.members));
            stack.shape.splice(..2, [replicas * population]);
            Ok(Annealed {
                series: gauge.read(&stack, *replicas, seed, team)?,
                stages,
                families,
                start,
                seed,
                sampler: last_sampler,
            })
        },
    )
}

impl Annealing {
    fn validate(&self, thermal: &dyn Thermal) -> Result<()> {
        let (&Self { population, replicas, survival, .. }, sweeps) = (self, self.sweeps.unwrap_or(1));
        ensure!((2..=1 << 30).contains(&population), "population must be 2 to 2^30, got {population}");
        ensure!((2..1 << 16).contains(&replicas), "replicas must be 2 to 65535, got {replicas}");
        ensure!((1..=1 << 32).contains(&sweeps), "sweeps must be from 1 to 2^32, got {sweeps}");
        ensure!((0.01..=0.999).contains(&survival), "survival must be from 0.01 to 0.999, got {survival}");
        let (hottest, own) = (self.hottest.unwrap_or(f64::MAX), thermal.temperature());
        ensure!(
            hottest > own && hottest.is_finite(),
            "hottest must be finite and above the model's temperature {own}, got {hottest}"
        );
        ensure!(
            self.reference.is_none() || (self.hottest.is_none() && thermal.domain().is_none()),
            "a reference is for a density, and takes the place of hottest"
        );
        Ok(())
    }
}

/// The members of the pilot and of each population, as the draws of a chain of their own.
fn chain_starts(
    hot: &dyn Model,
    sampler: Option<&Sampler>,
    (settings, seed): (&Annealing, u64),
    poll: Poll,
) -> Result<Vec<Configuration>> {
    let (sampler, stop) = (hot.resolve(sampler)?, &Stop::default());
    let example = hot.chain(&sampler, None, &Streams::new(seed, "", 0), stop)?.configuration();
    let callback = Arc::new(|configuration: Configuration, out: &mut [f64]| {
        out.copy_from_slice(&configuration.values);
        Ok(())
    });
    let function =
        Some(Function { layout: Layout::new(Dtype::Real, &example.shape), callback, results: [].into() });
    let (draws, replicas, observe) = (
        settings.population,
        settings.replicas + 1,
        Some(vec![Observable { function, ..Observable::from("members") }]),
    );
    let own = Settings {
        draws: draws as u64,
        replicas,
        observe,
        seed: Some(seed),
        threads: settings.threads,
        ..Settings::default()
    };
    let runs = [Run::new(hot, Some(&sampler), "hottest", &own, stop)?];
    drive(&runs, &own, &mut |progress| poll(Progress { fraction: 0.0, warming_up: true, ..progress }))?;
    let [run] = runs;
    let series = run.into_trace()?.series.remove(0);
    let member =
        |replica, draw| Configuration { values: series.draw(replica, draw).to_vec(), ..example.clone() };
    Ok((0..replicas)
        .map(|replica| Configuration::stack((0..draws).map(|draw| member(replica, draw))))
        .collect())
}

struct Descent<'a> {
    thermal: &'a dyn Thermal,
    sampler: Option<&'a Sampler>,
    settings: &'a Annealing,
    seed: u64,
    /// For the progress report.
    sweeps: AtomicU64,
    fraction: Mutex<f64>,
}

impl Descent<'_> {
    /// The pilot comes first.
    fn populate(&self, starts: Option<Vec<Configuration>>, team: &Team) -> Result<Vec<Population>> {
        let Annealing { population, replicas, .. } = *self.settings;
        let starts: Vec<_> =
            starts.map_or_else(|| vec![None; replicas + 1], |all| all.into_iter().map(Some).collect());
        let one = |(index, start): (usize, Option<Configuration>)| {
            let mut random = Streams::new(self.seed, "population", index).open("selection");
            let drawn = |domain: crate::Domain| {
                Configuration::stack((0..population).map(|_| domain.draw(&mut random)))
            };
            let members = start.or_else(|| self.thermal.domain().map(drawn));
            let members =
                members.ok_or_else(|| Error::Invalid("the model's bridge has no domain".to_owned()))?;
            Population::new(members, self.thermal, random, &team.stop)
        };
        starts.into_par_iter().enumerate().map(|start| team.task(|| one(start))).collect()
    }

    fn run(&self, mut populations: Vec<Population>, team: &Team) -> Result<(Vec<Population>, Vec<Stage>)> {
        let (&Self { thermal, settings, seed, .. }, stop) = (self, &team.stop);
        let origin =
            thermal.domain().filter(|_| settings.hottest.is_none()).map_or(0.0, |domain| domain.log_volume());

        let (mut pilot, mut stages) = (populations.remove(0), Vec::<Stage>::new());
        let (mut beta, end) = (settings.hottest.map_or(0.0, f64::recip), thermal.temperature().recip());
        // From chains, Z is in another unit than that of fresh draws.
        let mut renewal = Renewal::new(thermal, Streams::new(seed, "population", 0).open("mixture"))
            .filter(|_| settings.hottest.is_none());
        while beta < end {
            let step = pilot.step(settings.survival, end - beta);
            let next = if step < end - beta { (beta + step).min(end) } else { end };
            if next <= beta || stages.len() == MOST_STAGES {
                return Err(Error::Stuck(format!(
                    "annealing has stalled at 1 / T = {beta:e}, after {} steps",
                    stages.len()
                )));
            }
            let (step, model) =
                (next - std::mem::replace(&mut beta, next), thermal.at_temperature(next.recip())?);
            let (sampler, streams) = (model.resolve(self.sampler)?, |index| {
                Streams::new(seed, "population", index).part(stages.len())
            });
            pilot.cool(step);
            let is_fresh = renewal
                .as_mut()
                .map_or(Ok(false), |renewal| renewal.plan(&mut pilot, beta, thermal, stop))?;
            let mut chain = pilot::tuned(&pilot, model.as_ref(), &sampler, &streams(0), stop)?;
            // Even fresh members are swept, or those in a mode that the mixture lacks would fall behind it.
            let sweeps = match settings.sweeps.or(is_fresh.then_some(1)) {
                Some(sweeps) => pilot.stir(chain.as_mut(), thermal, sweeps, stop).map(|()| sweeps)?,
                None => pilot::stir(&mut pilot, chain.as_mut(), thermal, stop)?,
            };
            let (tuned, marks) = (chain.save()?, pilot::marks(&pilot));
            let renewal = renewal.as_ref().filter(|renewal| renewal.is_useful);
            let is_renewed = renewal.is_some();
            let follow = |(index, population): (usize, &mut Population)| {
                let (mut energy, mut chain) = (population.cool(step), model.restore(&sampler, &tuned, stop)?);
                chain.reseed(&streams(1 + index));
                if let Some(renewal) = renewal {
                    renewal.renew(population, thermal, stop)?;
                    // A mean is unbiased only beside the Z that it was taken with.
                    energy = population.energies.iter().sum::<f64>() / settings.population as f64;
                }
                let before = population.standing(&marks);

                population.stir(chain.as_mut(), thermal, sweeps, stop)?;
                self.sweeps.fetch_add(sweeps * settings.population as u64, Ordering::Relaxed);
                Ok((origin + population.log_z, energy, population.standing(&marks) - before))
            };
            let each = populations.par_iter_mut().enumerate().with_max_len(1);
            let (log_z, energies, drifts) =
                each.map(|one| team.task(|| follow(one))).collect::<Result<Vec<_>>>()?.into_iter().collect();
            stages.push(Stage { beta, sweeps, log_z, energies, drifts, is_renewed });
            // As if the remaining steps had the ratio of this one.
            let left = (end / beta).ln() / (beta / (beta - step)).ln();
            *lock(&self.fraction) = stages.len() as f64
                / (stages.len() as f64 + left.max(stages.len() as f64 * (1.0 - beta / end)));
        }
        Ok((populations, stages))
    }
}
