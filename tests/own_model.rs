//! A model from outside the crate gets warm-up, replicas, scans and error bars from `Model` and `Chain` alone.

use std::any::Any;
use std::sync::Arc;

use nrmc::{
    Chain, Configuration, Cost, Counters, Dtype, Error, Json, Layout, Measurement, Metropolis, Model,
    Observable, Random, Result, Sampler, Settings, Source, Stop, Streams, Thermal, json, scan,
};
use rand::RngExt;

/// One coordinate with the energy x^2 / 2.
#[derive(Clone, Copy)]
struct Spring {
    temperature: f64,
}

struct Walk {
    spring: Spring,
    state: (f64, Counters, Random),
}

fn at(x: f64) -> Configuration {
    Configuration { values: vec![x], shape: vec![1], sides: None }
}

impl Thermal for Spring {
    fn energy(&self, configuration: &Configuration, _: &Stop) -> Result<f64> {
        Ok(configuration.values[0].powi(2) / 2.0)
    }

    fn temperature(&self) -> f64 {
        self.temperature
    }

    fn at_temperature(&self, temperature: f64) -> Result<Box<dyn Model>> {
        Ok(Box::new(Self { temperature }))
    }
}

impl Model for Spring {
    fn describe(&self) -> Json {
        json!({"name": "Spring", "temperature": self.temperature})
    }

    fn size(&self) -> usize {
        1
    }

    fn chain_bytes(&self, _: &Sampler) -> usize {
        size_of::<Walk>()
    }

    fn resolve(&self, sampler: Option<&Sampler>) -> Result<Sampler> {
        match sampler {
            None | Some(Sampler::Metropolis(_)) => Ok(Sampler::Metropolis(Metropolis::default())),
            Some(other) => Err(Error::Invalid(format!("{other:?} does not fit a spring"))),
        }
    }

    fn observables(&self) -> Vec<(&str, Cost)> {
        vec![("energy", Cost::Cheap)]
    }

    fn measurement(&self, _: &Observable) -> Result<Measurement> {
        Ok(Measurement { layout: Layout::new(Dtype::Real, &[]), source: Source::Instant(Arc::new(())) })
    }

    fn monitors(&self) -> Vec<Observable> {
        vec!["energy".into()]
    }

    fn admit(&self, configuration: &Configuration, _: &Stop) -> Result<Configuration> {
        Ok(configuration.clone())
    }

    fn chain(
        &self,
        _: &Sampler,
        initial: Option<&Configuration>,
        streams: &Streams,
        _: &Stop,
    ) -> Result<Box<dyn Chain>> {
        let x = initial.map_or(30.0, |given| given.values[0]);
        Ok(Box::new(Walk { spring: *self, state: (x, Counters::default(), streams.open("moves")) }))
    }

    fn restore(&self, _: &Sampler, state: &[u8], _: &Stop) -> Result<Box<dyn Chain>> {
        Ok(Box::new(Walk { spring: *self, state: postcard::from_bytes(state)? }))
    }

    fn thermal(&self) -> Option<&dyn Thermal> {
        Some(self)
    }
}

impl Chain for Walk {
    fn advance(&mut self, sweeps: u64, _: u64) -> Result<u64> {
        let (x, counters, random) = &mut self.state;
        for _ in 0..sweeps {
            let trial = *x + random.random_range(-1.0..1.0);
            let energy = |x| self.spring.energy(&at(x), &Stop::default());
            let gain = (energy(*x)? - energy(trial)?) / self.spring.temperature();
            if random.random::<f64>() < gain.exp() {
                (*x, counters.events) = (trial, counters.events + 1);
            }
            counters.proposals += 1;
        }
        Ok(sweeps)
    }

    fn tune(&mut self) {}

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    fn counters(&self) -> Counters {
        self.state.1
    }

    fn integrals(&self) -> Vec<f64> {
        Vec::new()
    }

    fn clear_integrals(&mut self) {}

    fn observe(&self, _: &dyn Any, out: &mut [f64], _: &Stop) -> Result<()> {
        out[0] = self.state.0.powi(2) / 2.0;
        Ok(())
    }

    fn configuration(&self) -> Configuration {
        at(self.state.0)
    }

    fn set_configuration(&mut self, configuration: &Configuration) {
        self.state.0 = configuration.values[0];
    }

    fn save(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_vec(&self.state)?)
    }

    fn reseed(&mut self, streams: &Streams) {
        self.state.2 = streams.open("moves");
    }
}

#[test]
fn a_scan_of_temperatures_finds_equipartition() {
    let cold = Spring { temperature: 0.5 };
    let hot = cold.thermal().unwrap().at_temperature(2.0).unwrap();
    let settings = Settings { draws: 50_000, seed: Some(1), ..Settings::default() };
    let traces = scan(&[("cold", &cold), ("hot", hot.as_ref())], None, &settings).unwrap();
    for (trace, exact) in traces.iter().zip([0.25, 1.0]) {
        let energy = trace.estimate("energy").unwrap();
        assert!(energy.reliable && energy.error < 0.02 * exact, "{energy}");
        assert!((energy.mean - exact).abs() < 4.0 * energy.error, "{energy}");
    }
}

#[test]
fn a_sampler_that_does_not_fit_is_refused() {
    let refusal =
        nrmc::sample(&Spring { temperature: 1.0 }, Some(&Sampler::MolecularDynamics), &Settings::default());
    assert!(refusal.unwrap_err().to_string().contains("does not fit"));
}

#[test]
fn a_checkpoint_extends_a_run_and_knows_its_model() {
    let folder = tempfile::tempdir().unwrap();
    let run = |temperature, draws, checkpoint| {
        nrmc::sample(
            &Spring { temperature },
            None,
            &Settings { draws, seed: Some(1), checkpoint, ..Settings::default() },
        )
    };
    let kept = || Some(folder.path().join("run"));
    run(1.0, 100, kept()).unwrap();
    assert_eq!(run(1.0, 40_000, kept()).unwrap().series, run(1.0, 40_000, None).unwrap().series);
    let refusal = run(2.0, 100, kept()).unwrap_err().to_string();
    assert!(refusal.contains("model.temperature is 1.0 there and 2.0 here"), "{refusal}");
}
