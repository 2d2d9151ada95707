//! The Metropolis algorithm, with an exact pressure from the gaps around a particle.
//!
//! Particles are tried in order. Each trial satisfies detailed balance, so a sweep satisfies global balance.

use fearless_simd::Simd;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::chain::Motion;
use super::packing::Packing;
use crate::engine::Vector;
use crate::engine::pacing::restepped;
use crate::space::Window;
use crate::{Counters, Random, Result};

/// One particle in this many has its gaps measured in a sweep, in all but the smallest systems.
const PROBE_STRIDE: usize = 16;
/// How many trials ahead the cells are fetched.
const LOOK_AHEAD: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trials<const D: usize> {
    step: f64,
    step_is_fixed: bool,
    /// How far a probe looks.
    probe_range: f64,
    next_trial: usize,
    next_probe: usize,
    /// The sum of this sweep's probes.
    contacts: f64,
}

impl<const D: usize> Trials<D> {
    /// The acceptance at which particles diffuse fastest.
    const ACCEPTANCE: f64 = if D == 2 { 0.18 } else { 0.15 };

    pub fn new(packing: &Packing<D>, free_path: f64, step: Option<f64>) -> Self {
        let longest = packing.shape.space.sides().max();
        Self {
            step: step.unwrap_or((2.0 * free_path).min(longest / 2.0)),
            step_is_fixed: step.is_some(),
            probe_range: (3.0 * packing.shape.free_path_guess())
                .min(4.0 * packing.shape.space.spacing(packing.shape.n)),
            next_trial: 0,
            next_probe: 0,
            contacts: 0.0,
        }
    }

    fn stride(packing: &Packing<D>) -> usize {
        (packing.shape.n / 4).clamp(1, PROBE_STRIDE)
    }

    /// An unbiased estimate of beta P V / N - 1 from one particle, with no extrapolation to contact.
    ///
    /// That quantity is the density of the particle at a contact ahead of it, times the separation there along
    /// the axis. With the others fixed, the particle is uniform on its free segment of length l, so the density
    /// at an end is 1 / l. It lies within w of that end with probability min(w, l) / l, so that event, divided
    /// by min(w, l), has the mean 1 / l. Both ends are used.
    #[inline(always)]
    fn probe<S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        packing: &mut Packing<D>,
        index: usize,
        axis: usize,
    ) -> f64 {
        let (mut length, mut separations) = (0.0, 0.0);
        for sign in [1.0, -1.0] {
            let (gap, separation) =
                packing.clearance::<S, PLAIN>(simd, index, Vector::along(axis, sign), self.probe_range);
            length += gap;
            separations += separation;
        }
        // Only a start has a particle that touches on both sides.
        if length > 1e-12 * self.probe_range { 0.5 * separations / length.min(self.probe_range) } else { 0.0 }
    }
}

impl<const D: usize> Motion<D> for Trials<D> {
    const FORMAT: &'static str = "metropolis 1";

    fn restart(&mut self, packing: &Packing<D>, random: &mut Random) {
        self.next_probe = random.random_range(0..Self::stride(packing) as u32) as usize;
    }

    #[inline(always)]
    fn sweep<S: Simd, const PLAIN: bool>(
        &mut self,
        simd: S,
        packing: &mut Packing<D>,
        random: &mut Random,
        counters: &mut Counters,
        pause: u64,
    ) -> Result<Option<f64>> {
        let (n, stride, space) = (packing.shape.n, Self::stride(packing), packing.shape.space);
        let reach = Vector::<D>::from_fn(|a| self.step.min(space.sides()[a] / 2.0));
        let trials = pause.saturating_sub(counters.proposals).min((n - self.next_trial) as u64);
        let end = self.next_trial + trials as usize;
        for index in self.next_trial..end {
            if packing.grid.exceeds_cache() && index + LOOK_AHEAD < n {
                Window::around(&packing.grid, packing.point(index + LOOK_AHEAD)).prefetch();
            }
            let unit = Vector::<D>::in_cube(random);
            let step = Vector::from_fn(|a| unit[a] * reach[a]);
            if !packing.blocked::<S, PLAIN>(simd, index, space.translate(packing.point(index), step).0) {
                packing.shift(index, step);
                counters.events += 1;
            }
            if index == self.next_probe {
                self.contacts +=
                    self.probe::<S, PLAIN>(simd, packing, index, random.random_range(0..D as u32) as usize);
                self.next_probe += stride;
            }
        }
        counters.proposals += trials;
        self.next_trial = end % n;
        if end < n {
            return Ok(None);
        }
        // With a fresh random offset, each particle is probed with probability 1 / stride.
        self.restart(packing, random);
        Ok(Some(std::mem::take(&mut self.contacts) * stride as f64 / n as f64))
    }

    fn tune(&mut self, packing: &Packing<D>, work: Counters, _: u64) {
        if !self.step_is_fixed {
            let step = restepped((self.step, packing.shape.free_path_guess()), Self::ACCEPTANCE, work);
            self.step = step.min(packing.shape.space.sides().max() / 2.0);
        }
    }

    fn tuned(&self) -> Vec<(&'static str, f64)> {
        vec![("step", self.step)]
    }
}
