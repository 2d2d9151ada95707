//! Parallel tempering. A ladder is one more [`Model`], so it is warmed up, saved and interrupted like any other.

mod exchange;
mod ladder;
mod report;
mod spacing;

use std::sync::Arc;

use exchange::Rules;
use ladder::{Ladder, MOST_RUNGS};
pub use report::Tempered;

use super::settings::resolve_seed;
use super::thermal::thermal;
use super::{Checkpoint, Configuration, Model, Run, Sampler, Series, Settings, drive};
use crate::error::ensure;
use crate::{Error, Result, Stop};

/// The rungs with which tuning begins, if their number is open.
const FIRST_COUNT: usize = 8;
/// The swaps that each stage of tuning warms up with, and then measures.
const STAGES: [u64; 5] = [16, 32, 64, 128, 256];

/// The models of a ladder.
#[derive(Clone)]
pub enum Rungs {
    /// Any models with the same configurations. A swap finds each configuration's energy in both.
    Models(Vec<Arc<dyn Model>>),
    /// Models that differ in nothing but their temperatures, which rise or fall along the list.
    Temperatures(Vec<Arc<dyn Model>>),
    /// One model, from its own temperature to `other_end`. Warm-up places the rungs so that all swaps fail equally often.
    Between {
        /// The first rung.
        model: Arc<dyn Model>,
        /// The temperature of the last.
        other_end: f64,
        /// Their number. `None` is as many as make six swaps in ten succeed.
        count: Option<usize>,
    },
}

/// The settings that tempering has beyond those of any run.
#[derive(Clone, Debug, Default)]
pub struct Tempering {
    /// The sweeps between swaps; by default, so many that swaps take under a tenth of the time.
    pub swap_every: Option<u64>,
    /// Choose between even and odd pairs at random. That is slower, and is there for comparison.
    pub reversible: bool,
    /// For each model that was given, a [`Settings::initial`] of its own.
    pub initial: Vec<Vec<Configuration>>,
}

/// Runs `settings.replicas` independent ladders, on each of which neighbours swap their configurations.
///
/// ```
/// use std::sync::Arc;
/// use nrmc::{Couplings, Ising, LatticeOptions, Rungs, Settings, Tempering, parallel_tempering};
///
/// let ring = Couplings::nearest_neighbor(&[32], LatticeOptions::default())?;
/// let rungs = Rungs::Between { model: Arc::new(Ising::new(ring, 1.0, 0.0)?), other_end: 4.0, count: None };
/// let settings = Settings { seed: Some(1), ..Settings::default() };
/// let tempered = parallel_tempering(&rungs, None, &settings, &Tempering::default())?;
///
/// let found = tempered.free_energies[0];
/// assert!((found.mean + 32.0 * (1f64.cosh() / 0.25f64.cosh()).ln()).abs() < 4.0 * found.error);
/// assert!(found.reliable && found.error < 0.05);
/// # Ok::<(), nrmc::Error>(())
/// ```
///
/// # Errors
/// If the models have no energy or cannot take one another's configurations; and as for [`sample`](super::sample).
pub fn parallel_tempering(
    rungs: &Rungs,
    sampler: Option<&Sampler>,
    settings: &Settings,
    options: &Tempering,
) -> Result<Tempered> {
    if let Rungs::Temperatures(models) = rungs {
        let common = |model: &dyn Model| Ok(thermal(model, "tempering")?.at_temperature(1.0)?.describe());
        let all = models.iter().map(|model| common(model.as_ref())).collect::<Result<Vec<_>>>()?;
        ensure!(
            all.iter().all(|one| *one == all[0]),
            "these models differ in more than their temperatures: use Rungs::Models"
        );
    }
    let driver = &mut |runs: &[Run], _| drive(runs, settings, &mut |_| Ok(()));
    let (tempered, failure) = temper(rungs, (sampler, settings, options), &Stop::default(), driver)?;
    failure.map_or(Ok(tempered), Err)
}

/// Drives the run of a ladder, and is told whether that only tunes it.
type Driver<'a> = &'a mut dyn FnMut(&[Run], bool) -> Result<()>;

/// An error in the last run comes back beside its draws so far.
pub(crate) fn temper(
    rungs: &Rungs,
    (sampler, settings, options): (Option<&Sampler>, &Settings, &Tempering),
    stop: &Stop,
    driver: Driver,
) -> Result<(Tempered, Option<Error>)> {
    settings.validate()?;
    let period = options.swap_every.unwrap_or(1);
    ensure!((1..=1 << 32).contains(&period), "swap_every must be from 1 to 2^32 sweeps, got {period}");
    let share_energy = !matches!(rungs, Rungs::Models(_));
    let mut job =
        Job { sampler, settings, options, share_energy, seed: resolve_seed(settings.seed)?, stop, driver };
    let (models, starts) = match rungs {
        Rungs::Models(models) | Rungs::Temperatures(models) => (models.clone(), job.starts(models.len())?),
        Rungs::Between { model, other_end, count } => job.tune(model.as_ref(), *other_end, *count)?,
    };
    let (tempered, _, failure) = job.run(models, &starts, None)?;
    Ok((tempered, failure))
}

/// For each rung: no configuration, one, or one for each ladder.
type Starts = Vec<Vec<Configuration>>;

struct Job<'a> {
    sampler: Option<&'a Sampler>,
    settings: &'a Settings,
    options: &'a Tempering,
    share_energy: bool,
    seed: u64,
    stop: &'a Stop,
    driver: Driver<'a>,
}

impl Job<'_> {
    fn starts(&self, count: usize) -> Result<Starts> {
        let given = &self.options.initial;
        ensure!(
            [0, count].contains(&given.len()),
            "initial is for {} rungs, and there are {count}",
            given.len()
        );
        Ok(if given.is_empty() { vec![self.settings.initial.clone(); count] } else { given.clone() })
    }

    fn ladder(&self, models: Vec<Arc<dyn Model>>, is_tuning: bool) -> Result<Ladder> {
        let observe = if is_tuning { Some(&[][..]) } else { self.settings.observe.as_deref() };
        let ladder = Ladder::new(models, (self.sampler, observe), |models, period| Rules {
            models,
            share_energy: self.share_energy,
            period: self.options.swap_every.unwrap_or(period),
            reversible: self.options.reversible,
            ladders: self.settings.replicas,
        })?;
        let temperatures: Vec<f64> = (0..ladder.parts()).map(|k| ladder.rules.temperature(k)).collect();
        ensure!(
            !self.share_energy || temperatures.is_sorted() || temperatures.iter().rev().is_sorted(),
            "only neighbours swap, so the temperatures of a ladder must rise or fall in order, got {temperatures:?}"
        );
        Ok(ladder)
    }

    /// The starts of whole ladders.
    fn stacked(&self, ladder: &Ladder, starts: &Starts) -> Result<Vec<Configuration>> {
        let (most, replicas) = (starts.iter().map(Vec::len).fold(0, usize::max), self.settings.replicas);
        for given in starts.iter().map(Vec::len).filter(|_| most > 0) {
            ensure!(
                given == 1 || given == replicas,
                "initial holds {given} configurations for a rung: give one, or one for each of the {replicas} replicas"
            );
        }
        let stack = |replica: usize| {
            let rungs = ladder.rules.models.iter().zip(starts);
            let admitted = rungs.map(|(model, own)| model.admit(&own[replica % own.len()], self.stop));
            admitted.collect::<Result<Vec<_>>>().map(Configuration::stack)
        };
        (0..most).map(stack).collect()
    }

    /// A stage of tuning, or with none the run that takes the draws. Each has files of its own in the checkpoint.
    fn run(
        &mut self,
        models: Vec<Arc<dyn Model>>,
        starts: &Starts,
        stage: Option<u64>,
    ) -> Result<(Tempered, Series, Option<Error>)> {
        let ladder = self.ladder(models, stage.is_some())?;
        let (observe, initial) = (Some(ladder.observe.clone()), self.stacked(&ladder, starts)?);
        let mut own = Settings { observe, initial, seed: Some(self.seed), ..self.settings.clone() };
        if let Some(swaps) = stage {
            let period = ladder.rules.period;
            (own.warmup, own.interval, own.draws) = (Some(swaps * period), Some(period), swaps);
        }
        let key = stage.map_or("ladder".to_owned(), |swaps| format!("ladder tuned by {swaps}"));
        let mut runs = [Run::new(&ladder, None, &key, &own, self.stop)?];
        let _claim = Checkpoint::claim(&mut runs, self.settings, self.stop)?;
        let (failure, [run]) = ((self.driver)(&runs, stage.is_some()).err(), runs);
        self.seed = run.seed();
        let (tempered, works) = Tempered::new(&ladder, run.into_trace()?)?;
        Ok((tempered, works, failure))
    }

    /// Moves the rungs in stages, each of which goes on from the configurations of the one before.
    fn tune(
        &mut self,
        model: &dyn Model,
        other_end: f64,
        count: Option<usize>,
    ) -> Result<(Vec<Arc<dyn Model>>, Starts)> {
        let (thermal, first_count) = (thermal(model, "tempering")?, count.unwrap_or(FIRST_COUNT));
        let ends = [thermal.temperature(), other_end];
        ensure!(
            (2..=MOST_RUNGS).contains(&first_count),
            "rungs must be from 2 to {MOST_RUNGS}, got {first_count}"
        );
        ensure!(
            ends[0].total_cmp(&other_end).is_ne(),
            "both ends of the ladder have the temperature {other_end}"
        );
        let build = |rungs: &[(f64, usize)]| {
            rungs.iter().map(|rung| thermal.at_temperature(rung.0).map(Arc::from)).collect::<Result<Vec<_>>>()
        };
        // Whatever the last run would refuse is refused now.
        let whole = self.ladder(build(&ends.map(|end| (end, 0)))?, false)?;
        let observe = Some(whole.observe.clone());
        Run::new(
            &whole,
            None,
            "",
            &Settings { observe, initial: Vec::new(), ..self.settings.clone() },
            self.stop,
        )?;
        let inherit =
            |rungs: &[(f64, usize)], old: Starts| rungs.iter().map(|rung| old[rung.1].clone()).collect();
        let mut rungs = spacing::respaced(&ends, &[1.0], first_count);
        let mut starts = inherit(&rungs, self.starts(2)?);
        for swaps in STAGES {
            let (tempered, works, failure) = self.run(build(&rungs)?, &starts, Some(swaps))?;
            failure.map_or(Ok(()), Err)?;
            let rates = tempered.swap_rates.iter().enumerate();
            let distances: Vec<f64> =
                rates.map(|(k, &rate)| spacing::distance(rate, &report::works_of(&works, k))).collect();
            rungs = spacing::respaced(
                &tempered.temperatures,
                &distances,
                count.unwrap_or(spacing::count(&distances)),
            );
            starts = inherit(&rungs, tempered.traces.into_iter().map(|trace| trace.last).collect());
        }
        Ok((build(&rungs)?, starts))
    }
}
