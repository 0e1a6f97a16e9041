//! How a TaskTracker gets a job's code, and how that code is run.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use howdah_format::Split;
use howdah_job::{Cancelled, JobId, Progress, TaskMemory};
use howdah_scheduler::{Launch, Work};
use howdah_sort::MapOutput;
use howdah_task::{
    JobContext, Program, ShuffleSource, SortResources, TaskContext, run_map, run_reduce,
};

/// Brings jobs to a tracker.
pub(crate) trait Localizer: Send + Sync {
    /// Gets a job ready to run here. It is called again only if it failed.
    fn localize(&self, job: JobId) -> Result<Arc<dyn Runner>>;
}

/// Runs the attempts of one job.
pub(crate) trait Runner: Send + Sync {
    /// Runs an attempt to its end, with its output committed or discarded. A map whose job has
    /// reducers returns their input.
    fn run(&self, launch: Launch, slot: SlotServices<'_>) -> Result<Option<MapOutput>>;
}

/// What a slot lends to an attempt.
pub(crate) struct SlotServices<'a> {
    pub memory: TaskMemory,
    pub sort: &'a SortResources,
    pub progress: &'a Progress,
    /// A reduce's partition of the map output.
    pub shuffle: &'a mut dyn ShuffleSource,
    /// Asks the JobTracker for the right to commit, and waits for the answer.
    pub await_commit: &'a dyn Fn() -> Result<(), Cancelled>,
}

/// Runs a job's code on the slot's own thread.
pub(crate) struct ThreadRunner {
    pub program: Arc<dyn Program>,
    pub job: Arc<JobContext>,
    /// In input order.
    pub splits: Arc<[Split]>,
}

/// On one machine the job's setup step localizes it, since sampling needs its files by then.
impl Localizer for OnceLock<Arc<ThreadRunner>> {
    fn localize(&self, job: JobId) -> Result<Arc<dyn Runner>> {
        Ok(self.get().with_context(|| format!("{job} is not set up"))?.clone())
    }
}

impl Runner for ThreadRunner {
    fn run(&self, launch: Launch, slot: SlotServices<'_>) -> Result<Option<MapOutput>> {
        let Self { program, job, splits } = self;
        let split = match launch.work {
            Work::Map { input_order } => Some(splits[input_order as usize].clone()),
            Work::Reduce => None,
        };
        let progress = slot.progress.clone();
        let task = TaskContext::new(job.clone(), launch.attempt, split, slot.memory, progress);
        let ran = match launch.work {
            Work::Map { .. } => run_map(program, &task, slot.sort)
                .map(|output| (job.settings.reduces > 0).then_some(output)),
            Work::Reduce => {
                run_reduce(program, &task, slot.sort, splits.len(), slot.shuffle).map(|()| None)
            }
        };
        if !task.needs_commit() {
            return ran;
        }
        let committed = ran.and_then(|output| {
            (slot.await_commit)()?;
            job.committer.commit_task(launch.attempt)?;
            Ok(output)
        });
        if committed.is_err() {
            // What stays is never published, and goes with the job's staging folder.
            let _ = job.committer.abort_task(launch.attempt);
        }
        committed
    }
}
