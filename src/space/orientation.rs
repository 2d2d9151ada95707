//! Sixfold bond-orientational order in two dimensions.

use super::Grid;
use super::nearest::{BONDS, for_each_six};
use crate::engine::Vector;
use crate::{Result, Stop};

/// Calls `emit(index, psi)` for each particle, with the mean of exp(6 i theta) over the bonds to its six
/// nearest neighbours.
pub fn local_psi6<const D: usize>(
    grid: &Grid<D>,
    stop: &Stop,
    mut emit: impl FnMut(usize, [f64; 2]),
) -> Result<()> {
    for_each_six(
        grid,
        stop,
        #[inline(always)]
        |index, bonds| emit(index, mean_phase(bonds)),
    )
}

#[inline(always)]
fn mean_phase<const D: usize>(bonds: &[Vector<D>; BONDS]) -> [f64; 2] {
    let mut sum = [0.0; 2];
    for bond in bonds {
        // The cosine and sine of twice the angle, then the triple-angle formulas.
        let (x, y, inverse) = (bond[0], bond[1], bond.square().recip());
        let (cos, sin) = ((x * x - y * y) * inverse, 2.0 * x * y * inverse);
        sum[0] += cos * (4.0 * cos * cos - 3.0);
        sum[1] += sin * (3.0 - 4.0 * sin * sin);
    }
    [sum[0] * (BONDS as f64).recip(), sum[1] * (BONDS as f64).recip()]
}
