//! The way to the bulk of a density from far outside, by L-BFGS. A process would walk it at unit speed.
//!
//! The climb ends in the bulk, not at the mode, which a hierarchical model may have deep in a funnel or not at all.

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::{Opaque, Reading};
use crate::Result;
use crate::engine::linear::{add_scaled, dot, norm, scale};

const MEMORY: usize = 8;
const MOST_READINGS: u32 = 400;

/// In the coordinates of a frame.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Climb {
    /// The latest steps, each with the change of the gradient over it.
    history: Vec<[Vec<f64>; 2]>,
    /// The next step to try. It is empty at first.
    step: Vec<f64>,
    readings: u32,
    met_wall: bool,
}

/// Whether a gradient in the coordinates of a fair frame is far beyond those of the bulk, whose square is about the
/// dimension.
pub fn is_far(gradient: &[f64]) -> bool {
    dot(gradient, gradient) > 4.0 * gradient.len() as f64 + 25.0
}

impl Climb {
    /// Newton's step for the curvatures in the history.
    fn aim(&self, gradient: &[f64], reach: f64) -> Vec<f64> {
        let (mut step, mut shares) = (gradient.to_vec(), Vec::new());
        for [moved, change] in self.history.iter().rev() {
            shares.push(dot(moved, &step) / dot(moved, change));
            add_scaled(&mut step, -shares[shares.len() - 1], change);
        }
        let inverse_curvature =
            self.history.last().map(|[moved, change]| dot(moved, change) / dot(change, change));
        scale(&mut step, inverse_curvature.unwrap_or(reach / norm(gradient)));
        for ([moved, change], share) in self.history.iter().zip(shares.iter().rev()) {
            let back = dot(change, &step) / dot(moved, change);
            add_scaled(&mut step, share - back, moved);
        }
        // Where the density is almost straight, Newton's step is no guide.
        let length = norm(&step);
        scale(&mut step, -(reach / length).min(1.0));
        step
    }

    /// Tries one step from `x`, where the density reads `here`. Returns whether the climb is over.
    pub fn go_on(
        &mut self,
        ground: &Opaque,
        frame: &Frame,
        x: &mut Vec<f64>,
        here: &mut Reading,
    ) -> Result<bool> {
        let pulled = |reading: &Reading| {
            let mut gradient = reading.gradient.clone();
            frame.pull(&mut gradient);
            gradient
        };
        let before = pulled(here);
        if self.step.is_empty() {
            self.step = self.aim(&before, 1.0);
        }
        let (mut ahead, mut there, promised) =
            (self.step.clone(), Reading::default(), -dot(&self.step, &before));
        if !(promised > 1e-6 && promised.is_finite()) || self.readings >= MOST_READINGS {
            return Ok(true);
        }
        frame.push(&mut ahead);
        add_scaled(&mut ahead, 1.0, x);
        ground.read(&ahead, &mut there, true)?;
        self.readings += 1;
        self.met_wall |= !there.is_smooth();
        if !there.is_smooth() || here.potential - there.potential < 1e-4 * promised {
            scale(&mut self.step, 0.25);
            return Ok(false);
        }
        let (after, gain) = (pulled(&there), here.potential - there.potential);
        let (mut change, reach) = (after.clone(), 8.0 * norm(&self.step));
        add_scaled(&mut change, -1.0, &before);
        if dot(&change, &self.step) > 1e-8 * promised {
            self.history.push([self.step.clone(), change]);
            self.history.drain(..self.history.len().saturating_sub(MEMORY));
        } else if self.met_wall && dot(&change, &self.step) < -1e-8 * promised {
            // Ever steeper towards a wall: the density may have a pole there, which holds next to no weight.
            return Ok(true);
        } else {
            self.history.clear();
        }
        (*x, *here, self.step) = (ahead, there, self.aim(&after, reach));
        Ok(dot(&after, &after) < x.len() as f64 + 1.0 && gain < x.len() as f64)
    }
}
