//! Removing overlaps by pushing particles apart. This makes legal starts; it samples nothing.
//!
//! Particles are pushed as if they were larger by a gap, and the work is done when the real ones are clear.

use super::Neighbor;
use crate::engine::Vector;
use crate::{Random, Result, Stop};

/// The share of a push that is carried out. Above 1, it spreads a squeeze faster.
const OVER_RELAXATION: f64 = 1.4;
/// A particle that is clear rests while the push on it is below this share of the gap. It is small, or resting
/// particles would wall in a squeeze.
const YIELD: f64 = 0.06;
/// A particle that is not clear is also kicked at random, by this share of its depth. Without that, a few in a
/// million settle into a balance of forces.
const KICK: f64 = 0.25;
/// A pair is clear while it takes no more than this share of the gap.
const CLEAR: f64 = 0.9;
/// A stage is given up when its passes have doubled, and this many more, without shrinking the squared overlaps
/// by a twentieth.
const PATIENCE: usize = 40;
const STAGES: i32 = 4;

/// Particles that may not come closer than a contact distance.
pub trait Spheres<const D: usize> {
    fn count(&self) -> usize;

    fn diameter(&self, index: usize) -> f64;

    /// Visits every other particle within 1.04 contact distances, and perhaps more, with that distance.
    fn around(&mut self, index: usize, visit: impl FnMut(Neighbor<D>, f64));

    fn push(&mut self, index: usize, step: Vector<D>);
}

/// Pushes until no pair overlaps, and returns whether that was reached. It aims for gaps of `gap` times the
/// contact distance, at most 0.04, and for smaller ones if those jam.
pub fn relax<const D: usize>(
    spheres: &mut impl Spheres<D>,
    gap: f64,
    random: &mut Random,
    stop: &Stop,
) -> Result<bool> {
    let unsettled = &mut vec![true; spheres.count()];
    for stage in 0..STAGES {
        let (gap, mut record, mut record_pass) = (gap * 0.25f64.powi(stage), f64::INFINITY, 0);
        for pass in 0.. {
            let (energy, deepest) = push_once(spheres, (gap, YIELD), unsettled, random, stop)?;
            // Only a pass that moves nothing has seen every pair where it ends up.
            if deepest <= CLEAR
                && push_once(spheres, (gap, f64::INFINITY), unsettled, random, stop)?.1 <= CLEAR
            {
                return Ok(true);
            } else if energy < 0.95 * record {
                (record, record_pass) = (energy, pass);
            } else if pass > 2 * record_pass + PATIENCE {
                break;
            }
        }
    }
    Ok(false)
}

/// One pass over the unsettled particles, which moves those that are not clear or are pushed by more than the
/// share `threshold` of the gap. Returns the sum of the squared shares that neighbours take, and the largest.
fn push_once<const D: usize>(
    spheres: &mut impl Spheres<D>,
    (gap, threshold): (f64, f64),
    unsettled: &mut [bool],
    random: &mut Random,
    stop: &Stop,
) -> Result<(f64, f64)> {
    let (mut energy, mut deepest, mut pushers, mut looks) = (0.0, 0.0f64, Vec::new(), 0);
    for index in 0..unsettled.len() {
        if !std::mem::take(&mut unsettled[index]) {
            continue;
        }
        stop.check_in_loop(looks)?;
        looks += 1;
        let (mut push, mut depth) = (Vector::ZERO, 0.0f64);
        spheres.around(index, |neighbor, contact| {
            let aim = contact * (1.0 + gap);
            if neighbor.separation.square() < aim * aim {
                let distance = neighbor.separation.square().sqrt();
                let share = (aim - distance) / (contact * gap);
                push -= neighbor.separation * ((aim - distance) / distance.max(1e-100));
                (energy, depth) = (energy + share * share, depth.max(share));
                pushers.push(neighbor.index);
            }
        });
        deepest = deepest.max(depth);
        let width = spheres.diameter(index) * gap;
        if depth > CLEAR || push.square() > (threshold * width).powi(2) {
            let kick = Vector::in_cube(random) * (KICK * width * (depth - CLEAR).max(0.0));
            spheres.push(index, push * (OVER_RELAXATION * 2.0 / (pushers.len() + 1) as f64) + kick);
            // A particle that moves is looked at again, so every pair is checked after its last move.
            unsettled[index] = true;
            for &pusher in &pushers {
                unsettled[pusher] = true;
            }
        }
        pushers.clear();
    }
    Ok((energy, deepest))
}
