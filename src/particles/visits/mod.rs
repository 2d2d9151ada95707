//! Molecular chains: one small molecule after another flies, with all its atoms at once.
//!
//! Every atom has a normal velocity, and keeps it between visits. In a visit the force on the molecule is a sum of
//! fields. Each has events at the rate at which the molecule climbs it, over kT, and an event mirrors the velocities in
//! it. That keeps the joint law whether or not a field is a gradient, so long as it depends on the positions alone and
//! the fields sum to the force (the local bouncy particle sampler of Bouchard-Cote, Vollmer and Doucet 2018).
//!
//! Forces that cancel inside one field make no events, so the fields are few and large. A charge is split into a
//! [`cloud`] and what that leaves:
//!
//! - [`surroundings`]: all other molecules together. It has the pairs within a cloud's radius, and the clouds of the
//!   whole box as a limited number of waves.
//! - [`dipoles`]: where a box is too large for that, the waves are those of wider clouds. The difference is one factor
//!   for each two molecules, with a cell veto.
//! - the bonds, angles, dihedrals and pairs inside the molecule, each on its own.
//! - [`leftovers`]: the waves that were left out, dispersion from beyond the radius, and the molecule's own images.

mod body;
mod cloud;
mod dipoles;
mod flight;
mod leftovers;
mod motion;
mod neighbors;
mod plan;
mod ripples;
mod surroundings;
#[cfg(test)]
mod tests;

pub use motion::{EVENTS_PER_ATOM, Visits};
pub use plan::Plan;

/// What a candidate needs to see.
type World<'a, const D: usize> = (&'a super::system::System<D>, &'a Plan<D>, &'a super::cells::Cells<D>);
