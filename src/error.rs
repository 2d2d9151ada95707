//! The crate's one error type.

use std::convert::Infallible;

/// A `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument was refused. The message quotes it.
    #[error("{0}")]
    Invalid(String),
    /// The job would not fit in memory, and was not started.
    #[error("{0}")]
    TooLarge(String),
    /// A chain cannot go on, for a reason in the model.
    #[error("{0}")]
    Stuck(String),
    /// A [`Stop`](crate::Stop) was requested.
    #[error("the run was interrupted")]
    Interrupted,
    /// The caller's own code, such as a callback, failed.
    #[error(transparent)]
    External(Box<dyn std::error::Error + Send + Sync>),
    /// The caller's own code asked for all work to stop, where `External` ends only the run that it is in.
    #[error(transparent)]
    Aborted(Box<dyn std::error::Error + Send + Sync>),
    /// A file cannot be read or written, or is in use.
    #[error("{path}: {source}")]
    Io {
        /// The file or folder.
        path: std::path::PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// A fault of this library or of the operating system.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    /// For a chain that is asked for what its model has not declared.
    pub(crate) fn foreign_probe() -> Self {
        Self::Invalid("the observable belongs to another model".to_owned())
    }
}

impl From<postcard::SerializerError<Infallible, Infallible>> for Error {
    fn from(error: postcard::SerializerError<Infallible, Infallible>) -> Self {
        Self::Internal(format!("a state cannot be saved: {error}"))
    }
}

impl From<postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>> for Error {
    fn from(error: postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>) -> Self {
        Self::Invalid(format!("the saved state is damaged: {error}"))
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds (NaN fails it).
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn ensure_positive(name: &str, value: f64) -> Result<()> {
    ensure!(value.is_finite() && value > 0.0, "{name} must be a positive, finite number, got {value}");
    Ok(())
}

/// The first entries of a point, for a message.
pub(crate) fn shown(x: &[f64]) -> String {
    let first: Vec<String> = x.iter().take(8).map(|entry| format!("{entry:?}")).collect();
    format!("[{}{}]", first.join(", "), if x.len() > 8 { ", ..." } else { "" })
}

/// The error for a name that is not among `known`, with the nearest one suggested.
pub(crate) fn unknown_name(what: &str, name: &str, known: &[&str]) -> Error {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint = nearest.filter(|near| likeness(near) > 0.7).map(|near| format!(" Did you mean '{near}'?"));
    let choices = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Error::Invalid(format!("unknown {what} '{name}'.{} Available: {choices}", hint.unwrap_or_default()))
}

/// The one of `all` that has this name.
pub(crate) fn named<T: Copy, const N: usize>(
    what: &str,
    name: &str,
    all: [T; N],
    name_of: fn(T) -> &'static str,
) -> Result<T> {
    all.into_iter()
        .find(|&one| name_of(one) == name)
        .ok_or_else(|| unknown_name(what, name, &all.map(name_of)))
}

/// Runs `work`, and turns a panic into [`Error::Internal`].
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Err(Error::Internal(text.unwrap_or("panic").to_owned()))
    })
}
