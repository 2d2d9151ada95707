//! Sixfold bond-orientational order in two dimensions.

use super::{Grid, Neighbor, Neighbors, Vector};
use crate::{Result, Stop};

const BONDS: usize = 6;

/// Calls `emit(index, psi)` for each particle, with the mean of exp(6 i theta) over the bonds to its six
/// nearest neighbours. Periodic images count as neighbours, so that any particle has six.
pub fn local_psi6<const D: usize>(
    grid: &Grid<D>,
    stop: &Stop,
    mut emit: impl FnMut(usize, [f64; 2]),
) -> Result<()> {
    // A disk of this radius holds about eight others, and six for nearly all particles of a dense phase.
    let usual = 1.62 * grid.space().spacing(grid.points().len());
    let usual_reach = grid.reach(usual);
    let (mut room, mut close) = (Neighbors::default(), Vec::new());
    for (index, &point) in grid.points().iter().enumerate() {
        stop.check_in_loop(index)?;
        let (mut radius, mut reach) = (usual, usual_reach);
        let count = loop {
            let count = keep_within(grid.near(point, reach, &mut room), radius, &mut close);
            if count >= BONDS {
                break count;
            }
            radius *= 1.5;
            reach = grid.reach(radius);
        };
        emit(index, mean_phase(nearest(&mut close[..count])));
    }
    Ok(())
}

/// Copies the bonds shorter than `radius` to the front of `close`, as (x, y, squared length).
#[inline(always)]
fn keep_within<const D: usize>(near: &[Neighbor<D>], radius: f64, close: &mut Vec<Vector<3>>) -> usize {
    if close.len() < near.len() {
        close.resize(near.len(), Vector::ZERO);
    }
    let mut count = 0;
    for Neighbor { separation, .. } in near {
        let square = separation.square();
        close[count] = Vector([separation[0], separation[1], square]);
        count += usize::from((square < radius * radius) & (square > 0.0));
    }
    count
}

/// The six shortest of at least six bonds.
#[inline(always)]
fn nearest(bonds: &mut [Vector<3>]) -> &[Vector<3>] {
    if bonds.len() > 2 * BONDS {
        bonds.select_nth_unstable_by(BONDS - 1, |a, b| a[2].total_cmp(&b[2]));
    } else {
        for last in (BONDS..bonds.len()).rev() {
            // Positive numbers are ordered like their bits, and integers compare without a branch.
            let longest = (0..=last).max_by_key(|&k| bonds[k][2].to_bits());
            bonds[longest.unwrap_or(last)] = bonds[last];
        }
    }
    &bonds[..BONDS]
}

#[inline(always)]
fn mean_phase(bonds: &[Vector<3>]) -> [f64; 2] {
    let mut sum = [0.0; 2];
    for &Vector([x, y, square]) in bonds {
        // The cosine and sine of twice the angle, then the triple-angle formulas.
        let inverse = square.recip();
        let (cos, sin) = ((x * x - y * y) * inverse, 2.0 * x * y * inverse);
        sum[0] += cos * (4.0 * cos * cos - 3.0);
        sum[1] += sin * (3.0 - 4.0 * sin * sin);
    }
    sum.map(|part| part * (BONDS as f64).recip())
}
