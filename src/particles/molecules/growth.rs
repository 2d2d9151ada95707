//! Molecules of about the right shape, for a start.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::StandardNormal;

use super::factor::{Shape, across, unit};
use crate::engine::Vector;
use crate::error::ensure;
use crate::particles::system::System;
use crate::space::Point;
use crate::{Random, Result};

/// Places the particles of molecules. Those in none may keep their `points`.
pub fn grow<const D: usize>(system: &System<D>, points: &mut [Point<D>], random: &mut Random) -> Result<()> {
    let topology = &system.topology;
    let degrees = |molecule: &[(usize, usize)]| {
        molecule.iter().map(|member| topology.neighbors_of(member.0).len()).collect::<Vec<_>>()
    };
    // In a plane, chains that start crossed stay so.
    let flat =
        D == 2 && system.radials().iter().any(|radial| radial.range() > 0.0 || !radial.powers.is_empty());
    for molecule in &topology.molecules {
        let (first, degrees) = (molecule[0].0, degrees(molecule));
        ensure!(
            degrees.iter().sum::<usize>() < 2 * degrees.len(),
            "the molecule of particle {first} has a ring: give positions"
        );
        ensure!(
            !flat || degrees.iter().all(|&degree| degree <= 2),
            "the molecule of particle {first} is branched and in a plane: give positions"
        );
    }
    if flat && !topology.molecules.is_empty() {
        wind(system, points, random);
    } else {
        branch_out(system, points, random);
    }
    Ok(())
}

/// Lays all chains and single particles, in random order, along one straight line that winds round the box.
fn wind<const D: usize>(system: &System<D>, points: &mut [Point<D>], random: &mut Random) {
    let (topology, sides) = (&system.topology, system.space.sides());
    let mut ends: Vec<usize> =
        (0..system.n).filter(|&index| topology.neighbors_of(index).len() < 2).collect();
    ends.shuffle(random);
    // Each particle with its distance along the line and the number of its chain, before gaps are put between them.
    let (mut line, mut placed, mut length, mut chains) = (Vec::new(), vec![false; system.n], 0.0, 0.0);
    for end in ends {
        let mut next = (!placed[end]).then_some((end, 0.0));
        chains += f64::from(next.is_some());
        while let Some((index, step)) = next {
            (placed[index], length) = (true, length + step);
            line.push((index, length, chains));
            next = topology.factors_of(index).find_map(|factor| {
                let Shape::Bond { k, r0 } = factor.shape else { return None };
                let other = factor.members()[1 - factor.place(index)] as usize;
                (!placed[other]).then(|| (other, r0.max((system.beta * k).sqrt().recip())))
            });
        }
    }
    let bond = length / (system.n as f64 - chains);
    let turns =
        ((length + chains * bond) / sides[0]).max(sides[1] / (system.space.volume() / chains).sqrt()).ceil();
    let course = Vector::<D>::from_fn(|a| if a == 0 { turns * sides[0] } else { sides[1] });
    let gap = (course.square().sqrt() - length) / chains;
    for (index, distance, chain) in line {
        points[index] = system
            .space
            .point(unit(course) * (distance + chain * gap) + Vector::in_cube(random) * (0.02 * bond));
    }
}

/// Draws together the ends of bonds that are far too long, and returns whether there were any.
pub fn tighten<const D: usize>(system: &System<D>, points: &mut [Point<D>]) -> bool {
    let mut any = false;
    for factor in &system.topology.factors {
        let Shape::Bond { k, r0 } = factor.shape else { continue };
        let (arm, width) = (factor.corners(&system.space, points)[1], (system.beta * k).sqrt().recip());
        let excess = arm.square().sqrt() - r0;
        if excess > 4.0 * width + 0.1 * r0 {
            any = true;
            for (&member, share) in factor.members().iter().zip([0.5, -0.5]) {
                let point = &mut points[member as usize];
                *point = system.space.translate(*point, unit(arm) * (share * excess)).0;
            }
        }
    }
    any
}

/// Moves the particles of each dihedral that has three in a line, where its angle is singular, a little at random.
pub fn bend_straight_torsions<const D: usize>(
    system: &System<D>,
    points: &mut [Point<D>],
    random: &mut Random,
) {
    for factor in
        system.topology.factors.iter().filter(|factor| matches!(factor.shape, Shape::Dihedral { .. }))
    {
        let corners = factor.corners(&system.space, points);
        let size = corners[1].square().sqrt().max(1e-3 * system.spacing);
        if corners.windows(3).any(|c| across(c[0] - c[1], c[2] - c[1]).square() < (4e-7 * size).powi(2)) {
            for &member in factor.members() {
                let point = &mut points[member as usize];
                *point = system.space.translate(*point, Vector::in_cube(random) * (1e-4 * size)).0;
            }
        }
    }
}

/// Grows each molecule from the point of its first particle. Every further one gets the length of its bond, and one of
/// its angles, each with its thermal spread.
fn branch_out<const D: usize>(system: &System<D>, points: &mut [Point<D>], random: &mut Random) {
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
