//! The process with exact event times: flights, events and refreshments, up to the end of a sweep.

use std::borrow::Cow;

use std::marker::PhantomData;

use rand::RngExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::chain::{Ground, Motion, Rules, Sample, effort};
use super::kernel::{Kernel, refresh_across};
use super::window::{Window, centre, widest_spread};
use crate::engine::linear::add_scaled;
use crate::engine::thinning::{arrival, confirm};
use crate::{Random, Refreshment, Result};

/// A ground whose rate of events has a proved bound.
pub trait Terrain: Ground {
    /// Room for the numbers of one flight.
    type Scratch: Default + Send;

    /// Flies until an event, where it turns, or for some time up to `limit`. Returns the time.
    fn fly(
        &self,
        kernel: Kernel,
        sample: &mut Sample,
        limit: f64,
        work: (&mut Self::Scratch, &mut i64),
    ) -> Result<f64>;

    /// The gradient at `z`, or that of the Gaussian part if the rest is costly.
    fn uphill<'a>(&self, z: &[f64], scratch: &'a mut Self::Scratch) -> &'a [f64];

    /// The standard deviation along the widest direction is at least about this; and whether it may be more.
    fn width(&self) -> (f64, bool);
}

/// A way to run the process for a given time, without refreshment.
pub trait Flow: Default + Send + Serialize + DeserializeOwned {
    const FORMAT: &'static str;
    type Terrain: Terrain;

    fn begin(&mut self, terrain: &Self::Terrain, sample: &Sample, duration: f64);

    /// Returns whether the time is up, and not just the budget.
    fn run(
        &mut self,
        terrain: &Self::Terrain,
        kernel: Kernel,
        sample: &mut Sample,
        budget: &mut i64,
    ) -> Result<bool>;

    /// Draws the velocity afresh.
    fn refresh(&self, _terrain: &Self::Terrain, kernel: Kernel, sample: &mut Sample) {
        kernel.draw(&mut sample.v, &mut sample.random);
    }

    /// The point is `z` plus this times `v`.
    fn lag(&self) -> f64 {
        0.0
    }
}

/// The flow in which an event may turn every coordinate.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Global<T: Terrain> {
    left: f64,
    #[serde(skip)]
    scratch: T::Scratch,
    terrain: PhantomData<fn(T)>,
}

impl<T: Terrain> Default for Global<T> {
    fn default() -> Self {
        Self { left: 0.0, scratch: T::Scratch::default(), terrain: PhantomData }
    }
}

impl<T: Terrain> Flow for Global<T> {
    const FORMAT: &'static str = "global process 1";
    type Terrain = T;

    fn begin(&mut self, _: &T, _: &Sample, duration: f64) {
        self.left = duration;
    }

    fn run(&mut self, terrain: &T, kernel: Kernel, sample: &mut Sample, budget: &mut i64) -> Result<bool> {
        while self.left > 0.0 && *budget > 0 {
            self.left -= terrain.fly(kernel, sample, self.left, (&mut self.scratch, budget))?;
        }
        Ok(self.left <= 0.0)
    }
}

/// A straight flight over a quadratic potential.
pub struct Parabola<'a> {
    /// The gradient at the start, and its change in unit time if that is not the velocity.
    pub gradient: &'a mut [f64],
    pub bend: Option<&'a [f64]>,
}

impl Parabola<'_> {
    /// Draws the time of a candidate. The bound that it is drawn from, which follows it, is the rate itself unless that
    /// is Zig-Zag's sum of positive parts.
    #[inline(always)]
    pub fn candidate(&self, kernel: Kernel, sample: &mut Sample) -> (f64, f64) {
        let start = kernel.rate(&sample.v, self.gradient);
        let slope = kernel.rate(&sample.v, self.bend.unwrap_or(&sample.v));
        let time = arrival(start, slope, &mut sample.random);
        sample.counters.proposals += 1;
        (time, start + slope * time)
    }

    /// Flies to the candidate and turns if it is confirmed, or flies for `limit` if that is sooner. Returns the time.
    #[inline(always)]
    pub fn follow(
        self,
        kernel: Kernel,
        sample: &mut Sample,
        (time, bound): (f64, f64),
        limit: f64,
    ) -> Result<f64> {
        let mut event = None;
        if time < limit {
            add_scaled(self.gradient, time, self.bend.unwrap_or(&sample.v));
            let level = if kernel == Kernel::Flip { bound * sample.random.random::<f64>() } else { 0.0 };
            if kernel != Kernel::Flip || confirm(kernel.rate(&sample.v, self.gradient), bound, level)? {
                event = Some((time, level, self.gradient));
            }
        }
        Ok(sample.fly(kernel, event, time.min(limit)))
    }
}

/// About `mean`. Were all periods alike, a mode that swings in step with them would never be refreshed.
pub fn jittered(mean: f64, random: &mut Random) -> f64 {
    mean * (0.7 + 0.6 * random.random::<f64>())
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Exact<F: Flow> {
    flow: F,
    /// Whether the flow is under way.
    flowing: bool,
    /// The times that are left after that.
    to_refreshment: f64,
    to_end: f64,
    crossing: f64,
    window: Window,
    #[serde(skip)]
    scratch: <F::Terrain as Terrain>::Scratch,
}

impl<F: Flow> Exact<F> {
    /// Zig-Zag needs no refreshment. Switches do most of it, but keep the angular momentum about the mode of a round law.
    fn refresh_time(&self, Rules { kernel, process, .. }: &Rules) -> f64 {
        process.refresh_time.unwrap_or(match kernel {
            Kernel::Flip => f64::INFINITY,
            Kernel::Forward { switch: true } => 3.0 * self.crossing,
            _ => self.crossing,
        })
    }

    /// Winds the clocks that have run down, and sets the flow off towards the next. No clock depends on the state.
    fn set_off(&mut self, terrain: &F::Terrain, rules: &Rules, sample: &mut Sample) {
        let process = rules.process;
        if self.to_end <= 0.0 {
            self.to_end = process.sweep_time.unwrap_or_else(|| jittered(self.crossing, &mut sample.random));
        }
        if self.to_refreshment <= 0.0 {
            if matches!(process.refreshment, Some(Refreshment::Orthogonal | Refreshment::Switch)) {
                refresh_across(
                    &mut sample.v,
                    terrain.uphill(&sample.z, &mut self.scratch),
                    &mut sample.random,
                );
            } else {
                self.flow.refresh(terrain, rules.kernel, sample);
            }
            let period = self.refresh_time(rules);
            let with_sweeps =
                period <= self.crossing && process.refresh_time.or(process.sweep_time).is_none();
            self.to_refreshment =
                if with_sweeps { self.to_end } else { jittered(period, &mut sample.random) };
        }
        let duration = self.to_end.min(self.to_refreshment);
        (self.to_end, self.to_refreshment) = (self.to_end - duration, self.to_refreshment - duration);
        self.flow.begin(terrain, sample, duration);
    }
}

impl<F: Flow> Motion for Exact<F> {
    const FORMAT: &'static str = F::FORMAT;
    type Ground = F::Terrain;

    fn new(terrain: &F::Terrain, rules: &Rules) -> Self {
        Self {
            flow: F::default(),
            flowing: false,
            to_refreshment: 0.0,
            to_end: 0.0,
            crossing: rules.crossing(terrain.width().0),
            window: Window::default(),
            scratch: Default::default(),
        }
    }

    fn restart(&mut self, rules: &Rules, sample: &mut Sample) {
        rules.kernel.draw(&mut sample.v, &mut sample.random);
        (self.flowing, self.to_end, self.to_refreshment) = (false, 0.0, 0.0);
    }

    fn sweep(
        &mut self,
        terrain: &F::Terrain,
        rules: &Rules,
        sample: &mut Sample,
        budget: &mut i64,
    ) -> Result<bool> {
        if !self.flowing {
            self.set_off(terrain, rules, sample);
            (self.flowing, *budget) = (true, *budget - effort(4 * sample.z.len()));
        }
        self.flowing = !self.flow.run(terrain, rules.kernel, sample, budget)?;
        let ended = !self.flowing && self.to_end <= 0.0;
        if ended && terrain.width().1 {
            self.window.offer(&[&sample.z]);
            self.window.end_sweep();
        }
        Ok(ended)
    }

    fn tune(&mut self, terrain: &F::Terrain, rules: &Rules) {
        if let Some((mut points, _)) = self.window.take() {
            centre(&mut points);
            self.crossing = rules.crossing(widest_spread(&points).max(terrain.width().0));
        }
    }

    fn tuned(&self, rules: &Rules) -> Vec<(&'static str, f64)> {
        let sweep_time = rules.process.sweep_time.unwrap_or(self.crossing);
        vec![("refresh_time", self.refresh_time(rules)), ("sweep_time", sweep_time)]
    }

    fn point<'a>(&self, sample: &'a Sample) -> Cow<'a, [f64]> {
        let mut point = Cow::from(&sample.z);
        if self.flowing {
            add_scaled(point.to_mut(), self.flow.lag(), &sample.v);
        }
        point
    }
}
