//! How a TaskTracker gets a job's code, and how that code is run.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use howdah_format::Split;
use howdah_job::{AttemptId, Cancelled, JobId, Progress, TaskMemory};
use howdah_scheduler::{Launch, Work};
use howdah_sort::MapOutput;
use howdah_task::{
    JobContext, Program, ShuffleSource, SortResources, TaskContext, run_map, run_reduce,
};

use crate::task_tracker::HeldJob;

/// Brings jobs to a tracker.
pub trait Localizer: Send + Sync {
    /// Gets a job ready to run here. It is called again only if it failed. `progress` is that
    /// of the attempt that needs the job first.
    fn localize(&self, job: JobId, progress: &Progress) -> Result<Arc<dyn Runner>>;
}

/// Runs the attempts of one job.
pub trait Runner: Send + Sync {
    /// Runs an attempt to its end, with its output committed or discarded. A map whose job has
    /// reducers returns their input.
    fn run(&self, launch: Launch, slot: SlotServices<'_>) -> Result<Option<MapOutput>>;
}

/// What a slot lends to an attempt.
pub struct SlotServices<'a> {
    /// What the attempt works with.
    pub means: Means<'a>,
    /// What the tracker knows of the job's finished maps.
    pub job: &'a HeldJob,
    /// Tells the JobTracker that a map's output could not be fetched, and whether it never can be.
    pub fetch_failed: &'a dyn Fn(AttemptId, bool),
}

/// What an attempt works with, in whichever process it runs.
pub struct Means<'a> {
    /// Its share of memory.
    pub memory: TaskMemory,
    /// Where it sorts.
    pub sort: &'a SortResources,
    /// Where it reports, and learns that it must stop.
    pub progress: &'a Progress,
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
    fn localize(&self, job: JobId, _: &Progress) -> Result<Arc<dyn Runner>> {
        Ok(self.get().with_context(|| format!("{job} is not set up"))?.clone())
    }
}

impl Runner for ThreadRunner {
    fn run(&self, launch: Launch, slot: SlotServices<'_>) -> Result<Option<MapOutput>> {
        let mut shuffle = slot.job.shuffle(launch.attempt.task.index);
        let source = match launch.work {
            Work::Map { input_order } => Source::Split(self.splits[input_order as usize].clone()),
            Work::Reduce => Source::Shuffle { maps: self.splits.len(), source: &mut shuffle },
        };
        run_attempt(&self.program, &self.job, launch.attempt, source, &slot.means)
    }
}

/// What an attempt reads.
pub enum Source<'a> {
    /// A map's input.
    Split(Split),
    /// A reduce's partition of the map output.
    Shuffle {
        /// How many maps the job has.
        maps: usize,
        /// Where their output comes from.
        source: &'a mut dyn ShuffleSource,
    },
}

/// Does on this thread what [`Runner::run`] promises.
pub fn run_attempt(
    program: &Arc<dyn Program>,
    job: &Arc<JobContext>,
    attempt: AttemptId,
    source: Source<'_>,
    means: &Means<'_>,
) -> Result<Option<MapOutput>> {
    let split = match &source {
        Source::Split(split) => Some(split.clone()),
        Source::Shuffle { .. } => None,
    };
    let task = TaskContext::new(job.clone(), attempt, split, means.memory, means.progress.clone());
    let ran = match source {
        Source::Split(_) => run_map(program, &task, means.sort)
            .map(|output| (job.settings.reduces > 0).then_some(output)),
        Source::Shuffle { maps, source } => {
            run_reduce(program, &task, means.sort, maps, source).map(|()| None)
        }
    };
    if !task.needs_commit() {
        return ran;
    }
    let committed = ran.and_then(|output| {
        (means.await_commit)()?;
        job.committer.commit_task(attempt)?;
        Ok(output)
    });
    if committed.is_err() {
        // What stays is never published, and goes with the job's staging folder.
        let _ = job.committer.abort_task(attempt);
    }
    committed
}
