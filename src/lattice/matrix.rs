//! The transition matrix of one step, from the rule that samples.

use std::collections::HashMap;

use super::ring::{Ring, Rule, wave};
use crate::error::ensure;
use crate::{Result, Stop};

const MOST_STATES: f64 = (1 << 22) as f64;
/// Of the table of states, times the choices of a step.
const MOST_WORK: f64 = 2e9;

/// A chain on finitely many states.
#[derive(Clone, Debug)]
pub struct Transitions {
    /// For each state, `width` sites: the occupied ones in order, and for a lifted chain then the active one.
    pub states: Vec<u32>,
    /// See `states`.
    pub width: usize,
    /// Each state's structure factor at the longest wave.
    pub structure_factors: Vec<f64>,
    /// The chance of each choice that a step can make.
    pub chances: Vec<f64>,
    /// For each state, the state that each choice leads to.
    pub targets: Vec<u32>,
}

/// Steps to the next set of sites in lexicographic order. Returns whether there is one.
fn next_combination(places: &mut [i64], sites: i64) -> bool {
    let n = places.len();
    let Some(k) = (0..n).rfind(|&k| places[k] < sites - (n - k) as i64) else { return false };
    let first = places[k] + 1;
    places[k..].iter_mut().zip(first..).for_each(|(place, next)| *place = next);
    true
}

pub fn transitions<R: Rule>(rule: R, (n, sites): (usize, usize), stop: &Stop) -> Result<Transitions> {
    let (liftings, width) = (if R::IS_LIFTED { n } else { 1 }, n + usize::from(R::IS_LIFTED));
    let count = (0..n.min(sites - n).min(64)).map(|k| (sites - k) as f64 / (k + 1) as f64).product::<f64>()
        * liftings as f64;
    let chances = rule.chances(n);
    ensure!(
        count <= MOST_STATES && count * (width * chances.len().max(16)) as f64 <= MOST_WORK,
        "{n} particles on {sites} sites have too many states to build a matrix of: {count:.1e} or more. The limit is \
         2^22, and less for over a dozen particles"
    );
    let (mut combinations, mut places): (Vec<u32>, Vec<i64>) = (Vec::new(), (0..n as i64).collect());
    loop {
        combinations.extend(places.iter().map(|&place| place as u32));
        if !next_combination(&mut places, sites as i64) {
            break;
        }
    }
    let ranks: HashMap<&[u32], usize> = combinations.chunks(n).zip(0..).collect();
    let waves: Vec<_> = (0..sites).map(|site| wave(1, site, sites)).collect();
    let mut all = Transitions {
        states: Vec::new(),
        width,
        structure_factors: Vec::new(),
        chances,
        targets: Vec::new(),
    };
    let (mut ring, mut reached) = (Ring { places, sites: sites as i64 }, Vec::new());
    for (state, (occupied, first_active)) in
        combinations.chunks(n).flat_map(|one| (0..liftings).map(move |k| (one, k))).enumerate()
    {
        stop.check_in_loop(state)?;
        let reset = |ring: &mut Ring| {
            ring.places.iter_mut().zip(occupied).for_each(|(place, &site)| *place = site.into());
        };
        reset(&mut ring);
        all.states.extend(occupied.iter().chain(R::IS_LIFTED.then(|| &occupied[first_active])));
        all.structure_factors.push(ring.structure_factor(1, &waves));
        for choice in 0..all.chances.len() {
            let mut active = first_active;
            reset(&mut ring);
            rule.apply(&mut ring.places, ring.sites, &mut active, choice);
            reached.clear();
            reached.extend(ring.occupied().map(|site| site as u32));
            // A particle that has crossed the ring's seam turns the order.
            let turn = (0..n).min_by_key(|&k| reached[k]).unwrap_or(0);
            reached.rotate_left(turn);
            all.targets.push((ranks[&reached[..]] * liftings + (active + n - turn) % n % liftings) as u32);
        }
    }
    Ok(all)
}
