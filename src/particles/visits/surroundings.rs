//! The one factor that a body has with all other molecules.
//!
//! Its gradient is a sum of three layers: the inner shell, the outer shell and the waves. Each is known where it was
//! last summed, and can have drifted since by its stiffness times the path flown. A candidate sums the layers again,
//! the cheapest first, and most are turned down before the dear ones. What is known only decides how events are
//! found, never their rate.

use super::body::{Body, Field, MOST_ATOMS, Next};
use super::neighbors::{Shell, Stiffness, gather};
use super::plan::Plan;
use super::ripples::Ripples;
use crate::engine::Vector;
use crate::engine::thinning::{arrival_after, choose, confirm, exponential};
use crate::particles::cells::{Cells, Found};
use crate::particles::ewald::Octet;
use crate::particles::system::System;
use crate::{Random, Result};

const INNER: usize = 0;
const OUTER: usize = 1;
const WAVES: usize = 2;
/// A straight flight ends after this many candidates, so that a run can pause.
const MOST_CANDIDATES: usize = 64;

#[derive(Clone, Debug, Default)]
struct Layer<const D: usize> {
    field: Field<D>,
    stiffness: Stiffness,
    /// Each atom's path when it was summed.
    paths: [f64; MOST_ATOMS],
}

impl<const D: usize> Layer<D> {
    /// A bound on its slope on this straight flight, from when it was summed: a constant, and a multiple of the time.
    #[inline(always)]
    fn line(&self, body: &Body<D>) -> [f64; 2] {
        let mut line = [body.slope(&self.field), 0.0];
        for (k, atom) in body.atoms.iter().enumerate() {
            let drift = atom.speed * self.stiffness[k].0;
            line = [line[0] + drift * (atom.path - self.paths[k]), line[1] + drift * atom.speed];
        }
        line
    }
}

#[derive(Clone, Debug, Default)]
pub struct Surroundings<const D: usize> {
    found: Found<D>,
    shells: [Shell; 2],
    pub ripples: Ripples,
    layers: [Layer<D>; 3],
}

impl<const D: usize> Surroundings<D> {
    /// Looks round a body that is about to take off. The amplitudes are those of all other charges.
    pub fn survey(
        &mut self,
        (system, plan, cells): (&System<D>, &Plan<D>, &Cells<D>),
        body: &Body<D>,
        amplitudes: &[Octet],
    ) {
        gather((system, plan, cells), body, &mut self.found, &mut self.shells);
        self.shells[OUTER].stiffness((plan, body), &mut self.layers[OUTER].stiffness);
        let curvature = plan.spectrum.freeze(amplitudes, &mut self.ripples);
        for (atom, stiffness) in body.atoms.iter().zip(&mut self.layers[WAVES].stiffness) {
            *stiffness = (atom.charge.abs() * curvature, f64::INFINITY);
        }
        for layer in [INNER, OUTER, WAVES] {
            self.sum((system, plan), body, layer, 0.0);
        }
    }

    /// Sums a layer where the body is after `time`.
    #[inline(always)]
    fn sum(&mut self, (system, plan): (&System<D>, &Plan<D>), body: &Body<D>, layer: usize, time: f64) {
        let Layer { field, stiffness, paths } = &mut self.layers[layer];
        match layer {
            INNER => self.shells[INNER].gradients::<D, true>((plan, body), time, field, stiffness),
            OUTER => self.shells[OUTER].gradients::<D, false>((plan, body), time, field, stiffness),
            _ => plan.spectrum.gradients((system, body), time, &mut self.ripples, field),
        }
        for (atom, path) in body.atoms.iter().zip(paths) {
            *path = atom.path + atom.speed * time;
        }
    }

    /// Sums all layers, and gives each one's slope and how fast that can grow.
    #[cfg(test)]
    pub fn slopes(&mut self, world: (&System<D>, &Plan<D>), body: &Body<D>) -> [(f64, f64); 3] {
        [INNER, OUTER, WAVES].map(|layer| {
            self.sum(world, body, layer, 0.0);
            self.layers[layer].line(body).into()
        })
    }

    /// Whether an atom is within rounding of another, where no bound holds and no force has a direction.
    #[inline(always)]
    pub fn is_singular(&self, plan: &Plan<D>, body: &Body<D>) -> bool {
        self.layers[INNER].stiffness[..body.atoms.len()]
            .iter()
            .any(|bound| bound.1 < 1e-12 * plan.split.near.radius)
    }

    /// For how long a straight flight from here the inner shell's bounds hold. Summing it on the way only puts that
    /// off.
    #[inline(always)]
    pub fn horizon(&mut self, world: (&System<D>, &Plan<D>), body: &Body<D>) -> f64 {
        let spare = |layer: &Layer<D>, k: usize| layer.paths[k] + layer.stiffness[k].1 - body.atoms[k].path;
        let inner = &self.layers[INNER];
        if (0..body.atoms.len()).any(|k| spare(inner, k) <= 0.05 * inner.stiffness[k].1) {
            self.sum(world, body, INNER, 0.0);
        }
        (0..body.atoms.len())
            .map(|k| spare(&self.layers[INNER], k) / body.atoms[k].speed)
            .fold(f64::INFINITY, f64::min)
    }

    /// Replaces `next` if this factor ends the flight between two times, and says so. The body must really get that
    /// far, since layers are summed on the way.
    #[inline(always)]
    pub fn first_event(
        &mut self,
        (system, plan): (&System<D>, &Plan<D>),
        (body, [mut time, end]): (&Body<D>, [f64; 2]),
        next: &mut Next<D>,
        random: &mut Random,
        candidates: &mut u64,
    ) -> Result<bool> {
        let mut lines =
            [self.layers[INNER].line(body), self.layers[OUTER].line(body), self.layers[WAVES].line(body)];
        let total = |lines: &[[f64; 2]; 3], k: usize| lines[INNER][k] + lines[OUTER][k] + lines[WAVES][k];

        'candidates: for _ in 0..MOST_CANDIDATES {
            let growth = total(&lines, 1);
            // The sums are rounded in proportion to their terms, which the stiffness times the radius exceeds.
            let margin = 1e-14 * growth * plan.split.near.radius;
            let (start, energy) =
                (total(&lines, 0) + margin + growth * time, exponential(random) / system.beta);
            let (wait, bound) = arrival_after(start, growth, energy);
            time += wait;
            if time >= end {
                return Ok(false);
            }
            *candidates += 1;
            let level = bound * choose(1, random).1;
            for layer in [INNER, OUTER, WAVES] {
                self.sum((system, plan), body, layer, time);
                lines[layer] = self.layers[layer].line(body);
                if !confirm(total(&lines, 0) + total(&lines, 1) * time, bound, level)? {
                    continue 'candidates;
                }
            }
            let gradient =
                |k: usize| self.layers.iter().fold(Vector::ZERO, |sum, layer| sum + layer.field[k]);
            next.set(body, time, (0..body.atoms.len()).map(|k| (k, gradient(k))));
            return Ok(true);
        }
        (next.time, next.found) = (time, false);
        Ok(true)
    }
}
