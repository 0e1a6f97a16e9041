//! The saved tasks of the jobs with one output.
//!
//! ```text
//! manifest.json   the last job that saved any
//! map-KEY/        a saved task, which a rename has made whole
//! reduce-KEY/
//! failed          on a tracker: the job is known to have failed
//! ```

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use howdah_fs::Location;
use howdah_job::{Progress, TaskKind};
use howdah_task::FinishedTask;

use super::{Key, Manifest};
use crate::kept::{Kept, size};
use crate::scratch::remove_tree;

const MANIFEST: &str = "manifest.json";
const FAILED: &str = "failed";

/// One entry of a [`Kept`] folder.
#[derive(Clone, Debug)]
pub struct Shelf {
    kept: Kept,
    name: String,
}

impl Shelf {
    /// For the jobs that write to `output`.
    pub fn of_output(kept: Kept, output: &Location) -> Self {
        Self::new(kept, Key::of(output))
    }

    /// For the jobs whose manifests give this key for their output.
    pub fn new(kept: Kept, output: Key) -> Self {
        Self { kept, name: format!("tasks-{output}") }
    }

    /// What the last job to save here was made of.
    pub fn manifest(&self) -> Option<Manifest> {
        serde_json::from_slice(&fs::read(self.folder().join(MANIFEST)).ok()?).ok()
    }

    /// The folder of a task that is saved.
    pub fn find(&self, kind: TaskKind, key: Key) -> Option<PathBuf> {
        Some(self.folder().join(entry_name(kind, key))).filter(|folder| folder.exists())
    }

    /// How many of a job's maps are saved, and how many of its reduces.
    pub fn count(&self, manifest: &Manifest) -> [usize; 2] {
        [TaskKind::Map, TaskKind::Reduce]
            .map(|kind| manifest.keys(kind).filter_map(|key| self.find(kind, key)).count())
    }

    /// Whether any job has saved here.
    pub fn exists(&self) -> bool {
        self.folder().exists()
    }

    /// Removes it all.
    pub fn discard(&self) {
        // What stays goes when it is old.
        let _ = remove_tree(&self.folder());
    }

    /// Notes that the last job has failed, if anything is saved.
    pub fn mark_failed(&self) {
        // Without the mark it is only dropped sooner.
        let _ = fs::write(self.folder().join(FAILED), "");
    }

    /// For a tracker that has lost its jobs: those that it did not see fail go on without it.
    pub fn discard_unmarked(kept: &Kept) {
        kept.retain(|shelf| shelf.join(FAILED).exists());
    }

    /// Makes it this job's, drops what that cannot use, and gives the size of the rest.
    pub(super) fn take_over(&self, manifest: &Manifest) -> Result<u64> {
        let folder = self.kept.create(&self.name).with_context(|| self.unwritable())?;
        let names = |kind| manifest.keys(kind).map(move |key| entry_name(kind, key).into());
        let wanted: HashSet<OsString> =
            names(TaskKind::Map).chain(names(TaskKind::Reduce)).collect();
        // Other trackers may be saving this job's tasks in the same folder.
        let own_drafts = draft_prefix(manifest);
        self.remove_where(|name| {
            !wanted.contains(name)
                && name != MANIFEST
                && !name.to_string_lossy().starts_with(&own_drafts)
        })?;
        let draft = tempfile::NamedTempFile::with_prefix_in(own_drafts, &folder);
        let draft = draft.with_context(|| self.unwritable())?;
        fs::write(&draft, serde_json::to_vec(manifest)?).with_context(|| self.unwritable())?;
        draft.persist(folder.join(MANIFEST))?;
        Ok(size(&folder))
    }

    /// They were made from map output that is about to be replaced.
    pub(super) fn forget_reduces(&self) -> Result<()> {
        self.remove_where(|name| name.to_string_lossy().starts_with("reduce-"))
    }

    pub(super) fn make_room(&self, wanted: u64) -> u64 {
        self.kept.make_room(wanted, &self.folder())
    }

    pub(super) fn save(
        &self,
        manifest: &Manifest,
        (kind, key): (TaskKind, Key),
        task: FinishedTask,
        sync: bool,
        progress: &Progress,
    ) -> Result<()> {
        let draft = tempfile::TempDir::with_prefix_in(draft_prefix(manifest), self.folder());
        let draft = draft.with_context(|| self.unwritable())?;
        task.save(draft.path(), sync, progress)?;
        let place = self.folder().join(entry_name(kind, key));
        remove_tree(&place)
            .and_then(|()| fs::rename(&draft, place))
            .with_context(|| self.unwritable())
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.kept.entry(&self.name)
    }

    fn remove_where(&self, is_unwanted: impl Fn(&OsString) -> bool) -> Result<()> {
        for entry in
            fs::read_dir(self.folder())?.flatten().filter(|it| is_unwanted(&it.file_name()))
        {
            remove_tree(&entry.path()).or_else(|_| fs::remove_file(entry.path()))?;
        }
        Ok(())
    }

    fn unwritable(&self) -> String {
        format!("cannot write to {}", self.folder().display())
    }
}

fn entry_name(kind: TaskKind, key: Key) -> String {
    format!("{kind}-{key}")
}

fn draft_prefix(manifest: &Manifest) -> String {
    format!(".{}-", manifest.job)
}
