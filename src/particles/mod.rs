//! Soft and charged particles, with every periodic image.

mod cells;
mod chain;
mod dilution;
mod event_chain;
mod ewald;
mod interaction;
mod mesh;
mod model;
mod molecules;
mod potential;
mod radial;
mod start;
mod system;
mod tabulated;
mod trials;
mod veto;
mod visits;

pub use interaction::{Interaction, PerPair};
pub use model::Particles;
pub use molecules::{Angles, Bonds, Dihedrals};
pub use potential::PairPotential;
pub use system::Substance;
pub use tabulated::Tabulated;
