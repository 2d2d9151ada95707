//! Several models as one, whose chain is theirs side by side.

use std::collections::HashMap;
use std::sync::Arc;

use super::exchange::{Exchange, Probe, Rules};
use crate::error::{ensure, unknown_name};
use crate::run::plan::{Column, columns};
use crate::run::thermal::thermal;
use crate::{
    Chain, Configuration, Cost, Dtype, Json, Layout, Measurement, Model, Observable, Result, Sampler, Source,
    Stop, Streams, json,
};

pub const MOST_RUNGS: usize = 1024;
/// Unless the user says, chains run for this many times the cost of an exchange between two of them.
const PATIENCE: f64 = 16.0;
const WORKS: &str = "works between rungs";

pub struct Ladder {
    pub rules: Arc<Rules>,
    pub samplers: Vec<Sampler>,
    /// What a run of this model records: each rung's observables, and last the works.
    pub observe: Vec<Observable>,
    /// For each of those but the last, its rung and its own name.
    pub origins: Vec<(usize, String)>,
    monitors: Vec<Observable>,
    measurements: HashMap<String, Measurement>,
    /// What a checkpoint knows the callbacks by.
    callbacks: Vec<Json>,
}

/// Refuses models whose chains cannot take one another's configurations.
fn ensure_alike(models: &[Arc<dyn Model>]) -> Result<()> {
    let count = models.len();
    ensure!((2..=MOST_RUNGS).contains(&count), "a ladder needs 2 to {MOST_RUNGS} models, got {count}");
    let domain = thermal(models[0].as_ref(), "tempering")?.domain();
    for (k, model) in models.iter().enumerate() {
        let ([first, size], own) =
            ([&models[0], model].map(|one| one.size()), thermal(model.as_ref(), "tempering")?.domain());
        ensure!(
            size == first,
            "the models of a ladder must have one size, but the first has {first} and number {k} has {size}"
        );
        ensure!(
            own == domain,
            "the models of a ladder must be of one kind, in one box, but the first has {domain:?} and number {k} has {own:?}"
        );
    }
    Ok(())
}

impl Ladder {
    /// `rules` makes those from the models and the default period of swaps.
    pub fn new(
        models: Vec<Arc<dyn Model>>,
        (sampler, observe): (Option<&Sampler>, Option<&[Observable]>),
        rules: impl FnOnce(Vec<Arc<dyn Model>>, u64) -> Rules,
    ) -> Result<Self> {
        ensure_alike(&models)?;
        let samplers = models.iter().map(|model| model.resolve(sampler)).collect::<Result<Vec<_>>>()?;
        let costs =
            models.iter().zip(&samplers).filter_map(|(model, one)| Some(model.thermal()?.exchange_cost(one)));
        let period = (PATIENCE * costs.sum::<f64>() / models.len() as f64).ceil() as u64;
        let (rules, last) = (Arc::new(rules(models, period.max(1))), samplers.len() - 1);
        let mut ladder = Self {
            rules: rules.clone(),
            samplers,
            observe: Vec::new(),
            origins: Vec::new(),
            monitors: Vec::new(),
            measurements: HashMap::new(),
            callbacks: Vec::new(),
        };
        for (k, model) in rules.models.iter().enumerate() {
            for Column { request, measurement } in columns(model.as_ref(), observe)? {
                let name = ladder.adopt(format!("{} at rung {k}", request.name), k, measurement);
                ladder.callbacks.extend(
                    request
                        .function
                        .iter()
                        .filter(|_| k == 0)
                        .map(|function| json!({"callback_results": function.results})),
                );
                ladder.observe.push(Observable { name, function: None, ..request.clone() });
                ladder.origins.push((k, request.name));
            }
            for monitor in model.monitors().iter().filter(|_| [0, last / 2, last].contains(&k)) {
                let name = ladder.adopt(
                    format!("monitor {}", ladder.monitors.len()),
                    k,
                    model.measurement(monitor)?,
                );
                ladder.monitors.push(name.as_str().into());
            }
        }
        let (layout, source) =
            (Layout::new(Dtype::Real, &[last, 2]), Source::Instant(Arc::new(Probe::Works)));
        ladder.measurements.insert(WORKS.to_owned(), Measurement { layout, source });
        ladder.observe.push(WORKS.into());
        Ok(ladder)
    }

    /// Makes a rung's measurement one of the whole, and returns its name.
    fn adopt(&mut self, name: String, rung: usize, Measurement { layout, source }: Measurement) -> String {
        let (own, rungs) = (|probe| Arc::new(Probe::Own(rung, probe)), self.samplers.len());
        let source = match source {
            Source::Instant(probe) => Source::Instant(own(probe)),
            Source::Function(callback) => Source::Instant(Arc::new(Probe::Function(rung, callback))),
            Source::Average(k) => Source::Average(k * rungs + rung),
            Source::Sum(probe, k) => Source::Sum(own(probe), k * rungs + rung),
        };
        self.measurements.insert(name.clone(), Measurement { layout, source });
        name
    }

    fn rungs(&self) -> impl Iterator<Item = (&dyn Model, &Sampler)> {
        self.rules.models.iter().map(AsRef::as_ref).zip(&self.samplers)
    }
}

impl Model for Ladder {
    fn describe(&self) -> Json {
        let Rules { period, reversible, .. } = *self.rules;
        let models: Vec<_> = self.rungs().map(|rung| rung.0.describe()).collect();
        json!({
            "name": "Ladder", "rungs": models.len(), "models": models, "samplers": self.samplers, "swap_every": period,
            "reversible": reversible, "callbacks": self.callbacks,
        })
    }

    fn size(&self) -> usize {
        self.rules.models[0].size()
    }

    fn parts(&self) -> usize {
        self.samplers.len()
    }

    fn chain_bytes(&self, _: &Sampler) -> usize {
        self.rungs().map(|(model, sampler)| model.chain_bytes(sampler) + 48 * model.size()).sum()
    }

    fn resolve(&self, _: Option<&Sampler>) -> Result<Sampler> {
        Ok(self.samplers[0])
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        self.observe.iter().map(|request| (request.name.as_str(), Cost::Cheap)).collect()
    }

    fn measurement(&self, request: &Observable) -> Result<Measurement> {
        self.measurements
            .get(&request.name)
            .cloned()
            .ok_or_else(|| unknown_name("observable", &request.name, &[]))
    }

    fn monitors(&self) -> Vec<Observable> {
        self.monitors.clone()
    }

    fn least_interval(&self, _: &Sampler) -> u64 {
        self.rungs().map(|(model, sampler)| model.least_interval(sampler)).fold(self.rules.period, u64::max)
    }

    fn least_warmup(&self, _: &Sampler) -> u64 {
        let swaps = self.rules.period * (4 * self.parts() as u64).max(64);
        self.rungs()
            .map(|(model, sampler)| model.least_warmup(sampler))
            .fold(swaps.next_power_of_two(), u64::max)
    }

    fn admit(&self, stack: &Configuration, _: &Stop) -> Result<Configuration> {
        // Each part was admitted by its rung before it was stacked.
        Ok(stack.clone())
    }

    fn chain(
        &self,
        _: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        stop: &Stop,
    ) -> Result<Box<dyn Chain>> {
        let build = |(k, (model, sampler)): (usize, (&dyn Model, &Sampler))| {
            model.chain(sampler, initial.map(|stack| stack.part(k)).as_ref(), &streams.part(k), stop)
        };
        let chains = self.rungs().enumerate().map(build).collect::<Result<Vec<_>>>()?;
        let shapes: Vec<_> = chains.iter().map(|chain| chain.configuration().shape).collect();
        ensure!(
            shapes.iter().all(|shape| *shape == shapes[0]),
            "the models of a ladder differ in shape: {shapes:?}"
        );
        Ok(Box::new(Exchange::new(self.rules.clone(), chains, streams)))
    }

    fn restore(&self, _: &Sampler, state: &[u8], stop: &Stop) -> Result<Box<dyn Chain>> {
        let restore = |k: usize, state: &[u8]| self.rules.models[k].restore(&self.samplers[k], state, stop);
        Ok(Box::new(Exchange::restore(self.rules.clone(), state, restore)?))
    }
}
