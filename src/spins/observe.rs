//! The observables of spins.

use rand::RngExt;

use super::bias::Total;
use super::chain::{Sample, shape_of};
use super::couplings::{Lattice, Pairs};
use super::system::System;
use crate::engine::Vector;
use crate::{Bias, Cost, Dtype, Layout, Result, Stop};

/// An energy is not recorded by default if it takes more nanoseconds than this, both for each spin and in all.
const DEAREST_ENERGY: [f64; 2] = [400.0, 2e7];
/// A rough energy has so many of the strongest offsets, and so many drawn from the rest.
const ROUGH_OFFSETS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Energy,
    RoughEnergy,
    Magnetization,
    AbsMagnetization,
    Spins,
    Correlation,
    Helicity,
    Vortices,
    VortexDensity,
    ReactionCoordinate,
}

/// The nanoseconds, roughly, that the energy takes for each spin.
pub fn energy_cost<const K: usize>(system: &System) -> f64 {
    system.graph.lattice().map_or_else(|| system.graph.mean_degree(), Pairs::<K>::cost)
}

/// The axes of a lattice that have more than one site.
fn axes(lattice: &Lattice) -> impl Iterator<Item = usize> + Clone {
    (0..3).filter(|&a| lattice.sides[a] > 1)
}

impl Probe {
    /// Those that mean something for a system, with their names, costs and layouts.
    pub fn all<const K: usize>(system: &System) -> Vec<(&'static str, Cost, Self, Layout)> {
        let real = |shape: &[usize]| Layout::new(Dtype::Real, shape);
        let dearest = DEAREST_ENERGY[0].max(DEAREST_ENERGY[1] / system.n as f64);
        let dear = system.graph.lattice().is_some() && energy_cost::<K>(system) > dearest;
        let mut all = vec![
            ("energy", if dear { Cost::Costly } else { Cost::Cheap }, Self::Energy, real(&[])),
            ("magnetization", Cost::Cheap, Self::Magnetization, real(&shape_of::<K>(1)[1..])),
            ("abs_magnetization", Cost::Cheap, Self::AbsMagnetization, real(&[])),
            ("spins", Cost::Costly, Self::Spins, real(&shape_of::<K>(system.n))),
        ];
        all.extend(
            system.tether.map(|_| (Bias::OBSERVABLE, Cost::Cheap, Self::ReactionCoordinate, real(&[]))),
        );
        let Some(lattice) = system.graph.lattice().filter(|lattice| lattice.n > 1) else { return all };
        let reach = axes(lattice).map(|a| lattice.sides[a] / 2).fold(u32::MAX, u32::min);
        all.push((
            "correlation",
            Cost::Costly,
            Self::Correlation,
            Layout::along("r", (0..=reach).map(f64::from).collect()),
        ));
        if lattice.is_random() && lattice.faces.is_none() {
            all.push((
                "rough_energy",
                if dear { Cost::Cheap } else { Cost::Costly },
                Self::RoughEnergy,
                real(&[]),
            ));
        }
        if K == 2 {
            all.push(("helicity_modulus", Cost::Costly, Self::Helicity, real(&[])));
        }
        if K == 2 && axes(lattice).count() == 2 {
            all.push(("vortices", Cost::Costly, Self::Vortices, real(&[system.n])));
            all.push(("vortex_density", Cost::Costly, Self::VortexDensity, real(&[])));
        }
        all
    }

    pub fn measure<const K: usize>(
        self,
        system: &System,
        sample: &Sample<K>,
        out: &mut [f64],
        stop: &Stop,
    ) -> Result<()> {
        let (spins, n) = (&sample.spins[..], system.n as f64);
        let lattice = || system.graph.lattice().expect("only lattices list this observable");
        match self {
            Self::Energy => out[0] = energy(system, spins, stop)?,
            Self::RoughEnergy => {
                out[0] = rough_energy(lattice(), sample, stop)? + outer_energy(system, spins);
            }
            Self::ReactionCoordinate => out[0] = total(spins)[0] / n,
            Self::Magnetization => out.copy_from_slice(&total(spins).0.map(|sum| sum / n)),
            Self::AbsMagnetization => out[0] = total(spins).square().sqrt() / n,
            Self::Spins => out.as_chunks_mut().0.iter_mut().zip(spins).for_each(|(out, spin)| *out = spin.0),
            Self::Correlation => {
                let (lattice, sums) = (lattice(), Pairs::transformed(lattice(), spins, stop)?);
                for (r, out) in out.iter_mut().enumerate() {
                    let along = |axis: usize| {
                        sums[lattice.index(std::array::from_fn(|a| if a == axis { r as u32 } else { 0 }))].re
                    };
                    *out = axes(lattice).map(along).sum::<f64>() / (n * axes(lattice).count() as f64);
                }
            }
            Self::Helicity => out[0] = helicity(system, lattice(), spins, stop)?,
            Self::Vortices => {
                out.iter_mut().enumerate().for_each(|(i, out)| *out = winding(lattice(), spins, i));
            }
            Self::VortexDensity => {
                out[0] = (0..system.n).map(|i| winding(lattice(), spins, i).abs()).sum::<f64>() / n;
            }
        }
        Ok(())
    }
}

fn total<const K: usize>(spins: &[Vector<K>]) -> Vector<K> {
    // Sums side by side, which the processor can add at once.
    let ((chunks, rest), mut lanes) = (spins.as_chunks::<8>(), [Vector::ZERO; 8]);
    for chunk in chunks {
        (0..8).for_each(|k| lanes[k] += chunk[k]);
    }
    lanes.iter().chain(rest).fold(Vector::ZERO, |sum, &one| sum + one)
}

/// That of the external field and of a bias.
fn outer_energy<const K: usize>(system: &System, spins: &[Vector<K>]) -> f64 {
    let bias = system.tether.map_or(0.0, |tether| tether.energy(Total::of(spins)));
    bias - if system.field == 0.0 { 0.0 } else { system.field * total(spins)[0] }
}

pub fn energy<const K: usize>(system: &System, spins: &[Vector<K>], stop: &Stop) -> Result<f64> {
    let mut sum = -outer_energy(system, spins);
    if let Some(lattice) = system.graph.lattice() {
        let pairs = Pairs::signed(lattice, spins, stop)?;
        for (round, (rank, offset, share)) in pairs.once().enumerate() {
            stop.check_in_loop(round)?;
            sum += share * offset.coupling * pairs.sum::<false>(rank)[0];
        }
    } else {
        for (i, spin) in spins.iter().enumerate() {
            stop.check_in_loop(i)?;
            sum += 0.5 * spin.dot(system.graph.pull(spins, i, 0..system.graph.degree(i)));
        }
    }
    Ok(-sum)
}

/// An unbiased estimate of the pairs' energy. Beyond the strongest offsets, each is taken with a chance in proportion
/// to its strength, by points that are evenly spaced after a random first one.
fn rough_energy<const K: usize>(lattice: &Lattice, sample: &Sample<K>, stop: &Stop) -> Result<f64> {
    // Far along the chain's own stream, where the chain never gets.
    let (pairs, mut random) = (Pairs::signed(lattice, &sample.spins, stop)?, sample.random.clone());
    random.jump();
    let spacing = pairs.once().skip(ROUGH_OFFSETS).map(|entry| entry.1.coupling.abs()).sum::<f64>()
        / ROUGH_OFFSETS as f64;
    let (mut ahead, mut sum) = (spacing * random.random::<f64>(), 0.0);
    for (round, (rank, offset, share)) in pairs.once().enumerate() {
        let mut weight = offset.coupling.abs();
        if round >= ROUGH_OFFSETS && weight < spacing {
            ahead -= weight;
            weight = if ahead < 0.0 { spacing } else { 0.0 };
            ahead += weight;
        }
        if weight > 0.0 {
            stop.check()?;
            sum += share * weight.copysign(offset.coupling) * pairs.sum::<false>(rank)[0];
        }
    }
    Ok(-sum)
}

/// The second derivative of the free energy per spin by a uniform twist, as the mean over draws and over the axes.
fn helicity<const K: usize>(
    system: &System,
    lattice: &Lattice,
    spins: &[Vector<K>],
    stop: &Stop,
) -> Result<f64> {
    let (pairs, mut stiffness, mut currents) = (Pairs::signed(lattice, spins, stop)?, 0.0, [0.0; 3]);
    for (round, (rank, offset, share)) in pairs.once().enumerate() {
        stop.check_in_loop(round)?;
        let (image, [cosines, sines]) = (lattice.nearest_image(offset.step), pairs.sum::<true>(rank));
        for a in 0..3 {
            stiffness += share * offset.coupling * image[a].powi(2) * cosines;
            // Half way round, the two images' currents cancel.
            currents[a] +=
                if 2 * offset.step[a] == lattice.sides[a] { 0.0 } else { offset.coupling * image[a] * sines };
        }
    }
    Ok((stiffness - system.beta * Vector(currents).square()) / (system.n * axes(lattice).count()) as f64)
}

/// How often the spins turn anticlockwise on the way round a square: from a site along the first axis, then the second.
fn winding<const K: usize>(lattice: &Lattice, spins: &[Vector<K>], i: usize) -> f64 {
    let site = lattice.site(i);
    let corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(|steps| {
        let mut corner = site;
        axes(lattice).zip(steps).for_each(|(a, step)| corner[a] = (site[a] + step) % lattice.sides[a]);
        spins[lattice.index(corner)]
    });
    // Each step goes the short way, and counts if that crosses the positive first axis.
    let crossing = |a: Vector<K>, b: Vector<K>| {
        let (turn, [from, to]) = (a[0] * b[1 % K] - a[1 % K] * b[0], [a, b].map(|spin| spin[1 % K] >= 0.0));
        f64::from(!from & to & (turn > 0.0)) - f64::from(from & !to & (turn < 0.0))
    };
    (0..4).map(|k| crossing(corners[k], corners[(k + 1) % 4])).sum()
}
