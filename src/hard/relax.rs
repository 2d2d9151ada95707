//! Removing overlaps by pushing particles apart. This makes legal starts; it samples nothing.

use super::packing::Packing;
use crate::space::Vector;
use crate::{Result, Stop};

/// The share of a push that is carried out. Above 1, it spreads a squeeze faster.
const OVER_RELAXATION: f64 = 1.4;
/// A stage is given up when this many passes do not shrink the squared overlaps by a twentieth.
const PATIENCE: usize = 40;
const STAGES: i32 = 4;

/// Pushes until no pair overlaps, and returns whether that was reached. It aims for gaps of `gap` times the
/// contact distance, at most 0.04, and for smaller ones if those jam.
pub fn relax<const D: usize>(packing: &mut Packing<D>, gap: f64, stop: &Stop) -> Result<bool> {
    let mut unsettled = vec![true; packing.shape.n];
    for stage in 0..STAGES {
        let mut checkpoint = f64::INFINITY;
        for pass in 0.. {
            let energy = push_once(packing, gap * 0.25f64.powi(stage), &mut unsettled, stop)?;
            if energy == 0.0 {
                return Ok(true);
            } else if pass % PATIENCE == 0 {
                if energy > 0.95 * checkpoint {
                    break;
                }
                checkpoint = energy;
            }
        }
    }
    Ok(false)
}

/// One pass over the unsettled particles. Returns the squared overlaps of those that it moved.
fn push_once<const D: usize>(
    packing: &mut Packing<D>,
    gap: f64,
    unsettled: &mut [bool],
    stop: &Stop,
) -> Result<f64> {
    let mut energy = 0.0;
    for index in 0..unsettled.len() {
        stop.check_in_loop(index)?;
        if !unsettled[index] {
            continue;
        }
        let (mut push, mut pushers, mut squares, mut too_close) = (Vector::ZERO, 0.0, 0.0, false);
        packing.neighbors(index, packing.point(index), |neighbor, contact| {
            let aim = contact * (1.0 + gap);
            if neighbor.separation.square() < aim * aim {
                let distance = neighbor.separation.square().sqrt();
                push -= neighbor.separation * ((aim - distance) / distance.max(1e-100));
                (pushers, squares) = (pushers + 1.0, squares + (aim - distance).powi(2));
                if distance < contact * (1.0 + gap / 4.0) {
                    (too_close, unsettled[neighbor.index]) = (true, true);
                }
            }
        });
        // A particle that moves is looked at again, so every pair is checked after its last move.
        unsettled[index] = too_close;
        if too_close {
            packing.shift(index, push * (OVER_RELAXATION * 2.0 / (pushers + 1.0)));
            energy += squares;
        }
    }
    Ok(energy)
}
