//! Hard disks and spheres.

mod chain;
mod dynamics;
mod event_chain;
mod giants;
mod metropolis;
mod model;
mod packing;
mod shape;
mod start;

pub use model::{HardDisks, HardParticles, HardSpheres};
