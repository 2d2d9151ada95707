//! One proposal: the process in steps, with the events of each at its midpoint (Bertazzi, Dobson and Monmarché).
//!
//! Turned back at its end, a trip retraces its way. By the property of [`Kernel::kick`], the chance of that over the
//! chance of the trip is exp(work), where the work sums step (v + v') . g / 2 over the midpoints. So to accept it with the
//! chance exp(work - rise of the potential) is exact, for any step and even for a wrong gradient.

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::{Opaque, Reading};
use crate::Result;
use crate::engine::linear::{add_scaled, dot, scale};
use crate::pdmp::chain::Sample;
use crate::pdmp::kernel::Kernel;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trip {
    /// The next midpoint, or the end if no steps are left.
    pub tip: Vec<f64>,
    /// The velocity in the density's coordinates.
    drift: Vec<f64>,
    step: f64,
    pub steps: u32,
    pub done: u32,
    pub work: f64,
    /// The midpoints that lay in a wall.
    pub walls: u32,
    /// The midpoints that lay so far up a slope that the velocity turned right round.
    reversals: u32,
}

impl Trip {
    /// Sets off with the velocity of `sample`. With no steps it is a plain Metropolis move, of the length of one.
    pub fn begin(&mut self, frame: &Frame, sample: &Sample, step: f64, steps: u32) {
        (self.step, self.steps, self.done, self.work, self.walls, self.reversals) =
            (step, steps, 0, 0.0, 0, 0);
        self.tip.clone_from(&sample.z);
        self.steer(frame, &sample.v);
        add_scaled(&mut self.tip, if steps == 0 { step } else { 0.5 * step }, &self.drift);
    }

    fn steer(&mut self, frame: &Frame, v: &[f64]) {
        v.clone_into(&mut self.drift);
        frame.push(&mut self.drift);
    }

    /// Reads the density at the tip. An error leaves all as it was.
    pub fn read(&self, ground: &Opaque, reading: &mut Reading, is_wild: bool) -> Result<()> {
        ground.read(&self.tip, reading, is_wild)
    }

    /// The share of its steps that led on. A trip that only runs to and fro is accepted, and gets nowhere.
    pub fn headway(&self) -> f64 {
        1.0 - f64::from(self.walls + self.reversals) / f64::from(self.steps.max(1))
    }

    /// Takes the step whose midpoint reads `reading`, which is spent.
    pub fn take_step(&mut self, frame: &Frame, kernel: Kernel, sample: &mut Sample, reading: &mut Reading) {
        let (is_smooth, Sample { v, random, counters, .. }) = (reading.is_smooth(), sample);
        if is_smooth {
            let gradient = &mut reading.gradient;
            frame.pull(gradient);
            let before = dot(v, gradient);
            let events = kernel.kick(v, gradient, self.step, random);
            let after = dot(v, gradient);
            self.work += 0.5 * self.step * (before + after);
            self.reversals +=
                u32::from(self.step * before > 3.0 * (1.0 + v.len() as f64) && after < -0.9 * before);
            if events > 0 {
                counters.events += events;
                self.steer(frame, v);
            }
        } else {
            // To go back the way it came does no work.
            scale(v, -1.0);
            scale(&mut self.drift, -1.0);
            self.walls += 1;
        }
        self.done += 1;
        add_scaled(
            &mut self.tip,
            if self.done < self.steps { self.step } else { 0.5 * self.step },
            &self.drift,
        );
    }
}
