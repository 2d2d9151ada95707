//! Files that survive a crash: whole-file replacement, locks, and checksummed documents.

mod disk;
mod document;
mod identity;

pub(crate) use disk::{At, Lock, replace, replace_beside};
pub(crate) use document::{Document, damaged, header, parse_header};
pub use identity::fingerprint;
pub(crate) use identity::{brief, ensure_same};
