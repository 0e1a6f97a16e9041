//! What an attempt knows of its job and of itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use howdah_format::Split;
use howdah_fs::{FileSystems, Location};
use howdah_job::{AttemptId, Phase, Progress, Settings, TaskMemory};
use serde::{Deserialize, Serialize};

use crate::{Committer, Localized};

/// A small file that the client made for all of a job's tasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SideFile {
    /// The name that tasks ask for, and the file's name if it is published.
    pub name: String,
    /// The content.
    pub bytes: Arc<[u8]>,
    /// Whether it goes into the output folder with the parts.
    pub published: bool,
}

/// What the attempts of one job share on one tracker.
#[derive(Clone)]
pub struct JobContext {
    /// The job's settings.
    pub settings: Arc<Settings>,
    /// Where input and output lie.
    pub file_systems: FileSystems,
    /// The job's side files.
    pub side_files: Vec<SideFile>,
    /// Owns the place where output is staged.
    pub committer: Committer,
    /// The job's folder on this tracker, with its `-files` and `-archives`.
    pub localized: Localized,
}

/// One attempt. Clones share it, and the working folder goes with the last of them.
#[derive(Clone)]
pub struct TaskContext(Arc<Attempt>);

struct Attempt {
    job: Arc<JobContext>,
    id: AttemptId,
    split: Option<Split>,
    memory: TaskMemory,
    progress: Progress,
    work_dir: OnceLock<PathBuf>,
    output_dir: OnceLock<Location>,
    /// Held while a folder is made: a mapper and its combiner may ask at the same moment.
    making: Mutex<()>,
}

impl TaskContext {
    /// Describes an attempt, without a system call. A map has a split and a reduce has none.
    pub fn new(
        job: Arc<JobContext>,
        id: AttemptId,
        split: Option<Split>,
        memory: TaskMemory,
        progress: Progress,
    ) -> Self {
        let (work_dir, output_dir, making) = Default::default();
        Self(Arc::new(Attempt { job, id, split, memory, progress, work_dir, output_dir, making }))
    }

    /// The attempt's id.
    pub fn attempt(&self) -> AttemptId {
        self.0.id
    }

    /// The job's settings.
    pub fn settings(&self) -> &Settings {
        &self.0.job.settings
    }

    /// Where input and output lie.
    pub fn file_systems(&self) -> &FileSystems {
        &self.0.job.file_systems
    }

    /// The attempt's share of memory.
    pub fn memory(&self) -> TaskMemory {
        self.0.memory
    }

    /// The attempt's progress, status and counters.
    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    /// The split that a map reads.
    pub fn split(&self) -> Option<&Split> {
        self.0.split.as_ref()
    }

    /// The content of the job's side file called `name`.
    pub fn side_file(&self, name: &str) -> Option<&[u8]> {
        let file = self.0.job.side_files.iter().find(|file| file.name == name)?;
        Some(&file.bytes)
    }

    /// The attempt's own local folder, with links to `-files` and `-archives`. Made on first use.
    pub fn work_dir(&self) -> Result<&Path> {
        let make = || self.0.job.localized.make_work_dir(self.0.id);
        self.make_once(&self.0.work_dir, make).map(PathBuf::as_path)
    }

    /// The folder whose files join the job's output if this attempt wins. Made on first use.
    pub fn output_dir(&self) -> Result<&Location> {
        let make = || self.0.job.committer.make_attempt_dir(self.0.id);
        self.make_once(&self.0.output_dir, make).context("cannot make the attempt's output folder")
    }

    /// Whether the attempt has an output folder. Without one it needs no commit and no abort.
    pub fn needs_commit(&self) -> bool {
        self.0.output_dir.get().is_some()
    }

    pub(crate) fn job(&self) -> &JobContext {
        &self.0.job
    }

    pub(crate) fn enter(&self, phase: Phase, fraction: f32) {
        self.progress().notes().phase = phase;
        self.progress().set_fraction(fraction);
    }

    fn make_once<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'a T> {
        let _making = self.0.making.lock();
        if let Some(made) = cell.get() {
            return Ok(made);
        }
        let made = make()?;
        Ok(cell.get_or_init(|| made))
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let Some(work_dir) = self.work_dir.get() {
            // What stays behind goes with the job's folder.
            let _ = fs::remove_dir_all(work_dir);
        }
    }
}
