//! Molecules of about the right shape, for a start.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::factor::{Shape, unit};
use crate::Random;
use crate::particles::system::System;
use crate::space::{Point, Vector};

/// Grows each molecule from the point of its first particle. Every further one gets the length of its bond, and one of
/// its angles, each with its thermal spread. Rings are left for the chain to close.
pub fn grow<const D: usize>(system: &System<D>, points: &mut [Point<D>], random: &mut Random) {
    let (space, topology, mut placed) = (&system.space, &system.topology, vec![false; system.n]);
    for &(index, from) in topology.molecules.iter().flatten() {
        let (mut length, mut direction) = (0.0, Vector::<D>::direction(random));
        let sideways = direction;
        for factor in topology.factors_of(index).filter(|_| index != from) {
            let (members, mut spread) = (factor.members(), |k: f64| {
                random.sample::<f64, _>(StandardNormal) / (system.beta * k).sqrt()
            });
            let far = members[members.len() - 1 - factor.place(index)] as usize;
            match factor.shape {
                Shape::Bond { k, r0 } if far == from => {
                    length = (r0 + spread(k).clamp(-r0 - system.spacing, system.spacing)).abs();
                }
                Shape::Angle { k, theta0 }
                    if members[1] as usize == from && placed[far] && k * system.beta > 0.1 =>
                {
                    let (arm, theta) =
                        (unit(space.separation(points[from], points[far])), theta0 + spread(k));
                    direction = arm * theta.cos() + unit(sideways - arm * sideways.dot(arm)) * theta.sin();
                }
                _ => {}
            }
        }
        (points[index], placed[index]) = (space.translate(points[from], direction * length).0, true);
    }
}
