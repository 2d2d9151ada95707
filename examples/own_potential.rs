//! A pair potential of one's own: the Gaussian core, a model of polymer coils. `cargo run --release --example
//! own_potential` samples it with two samplers.

use nrmc::{
    Interaction, Json, Metropolis, PairPotential, Particles, Sampler, Settings, Substance, json, sample,
};

/// height exp(-r^2).
#[derive(Debug)]
struct GaussianCore {
    height: f64,
}

impl PairPotential for GaussianCore {
    fn describe(&self) -> Json {
        json!({"name": "GaussianCore", "height": self.height})
    }

    /// Here it has fallen below rounding.
    fn range(&self) -> f64 {
        6.2
    }

    fn energy(&self, r: f64) -> f64 {
        self.height * (-r * r).exp()
    }

    fn slope(&self, r: f64) -> f64 {
        -2.0 * r * self.energy(r)
    }

    /// The slope falls until r = 1 / sqrt 2, and then rises.
    fn slope_bounds(&self, from: f64, to: f64) -> (f64, f64) {
        let steepest = std::f64::consts::FRAC_1_SQRT_2.clamp(from, to);
        (self.slope(steepest), self.slope(from).max(self.slope(to)))
    }
}

fn main() -> nrmc::Result<()> {
    let coils = Substance::new(1.0, [Interaction::pair(GaussianCore { height: 20.0 })]);
    let model = Particles::<3>::new(200, 0.25, coils)?;
    let settings = Settings { draws: 500, seed: Some(1), ..Settings::default() };
    for sampler in [None, Some(Sampler::FactorizedMetropolis(Metropolis::default()))] {
        let trace = sample(&model, sampler.as_ref(), &settings)?;
        let pressure = trace.estimate("pressure")?;
        println!("{:?}: pressure {:.4} +/- {:.4}", trace.sampler, pressure.mean, pressure.error);
    }
    Ok(())
}
