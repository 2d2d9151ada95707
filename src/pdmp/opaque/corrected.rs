//! The process in steps with a Metropolis test, and the plain Metropolis algorithm; and how warm-up tunes them.
//!
//! A tuning learns the frame from the window that it ends. It then leaves a few readings and trips to be done:
//! a climb if the chain is far out, and trials that fit the step to the new frame.

use std::time::{Duration, Instant};

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::climb::{Climb, is_far};
use super::frame::Frame;
use super::trip::Trip;
use super::{Opaque, Reading};
use crate::engine::linear::add_scaled;
use crate::engine::thinning::exponential;
use crate::pdmp::chain::{Motion, Rules, Sample};
use crate::pdmp::exact::jittered;
use crate::pdmp::kernel::Kernel;
use crate::pdmp::window::{Window, centre, widest_spread};
use crate::{Preconditioner, Result};

const MOST_STEPS: f64 = 1024.0;
/// The cost of a density is not known, so a reading spends a unit of the budget for each of these that it takes. No
/// pause changes the trajectory.
const SLOW_UNIT: Duration = Duration::from_micros(2);
/// After a reading that was faster than that, so many go untimed: to read the clock would slow them by a tenth.
const UNTIMED: u8 = 15;

/// The search for the step at which trips are accepted as often as they should be.
#[derive(Debug, Default, Serialize, Deserialize)]
struct Calibration {
    left: u64,
    /// Corrections shrink each time that they change their sign (Kesten's rule).
    reversals: u32,
    was_short: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Corrected {
    frame: Frame,
    /// The narrowest scale in the frame's coordinates, which is 1 unless the preconditioner is the identity.
    unit: f64,
    step: f64,
    crossing: f64,
    most_steps: f64,
    window: Window,
    met_wall: bool,
    climb: Option<Climb>,
    calibration: Calibration,
    /// At the chain's point, if that has been read.
    here: Option<Reading>,
    trip: Trip,
    travelling: bool,
    /// The trips of this sweep so far and the sum of their chances; and for the diagnostics, those of ended sweeps.
    trips: usize,
    chances: f64,
    record: [f64; 2],
    #[serde(skip)]
    reading: Reading,
    #[serde(skip)]
    untimed: u8,
}

impl Corrected {
    /// The longest step, and the share of trips to accept. A bouncy particle whose every step bounces would never change
    /// its energy, though all its trips were accepted.
    fn aims(&self, rules: &Rules) -> (f64, f64) {
        let d = self.frame.scales.len() as f64;
        let (longest, acceptance) = match rules.kernel {
            _ if rules.walk.is_some() => (3.0 / d.sqrt(), 0.234 + 0.2 / d),
            Kernel::Reflect => ((1.5 / d.sqrt()).min(1.0), 0.8),
            _ => (1.0, 0.8),
        };
        (longest * self.unit, acceptance)
    }

    fn set_off(&mut self, rules: &Rules, sample: &mut Sample) {
        rules.kernel.draw(&mut sample.v, &mut sample.random);
        let (step, steps) = if let Some(walk) = rules.walk {
            (walk.step.unwrap_or(self.step), 0.0)
        } else {
            let duration = jittered(rules.process.refresh_time.unwrap_or(self.crossing), &mut sample.random);
            let steps = (duration / self.step).ceil().min(self.most_steps);
            // Some trips take far shorter steps, to get in and out of places that are narrower than the bulk.
            let caution = match sample.random.random_range(0..32) {
                0 => 1.0 / 16.0,
                1..4 => 0.25,
                _ => 1.0,
            };
            let step = if steps < self.most_steps {
                duration / steps
            } else {
                jittered(self.step, &mut sample.random)
            };
            (if self.calibration.left > 0 { step } else { caution * step }, steps)
        };
        self.trip.begin(&self.frame, sample, step, steps as u32);
    }

    /// Accepts or rejects the trip, whose end has been read. Returns whether that ends a sweep.
    fn arrive(&mut self, rules: &Rules, sample: &mut Sample) -> bool {
        let (trip, here) =
            (&mut self.trip, self.here.as_mut().expect("a trip begins at a point that was read"));
        let cost = self.reading.potential - here.potential - trip.work;
        if cost < exponential(&mut sample.random) {
            std::mem::swap(&mut sample.z, &mut trip.tip);
            std::mem::swap(here, &mut self.reading);
            sample.counters.events += u64::from(rules.walk.is_some());
        }
        let chance = if cost.is_nan() { 0.0 } else { (-cost).exp().min(1.0) };
        self.met_wall |= trip.walls > 0 || self.reading.potential == f64::INFINITY;
        let is_trial = self.calibration.left > 0;
        self.trips += usize::from(!is_trial);
        let ended = self.trips >= if rules.walk.is_some() { sample.z.len() } else { 1 };
        if (ended || is_trial) && here.is_smooth() {
            self.window.offer(&[&sample.z, &here.gradient]);
        }
        if is_trial {
            self.calibrate(rules, chance * self.trip.headway());
        } else {
            self.chances += chance;
        }
        if ended {
            self.record = [self.record[0] + self.trips as f64, self.record[1] + self.chances];
            (self.trips, self.chances) = (0, 0.0);
            self.window.end_sweep();
        }
        ended
    }

    fn calibrate(&mut self, rules: &Rules, success: f64) {
        let ((longest, acceptance), Calibration { left, reversals, was_short }) =
            (self.aims(rules), &mut self.calibration);
        let acceptance = if self.met_wall { acceptance.min(0.65) } else { acceptance };
        *reversals += u32::from(std::mem::replace(was_short, success > acceptance) != *was_short);
        let correction = 2.0 * (success - acceptance) / (1.0 + 0.5 * f64::from(*reversals));
        (self.step, *left) = ((self.step * correction.exp()).clamp(1e-100, longest), *left - 1);
    }

    fn learn(&mut self, rules: &Rules, mut rows: Vec<Vec<f64>>) {
        let d = self.frame.scales.len();
        let mut mean_gradient = centre(&mut rows).split_off(d);
        if rows.len() >= 4 {
            self.frame.learn_scales(&rows, self.met_wall);
        }
        match rules.process.preconditioner {
            Some(Preconditioner::Dense) => self.frame.learn_stretches(&rows, self.met_wall),
            Some(Preconditioner::Identity) if rows.len() >= 4 => self.flatten(),
            _ => {}
        }
        for row in &mut rows {
            row.truncate(d);
            self.frame.unpush(row);
        }
        self.crossing = rules.crossing(widest_spread(&rows).max(self.unit));
        self.frame.pull(&mut mean_gradient);
        let mut in_units = vec![0.0; d];
        add_scaled(&mut in_units, self.unit, &mean_gradient);
        self.climb = is_far(&in_units).then(Climb::default);
    }

    /// Makes the frame the identity, and its narrowest scale the unit.
    fn flatten(&mut self) {
        self.unit = self.frame.scales.iter().copied().fold(f64::INFINITY, f64::min);
        self.frame.scales.fill(1.0);
    }

    /// Reads the density once.
    fn go_on(&mut self, ground: &Opaque, rules: &Rules, sample: &mut Sample) -> Result<bool> {
        let Some(here) = &mut self.here else {
            ground.read(&sample.z, &mut self.reading, false)?;
            self.here = Some(self.reading.clone());
            return Ok(false);
        };
        if let Some(climb) = &mut self.climb {
            if climb.go_on(ground, &self.frame, &mut sample.z, here)? {
                self.climb = None;
            }
            return Ok(false);
        }
        if !self.travelling {
            self.set_off(rules, sample);
            self.travelling = true;
        }
        self.trip.read(ground, &mut self.reading, self.calibration.left > 0)?;
        self.travelling = self.trip.done < self.trip.steps;
        if self.travelling {
            self.trip.take_step(&self.frame, rules.kernel, sample, &mut self.reading);
        }
        Ok(!self.travelling && self.arrive(rules, sample))
    }
}

impl Motion for Corrected {
    const FORMAT: &'static str = "corrected process 1";
    type Ground = Opaque;

    fn new(ground: &Opaque, rules: &Rules) -> Self {
        let mut motion = Self {
            frame: Frame::diagonal(ground.scales.clone()),
            unit: 1.0,
            step: 0.0,
            crossing: 0.0,
            most_steps: MOST_STEPS,
            window: Window::default(),
            met_wall: false,
            climb: None,
            calibration: Calibration::default(),
            here: None,
            trip: Trip::default(),
            travelling: false,
            trips: 0,
            chances: 0.0,
            record: [0.0; 2],
            reading: Reading::default(),
            untimed: 0,
        };
        if rules.process.preconditioner == Some(Preconditioner::Identity) {
            motion.flatten();
        }
        (motion.step, motion.crossing) = (0.4 * motion.aims(rules).0, rules.crossing(motion.unit));
        motion
    }

    fn restart(&mut self, _: &Rules, _: &mut Sample) {
        (self.here, self.travelling, self.trips, self.climb) = (None, false, 0, None);
    }

    fn sweep(
        &mut self,
        ground: &Opaque,
        rules: &Rules,
        sample: &mut Sample,
        budget: &mut i64,
    ) -> Result<bool> {
        let (mut ended, was_tuning) = (false, self.is_tuning());
        while !ended && *budget > 0 && self.is_tuning() == was_tuning {
            let clock = (self.untimed == 0).then(Instant::now);
            ended = self.go_on(ground, rules, sample)?;
            sample.counters.proposals += 1;
            let units = clock.map_or(0, |clock| clock.elapsed().as_nanos() / SLOW_UNIT.as_nanos());
            *budget -= 1 + units as i64;
            self.untimed =
                if clock.is_some() && units == 0 { UNTIMED } else { self.untimed.saturating_sub(1) };
        }
        Ok(ended)
    }

    fn is_tuning(&self) -> bool {
        self.calibration.left > 0
    }

    fn tune(&mut self, _: &Opaque, rules: &Rules) {
        let is_fixed = rules.walk.is_some_and(|walk| walk.step.is_some());
        let Some((rows, sweeps)) = self.window.take().filter(|taken| !taken.0.is_empty() && !is_fixed) else {
            return;
        };
        self.learn(rules, rows);
        self.step = self.step.clamp(0.1 * self.aims(rules).0, self.aims(rules).0);
        // Early frames are rough, and long trips in them are wasted.
        self.most_steps = (16.0 * sweeps as f64).min(MOST_STEPS);
        let left = (sweeps / 2).clamp(10, 128) * if rules.walk.is_some() { 4 } else { 1 };
        (self.calibration, self.met_wall) = (Calibration { left, ..Calibration::default() }, false);
    }

    fn tuned(&self, rules: &Rules) -> Vec<(&'static str, f64)> {
        let mut tuned = vec![("step", rules.walk.and_then(|walk| walk.step).unwrap_or(self.step))];
        tuned.push(("stretched_directions", self.frame.rank() as f64));
        tuned.extend(
            rules
                .walk
                .is_none()
                .then(|| ("refresh_time", rules.process.refresh_time.unwrap_or(self.crossing))),
        );
        tuned
    }

    fn potential(&self) -> Option<f64> {
        self.here.as_ref().map(|here| here.potential)
    }

    fn diagnostics(&self) -> Vec<(&'static str, f64)> {
        vec![("acceptance", self.record[1] / self.record[0].max(1.0))]
    }

    fn clear_diagnostics(&mut self) {
        self.record = [0.0; 2];
    }
}
