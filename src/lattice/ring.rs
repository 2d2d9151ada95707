//! Particles on a ring of sites, and the rules that move them. Chains and transition matrices both use these rules.

use std::f64::consts::TAU;
use std::hint::select_unpredictable;

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::Random;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ring {
    /// Rising, and all within one turn of the first. Particles never pass one another, so these are not wrapped.
    pub places: Vec<i64>,
    pub sites: i64,
}

/// Hops a particle forwards if the next site is empty, and returns whether it is.
#[inline(always)]
fn hop(places: &mut [i64], sites: i64, particle: usize) -> bool {
    let ahead = if let Some(&place) = places.get(particle + 1) {
        place
    } else {
        std::hint::cold_path();
        places[0] + sites
    };
    let is_free = places[particle] + 1 < ahead;
    places[particle] += i64::from(is_free);
    is_free
}

impl Ring {
    /// The occupied sites.
    pub fn occupied(&self) -> impl Iterator<Item = usize> {
        let origin = self.places[0].div_euclid(self.sites) * self.sites;
        let wrapped = |place: i64| place - if place < self.sites { 0 } else { self.sites };
        self.places.iter().map(move |place| wrapped(place - origin) as usize)
    }

    /// |sum of exp(2 pi i mode site / sites)|^2 over the number of particles. `waves` may hold those exponentials.
    pub fn structure_factor(&self, mode: u64, waves: &[[f64; 2]]) -> f64 {
        let term =
            |site: usize| waves.get(site).copied().unwrap_or_else(|| wave(mode, site, self.sites as usize));
        let [real, imaginary] =
            self.occupied().map(term).fold([0.0; 2], |sum, term| [sum[0] + term[0], sum[1] + term[1]]);
        (real * real + imaginary * imaginary) / self.places.len() as f64
    }
}

pub fn wave(mode: u64, site: usize, sites: usize) -> [f64; 2] {
    (TAU * (mode * site as u64 % sites as u64) as f64 / sites as f64).sin_cos().into()
}

/// A step is a random choice, and what it does.
pub trait Rule: Copy + Send + 'static {
    /// Whether the state includes an active particle.
    const IS_LIFTED: bool = false;

    /// The chance of each choice, among `n` particles.
    fn chances(self, n: usize) -> Vec<f64>;

    fn choose(self, n: usize, random: &mut Random) -> usize;

    /// Returns whether a particle has hopped.
    fn apply(self, places: &mut [i64], sites: i64, active: &mut usize, choice: usize) -> bool;
}

/// Any particle tries to hop: forwards, or if `BOTH_WAYS` either way.
#[derive(Clone, Copy)]
pub struct Exclusion<const BOTH_WAYS: bool>;

impl<const BOTH_WAYS: bool> Rule for Exclusion<BOTH_WAYS> {
    fn chances(self, n: usize) -> Vec<f64> {
        let count = n << usize::from(BOTH_WAYS);
        vec![(count as f64).recip(); count]
    }

    #[inline(always)]
    fn choose(self, n: usize, random: &mut Random) -> usize {
        crate::engine::thinning::choose((n as u32) << u32::from(BOTH_WAYS), random).0 as usize
    }

    #[inline(always)]
    fn apply(self, places: &mut [i64], sites: i64, _: &mut usize, choice: usize) -> bool {
        if !BOTH_WAYS {
            return hop(places, sites, choice);
        }
        let (particle, step) = (choice / 2, 1 - 2 * (choice % 2) as i64);
        let neighbor = match places.get(particle.wrapping_add_signed(step as isize)) {
            Some(&place) => place,
            None => places[places.len() - 1 - particle] + step * sites,
        };
        let is_free = places[particle] + step != neighbor;
        places[particle] += select_unpredictable(is_free, step, 0);
        is_free
    }
}

/// The active particle hops forwards, or else the one that blocks it becomes active. Then, with the chance `pullback`,
/// the one behind becomes active.
#[derive(Clone, Copy)]
pub struct Lifted {
    /// That chance, times 2^53.
    threshold: u64,
}

impl Lifted {
    pub fn new(pullback: f64) -> Self {
        Self { threshold: (pullback * 2f64.powi(53)) as u64 }
    }
}

impl Rule for Lifted {
    const IS_LIFTED: bool = true;

    fn chances(self, _: usize) -> Vec<f64> {
        let pullback = self.threshold as f64 * 0.5f64.powi(53);
        vec![1.0 - pullback, pullback]
    }

    #[inline(always)]
    fn choose(self, _: usize, random: &mut Random) -> usize {
        usize::from(random.next_u64() >> 11 < self.threshold)
    }

    #[inline(always)]
    fn apply(self, places: &mut [i64], sites: i64, active: &mut usize, choice: usize) -> bool {
        let has_hopped = hop(places, sites, *active);
        *active = active.wrapping_sub(choice).wrapping_add(usize::from(!has_hopped));
        if *active >= places.len() {
            std::hint::cold_path();
            *active = if has_hopped { places.len() - 1 } else { 0 };
        }
        has_hopped
    }
}

/// An active particle.
pub fn activate(ring: &Ring, random: &mut Random) -> usize {
    random.random_range(0..ring.places.len())
}
