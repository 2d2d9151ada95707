//! Removing overlaps by pushing particles apart. This makes legal starts; it samples nothing.
//!
//! Particles are pushed as if they were larger by a gap, and the work is done when the real ones are clear.

use super::packing::Packing;
use crate::space::Vector;
use crate::{Result, Stop};

/// The share of a push that is carried out. Above 1, it spreads a squeeze faster.
const OVER_RELAXATION: f64 = 1.4;
/// A particle rests while no neighbour takes more than this share of the gap. It is small, or resting particles
/// would wall in a squeeze.
const YIELD: f64 = 0.1;
/// A pair is clear while it takes no more than this share of the gap.
const CLEAR: f64 = 0.9;
/// A stage is given up when its passes have doubled, and this many more, without shrinking the squared overlaps
/// by a twentieth.
const PATIENCE: usize = 40;
const STAGES: i32 = 4;

/// Pushes until no pair overlaps, and returns whether that was reached. It aims for gaps of `gap` times the
/// contact distance, at most 0.04, and for smaller ones if those jam.
pub fn relax<const D: usize>(packing: &mut Packing<D>, gap: f64, stop: &Stop) -> Result<bool> {
    let unsettled = &mut vec![true; packing.shape.n];
    for stage in 0..STAGES {
        let (gap, mut record, mut record_pass) = (gap * 0.25f64.powi(stage), f64::INFINITY, 0);
        for pass in 0.. {
            let (energy, deepest) = push_once(packing, (gap, YIELD), unsettled, stop)?;
            // Only a pass that moves nothing has seen every pair where it ends up.
            if deepest <= CLEAR && push_once(packing, (gap, CLEAR), unsettled, stop)?.1 <= CLEAR {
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

/// One pass over the unsettled particles, which moves those whose gap is taken by more than the share
/// `threshold`. Returns the sum of the squared shares, and the largest.
fn push_once<const D: usize>(
    packing: &mut Packing<D>,
    (gap, threshold): (f64, f64),
    unsettled: &mut [bool],
    stop: &Stop,
) -> Result<(f64, f64)> {
    let (mut energy, mut deepest) = (0.0, 0.0f64);
    for index in 0..unsettled.len() {
        stop.check_in_loop(index)?;
        if !unsettled[index] {
            continue;
        }
        let (mut push, mut pushers, mut moves) = (Vector::ZERO, 0.0, false);
        packing.neighbors(index, packing.point(index), |neighbor, contact| {
            let aim = contact * (1.0 + gap);
            if neighbor.separation.square() < aim * aim {
                let distance = neighbor.separation.square().sqrt();
                let share = (aim - distance) / (contact * gap);
                push -= neighbor.separation * ((aim - distance) / distance.max(1e-100));
                (pushers, energy, deepest) = (pushers + 1.0, energy + share * share, deepest.max(share));
                if share > threshold {
                    (moves, unsettled[neighbor.index]) = (true, true);
                }
            }
        });
        // A particle that moves is looked at again, so every pair is checked after its last move.
        unsettled[index] = moves;
        if moves {
            packing.shift(index, push * (OVER_RELAXATION * 2.0 / (pushers + 1.0)));
        }
    }
    Ok((energy, deepest))
}
