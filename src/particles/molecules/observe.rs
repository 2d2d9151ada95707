//! The observables of molecules. Each molecule is made whole along its bonds.

use super::factor::{Factor, Shape};
use super::topology::Topology;
use crate::engine::Vector;
use crate::particles::system::System;
use crate::space::Point;
use crate::{Cost, Dtype, Layout};

#[derive(Clone, Copy, Debug)]
pub enum Molecular {
    /// The coordinates of the factors with so many members.
    Coordinates(usize),
    Dipole,
    EndToEnd,
    EndToEndDistance,
    RadiusOfGyration,
}

fn of_size(topology: &Topology, size: usize) -> impl Iterator<Item = &Factor> {
    topology.factors.iter().filter(move |factor| {
        factor.members().len() == size && !matches!(factor.shape, Shape::Images | Shape::Tether { .. })
    })
}

impl Molecular {
    /// Those that mean something for a system, with their names, costs and layouts.
    pub fn all<const D: usize>(system: &System<D>) -> Vec<(&'static str, Cost, Self, Layout)> {
        let (topology, real) = (&system.topology, |shape: &[usize]| Layout::new(Dtype::Real, shape));
        let mut all = Vec::new();
        if topology.molecules.iter().flatten().any(|&(index, _)| system.charge(index) != 0.0) {
            all.push(("dipole", Cost::Cheap, Self::Dipole, real(&[D])));
        }
        if !topology.molecules.is_empty() {
            // The size of a chain is a slow mode, which warm-up must watch. That of a small molecule is not.
            let cost =
                if topology.molecules.iter().any(|one| one.len() > 3) { Cost::Cheap } else { Cost::Costly };
            all.push(("end_to_end_distance", cost, Self::EndToEndDistance, real(&[])));
            all.push(("radius_of_gyration", cost, Self::RadiusOfGyration, real(&[])));
            all.push(("end_to_end", Cost::Costly, Self::EndToEnd, real(&[topology.molecules.len(), D])));
        }
        for (name, size) in [("bond_lengths", 2), ("angles", 3), ("dihedrals", 4)] {
            let count = of_size(topology, size).count();
            all.extend((count > 0).then(|| (name, Cost::Costly, Self::Coordinates(size), real(&[count]))));
        }
        all
    }

    pub fn measure<const D: usize>(self, system: &System<D>, points: &[Point<D>], out: &mut [f64]) {
        let (topology, space) = (&system.topology, &system.space);
        if let Self::Coordinates(size) = self {
            for (value, factor) in out.iter_mut().zip(of_size(topology, size)) {
                *value = factor.coordinate(&factor.corners(space, points)).0;
            }
            return;
        }
        let (mut offsets, mut dipole, mut squares) = (vec![Vector::ZERO; system.n], Vector::<D>::ZERO, 0.0);
        for (k, molecule) in topology.molecules.iter().enumerate() {
            Topology::unfold(molecule, (space, points), &mut offsets);
            let (members, share) = (molecule.iter().map(|member| member.0), (molecule.len() as f64).recip());
            let centre = members.clone().fold(Vector::ZERO, |sum, index| sum + offsets[index] * share);
            let last = offsets[members.clone().fold(0, usize::max)];
            match self {
                Self::Dipole => {
                    members.for_each(|index| dipole += (offsets[index] - centre) * system.charge(index));
                }
                Self::EndToEnd => out[k * D..][..D].copy_from_slice(&last.0),
                Self::EndToEndDistance => squares += last.square(),
                _ => squares += members.map(|index| (offsets[index] - centre).square() * share).sum::<f64>(),
            }
        }
        match self {
            Self::Dipole => out.copy_from_slice(&(dipole * system.charge_unit.recip()).0),
            Self::EndToEnd => {}
            _ => out[0] = (squares / topology.molecules.len() as f64).sqrt(),
        }
    }
}
