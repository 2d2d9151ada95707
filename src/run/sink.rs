//! Where a replica's draws go: into memory, and from there in batches into a checkpoint's files.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::job::lock;
use super::trace::Values;
use crate::store::{At, damaged};
use crate::{Error, Result, Stop};

const _: () = assert!(cfg!(target_endian = "little"), "files hold numbers as they are in memory");

/// One replica's draws of one observable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tape {
    /// The draws that are in the file, and the CRC-32 of their bytes.
    pub filed: u64,
    checksum: u32,
    /// The values of the later ones.
    pub held: Vec<f64>,
}

impl Tape {
    /// Appends a draw. After an error it is as if this had not been called.
    pub fn push(&mut self, values: &[f64], file: Option<(&DrawFile, usize)>) -> Result<()> {
        if let Some((file, replica)) = file
            && self.held.len() >= file.batch
        {
            file.append(replica, self)?;
        }
        self.held.try_reserve(values.len()).map_err(|_| out_of_memory())?;
        self.held.extend_from_slice(values);
        Ok(())
    }
}

fn out_of_memory() -> Error {
    Error::TooLarge("the trace has filled the memory".to_owned())
}

/// The first `length` values of each tape, one tape after the other.
pub(super) fn join(tapes: Vec<Tape>, length: usize) -> Result<Values> {
    let (total, mut tapes) = (length * tapes.len(), tapes.into_iter());
    let mut values = tapes.next().unwrap_or_default().held;
    values.truncate(length);
    values.try_reserve_exact(total - length).map_err(|_| out_of_memory())?;
    for tape in tapes {
        values.extend_from_slice(&tape.held[..length]);
    }
    Ok(Values::Memory(values))
}

/// The file of one observable, in the order (draw, replica, entry), so that a longer run only adds to it.
///
/// The saved state says how much of it counts. What lies beyond is from after the last save, and is written again.
pub(super) struct DrawFile {
    pub path: PathBuf,
    replicas: usize,
    /// Values in a draw.
    width: usize,
    /// The values that a tape holds before they are filed.
    pub batch: usize,
    /// Whether the trace is too large for memory, and maps this file.
    pub mapped: bool,
    /// Whether there are writes that may not have reached the disk. It is locked while writing.
    unsynced: Mutex<bool>,
}

impl DrawFile {
    pub fn new(path: PathBuf, replicas: usize, width: usize, mapped: bool) -> Self {
        let batch = ((1 << 20) / replicas).min(1 << 14);
        Self { path, replicas, width, batch, mapped, unsynced: false.into() }
    }

    /// Moves a tape's held draws to the file.
    pub fn append(&self, replica: usize, tape: &mut Tape) -> Result<()> {
        if tape.held.is_empty() {
            return Ok(());
        }
        let (bytes, mut unsynced): (&[u8], _) = (bytemuck::cast_slice(&tape.held), lock(&self.unsynced));
        *unsynced = true;
        self.write(replica, tape.filed, bytes).at(&self.path)?;
        tape.checksum = extend_checksum(tape.checksum, bytes);
        tape.filed += (tape.held.len() / self.width) as u64;
        tape.held.clear();
        Ok(())
    }

    fn write(&self, replica: usize, first: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(&self.path)?;
        let (size, row) = (8 * self.width, 8 * self.width * self.replicas);
        let start = first * row as u64 + (replica * size) as u64;
        if row >= 4096 {
            return bytes.chunks(size).zip(0..).try_for_each(|(draw, k)| {
                file.seek(SeekFrom::Start(start + k * row as u64))?;
                file.write_all(draw)
            });
        }
        // Too short for a call each. The other replicas' draws between them are written back as they were.
        let (span, mut rows) = ((bytes.len() / size - 1) * row + size, Vec::new());
        file.seek(SeekFrom::Start(start))?;
        (&file).take(span as u64).read_to_end(&mut rows)?;
        rows.resize(span, 0);
        for (row, draw) in rows.chunks_mut(row).zip(bytes.chunks(size)) {
            row[..size].copy_from_slice(draw);
        }
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&rows)
    }

    /// Waits until all that was appended is on the disk.
    pub fn sync(&self) -> Result<()> {
        let mut unsynced = lock(&self.unsynced);
        if *unsynced {
            File::options().write(true).open(&self.path).and_then(|file| file.sync_data()).at(&self.path)?;
            *unsynced = false;
        }
        Ok(())
    }

    /// Shows `visit` the replica and the values of each filed draw below `limit`, in the order of the file.
    fn read(
        &self,
        tapes: &[&Tape],
        limit: u64,
        mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let rows = tapes.iter().map(|tape| tape.filed).max().unwrap_or(0).min(limit);
        if rows == 0 {
            return Ok(());
        }
        let lost = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => {
                damaged(&self.path, "draws are missing")
            }
            _ => Error::Io { path: self.path.clone(), source: error },
        };
        let mut file = io::BufReader::with_capacity(1 << 18, File::open(&self.path).map_err(lost)?);
        let mut draw = vec![0.0; self.width];
        for row in 0..rows {
            for (replica, tape) in tapes.iter().enumerate() {
                if row < tape.filed {
                    file.read_exact(bytemuck::cast_slice_mut(&mut draw)).map_err(lost)?;
                    visit(replica, &draw)?;
                } else {
                    file.seek_relative(8 * self.width as i64).map_err(lost)?;
                }
            }
        }
        Ok(())
    }

    /// Checks the file against the checksums of all replicas' tapes.
    pub fn verify(&self, tapes: &[&Tape], stop: &Stop) -> Result<()> {
        let mut checksums = vec![(0, Vec::new()); tapes.len()];
        self.read(tapes, u64::MAX, |replica, draw| {
            // In batches: the checksum is slow on a few bytes at a time.
            let (checksum, batch) = &mut checksums[replica];
            batch.extend_from_slice(draw);
            if batch.len() < self.batch {
                return Ok(());
            }
            *checksum = extend_checksum(*checksum, bytemuck::cast_slice(batch));
            batch.clear();
            stop.check()
        })?;
        let found =
            checksums.iter().map(|(checksum, rest)| extend_checksum(*checksum, bytemuck::cast_slice(rest)));
        if found.eq(tapes.iter().map(|tape| tape.checksum)) {
            return Ok(());
        }
        Err(damaged(&self.path, "the checksum of its draws is wrong"))
    }

    /// The first `draws` draws of all replicas. If the file is mapped, they must all be filed.
    #[allow(unsafe_code)]
    pub fn collect(&self, tapes: &[Tape], draws: usize) -> Result<Values> {
        if self.mapped && draws > 0 {
            let file = File::open(&self.path).at(&self.path)?;
            // SAFETY: this library never shortens the file, nor changes a draw that is in it.
            let map =
                unsafe { memmap2::MmapOptions::new().len(8 * draws * self.replicas * self.width).map(&file) };
            return Ok(Values::Mapped(Arc::new(map.at(&self.path)?)));
        }
        let length = draws * self.width;
        let (mut values, mut filled) = (vec![0.0; length * tapes.len()], vec![0; tapes.len()]);
        let mut append = |replica: usize, more: &[f64]| {
            let count = more.len().min(length - filled[replica]);
            values[replica * length + filled[replica]..][..count].copy_from_slice(&more[..count]);
            filled[replica] += count;
            Ok(())
        };
        self.read(&tapes.iter().collect::<Vec<_>>(), draws as u64, &mut append)?;
        tapes.iter().enumerate().try_for_each(|(replica, tape)| append(replica, &tape.held))?;
        Ok(Values::Memory(values))
    }
}

fn extend_checksum(checksum: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(bytes);
    hasher.finalize()
}
