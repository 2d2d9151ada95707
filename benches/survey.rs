//! The time of a proposal through each interface of the crate, for every pair of the catalogue.

use std::time::Instant;

use nrmc::{Settings, Simulation, Stop, catalog, sample, scan};

fn main() -> nrmc::Result<()> {
    let stop = &Stop::default();
    println!("{:36} nanoseconds a proposal: Simulation, sample, scan", "");
    for catalog::Pair { name, model, sampler } in catalog::pairs()? {
        let mut simulation = Simulation::new(model.clone(), Some(&sampler), Some(1), None, stop)?;
        simulation.warm_up(128, stop)?;
        let (clock, before, mut sweeps) = (Instant::now(), simulation.counters(), 0);
        while clock.elapsed().as_millis() < 30 {
            simulation.run(16, stop)?;
            sweeps += 16;
        }
        let by_hand = clock.elapsed().as_secs_f64() / simulation.counters().since(before).proposals as f64;
        let (warmup, interval, observe) = (Some(128), Some(1), Some(Vec::new()));
        let settings = Settings {
            draws: sweeps,
            replicas: 1,
            warmup,
            interval,
            observe,
            seed: Some(1),
            ..Settings::default()
        };
        let traces = [
            sample(model.as_ref(), Some(&sampler), &settings)?,
            scan(&[("a", model.as_ref())], Some(&sampler), &settings)?.remove(0),
        ];
        let [sampled, scanned] =
            traces.map(|trace| 1e9 * trace.stats[0].cpu_seconds / trace.stats[0].counters.proposals as f64);
        println!("{name:36} {:8.1} {sampled:8.1} {scanned:8.1}", 1e9 * by_hand);
    }
    Ok(())
}
