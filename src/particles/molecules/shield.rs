//! Whether a charge with no core is safe, because the particle that it is bonded to has one.
//!
//! The energy of such a model, as of most models of water, has no lower bound. It is usable if the way down is
//! behind a barrier that is never crossed.

use std::collections::HashMap;

use super::factor::Shape;
use crate::particles::system::System;
use crate::space::Point;
use crate::{Error, Result};

/// In kT.
const BARRIER: f64 = 30.0;

/// Whether every charge of the kind `bare` is kept from those of the kind `other`, which range over `extremes`.
pub fn shields<const D: usize>(system: &System<D>, [bare, other]: [usize; 2], extremes: (f64, f64)) -> bool {
    let mut known = HashMap::new();
    let mut charged =
        (0..system.n).filter(|&index| system.kinds[index] as usize == bare && system.charge(index) != 0.0);
    charged.all(|index| {
        let own = system.charge(index);
        let opposite = if own > 0.0 { extremes.0 } else { extremes.1 };
        opposite == 0.0
            || system.topology.factors_of(index).any(|factor| {
                let Shape::Bond { k, r0 } = factor.shape else { return false };
                let host = factor.members()[1 - factor.place(index)];
                let (kind, products) =
                    (system.kinds[host as usize], [own, system.charge(host as usize)].map(|q| q * opposite));
                let key = (kind, [k, r0, products[0], products[1]].map(f64::to_bits));
                system.topology.excluded_from(index).contains(&host)
                    && *known.entry(key).or_insert_with(|| {
                        barrier(system, [kind as usize, other], (k, r0), products) > BARRIER
                    })
            })
    })
}

/// Fails if one of these particles has got behind that barrier, as it can from a bad start: if it is closer than
/// `least` to an opposite charge that nothing keeps off.
pub fn ensure_apart<const D: usize>(
    (system, points): (&System<D>, &[Point<D>]),
    particles: impl Iterator<Item = usize>,
    least: f64,
) -> Result<()> {
    for (a, b) in particles.flat_map(|a| (0..system.n).map(move |b| (a, b))) {
        let (apart, product) =
            (system.space.separation(points[a], points[b]), system.charge(a) * system.charge(b));
        let radial = system.radial(system.kinds[a] as usize, system.kinds[b] as usize);
        if product < 0.0
            && apart.square() < least * least
            && !radial.is_stable(product)
            && !system.excludes([a, b], apart)
        {
            return Err(Error::Stuck(format!(
                "the opposite charges {a} and {b} have fallen onto each other, with no core between them. \
                 Start with bonds near their length, and with molecules apart"
            )));
        }
    }
    Ok(())
}

/// The height in kT of the way on which the other particle comes in along the bond, and the bond stretches to meet it.
/// `products` are its charge times the bare one, and times the host's.
fn barrier<const D: usize>(
    system: &System<D>,
    [host, other]: [usize; 2],
    (k, r0): (f64, f64),
    products: [f64; 2],
) -> f64 {
    let (radial, width) = (system.radial(host, other), (system.beta * k).sqrt().recip());
    let energy = |gap: f64, length: f64| {
        let apart = gap + length;
        let sum = k / 2.0 * (length - r0).powi(2)
            + radial.continuous(apart)
            + products[0] / gap
            + products[1] / apart;
        if apart < radial.core { f64::INFINITY } else { system.beta * sum }
    };
    let (mut lowest, mut highest) = (f64::INFINITY, 0.0f64);
    for gap in (0..64).map(|step| 8.0 * (r0 + width).max(radial.core) / 1.15f64.powi(step)) {
        let here = (0..64)
            .map(|step| energy(gap, r0 + width * (1.12f64.powi(step) - 1.0)))
            .fold(f64::INFINITY, f64::min);
        lowest = lowest.min(here);
        highest = highest.max(here - lowest);
    }
    highest
}
