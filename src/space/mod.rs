//! Geometry in a periodic box of two or three dimensions, and the observables that need nothing else.

mod contact;
mod grid;
mod lattice;
mod nearest;
mod neighbors;
pub(crate) mod observe;
mod orientation;
mod pairs;
mod periodic;
mod relax;
mod saved;
mod screen;
mod shape;
mod start;
mod structure;
mod window;

pub(crate) use contact::{Contact, Ray};
pub(crate) use grid::{Grid, MAX_PARTICLES, MAX_SIZE_CLASS};
pub(crate) use lattice::Lattice;
pub(crate) use neighbors::{Neighbor, Neighbors};
pub(crate) use pairs::ball_volume;
pub(crate) use periodic::{PeriodicBox, Point};
pub(crate) use relax::{Spheres, relax};
pub(crate) use saved::{decode, encode};
pub(crate) use screen::{Looker, Screen, Tags};
pub use shape::Aspect;
pub(crate) use shape::{ensure_count, per_axis};
pub use start::Start;
pub(crate) use start::{CLOSE_PACKING, COEXISTENCE, CONTACT_TOLERANCE, repair, shake};
pub(crate) use window::Window;
