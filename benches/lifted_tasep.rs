//! Steps of the lifted TASEP, beside a loop that only draws their random numbers.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use nrmc::{LatticeGas, Simulation, Stop, Streams};
use rand::Rng;

const STEPS: u64 = 1 << 29;

fn main() -> nrmc::Result<()> {
    for n in [16, 256, 4096, 1 << 20] {
        let (mut random, start) = (Streams::new(1, "", 0).open("bare"), Instant::now());
        black_box((0..black_box(STEPS)).fold(0, |sum, _| sum ^ random.next_u64()));
        let (bare, stop) = (STEPS as f64 / start.elapsed().as_secs_f64(), &Stop::default());
        let mut simulation =
            Simulation::new(Arc::new(LatticeGas::new(n, 2 * n)?), None, Some(1), None, stop)?;
        let start = Instant::now();
        simulation.run(STEPS / n as u64, stop)?;
        let rate = STEPS as f64 / start.elapsed().as_secs_f64();
        println!(
            "N = {n:7}: {:4.0} M steps/s, {:4.0} M numbers/s, ratio {:.2}",
            rate / 1e6,
            bare / 1e6,
            rate / bare
        );
    }
    Ok(())
}
