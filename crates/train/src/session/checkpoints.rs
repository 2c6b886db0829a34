//! The checkpoints of a session, and finding the latest again.

use std::fs;
use std::path::{Path, PathBuf};

use cinetik_core::{Dictionary, Result};
use cinetik_io::Source;

use super::Every;
use crate::Trainer;
use crate::trainer::checkpoint::{Files, with_suffix};

const SOURCE: &str = "TrainingMinibatchSource";

/// Where and when a session saves the trainer and its place in the data.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    path: PathBuf,
    pub(super) every: Option<Every>,
    keep_all: bool,
    resume: bool,
}

impl Checkpoints {
    /// Saves at `path`, and resumes from there if an earlier run has. With `None` for `every` it only resumes.
    pub fn new(path: impl Into<PathBuf>, every: impl Into<Option<Every>>) -> Self {
        Self { path: path.into(), every: every.into(), keep_all: false, resume: true }
    }

    /// Whether each checkpoint has its number after the path. The bare path then gets the last one too.
    pub fn keep_all(self, keep_all: bool) -> Self {
        Self { keep_all, ..self }
    }

    /// Whether to go on from a checkpoint that is already there.
    pub fn resume(self, resume: bool) -> Self {
        Self { resume, ..self }
    }

    fn numbered(&self, number: usize) -> PathBuf {
        with_suffix(&self.path, &number.to_string())
    }

    pub(super) fn save(&self, number: usize, trainer: &Trainer, source: &dyn Source) -> Result<()> {
        save(&if self.keep_all { self.numbered(number) } else { self.path.clone() }, trainer, source)
    }

    pub(super) fn finish(&self, trainer: &Trainer, source: &dyn Source) -> Result<()> {
        if self.keep_all { save(&self.path, trainer, source) } else { Ok(()) }
    }

    /// Takes `trainer` and `source` to the latest checkpoint, if there is one to resume from.
    pub fn restore(&self, trainer: &Trainer, source: &mut dyn Source) -> Result<()> {
        let Some(path) = self.latest().filter(|_| self.resume) else { return Ok(()) };
        trainer.restore_checkpoint_with(&path, |external| source.restore(external.required(SOURCE)?)).map(drop)
    }

    /// The bare path, or else the highest number after it.
    fn latest(&self) -> Option<PathBuf> {
        if Files::of(&self.path).exist() {
            return Some(self.path.clone());
        }
        let path = std::path::absolute(&self.path).ok()?;
        let (prefix, entries) = (path.file_name()?.to_str()?, fs::read_dir(path.parent()?).ok()?);
        let number =
            |entry: fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.split('.').next()?.parse().ok();
        let whole = entries.flatten().filter_map(number).filter(|&number| Files::of(&self.numbered(number)).exist());
        whole.max().map(|number| self.numbered(number))
    }
}

fn save(path: &Path, trainer: &Trainer, source: &dyn Source) -> Result<()> {
    trainer.save_checkpoint(path, Dictionary::new().with(SOURCE, source.checkpoint()?))
}
