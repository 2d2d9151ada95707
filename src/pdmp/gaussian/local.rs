//! Local processes on the event queue. An event turns one or two coordinates, and changes only the clocks near them.
//!
//! While such a flow runs, the point at the time t is z + t v: an event moves z so that the point stays where it is.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Precision, Quadratic};
use crate::Result;
use crate::engine::EventQueue;
use crate::engine::linear::add_scaled;
use crate::engine::thinning::arrival;
use crate::pdmp::chain::Sample;
use crate::pdmp::exact::Flow;
use crate::pdmp::kernel::Kernel;

/// The clocks that are wound at once.
const BLOCK: usize = 512;

/// Sources of events, whose rates are linear in time.
pub trait Clocks: Default + Send + Serialize + DeserializeOwned {
    const FORMAT: &'static str;

    /// Sets the clocks to the time zero.
    fn reset(&mut self, _precision: &Precision, _sample: &Sample) {}

    /// Builds what is not saved, and returns the number of clocks.
    fn count(&mut self, precision: &Precision) -> usize;

    /// A clock's signed rate at the time `now`, and its slope.
    fn rate(&self, clock: usize, sample: &Sample, now: f64) -> (f64, f64);

    fn ring(&mut self, clock: usize, precision: &Precision, kernel: Kernel, sample: &mut Sample, now: f64);

    /// The time at which a clock rings next after `now`, or infinity if that is after `end`.
    #[inline(always)]
    fn next(&self, clock: usize, sample: &mut Sample, [now, end]: [f64; 2], budget: &mut i64) -> f64 {
        let (start, slope) = self.rate(clock, sample, now);
        let time = now + arrival(start, slope, &mut sample.random);
        (sample.counters.proposals, *budget) = (sample.counters.proposals + 1, *budget - 1);
        std::hint::select_unpredictable(time < end, time, f64::INFINITY)
    }

    /// The other clocks whose rates a ring changes.
    fn near(&self, clock: usize, precision: &Precision) -> impl Iterator<Item = usize>;
}

#[inline(always)]
fn set_velocity(sample: &mut Sample, i: usize, velocity: f64, now: f64) {
    sample.z[i] -= (velocity - sample.v[i]) * now;
    sample.v[i] = velocity;
}

/// Zig-Zag's clocks, one for each coordinate. Entry i of the gradient is `gradient[i] + t bend[i]`.
#[derive(Default, Serialize, Deserialize)]
pub struct Flips {
    gradient: Vec<f64>,
    bend: Vec<f64>,
}

impl Clocks for Flips {
    const FORMAT: &'static str = "local zig-zag 1";

    fn reset(&mut self, precision: &Precision, sample: &Sample) {
        precision.multiply(&sample.z, &mut self.gradient);
        precision.multiply(&sample.v, &mut self.bend);
    }

    fn count(&mut self, precision: &Precision) -> usize {
        precision.diagonal.len()
    }

    #[inline(always)]
    fn rate(&self, i: usize, sample: &Sample, now: f64) -> (f64, f64) {
        (sample.v[i] * (self.gradient[i] + now * self.bend[i]), sample.v[i] * self.bend[i])
    }

    #[inline(always)]
    fn ring(&mut self, i: usize, precision: &Precision, _: Kernel, sample: &mut Sample, now: f64) {
        let velocity = -sample.v[i];
        set_velocity(sample, i, velocity, now);
        for (j, entry) in precision.partners(i).chain([(i, precision.diagonal[i])]) {
            self.bend[j] += 2.0 * velocity * entry;
            self.gradient[j] -= 2.0 * velocity * entry * now;
        }
    }

    #[inline(always)]
    fn near(&self, i: usize, precision: &Precision) -> impl Iterator<Item = usize> {
        precision.partners(i).map(|partner| partner.0)
    }
}

/// A factor of the potential: a coupling, and a share of the diagonal at each of its ends. A coordinate with no coupling
/// is both ends of its own, and has all of its diagonal at the first.
struct Pair {
    ends: [u32; 2],
    shares: [f64; 2],
    coupling: f64,
}

impl Pair {
    #[inline(always)]
    fn times(&self, [a, b]: [f64; 2]) -> [f64; 2] {
        [self.shares[0] * a + self.coupling * b, self.coupling * a + self.shares[1] * b]
    }

    /// The gradient and the velocity at its ends.
    #[inline(always)]
    fn read(&self, Sample { z, v, .. }: &Sample, now: f64) -> ([f64; 2], [f64; 2]) {
        let ends = self.ends.map(|i| i as usize);
        (self.times(ends.map(|i| z[i] + now * v[i])), ends.map(|i| v[i]))
    }
}

/// The clocks of the local bouncy particle and forward event chain, one for each factor. Each coordinate shares out its
/// diagonal entry in proportion to its couplings, which makes springs of the factors where the precision allows.
#[derive(Default, Serialize, Deserialize)]
pub struct Pairs {
    #[serde(skip)]
    pairs: Vec<Pair>,
    /// For each coordinate, the pairs that couple it.
    #[serde(skip)]
    members: Vec<Vec<u32>>,
}

impl Clocks for Pairs {
    const FORMAT: &'static str = "local bounces 1";

    fn count(&mut self, precision: &Precision) -> usize {
        if self.pairs.is_empty() {
            let n = precision.diagonal.len();
            let total = |i| precision.partners(i).map(|partner| partner.1.abs()).sum::<f64>();
            let totals: Vec<f64> = (0..n).map(total).collect();
            self.members.resize(n, Vec::new());
            for i in 0..n {
                if totals[i] == 0.0 {
                    self.pairs.push(Pair {
                        ends: [i as u32; 2],
                        shares: [precision.diagonal[i], 0.0],
                        coupling: 0.0,
                    });
                }
                for (j, coupling) in precision.partners(i).filter(|&(j, coupling)| j > i && coupling != 0.0) {
                    let shares = [i, j].map(|end| precision.diagonal[end] * (coupling.abs() / totals[end]));
                    for end in [i, j] {
                        self.members[end].push(self.pairs.len() as u32);
                    }
                    self.pairs.push(Pair { ends: [i as u32, j as u32], shares, coupling });
                }
            }
        }
        self.pairs.len()
    }

    #[inline(always)]
    fn rate(&self, clock: usize, sample: &Sample, now: f64) -> (f64, f64) {
        let (gradient, v) = self.pairs[clock].read(sample, now);
        let along = |[a, b]: [f64; 2]| a * v[0] + b * v[1];
        (along(gradient), along(self.pairs[clock].times(v)))
    }

    #[inline(always)]
    fn ring(&mut self, clock: usize, _: &Precision, kernel: Kernel, sample: &mut Sample, now: f64) {
        let pair = &self.pairs[clock];
        if let [i, j] = pair.ends.map(|end| end as usize)
            && i == j
        {
            let velocity = kernel.rebound(sample.v[i], &mut sample.random);
            return set_velocity(sample, i, velocity, now);
        }
        let (gradient, mut v) = pair.read(sample, now);
        kernel.turn(&mut v, &gradient, 0.0, &mut sample.random);
        for end in 0..2 {
            set_velocity(sample, pair.ends[end] as usize, v[end], now);
        }
    }

    #[inline(always)]
    fn near(&self, clock: usize, _: &Precision) -> impl Iterator<Item = usize> {
        let [first, second] = self.pairs[clock].ends.map(|end| &self.members[end as usize]);
        first.iter().chain(second).map(|&other| other as usize).filter(move |&other| other != clock)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Local<C> {
    clocks: C,
    /// Events after the duration stand as never, so between two runs it is empty.
    queue: Option<EventQueue>,
    /// The clocks that have been wound since the run began.
    wound: usize,
    /// Of the latest block of those, the ones that have none near them and are still to ring, with their times.
    lone: Vec<(usize, f64)>,
    now: f64,
    duration: f64,
}

impl<C: Clocks> Flow for Local<C> {
    const FORMAT: &'static str = C::FORMAT;
    type Terrain = Quadratic;

    fn begin(&mut self, terrain: &Quadratic, sample: &Sample, duration: f64) {
        self.clocks.reset(&terrain.precision, sample);
        (self.wound, self.now, self.duration) = (0, 0.0, duration);
    }

    fn run(
        &mut self,
        terrain: &Quadratic,
        kernel: Kernel,
        sample: &mut Sample,
        budget: &mut i64,
    ) -> Result<bool> {
        let (Self { clocks, queue, wound, lone, now, duration }, precision) = (self, &terrain.precision);
        let count = clocks.count(precision);
        let duration = *duration;
        // Clocks with none near them need no queue. They ring in rounds, in which no branch waits for a time.
        while (*wound < count || !lone.is_empty()) && *budget > 0 {
            let mut kept = 0;
            if lone.is_empty() {
                lone.resize(BLOCK.min(count - *wound), (0, 0.0));
                for clock in *wound..*wound + lone.len() {
                    let time = clocks.next(clock, sample, [0.0, duration], budget);
                    if clocks.near(clock, precision).next().is_some() {
                        queue.get_or_insert_with(|| EventQueue::new(count)).schedule(clock, time);
                    } else {
                        (lone[kept], kept) = ((clock, time), kept + usize::from(time < duration));
                    }
                }
                *wound += lone.len();
            } else {
                for k in 0..lone.len() {
                    let (clock, time) = lone[k];
                    clocks.ring(clock, precision, kernel, sample, time);
                    let time = clocks.next(clock, sample, [time, duration], budget);
                    (lone[kept], kept) = ((clock, time), kept + usize::from(time < duration));
                }
                sample.counters.events += lone.len() as u64;
            }
            lone.truncate(kept);
        }
        while *budget > 0 {
            let Some(queue) = queue.as_mut().filter(|queue| queue.first().1.is_finite()) else {
                add_scaled(&mut sample.z, duration, &sample.v);
                return Ok(true);
            };
            let clock;
            (clock, *now) = queue.first();
            clocks.ring(clock, precision, kernel, sample, *now);
            sample.counters.events += 1;
            for other in clocks.near(clock, precision).chain([clock]) {
                queue.schedule(other, clocks.next(other, sample, [*now, duration], budget));
            }
        }
        Ok(false)
    }

    fn refresh(&self, terrain: &Quadratic, kernel: Kernel, Sample { v, random, .. }: &mut Sample) {
        let before = v.clone();
        kernel.draw(v, random);
        // A coordinate on its own needs only a new speed. A new direction would make a random walk of it.
        for (i, v) in
            v.iter_mut().enumerate().filter(|one| terrain.precision.couplings.row(one.0).0.is_empty())
        {
            *v = v.copysign(before[i]);
        }
    }

    fn lag(&self) -> f64 {
        self.now
    }
}
