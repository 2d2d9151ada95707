//! One run's files in a checkpoint.

use std::fs::File;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::plan::Plan;
use super::replica::{Cursor, Replica};
use super::sink::{DrawFile, Tape};
use super::warmup::Leg;
use crate::store::{At, Document, Lock, damaged, ensure_same, replace};
use crate::{Result, Stop};

const FORMAT: &str = "nrmc run";

/// A run's saved state: its legs, and each replica's cursor and tapes. The chains stay encoded.
pub(super) struct Saved {
    pub legs: Vec<Leg>,
    pub replicas: Vec<(Cursor, Vec<Tape>)>,
    document: Document,
}

impl Saved {
    /// `None` if the replica had not been built.
    pub fn chain(&self, replica: usize) -> Option<Vec<u8>> {
        Some(self.document.section(1 + replica)).filter(|state| !state.is_empty()).map(<[u8]>::to_vec)
    }
}

pub(super) struct Shelf {
    folder: PathBuf,
    /// What the names of its files begin with.
    stem: String,
    pub files: Vec<DrawFile>,
}

impl Shelf {
    /// Touches no file. Columns of more than `memory` bytes will be mapped.
    pub fn new(folder: &Path, plan: &Plan, memory: f64) -> Self {
        let digest = Sha256::digest(&plan.key);
        let stem = match plan.key.as_str() {
            "" => "run".to_owned(),
            _ => format!("{:016x}", u64::from_be_bytes(std::array::from_fn(|k| digest[k]))),
        };
        let files = plan.columns.iter().enumerate().map(|(k, column)| {
            let (path, width) = (folder.join(format!("{stem}.{k}.draws")), column.measurement.layout.width());
            DrawFile::new(path, plan.replicas, width, plan.bytes(column) > memory)
        });
        Self { folder: folder.to_owned(), files: files.collect(), stem }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.stem))
    }

    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.folder, &format!("{}.lock", self.stem))
    }

    /// The state, if one was saved. It is refused if it is damaged or of another run.
    pub fn load(&self, plan: &Plan) -> Result<Option<Saved>> {
        let path = self.path("state");
        if !path.try_exists().at(&path)? {
            let orphan = self.files.iter().find(|file| file.path.exists());
            return orphan
                .map_or(Ok(None), |file| Err(damaged(&file.path, "the state beside it is missing")));
        }
        let document = Document::read(&path, FORMAT)?;
        ensure_same(&document.header, &plan.identity(), &path)?;
        let (legs, replicas) = postcard::from_bytes(document.section(0))?;
        Ok(Some(Saved { legs, replicas, document }))
    }

    /// Checks all that a resumed run would rely on, and changes nothing.
    pub fn verify(&self, plan: &Plan, stop: &Stop) -> Result<()> {
        // A run that has a state may have a worker on it, left from a caller that died.
        let _lock = self.path("state").exists().then(|| self.lock()).transpose()?;
        let Some(saved) = self.load(plan)? else { return Ok(()) };
        self.files.iter().enumerate().try_for_each(|(k, file)| {
            file.verify(&saved.replicas.iter().map(|replica| &replica.1[k]).collect::<Vec<_>>(), stop)
        })
    }

    /// Whether the run is long enough to write to a file of draws.
    pub fn files_draws(&self, plan: &Plan) -> bool {
        let mut pairs = self.files.iter().zip(&plan.columns);
        pairs.any(|(file, column)| {
            file.mapped || plan.bytes(column) >= (8 * file.batch * plan.replicas) as f64
        })
    }

    /// The draws go to the disk first, so a state never counts one that is not there.
    pub fn save(&self, plan: &Plan, legs: &[Leg], replicas: &mut [&mut Replica]) -> Result<()> {
        for (k, file) in self.files.iter().enumerate() {
            for (index, replica) in replicas.iter_mut().enumerate() {
                if file.mapped || replica.tapes[k].held.len() >= file.batch {
                    file.append(index, &mut replica.tapes[k])?;
                }
            }
            file.sync()?;
        }
        let places: Vec<_> = replicas.iter().map(|replica| (&replica.cursor, &replica.tapes)).collect();
        let places = postcard::to_vec(&(legs, places))?;
        let chains = replicas.iter().map(|replica| replica.chain_state()).collect::<Result<Vec<_>>>()?;
        let sections: Vec<&[u8]> =
            std::iter::once(&places[..]).chain(chains.iter().map(AsRef::as_ref)).collect();
        let mut header = plan.identity();
        header["sweeps_done"] = replicas.iter().map(|replica| replica.cursor.sweeps).collect();
        let path = self.path("state");
        replace(&path, &self.path("tmp"), |temporary| {
            File::create(temporary)
                .and_then(|file| Document::write(file, FORMAT, &header, &sections))
                .at(&path)
        })
    }
}
