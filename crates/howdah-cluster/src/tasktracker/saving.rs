//! A tracker's part in `--resume`: it keeps the maps that it has finished, if their job fails.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use howdah_job::{Progress, Settings, TaskId, TaskKind};
use howdah_runtime::kept::Kept;
use howdah_runtime::resume::{Keeper, Manifest, Shelf};
use howdah_task::FinishedTask;

use super::Machine;

pub(super) struct Saving {
    manifest: Arc<Manifest>,
    keeper: Keeper,
    is_resumed: bool,
}

impl Saving {
    /// `None` if the job keeps nothing, or nothing here will outlast it.
    pub fn start(manifest: Manifest, settings: &Settings, machine: &Machine) -> Option<Self> {
        let own = (!machine.is_launched).then(|| machine.work.kept());
        let kept =
            Kept::named_by(&settings.resume).or(own).filter(|_| settings.resume.max_bytes > 0)?;
        kept.expire();
        // The JobTracker removes a failed job's parts without waiting for any tracker.
        let after = if settings.reduces == 0 { Duration::ZERO } else { settings.resume.save_after };
        let (shelf, manifest) = (Shelf::new(kept, manifest.output), Arc::new(manifest));
        let for_keeper = manifest.clone();
        let keeper =
            Keeper::start(shelf, settings, after, Progress::default(), move || Ok(for_keeper));
        Some(Self { manifest, keeper, is_resumed: settings.resume.is_wanted })
    }

    /// The folder of a map's saved result.
    pub fn find(&self, task: TaskId) -> Option<PathBuf> {
        let is_wanted = self.is_resumed && task.kind == TaskKind::Map;
        let key = self.manifest.key(task.kind, task.index).filter(|_| is_wanted)?;
        self.keeper.shelf().find(task.kind, key)
    }

    pub fn add(&self, id: TaskId, task: FinishedTask) {
        self.keeper.add(id, task);
    }

    pub fn conclude(&self, has_failed: bool) {
        if has_failed {
            self.keeper.flush();
            self.keeper.shelf().mark_failed();
        } else {
            self.keeper.stop();
            self.keeper.shelf().discard();
        }
    }
}
