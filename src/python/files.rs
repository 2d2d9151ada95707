//! What the files that Python writes share with the crate's own.
#![allow(clippy::needless_pass_by_value, reason = "PyO3 hands arguments over by value")]

use std::path::{Path, PathBuf};

use pyo3::prelude::*;

use super::detached;
use crate::store::{damaged, header, parse_header, replace_beside};

/// Has `write` fill a temporary file, whose path it is given, and then puts that in the place of `path`.
#[pyfunction]
pub fn replace_file(py: Python<'_>, path: PathBuf, write: Py<PyAny>) -> PyResult<()> {
    let fill = |temporary: &Path| Python::attach(|py| Ok(write.call1(py, (temporary,)).map(drop)?));
    detached(py, |_| replace_beside(&path, fill))
}

/// A header of `format` in the current version, with the JSON `content`.
#[pyfunction]
pub fn stamp(format: &str, content: &str) -> PyResult<String> {
    let content: crate::Json =
        content.parse().map_err(|error| crate::Error::Invalid(format!("cannot store {content}: {error}")))?;
    Ok(header(format, &crate::json!({"content": content})).to_string())
}

/// The content of a header, if it is of `format` in a version that this release reads.
#[pyfunction]
pub fn unstamp(format: &str, header: &[u8], path: PathBuf) -> PyResult<String> {
    let header = parse_header(header, format, &path)?;
    Ok(header.get("content").ok_or_else(|| damaged(&path, "it has no content"))?.to_string())
}
