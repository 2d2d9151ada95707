//! What is fixed in a run before any work starts.

use serde_json::{Value, json};

use super::settings::resolve_seed;
use super::warmup::Warmup;
use super::{Chain, Configuration, Cost, Measurement, Model, Observable, Sampler, Settings};
use crate::error::ensure;
use crate::{Result, Stop, Streams, fingerprint};

/// An observable as it is recorded.
pub(super) struct Column {
    pub request: Observable,
    pub measurement: Measurement,
}

/// With no requests, those of the model's cheap observables.
pub(super) fn columns(model: &dyn Model, requests: Option<&[Observable]>) -> Result<Vec<Column>> {
    let cheap = model.observables().into_iter().filter(|entry| entry.1 == Cost::Cheap);
    let requests = requests.map_or_else(|| cheap.map(|entry| entry.0.into()).collect(), <[_]>::to_vec);
    let column = |(k, request): (usize, &Observable)| {
        let name = &request.name;
        ensure!(requests[..k].iter().all(|earlier| earlier.name != *name), "'{name}' is observed twice");
        Ok(Column { request: request.clone(), measurement: request.resolve(model)? })
    };
    requests.iter().enumerate().map(column).collect()
}

pub(super) struct Plan<'a> {
    pub model: &'a dyn Model,
    pub sampler: Sampler,
    pub key: String,
    pub seed: u64,
    pub draws: u64,
    pub replicas: usize,
    pub columns: Vec<Column>,
    pub monitors: Vec<Column>,
    pub warmup: Warmup,
    initial: Vec<Configuration>,
    /// Of the initial configurations as they were given, if there is a checkpoint.
    fingerprints: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(
        model: &'a dyn Model,
        sampler: Option<&Sampler>,
        key: &str,
        settings: &Settings,
        stop: &Stop,
    ) -> Result<Self> {
        settings.validate()?;
        let draws = settings.draws;
        for Observable { name, every, .. } in settings.observe.iter().flatten() {
            ensure!(
                *every <= draws,
                "'{name}' would never be recorded: every is {every} and draws is {draws}"
            );
        }
        let kept = settings.initial.iter().filter(|_| settings.checkpoint.is_some());
        let sampler = model.resolve(sampler)?;
        let monitor = |request| Ok(Column { measurement: model.measurement(&request)?, request });
        Ok(Self {
            model,
            sampler,
            key: key.to_owned(),
            seed: resolve_seed(settings.seed)?,
            draws,
            replicas: settings.replicas,
            columns: columns(model, settings.observe.as_deref())?,
            monitors: model.monitors().into_iter().map(monitor).collect::<Result<_>>()?,
            warmup: Warmup::new(settings, model, &sampler),
            initial: settings.initial.iter().map(|given| model.admit(given, stop)).collect::<Result<_>>()?,
            fingerprints: kept.map(|given| fingerprint(&given.values)).collect(),
        })
    }

    pub fn build(&self, replica: usize, stop: &Stop) -> Result<Box<dyn Chain>> {
        let initial = self.initial.get(replica).or(self.initial.first());
        self.model.chain(&self.sampler, initial, &Streams::new(self.seed, &self.key, replica), stop)
    }

    /// The bytes of a column's draws, over all replicas.
    pub fn bytes(&self, column: &Column) -> f64 {
        let draws = self.draws / column.request.every;
        8.0 * draws as f64 * column.measurement.layout.width() as f64 * self.replicas as f64
    }

    /// All that decides the draws, except how many there are.
    pub fn identity(&self) -> Value {
        let details = self.columns.iter().map(|Column { request, measurement }| {
            let details = json!({
                "every": request.every,
                "settings": Vec::from_iter(&request.settings),
                "dtype": measurement.layout.dtype,
                "shape": measurement.layout.shape,
                "callback_results": request.function.as_ref().map(|function| &function.results),
            });
            (request.name.clone(), details)
        });
        json!({
            "key": self.key,
            "model": self.model.describe(),
            "sampler": self.sampler,
            "seed": self.seed,
            "replicas": self.replicas,
            "warmup": self.warmup.sweeps,
            "interval": self.warmup.interval,
            "initial": self.fingerprints,
            "observe": self.columns.iter().map(|column| &column.request.name).collect::<Vec<_>>(),
            "observables": Value::Object(details.collect()),
        })
    }
}
