//! What sets the three processes apart: the rate of events, and how the velocity turns at one.
//!
//! Velocities are standard normal, or for Zig-Zag +1 or -1 along each axis. Where the potential has the gradient g,
//! more probability arrives with the velocity v than leaves with it, in proportion to v . g. Each kernel takes the
//! excess where that is positive, and hands it to the velocities where it is negative.

use rand::{Rng, RngExt};

use crate::Random;
use crate::engine::linear::{add_scaled, dot, fill_normal, norm, normal, normals};
use crate::engine::thinning::{Quantiles, exponential};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// Draws the speed down the gradient afresh. With `switch`, it also stirs the rest of the velocity.
    Forward { switch: bool },
    /// Mirrors the velocity in the level surface.
    Reflect,
    /// Reverses one coordinate.
    Flip,
}

impl Kernel {
    pub fn draw(self, v: &mut [f64], random: &mut Random) {
        if self != Self::Flip {
            return fill_normal(v, random);
        }
        for group in v.chunks_mut(64) {
            let bits = random.next_u64();
            group.iter_mut().enumerate().for_each(|(k, v)| *v = (bits >> k & 1) as f64 * 2.0 - 1.0);
        }
    }

    /// The rate of events is the positive part of this. It is at most |v| |g|, and at most the sum of its values for
    /// any parts of g.
    #[inline(always)]
    pub fn rate(self, v: &[f64], g: &[f64]) -> f64 {
        if self == Self::Flip { v.iter().zip(g).map(|(v, g)| (v * g).max(0.0)).sum() } else { dot(v, g) }
    }

    /// Turns the velocity at an event. `level` is uniform below the rate, and only Zig-Zag needs it.
    #[inline(always)]
    pub fn turn(self, v: &mut [f64], g: &[f64], mut level: f64, random: &mut Random) {
        if self != Self::Flip {
            return self.bounce(v, g, 0.0, random);
        }
        for (v, g) in v.iter_mut().zip(g) {
            level -= (*v * g).max(0.0);
            if level < 0.0 {
                *v = -*v;
                return;
            }
        }
    }

    /// What [`Kernel::turn`] makes of the velocity of a single coordinate.
    #[inline(always)]
    pub fn rebound(self, velocity: f64, random: &mut Random) -> f64 {
        if matches!(self, Self::Forward { .. }) {
            descent(0.0, random).copysign(-velocity)
        } else {
            -velocity
        }
    }

    /// The events of a whole `step` of time, at its midpoint. Returns their number.
    ///
    /// This takes velocities of the law exp(step v . g / 2) to those of the law exp(-step v . g / 2), and the way back
    /// with reversed velocities carries the same flow.
    pub fn kick(self, v: &mut [f64], g: &[f64], step: f64, random: &mut Random) -> u64 {
        let quantiles = Quantiles::get();
        if self == Self::Flip {
            let flip = |(v, g): (&mut f64, &f64)| {
                let flips = quantiles.has_point_within(step * *v * g, random);
                *v = std::hint::select_unpredictable(flips, -*v, *v);
                u64::from(flips)
            };
            return v.iter_mut().zip(g).map(flip).sum();
        }
        let bounces = quantiles.has_point_within(step * dot(v, g), random);
        if bounces {
            self.bounce(v, g, step, random);
        }
        bounces.into()
    }

    #[inline(always)]
    fn bounce(self, v: &mut [f64], g: &[f64], step: f64, random: &mut Random) {
        let length = norm(g);
        let arriving = dot(v, g) / length;
        let leaving = if self == Self::Reflect { arriving } else { descent(0.5 * step * length, random) };
        add_scaled(v, -(arriving + leaving) / length, g);
        if self == (Self::Forward { switch: true }) {
            // To swap the components along two directions is to reflect in their difference.
            let mut across = normals(v.len(), random);
            let along = dot(&across, g) / length;
            add_scaled(&mut across, -along / length, g);
            add_scaled(v, -2.0 * dot(v, &across) / dot(&across, &across), &across);
        }
    }
}

/// Draws the part of a normal velocity that lies across `g` afresh.
pub fn refresh_across(v: &mut [f64], g: &[f64], random: &mut Random) {
    let (kept, square) = (dot(v, g), dot(g, g));
    fill_normal(v, random);
    if square > 0.0 {
        add_scaled(v, (kept - dot(v, g)) / square, g);
    }
}

/// A speed u down the gradient, of the density sinh(push u) exp(-u^2 / 2). With no push, that is Rayleigh's.
#[inline(always)]
fn descent(push: f64, random: &mut Random) -> f64 {
    if push == 0.0 {
        return (2.0 * exponential(random)).sqrt();
    }
    loop {
        let (speed, chance) = if push < 1.0 {
            // sinh(x) / x is below exp(x^2 / 6), term by term.
            let speed = (2.0 * exponential(random) / (1.0 - push * push / 3.0)).sqrt();
            let x = (push * speed).max(f64::MIN_POSITIVE);
            (speed, x.sinh() / x * (-x * x / 6.0).exp())
        } else {
            let speed = push + normal(random);
            (speed, -(-2.0 * push * speed).exp_m1())
        };
        if random.random::<f64>() < chance {
            return speed;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Streams;

    const KERNELS: [Kernel; 4] =
        [Kernel::Forward { switch: false }, Kernel::Forward { switch: true }, Kernel::Reflect, Kernel::Flip];

    /// Velocities that arrive with the law exp(step v . g / 2) must leave with the law exp(-step v . g / 2).
    #[test]
    fn a_kick_balances_arrivals_and_departures() {
        const COUNT: f64 = 100_000.0;
        let (g, random) = ([0.6f64, -1.5, 0.2], &mut Streams::new(1, "", 0).open("test"));
        for (kernel, step) in KERNELS.into_iter().flat_map(|kernel| [(kernel, 0.9), (kernel, 1.7)]) {
            let mean = g.map(|g| 0.5 * step * g).map(|m| if kernel == Kernel::Flip { m.tanh() } else { m });
            let mut sums = [[0.0f64; 2]; 3];
            for _ in 0..COUNT as usize {
                let mut v = mean.map(|mean| match kernel {
                    Kernel::Flip => (mean - random.random_range(-1.0..1.0f64)).signum(),
                    _ => mean + normal(random),
                });
                kernel.kick(&mut v, &g, step, random);
                for k in 0..3 {
                    sums[k] = [sums[k][0] + v[k] + mean[k], sums[k][1] + (v[k] + mean[k]).powi(2)];
                }
            }
            for k in 0..3 {
                let variance = if kernel == Kernel::Flip { 1.0 - mean[k] * mean[k] } else { 1.0 };
                assert!(sums[k][0].abs() < 4.0 * COUNT.sqrt(), "{kernel:?} {step}");
                assert!(
                    (sums[k][1] - COUNT * variance).abs() < 4.0 * (2.0 * COUNT).sqrt(),
                    "{kernel:?} {step}"
                );
            }
        }
    }
}
