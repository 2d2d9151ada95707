//! Hard disks and spheres.

mod chain;
mod dynamics;
mod event_chain;
mod giants;
mod lattice;
mod metropolis;
mod model;
mod packing;
mod relax;
mod shape;
mod start;

pub use model::{HardDisks, HardParticles, HardSpheres};
pub use shape::Aspect;
pub use start::Start;
