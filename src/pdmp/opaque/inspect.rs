//! A first look at a density: whether its gradient is right, and on what scale it bends.

use super::{LogDensity, Reading};
use crate::engine::linear::{add_scaled, dot, normals};
use crate::error::{ensure, shown};
use crate::{Result, Stop, Streams};

/// The steps of the differences that check the gradient, in units of the scale. The first mostly settles it. No ratio is
/// round, so that the last digits of a density in single precision cannot make two wrong differences agree.
const STEPS: [f64; 6] = [1.0e-2, 1.37e-3, 7.3e-2, 1.9e-4, 0.53, 2.6e-5];
/// So many coordinates are checked one by one, and the rest along random directions.
const MOST_CHECKED: usize = 32;

pub struct Inspection {
    /// A length, of at most 1, over which no coordinate bends much.
    pub scale: f64,
    /// The energies at the initial point and near it, by which a checkpoint knows the density.
    pub energies: [f64; 2],
}

pub fn inspect(function: &dyn LogDensity, initial: &[f64], stop: &Stop) -> Result<Inspection> {
    let read = |x: &[f64], (step, direction): (f64, &[f64])| {
        let (mut x, mut reading) = (x.to_vec(), Reading::default());
        add_scaled(&mut x, step, direction);
        stop.check()?;
        reading.take(function, &x, true).map(|()| (x, reading))
    };
    let (d, mut first, random) =
        (initial.len(), Reading::default(), &mut Streams::new(0, "", 0).open("inspect"));
    first.take(function, initial, false)?;
    ensure!(
        first.is_smooth(),
        "the log density and its gradient must be finite at the initial point {}, where it is {}",
        shown(initial),
        -first.potential
    );
    // The gradient is checked a little way off: at a mode, a wrong sign or factor would not show.
    let (direction, mut scale, mut probe) =
        (normals(d, random), 0.25f64.powi(21), (initial.to_vec(), first.clone()));
    while scale < 1.0 {
        let (x, reading) = read(initial, (2.0 * scale, &direction))?;
        if reading.is_smooth() {
            if (dot(&reading.gradient, &direction) - dot(&first.gradient, &direction)).abs() * scale
                > 0.7 * d as f64
            {
                break;
            }
            probe = (x, reading);
        }
        scale *= 4.0;
    }
    let ((x, reading), count) = (probe, d.min(MOST_CHECKED));
    for k in 0..count + if d > count { 3 } else { 0 } {
        let axis = (k < count).then(|| k * (d - 1) / (count - 1).max(1));
        let direction =
            axis.map_or_else(|| normals(d, random), |axis| (0..d).map(|i| f64::from(i == axis)).collect());
        let (claimed, mut found) = (dot(&reading.gradient, &direction), Vec::<f64>::new());
        for step in STEPS.map(|step| step * scale) {
            let (ahead, behind) = (read(&x, (step, &direction))?.1, read(&x, (-step, &direction))?.1);
            let slope = (ahead.potential - behind.potential) / (2.0 * step);
            if (slope - claimed).abs()
                <= 1e-3 * claimed.abs() + 1e-13 * (1.0 + reading.potential.abs()) / step
            {
                found.clear();
                break;
            }
            found.push(slope);
        }
        // Differences that do not agree with one another are noise, or have met a wall, and prove nothing. To show a small
        // error, they must agree better than single precision allows.
        let is_near = found.iter().any(|slope| (slope - claimed).abs() <= 0.05 * claimed.abs());
        let spread = if is_near { 3e-7 } else { 0.005 };
        let is_firm =
            |&k: &usize| found[..k].iter().any(|other| (other - found[k]).abs() < spread * found[k].abs());
        if let Some(k) = (0..found.len()).find(is_firm) {
            let which =
                axis.map_or("along a random direction it".to_owned(), |axis| format!("its entry {axis}"));
            ensure!(
                false,
                "the gradient disagrees with the log density: at x = {}, {which} is {:.5e}, but differences give {:.5e}",
                shown(&x),
                -claimed,
                -found[k]
            );
        }
    }
    Ok(Inspection { scale, energies: [first.potential, reading.potential] })
}
