//! The pressure and the orientational order of 72 hard disks: `cargo run --release --example hard_disks`.

use nrmc::{HardDisks, Settings, sample};

fn main() -> nrmc::Result<()> {
    let disks = HardDisks::new(72, 0.65)?;
    let trace = sample(&disks, None, &Settings { draws: 20_000, seed: Some(1), ..Settings::default() })?;
    println!("beta P d^2 = {}; Li et al. (2022) found 6.901074(71)", trace.estimate("pressure")?);
    println!("|psi6|^2   = {}", trace.estimate_with("psi6", |psi| psi[0] * psi[0] + psi[1] * psi[1])?);
    Ok(())
}
