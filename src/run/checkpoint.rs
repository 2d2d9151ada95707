//! The folder that holds the runs of one call.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde_json::{Value, json};

use super::driver::ensure_runs_fit;
use super::{Run, Settings};
use crate::error::ensure;
use crate::store::{At, Lock, damaged, ensure_same, header, parse_header, replace};
use crate::{Result, Stop};

const FORMAT: &str = "nrmc checkpoint";
const MANIFEST: &str = "checkpoint.json";
const LOCK: &str = "checkpoint.lock";
const TEMPORARY: &str = "checkpoint.tmp";
/// The bytes of one observable, over all points of a call, that are returned in memory. More are mapped.
const MEMORY: f64 = 128e6;

/// A claim on the folder [`Settings::checkpoint`]. While it lives, no other call can use that folder.
///
/// [`sample`](super::sample) and [`scan`](super::scan) make one. Callers of [`drive`](super::drive) do so
/// themselves.
#[derive(Debug)]
pub struct Checkpoint {
    _lock: Option<Lock>,
}

impl Checkpoint {
    /// Ties fresh runs to the folder, which is made if its parent exists. They will resume from what it holds,
    /// with its seed if `settings` has none. Without a folder in `settings`, this only checks that they fit in
    /// memory.
    ///
    /// # Errors
    /// If the runs do not fit in memory, or the folder cannot be written, is in use, is damaged, or is of other
    /// runs or a newer version. It is then unchanged.
    pub fn claim(runs: &mut [Run], settings: &Settings, stop: &Stop) -> Result<Self> {
        let Some(folder) = shelve(runs, settings, runs.len())? else { return Ok(Self { _lock: None }) };
        match fs::create_dir(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => ensure_ours(folder)?,
            outcome => outcome.at(folder)?,
        }
        let (lock, path, temporary) =
            (Lock::take(folder, LOCK)?, folder.join(MANIFEST), folder.join(TEMPORARY));
        if path.exists() {
            resume(runs, settings, folder, stop)?;
            // Finds out now whether a save can succeed.
            fs::write(&temporary, FORMAT).and_then(|()| fs::remove_file(&temporary)).at(folder)?;
        } else if let Some(first) = runs.first() {
            let text = format!("{:#}\n", header(FORMAT, &manifest(first, settings)));
            replace(&path, &temporary, |temporary| fs::write(temporary, text).at(folder))?;
        }
        Ok(Self { _lock: Some(lock) })
    }

    /// As [`Checkpoint::claim`], for a worker that runs some of the `points` of a scan that another process
    /// has claimed.
    ///
    /// # Errors
    /// As for `claim`, and if this process does not see the folder.
    #[cfg(feature = "python")]
    pub(crate) fn join(runs: &mut [Run], settings: &Settings, points: usize, stop: &Stop) -> Result<Self> {
        if let Some(folder) = shelve(runs, settings, points)? {
            ensure!(
                folder.join(MANIFEST).exists(),
                "a worker does not see the checkpoint {}: it must be on a shared file system",
                folder.display()
            );
            resume(runs, settings, folder, stop)?;
        }
        Ok(Self { _lock: None })
    }
}

fn shelve<'a>(runs: &mut [Run], settings: &'a Settings, points: usize) -> Result<Option<&'a Path>> {
    let folder = settings.checkpoint.as_deref();
    if let Some(folder) = folder {
        let (folder, mut keys) = (std::path::absolute(folder).at(folder)?, std::collections::HashSet::new());
        for run in &mut *runs {
            ensure!(
                keys.insert(run.plan.key.clone()),
                "two points of the scan have the key {}",
                run.plan.key
            );
            run.shelve(&folder, MEMORY / points as f64);
        }
    }
    ensure_runs_fit(runs, settings.threads).map(|()| folder)
}

/// Refuses a path that holds something else.
fn ensure_ours(folder: &Path) -> Result<()> {
    let refusal = "is not a checkpoint, or has lost its checkpoint.json. Give a new path or an empty folder";
    ensure!(folder.is_dir(), "the file {} {refusal}", folder.display());
    let mut names = fs::read_dir(folder).at(folder)?.flatten().map(|entry| entry.file_name());
    ensure!(
        names.all(|name| name == LOCK || name == TEMPORARY) || folder.join(MANIFEST).exists(),
        "the folder {} {refusal}",
        folder.display()
    );
    Ok(())
}

/// What all runs in a folder share.
fn manifest(run: &Run, settings: &Settings) -> Value {
    json!({
        "call": if run.plan.key.is_empty() { "sample" } else { "scan" },
        "seed": run.plan.seed,
        "replicas": settings.replicas,
        "warmup": settings.warmup,
        "interval": settings.interval,
    })
}

fn resume(runs: &mut [Run], settings: &Settings, folder: &Path, stop: &Stop) -> Result<()> {
    let path = folder.join(MANIFEST);
    let stored = parse_header(&fs::read(&path).at(&path)?, FORMAT, &path)?;
    let seed = stored["seed"].as_u64().ok_or_else(|| damaged(&path, "it has no seed"))?;
    for run in runs {
        stop.check()?;
        run.plan.seed = settings.seed.unwrap_or(seed);
        ensure_same(&stored, &manifest(run, settings), &path)?;
        run.shelf.as_ref().map_or(Ok(()), |shelf| shelf.verify(&run.plan, stop))?;
    }
    Ok(())
}
