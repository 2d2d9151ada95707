//! What event-driven samplers share, whatever they sample.

pub(crate) mod chains;
mod counters;
mod flows;
pub(crate) mod lifting;
pub(crate) mod linear;
pub(crate) mod machine;
pub(crate) mod pacing;
mod queue;
mod saved;
mod settings;
mod stop;
mod stream;
mod symmetric;
pub(crate) mod thinning;
mod vector;

pub use counters::Counters;
pub use flows::Lifting;
pub(crate) use queue::EventQueue;
pub(crate) use saved::{Beginning, after_format};
pub use settings::{EventChain, Variant};
pub use stop::Stop;
pub use stream::{Random, Streams};
pub(crate) use stream::{fresh_seed, hash};
pub(crate) use symmetric::Symmetric;
pub(crate) use vector::{Vector, gap, offsets};
