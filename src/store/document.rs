//! The container of saved states: a line of JSON, binary sections, and a checksum of both.

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use serde_json::{Value, json};

use super::At;
use crate::error::ensure;
use crate::{Error, Result};

/// The version of all stored formats, which docs/formats.md describes.
const VERSION: u64 = 1;

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{} is damaged: {cause}. It is left as it is", path.display()))
}

/// The fields of the object `body`, after those that say what the file is.
pub fn header(format: &str, body: &Value) -> Value {
    let mut header = json!({"format": format, "version": VERSION, "written_by": env!("CARGO_PKG_VERSION")});
    for (key, value) in body.as_object().into_iter().flatten() {
        header[key] = value.clone();
    }
    header
}

/// Reads a header, and checks that it is of `format`, in a version that this release knows.
pub fn parse_header(text: &[u8], format: &str, path: &Path) -> Result<Value> {
    let foreign = || damaged(path, format_args!("it does not begin like an {format}, or never was one"));
    let header: Value = serde_json::from_slice(text).map_err(|_| foreign())?;
    let version = header["version"].as_u64().filter(|_| header["format"] == format).ok_or_else(foreign)?;
    ensure!(
        version <= VERSION,
        "{} is from a newer version of nrmc_rs: it has format version {version}, and this release reads up to \
         {VERSION}. Upgrade to open it",
        path.display()
    );
    Ok(header)
}

/// A document that was read and found whole.
pub struct Document {
    pub header: Value,
    bytes: Vec<u8>,
    sections: Vec<Range<usize>>,
}

impl Document {
    pub fn write(out: impl Write, format: &str, body: &Value, sections: &[&[u8]]) -> io::Result<()> {
        let mut header = header(format, body);
        header["sections"] = sections.iter().map(|section| section.len()).collect();
        let (mut out, mut checksum) = (BufWriter::new(out), crc32fast::Hasher::new());
        for part in std::iter::once(format!("{header}\n").as_bytes()).chain(sections.iter().copied()) {
            checksum.update(part);
            out.write_all(part)?;
        }
        out.write_all(&checksum.finalize().to_le_bytes())?;
        out.flush()
    }

    pub fn read(path: &Path, format: &str) -> Result<Self> {
        Self::parse(std::fs::read(path).at(path)?, format, path)
    }

    /// `path` names the bytes in errors.
    pub fn parse(bytes: Vec<u8>, format: &str, path: &Path) -> Result<Self> {
        let mut end = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let header = parse_header(&bytes[..end], format, path)?;
        let mut sections = Vec::new();
        for length in header["sections"].as_array().into_iter().flatten() {
            let start = end;
            end = end.saturating_add(length.as_u64().unwrap_or(u64::MAX) as usize);
            sections.push(start..end);
        }
        match bytes.split_last_chunk() {
            Some((body, &sum)) if body.len() == end && crc32fast::hash(body) == u32::from_le_bytes(sum) => {
                Ok(Self { header, bytes, sections })
            }
            _ => Err(damaged(path, "its length or its checksum is wrong")),
        }
    }

    /// Empty if there is no such section.
    pub fn section(&self, index: usize) -> &[u8] {
        self.sections.get(index).map_or(&[], |range| &self.bytes[range.clone()])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]
        #[test]
        fn a_document_comes_back_whole_or_not_at_all(
            text: String, sections: [Vec<u8>; 2], place: prop::sample::Index, flip in 1..=255u8,
        ) {
            let mut bytes = Vec::new();
            Document::write(&mut bytes, "test", &json!({"text": text}), &[&sections[0], &sections[1]])?;
            let parse = |bytes: &[u8]| Document::parse(bytes.to_vec(), "test", Path::new("test"));
            let document = parse(&bytes)?;
            prop_assert_eq!(&document.header["text"], &text);
            prop_assert_eq!([document.section(0), document.section(1)], [&sections[0], &sections[1]]);
            let place = place.index(bytes.len());
            prop_assert!(parse(&bytes[..place]).is_err());
            bytes[place] ^= flip;
            prop_assert!(parse(&bytes).is_err());
        }
    }
}
