//! Whether particles are a gas in which few feel another.

use super::radial::Radial;
use super::system::System;
use crate::space::ball_volume;

/// Of each shell's outer radius to its inner one.
const RATIO: f64 = 1.03;

/// Only neutral particles with no cores and no bonds count.
pub fn is_dilute<const D: usize>(system: &System<D>) -> bool {
    system.charges.is_empty()
        && system.topology.factors.is_empty()
        && system.radials().iter().all(|radial| radial.core == 0.0 && crowding(system, radial) < 1.0)
}

/// The density times the integral of |exp(-u / kT) - 1|. A well deeper than kT raises it as it thins the vapour.
fn crowding<const D: usize>(system: &System<D>, radial: &Radial) -> f64 {
    let (far, shell) = (16.0 * system.spacing, 1.0 - RATIO.powi(-(D as i32)));
    let (zero, mut partners, mut depth) = (radial.continuous(far), 0.0, 1.0f64);
    for r in std::iter::successors(Some(far), |r| Some(r / RATIO)).take(400) {
        let steps: f64 = radial.steps.iter().filter(|step| r < step.radius).map(|step| step.height).sum();
        let energy = system.beta * (radial.continuous(r) - zero + steps);
        partners += (-energy).exp_m1().abs() * shell * ball_volume(D, r / system.spacing);
        depth = depth.max(-energy);
    }
    partners * (7.0 * (depth - 1.0)).exp()
}
