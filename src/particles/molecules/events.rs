//! The events of bonded factors on a flight, and their rise in a finite move.

use super::factor::{Corners, Factor, Ramp, Shape};
use crate::engine::Vector;
use crate::engine::thinning::{arrival_after, choose, confirm, exponential};
use crate::particles::ewald::Octet;
use crate::particles::radial::Radial;
use crate::particles::system::System;
use crate::particles::veto::Passage;
use crate::space::Point;
use crate::{Error, Random, Result};

/// The factor that ends a flight, with its gradients there, up to a common positive factor.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a, const D: usize> {
    pub travel: f64,
    pub factor: &'a Factor,
    pub gradients: Corners<D>,
}

/// What the two members of a factor have with each other, and the product of their charges.
fn pair_terms<'a, const D: usize>(system: &'a System<D>, factor: &Factor) -> (&'a Radial, f64) {
    let [a, b] = [0, 1].map(|k| factor.members()[k] as usize);
    (system.radial(system.kinds[a] as usize, system.kinds[b] as usize), system.charge(a) * system.charge(b))
}

/// The energy of a factor and its gradients. `room` is scratch space.
fn evaluate<const D: usize>(
    system: &System<D>,
    factor: &Factor,
    corners: &Corners<D>,
    room: &mut Vec<Octet>,
) -> (f64, Corners<D>) {
    if let Shape::Images = factor.shape {
        let product = pair_terms(system, factor).1;
        let (value, gradient) = system.field().exact(system.space.nearest(corners[1] - corners[0]), room);
        return (product * value, [gradient * -product, gradient * product, Vector::ZERO, Vector::ZERO]);
    }
    if let Shape::Pair = factor.shape {
        let (apart, (radial, product)) =
            (system.space.nearest(corners[1] - corners[0]), pair_terms(system, factor));
        let r = apart.square().sqrt();
        let gradient = apart * ((radial.slope(r) - product / (r * r)) / r);
        return (radial.continuous(r) + product / r, [gradient * -1.0, gradient, Vector::ZERO, Vector::ZERO]);
    }
    let (x, gradients) = factor.coordinate(&factor.settled(&system.space, *corners));
    let (energy, slope) = factor.energy(x);
    (energy, gradients.map(|gradient| gradient * slope))
}

/// The sum of the rises of a particle's factors if it moves by `step`, each counted only if it is positive.
pub fn rise<const D: usize>(
    (system, points): (&System<D>, &[Point<D>]),
    index: usize,
    step: Vector<D>,
    room: &mut Vec<Octet>,
) -> f64 {
    let one = |factor: &Factor| {
        let mut corners = factor.corners(&system.space, points);
        let before = evaluate(system, factor, &corners, room).0;
        corners[factor.place(index)] += step;
        (evaluate(system, factor, &corners, room).0 - before).max(0.0)
    };
    system.topology.factors_of(index).map(one).sum()
}

/// Where a bond has climbed `energy`, by inversion. It climbs while it is short and shrinks, and while it is long and
/// grows.
fn bond_event(passage: Passage, (k, r0): (f64, f64), energy: f64) -> f64 {
    let (start, mut strain) = (passage.square(0.0).sqrt(), 2.0 * energy / k);
    let nearest = if passage.ahead > 0.0 { passage.miss.sqrt() } else { start };
    let (squeezed, most) = ((r0 - start).max(0.0).powi(2), (r0 - nearest).max(0.0).powi(2));
    if squeezed + strain < most {
        return passage.travel(r0 - (squeezed + strain).sqrt(), 0);
    }
    strain -= most - squeezed;
    passage.travel(r0 + ((nearest - r0).max(0.0).powi(2) + strain).sqrt(), 1)
}

/// The bound for a factor that is no bond.
#[inline(always)]
fn ramp<const D: usize>(
    system: &System<D>,
    factor: &Factor,
    corners: &Corners<D>,
    velocities: &Corners<D>,
    limit: f64,
) -> Ramp {
    if factor.members().len() > 2 {
        return factor.ramp(corners, velocities, limit);
    }
    let (radial, product) = pair_terms(system, factor);
    let [r, speed] = [system.space.nearest(corners[1] - corners[0]), velocities[1] - velocities[0]]
        .map(|vector| vector.square().sqrt());
    if let Shape::Tether { k, r0 } = factor.shape {
        // The distance to the nearest image changes no faster than the speed, also where that image changes.
        return Ramp { horizon: limit, start: k * speed * (r - r0).abs(), growth: k * speed * speed };
    }
    if let Shape::Images = factor.shape {
        // The gradient is zero at no distance, and the field's curvature bounds how it grows from there.
        let growth = system.field().curvature * product.abs() * speed;
        return Ramp { horizon: limit, start: growth * r, growth: growth * speed };
    }
    let horizon = limit.min(r / (32.0 * speed));
    let (near, far) = (r - speed * horizon, r + speed * horizon);
    let [inward, outward] = radial.steepness(near, far, 1);
    Ramp { horizon, start: speed * (inward.max(outward) + product.abs() / (near * near)), growth: 0.0 }
}

/// The first event of a factor whose members fly on from `corners`, if there is one before the time `limit`.
#[inline(always)]
pub fn factor_event<'a, const D: usize>(
    (system, factor): (&System<D>, &'a Factor),
    (corners, velocities): (&Corners<D>, &Corners<D>),
    limit: f64,
    room: &mut Vec<Octet>,
    random: &mut Random,
) -> Result<Option<Event<'a, D>>> {
    let temperature = system.beta.recip();
    if let Shape::Bond { k, r0 } = factor.shape {
        let (apart, closing) = (corners[1] - corners[0], velocities[0] - velocities[1]);
        let speed = closing.square().sqrt();
        let passage = Passage::new(apart, closing * speed.recip(), 0.0);
        let travel = bond_event(passage, (k, r0), temperature * exponential(random)) * speed.recip();
        let end = apart - closing * travel.min(limit);
        if end.square() > (system.space.sides().min() / 2.0).powi(2) {
            return Err(Error::Stuck(format!(
                "the bond {:?} has grown longer than half the box",
                factor.members()
            )));
        }
        let along = end * (end.square() - r0 * r0).signum();
        let gradients = [along * -1.0, along, Vector::ZERO, Vector::ZERO];
        return Ok((travel < limit).then_some(Event { travel, factor, gradients }));
    }
    let (after, mut travel) = (|time: f64| std::array::from_fn(|k| corners[k] + velocities[k] * time), 0.0);
    while travel < limit {
        let Ramp { horizon, start, growth } =
            ramp(system, factor, &after(travel), velocities, limit - travel);
        let energy = temperature * exponential(random);
        let (wait, bound) = arrival_after(start, growth, energy);
        // Within rounding of a singular point the bound is no number, and that stretch is passed.
        if wait < horizon && wait > 0.0 {
            travel += wait;
            let gradients = evaluate(system, factor, &after(travel), room).1;
            let rate = (0..4).map(|k| gradients[k].dot(velocities[k])).sum();
            if confirm(rate, bound, bound * choose(1, random).1)? {
                return Ok(Some(Event { travel, factor, gradients }));
            }
        } else if horizon >= limit - travel {
            break;
        } else {
            travel += horizon.max(1e-14 * system.space.sides().min());
        }
    }
    Ok(None)
}

/// The first event of a particle's factors as it flies along a unit vector, if there is one before `limit`.
pub fn first_event<'a, const D: usize>(
    (system, points): (&'a System<D>, &[Point<D>]),
    (index, direction): (usize, Vector<D>),
    limit: f64,
    room: &mut Vec<Octet>,
    random: &mut Random,
) -> Result<Option<Event<'a, D>>> {
    let mut first: Option<Event<D>> = None;
    for factor in system.topology.factors_of(index) {
        let (corners, mut velocities) = (factor.corners(&system.space, points), [Vector::ZERO; 4]);
        velocities[factor.place(index)] = direction;
        let limit = first.map_or(limit, |event| event.travel);
        first = factor_event((system, factor), (&corners, &velocities), limit, room, random)?.or(first);
    }
    Ok(first)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(512))]
        #[test]
        fn a_bond_has_climbed_the_given_energy_at_its_event(
            ahead in -2.0..2.0f64, miss in 0.0..2.0f64, r0 in 0.0..2.0f64, energy in 0.0..6.0f64,
        ) {
            let passage = Passage { ahead, miss: miss * miss };
            let travel = bond_event(passage, (5.0, r0), energy);
            let at = |k: i32| 2.5 * (passage.square(travel * f64::from(k) / 4000.0).sqrt() - r0).powi(2);
            prop_assert!(((0..4000).map(|k| (at(k + 1) - at(k)).max(0.0)).sum::<f64>() - energy).abs() < 1e-3);
        }
    }
}
