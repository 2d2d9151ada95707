//! What is fixed in a system of hard particles: its box and its radii.

use std::f64::consts::PI;
use std::sync::Arc;

use super::giants::ordinary_radius;

use crate::Result;
use crate::error::{ensure, ensure_positive};
use crate::space::{
    Aspect, CLOSE_PACKING, COEXISTENCE, MAX_PARTICLES, PeriodicBox, ball_volume, ensure_count, per_axis,
};

/// The longest side, in smallest diameters. Beyond it a coordinate's step nears the tolerance on contacts.
const LONGEST_SIDE: f64 = 1e7;

#[derive(Clone, Debug)]
pub struct Shape<const D: usize> {
    pub n: usize,
    pub space: PeriodicBox<D>,
    pub smallest_radius: f64,
    pub largest_radius: f64,
    /// Particles larger than this are [giants](super::giants).
    pub ordinary_radius: f64,
    /// Empty if all radii are equal.
    radii: Arc<[f64]>,
}

impl<const D: usize> Shape<D> {
    /// Particles of diameter 1.
    pub fn uniform(n: usize, packing_fraction: f64, aspect: &Aspect) -> Result<Self> {
        ensure_count(n, MAX_PARTICLES)?;
        ensure_positive("packing_fraction", packing_fraction)?;
        ensure!(
            packing_fraction < CLOSE_PACKING[D - 2],
            "packing_fraction {packing_fraction} is impossible: it must be below close packing, {:.6}",
            CLOSE_PACKING[D - 2]
        );
        let volume = n as f64 * ball_volume(D, 0.5) / packing_fraction;
        Self::new(n, &aspect.sides::<D>(n, volume)?.0, &[1.0])
    }

    /// `diameters` has one entry for all particles, or one for each.
    pub fn new(n: usize, sides: &[f64], diameters: &[f64]) -> Result<Self> {
        const { assert!(D == 2 || D == 3, "hard particles live in two or three dimensions") };
        ensure_count(n, MAX_PARTICLES)?;
        let (sides, given) = (per_axis::<D>("box", sides)?, diameters.len());
        ensure!(
            given == 1 || given == n,
            "diameters must be one number or {n}, one per particle, got {given}"
        );
        diameters.iter().try_for_each(|&diameter| ensure_positive("each of the diameters", diameter))?;
        let smallest = diameters.iter().copied().fold(f64::INFINITY, f64::min);
        let largest = diameters.iter().copied().fold(0.0, f64::max);
        ensure!(smallest >= 1e-30 && largest <= 1e30, "diameters must lie between 1e-30 and 1e30");
        ensure!(
            sides.min() >= largest,
            "the box {:?} is narrower than the diameter {largest}, so a particle overlaps its own image",
            sides.0
        );
        ensure!(
            sides.max() <= LONGEST_SIDE * smallest,
            "the box {:?} is longer than the limit of {LONGEST_SIDE:e} diameters",
            sides.0
        );
        let radii: Arc<[f64]> =
            diameters.iter().filter(|_| smallest < largest).map(|diameter| diameter / 2.0).collect();
        let (smallest_radius, largest_radius) = (smallest / 2.0, largest / 2.0);
        let space = PeriodicBox::new(sides);
        let ordinary_radius = if radii.is_empty() { largest_radius } else { ordinary_radius(&radii, &space) };
        Ok(Self { n, space, smallest_radius, largest_radius, ordinary_radius, radii })
    }

    #[inline(always)]
    pub fn radius(&self, index: usize) -> f64 {
        self.radii.get(index).copied().unwrap_or(self.largest_radius)
    }

    #[inline(always)]
    pub fn is_giant(&self, index: usize) -> bool {
        self.radius(index) > self.ordinary_radius
    }

    pub fn packing_fraction(&self) -> f64 {
        let filled = if self.radii.is_empty() {
            self.n as f64 * ball_volume(D, self.largest_radius)
        } else {
            self.radii.iter().map(|&radius| ball_volume(D, radius)).sum()
        };
        filled / self.space.volume()
    }

    /// A guess at the mean distance between the collisions of one moving particle. It sets the first length of
    /// a sweep and of a step, and has no bearing on exactness.
    pub fn free_path_guess(&self) -> f64 {
        let (phi, (freezing, melting)) = (self.packing_fraction(), COEXISTENCE[D - 2]);
        // beta P V / N - 1: Henderson or Carnahan-Starling, a plateau, then the free-volume law.
        let fluid = phi.min(freezing);
        let (excess, mean_cosine) = if D == 2 {
            ((1.0 + fluid * fluid / 8.0) / (1.0 - fluid).powi(2) - 1.0, PI / 4.0)
        } else {
            (fluid * (4.0 - 2.0 * fluid) / (1.0 - fluid).powi(3), 2.0 / 3.0)
        };
        let squeeze = (CLOSE_PACKING[D - 2] - melting) / (CLOSE_PACKING[D - 2] - phi).max(1e-9);
        let volume = phi * self.space.volume() / self.n as f64;
        let diameter = (volume / ball_volume(D, 0.5)).powf((D as f64).recip());
        mean_cosine * diameter
            / (excess.max(phi) * squeeze.clamp(1.0, if self.radii.is_empty() { 1e9 } else { 4.0 }))
    }
}
