//! Builds a job's output beside its place, and publishes it in one step.
//!
//! ```text
//! .howdah-JOB-CHECKSUM/attempt_…/   an attempt writes here,
//!                      task_…/      renames it to this when it wins,
//!                      gathered/    and the job moves all tasks' files here
//! OUTPUT/                           and renames that to this.
//! ```
//!
//! A crash may cut any step short. What is in the hidden folder tells a repeat where to go on.

mod gathered;
mod publish;
#[cfg(test)]
mod tests;

use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use howdah_fs::{FileKind, FileSystem, FileSystems, Location, Status};
use howdah_job::{AttemptId, JobId, Settings, UsageError};

use crate::SideFile;

/// Setup makes this folder, so once it is gone the output has been published.
const GATHERED: &str = "gathered";
/// A mark of how many folders above the output setup had to make.
const MADE_PARENTS: &str = "made-parents-";
/// A mark that tasks must wait for the disk when they commit.
const RESUMABLE: &str = "resumable";

/// Gives a job all of its output or none. Clones share it.
#[derive(Clone)]
pub struct Committer {
    file_systems: FileSystems,
    output: Location,
    staging: Location,
    success_marker: bool,
    sync: bool,
    overwrite: bool,
    /// How many folders above the output setup had to make, if it ran in this process.
    made_parents: Arc<OnceLock<usize>>,
}

impl Committer {
    /// Works out where the job's output goes, without touching it.
    pub fn new(settings: &Settings, file_systems: &FileSystems, job: JobId) -> Result<Self> {
        let missing = || UsageError("the job has no output folder".into());
        let output = Location::parse(settings.output.dir.as_ref().ok_or_else(missing)?)?;
        let parent = output.parent().with_context(|| already_exists(&output))?;
        // Two clients may make up the same id. The output's name itself may be too long to add.
        let checksum = crc32fast::hash(output.name().as_bytes());
        Ok(Self {
            file_systems: file_systems.clone(),
            staging: parent.join(format!(".howdah-{job}-{checksum:08x}")),
            output,
            success_marker: settings.output.success_marker,
            sync: settings.output.sync,
            overwrite: settings.output.overwrite,
            made_parents: Arc::default(),
        })
    }

    /// The output folder.
    pub fn output(&self) -> &Location {
        &self.output
    }

    /// The hidden folder in which the output is built. Its name holds the job id.
    pub fn staging(&self) -> &Location {
        &self.staging
    }

    /// Refuses an output that exists, even an empty folder, unless it is to be overwritten.
    pub fn check_output(&self) -> Result<()> {
        let is_free = self.file_system()?.status(&self.output)?.is_none();
        ensure!(is_free || self.overwrite, already_exists(&self.output));
        Ok(())
    }

    /// Makes the staging folder, and the missing folders above the output.
    pub fn setup_job(&self) -> Result<()> {
        let file_system = self.file_system()?;
        let mut missing = 0;
        for parent in self.parents() {
            match file_system.status(&parent)? {
                None => missing += 1,
                Some(found) if found.kind == FileKind::Folder => break,
                Some(_) => bail!("cannot write to {}: {parent} is not a folder", self.output),
            }
        }
        let failed = || format!("cannot write to {}", self.output);
        if missing > 0 {
            self.made_parents.get_or_init(|| missing);
            let mark = self.staging.join(format!("{MADE_PARENTS}{missing}"));
            file_system.mkdirs(&mark).with_context(failed)?;
        }
        file_system.mkdirs(&self.staging.join(GATHERED)).with_context(failed)
    }

    /// Follows setup, for a job that goes on after its machines lose power. Each task's commit then
    /// waits for the disk, or a task could be remembered as done when its files are gone.
    pub fn make_resumable(&self) -> Result<()> {
        let file_system = self.file_system()?;
        if self.sync {
            file_system.mkdirs(&self.staging.join(RESUMABLE))?;
            file_system.sync(&self.staging)?;
            self.sync_parents(file_system);
        }
        Ok(())
    }

    pub(crate) fn make_attempt_dir(&self, attempt: AttemptId) -> Result<Location> {
        let folder = self.attempt_dir(attempt);
        // Making its parents too would let a late attempt bring back an aborted job's staging.
        self.file_system()?.mkdir(&folder)?;
        Ok(folder)
    }

    /// Makes an attempt's files its task's. If an earlier attempt did that, its files stand.
    pub fn commit_task(&self, attempt: AttemptId) -> Result<()> {
        self.commit_task_on(self.file_system()?, attempt)
    }

    /// Removes an attempt's files.
    pub fn abort_task(&self, attempt: AttemptId) -> Result<()> {
        self.file_system()?.remove(&self.attempt_dir(attempt))
    }

    /// Publishes the committed tasks' files and the published `side_files` as the output folder.
    /// After an error, call [`abort_job`](Self::abort_job).
    pub fn commit_job(&self, side_files: &[SideFile]) -> Result<()> {
        self.publish_job(side_files)?;
        // The output is whole and in its place, so nothing from here on may fail the job.
        let _ = self.clean_up_job();
        Ok(())
    }

    /// The first half of [`commit_job`](Self::commit_job). It can be repeated after a crash, until
    /// the second half has removed the evidence; so note its success between the two.
    pub fn publish_job(&self, side_files: &[SideFile]) -> Result<()> {
        self.publish_on(self.file_system()?, side_files)
    }

    /// The second half of [`commit_job`](Self::commit_job): removes the staging folder, and with
    /// it the output that was replaced. It can be repeated.
    pub fn clean_up_job(&self) -> Result<()> {
        self.clean_up_on(self.file_system()?)
    }

    /// Removes all that the job has written, and the folders that setup made. It can be repeated.
    pub fn abort_job(&self) -> Result<()> {
        self.abort_on(self.file_system()?)
    }

    fn commit_task_on(&self, file_system: &dyn FileSystem, attempt: AttemptId) -> Result<()> {
        let attempt_dir = self.attempt_dir(attempt);
        let task_dir = self.staging.join(attempt.task.to_string());
        let must_last = self.sync && file_system.status(&self.staging.join(RESUMABLE))?.is_some();
        if must_last && let Some(folder) = file_system.status(&attempt_dir)? {
            sync_tree(file_system, &folder)?;
        }
        match file_system.publish(&attempt_dir, &task_dir) {
            Err(_) if file_system.status(&task_dir)?.is_some() => file_system.remove(&attempt_dir),
            moved => moved,
        }?;
        if must_last { file_system.sync(&self.staging) } else { Ok(()) }
    }

    fn clean_up_on(&self, file_system: &dyn FileSystem) -> Result<()> {
        // A replaced output must not outlast the mark which tells it from the new one.
        file_system.remove(&self.staging.join(GATHERED))?;
        file_system.remove(&self.staging)
    }

    fn abort_on(&self, file_system: &dyn FileSystem) -> Result<()> {
        let made_parents = self.made_parents(file_system);
        file_system.remove(&self.staging)?;
        for parent in self.parents().take(made_parents) {
            // A folder that someone else has come to use stays.
            let _ = file_system.remove_empty(&parent);
        }
        Ok(())
    }

    /// The folders above the output, the deepest first.
    fn parents(&self) -> impl Iterator<Item = Location> {
        successors(self.output.parent(), Location::parent)
    }

    /// A folder that can be written but not read cannot be synced, and that may not fail a job.
    fn sync_parents(&self, file_system: &dyn FileSystem) {
        for parent in self.parents().take(self.made_parents(file_system) + 1) {
            let _ = file_system.sync(&parent);
        }
    }

    fn made_parents(&self, file_system: &dyn FileSystem) -> usize {
        let marked = || Some(self.read_mark(file_system, MADE_PARENTS).ok()?? as usize);
        self.made_parents.get().copied().or_else(marked).unwrap_or(0)
    }

    /// The number in a mark. A mark is an empty folder, since one call makes that whole.
    fn read_mark(&self, file_system: &dyn FileSystem, prefix: &str) -> Result<Option<u64>> {
        let number = |entry: &Location| entry.name().to_str()?.strip_prefix(prefix)?.parse().ok();
        let marks = file_system.list(&self.staging, &|entry| number(entry).is_some())?;
        Ok(marks.first().and_then(|mark| number(&mark.location)))
    }

    fn attempt_dir(&self, attempt: AttemptId) -> Location {
        self.staging.join(attempt.to_string())
    }

    fn file_system(&self) -> Result<&dyn FileSystem> {
        self.file_systems.get(&self.output)
    }
}

fn sync_tree(file_system: &dyn FileSystem, top: &Status) -> Result<()> {
    match top.kind {
        _ if top.is_link => return Ok(()),
        FileKind::Other(_) => return Ok(()),
        FileKind::File => {}
        FileKind::Folder => {
            let entries = file_system.list(&top.location, &|_| true)?;
            entries.iter().try_for_each(|entry| sync_tree(file_system, entry))?;
        }
    }
    file_system.sync(&top.location)
}

fn already_exists(output: &Location) -> String {
    let uri = output.uri();
    format!("Output directory {} already exists; name another, or add --overwrite", uri.display())
}
