//! Replacing and locking files.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use crate::{Error, Result};

/// Names the path in an error of the operating system.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source })
    }
}

/// Has `write` fill the file `temporary`, and renames that to `path` once it is on the disk. Whatever happens,
/// `path` holds either what it held before or all of the new contents.
pub fn replace(path: &Path, temporary: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let commit = |()| {
        File::options().write(true).open(temporary).and_then(|file| file.sync_all()).at(path)?;
        fs::rename(temporary, path).at(path)
    };
    File::create(temporary).at(path)?;
    write(temporary).and_then(commit).inspect_err(|_| drop(fs::remove_file(temporary)))?;
    // This makes the rename itself last. Some platforms and file systems cannot sync a folder.
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    drop(File::open(folder).and_then(|folder| folder.sync_all()));
    Ok(())
}

/// [`replace`] for a path that the user chose: it may be a link, have its own permissions, or be written by
/// several processes at once.
pub fn replace_beside(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let old = fs::metadata(&target).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file")).at(path);
    }
    let temporary = target.with_file_name(format!(".nrmc-{:016x}.tmp", crate::engine::fresh_seed()?));
    replace(&target, &temporary, |temporary| {
        old.map_or(Ok(()), |old| fs::set_permissions(temporary, old.permissions())).at(path)?;
        write(temporary)
    })
}

/// An exclusive lock on a file. The operating system lifts it when the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Locks the file `name` in the checkpoint `folder`.
    pub fn take(folder: &Path, name: &str) -> Result<Self> {
        let file =
            File::options().write(true).create(true).truncate(false).open(folder.join(name)).at(folder)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let cause = "the checkpoint is in use by another process or call";
                Err(io::Error::new(io::ErrorKind::WouldBlock, cause)).at(folder)
            }
            // Some cluster file systems are mounted without locks.
            Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => {
                Err(error).at(folder)
            }
            _ => Ok(Self(file)),
        }
    }
}

impl Drop for Lock {
    /// Closing would not do: the children of a fork hold the same file open.
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}
