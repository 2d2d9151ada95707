//! Molecules: bonds, angles and dihedrals, and the exclusions that follow from the bonds.

mod events;
mod factor;
mod growth;
mod observe;
mod shield;
mod terms;
mod topology;

pub use events::{Event, factor_event, first_event, rise};
pub use factor::{Factor, Shape};
pub use growth::{bend_straight_torsions, grow, tighten};
pub use observe::Molecular;
pub use shield::{ensure_apart, shields};
pub use terms::{Angles, Bonds, Dihedrals, Rows};
pub use topology::Topology;
