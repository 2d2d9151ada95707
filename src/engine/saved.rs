//! What a chain is built from: a start of its own, or a saved state, which begins with the name of its format.

use crate::error::ensure;
use crate::{Result, Streams};

pub enum Beginning<'a, T> {
    Fresh(Vec<T>, &'a Streams),
    Saved(&'a [u8]),
}

/// What follows the name in a saved state, which must be `format`.
pub fn after_format<'a>(format: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
    let (found, rest): (&str, _) = postcard::take_from_bytes(bytes)?;
    ensure!(found == format, "the saved state is of format '{found}', not '{format}'");
    Ok(rest)
}
