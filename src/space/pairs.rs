//! Sums over pairs by distance, normalised like g(r).

use std::f64::consts::PI;

use super::{Grid, Neighbors};
use crate::{Result, Stop};

/// The volume of a ball in two or three dimensions.
pub fn ball_volume(dimension: usize, radius: f64) -> f64 {
    match dimension {
        1 => 2.0 * radius,
        2 => PI * radius * radius,
        _ => 4.0 / 3.0 * PI * radius.powi(3),
    }
}

/// Sums over the pairs in equal bins up to `r_max`, which is at most half the shortest side, and divides by the number
/// of pairs that an ideal gas has there: N (N - 1) / 2 times the shell's share of the volume. A bin is `width` entries
/// of `out`, and `term(i, j)` says which of them a pair adds to, and what.
pub fn correlate<const D: usize>(
    grid: &Grid<D>,
    r_max: f64,
    (out, width): (&mut [f64], usize),
    stop: &Stop,
    term: impl Fn(usize, usize) -> (usize, f64),
) -> Result<()> {
    let (space, points) = (grid.space(), grid.points());
    let per_length = (out.len() / width) as f64 / r_max;
    out.fill(0.0);
    let mut add = |i: usize, j: usize, square: f64| {
        let (entry, weight) = term(i, j);
        if let Some(sum) = out.get_mut((square.sqrt() * per_length) as usize * width + entry) {
            *sum += weight;
        }
    };
    // The grid visits a pair twice and empty cells too, so it pays only for a small part of the box.
    let reach = grid.reach(r_max);
    let share: f64 = (0..D).map(|a| ((reach[a] + 1) as f64 / grid.counts[a] as f64).min(1.0)).product();
    let (mut room, mut close) = (Neighbors::default(), Vec::new());
    for (i, &point) in points.iter().enumerate() {
        stop.check_in_loop(i)?;
        let mut count = 0;
        let mut keep = |close: &mut [(usize, f64)], j: usize, square: f64| {
            close[count] = (j, square);
            count += usize::from(j < i) & usize::from(square < r_max * r_max);
        };
        if share < 0.15 {
            let near = grid.near(point, reach, &mut room);
            close.resize(close.len().max(near.len()), (0, 0.0));
            for neighbor in near {
                keep(&mut close, neighbor.index, neighbor.separation.square());
            }
        } else {
            close.resize(i, (0, 0.0));
            for (j, &other) in points[..i].iter().enumerate() {
                keep(&mut close, j, space.separation(point, other).square());
            }
        }
        for &(j, square) in &close[..count] {
            add(i, j, square);
        }
    }
    let pair_density = (points.len() * (points.len() - 1) / 2) as f64 / space.volume();
    for (bin, sums) in out.chunks_mut(width).enumerate() {
        let ball = |edge: usize| ball_volume(D, edge as f64 / per_length);
        let ideal = pair_density * (ball(bin + 1) - ball(bin));
        crate::engine::linear::scale(sums, ideal.recip());
    }
    Ok(())
}
