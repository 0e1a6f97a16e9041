//! A job whose input is planned, and the steps that begin and end it on this machine.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use howdah_format::Split;
use howdah_fs::{FileSystems, Location};
use howdah_job::{JobId, MemoryPlan, Progress, Settings};
use howdah_scheduler::{FailedAttempt, JobSpec, Step, Work};
use howdah_task::{
    Committer, JobContext, Localized, Program, SideFile, needs_cut_points, sample_cut_points,
};

use crate::client::new_job_id;
use crate::runner::ThreadRunner;
use crate::scratch::{self, Scratch};
use crate::{JobRequest, history, log, machine, overwrite};

/// A job that has passed every check and has written nothing, wherever it is to run.
pub struct Plan {
    /// Its settings.
    pub settings: Arc<Settings>,
    /// Its output folder.
    pub output: Location,
    /// Its splits, in input order.
    pub splits: Arc<[Split]>,
    /// The side files that its author gave it.
    pub side_files: Vec<SideFile>,
    pub(crate) memory: MemoryPlan,
    program: Arc<dyn Program>,
    file_systems: FileSystems,
}

impl Plan {
    /// Logs the settings' warnings, clears what dead jobs left at a remote output, checks all that
    /// can be checked without writing anything, and cuts the input into splits.
    pub fn new(request: JobRequest) -> Result<Self> {
        let JobRequest { settings, program, side_files } = request;
        settings.warnings.iter().for_each(log::warn);
        let file_systems = FileSystems::new(&settings);
        // The job has no id yet, and taking over a dead job's claim needs one.
        let committer = Committer::new(&settings, &file_systems, new_job_id())?;
        if committer.output().as_local().is_none() {
            clear_after_dead_jobs(&settings, &committer)?;
        }
        committer.check_output()?;
        Localized::check(&settings, &file_systems)?;
        let splits = program.input_format().splits(&settings, &file_systems)?;
        if settings.output.overwrite {
            overwrite::check(committer.output(), &settings, &file_systems, &splits)?;
        }
        let width = splits.len().max(settings.reduces as usize);
        Ok(Self {
            memory: machine::plan(&settings.resources, width)?,
            settings: Arc::new(settings),
            output: committer.output().clone(),
            splits: splits.into(),
            side_files,
            program,
            file_systems,
        })
    }

    /// Adds the input file to the failure of a map that was stopped before it could name it.
    pub fn locate(&self, failed: &mut FailedAttempt) {
        if let Work::Map { input_order } = failed.work
            && let Some(range) = self.splits.get(input_order as usize).and_then(Split::file_range)
            && !failed.failure.cause.contains(&range.file.to_string())
        {
            failed.failure.cause.insert_str(0, &format!("in {}: ", range.file));
        }
    }

    /// Gathers the shipped files and makes the side files of a job that will run elsewhere, and
    /// lends them to `take`. Afterwards nothing of the job is left on disk.
    pub fn prepare_for_cluster<T>(
        &self,
        id: JobId,
        progress: &Progress,
        take: impl FnOnce(&JobContext, &Path) -> Result<T>,
    ) -> Result<T> {
        let committer = self.committer(id)?;
        let scratch = self.scratch(id, &committer)?;
        // Only the sampling run needs a place for output.
        let samples = needs_cut_points(&self.settings);
        let set_up = if samples { committer.setup_job() } else { Ok(()) };
        let job = set_up.and_then(|()| self.context(id, &committer, scratch.path(), progress));
        let cleared = if samples { committer.abort_job() } else { Ok(()) };
        let job = job?;
        cleared?;
        take(&job, scratch.path())
    }

    fn committer(&self, id: JobId) -> Result<Committer> {
        Committer::new(&self.settings, &self.file_systems, id)
    }

    fn scratch(&self, id: JobId, committer: &Committer) -> Result<Scratch> {
        let local_dir = self.settings.resources.local_dir.as_deref();
        Scratch::create(local_dir, id, committer.staging())
    }

    /// Copies the shipped files to `scratch`, and finds the cut points if the job needs them.
    fn context(
        &self,
        id: JobId,
        committer: &Committer,
        scratch: &Path,
        progress: &Progress,
    ) -> Result<JobContext> {
        let mut job = JobContext {
            settings: self.settings.clone(),
            file_systems: self.file_systems.clone(),
            side_files: self.side_files.clone(),
            committer: committer.clone(),
            localized: Localized::fetch(&self.settings, &self.file_systems, scratch)?,
        };
        if needs_cut_points(&self.settings) {
            let memory = self.memory.task;
            let cuts = sample_cut_points(&self.program, &job, id, &self.splits, memory, progress)?;
            job.side_files.push(cuts);
        }
        Ok(job)
    }
}

/// Only a job with the same output is sure to have the settings and the keys that reach it.
fn clear_after_dead_jobs(settings: &Settings, committer: &Committer) -> Result<()> {
    // This comes first, so that a store that cannot be reached is waited for only once.
    committer.clear_stale_claim()?;
    scratch::clear_remote(settings.resources.local_dir.as_deref(), |dead, staging| {
        let warn = |error: &_| log::warn(format_args!("cannot clear what {dead} left: {error:#}"));
        committer.staging_of(dead) == *staging
            && committer.clear_after(dead).inspect_err(warn).is_ok()
    });
    Ok(())
}

/// A planned job that runs on this machine.
pub(crate) struct LocalJob {
    pub id: JobId,
    pub plan: Plan,
    /// Cancelling this stops the setup step.
    pub setup: Progress,
    /// Filled by the setup step.
    pub runner: Arc<OnceLock<Arc<ThreadRunner>>>,
    committer: Committer,
}

impl LocalJob {
    pub fn new(id: JobId, plan: Plan) -> Result<Self> {
        let committer = plan.committer(id)?;
        Ok(Self { id, plan, setup: Progress::default(), runner: Arc::default(), committer })
    }

    pub fn spec(&self) -> JobSpec {
        let split_bytes = self.plan.splits.iter().map(Split::len).collect();
        JobSpec::new(self.id, &self.plan.settings, history::user(), split_bytes, Vec::new())
    }

    pub fn scratch(&self) -> Result<Scratch> {
        self.plan.scratch(self.id, &self.committer)
    }

    pub fn perform(&self, step: Step, scratch: &Scratch) -> Result<()> {
        match step {
            Step::SetUp => self.set_up(scratch.path()),
            Step::Commit => {
                self.committer.publish_job(&self.plan.side_files)?;
                // The output is whole and in its place, so nothing from here on may fail the job.
                if let Err(error) = self.committer.clean_up_job() {
                    log::warn(format_args!("{error:#}"));
                    scratch.leave_record();
                }
                Ok(())
            }
            Step::Abort => self.committer.abort_job().inspect_err(|_| scratch.leave_record()),
        }
    }

    fn set_up(&self, scratch: &Path) -> Result<()> {
        self.committer.setup_job()?;
        let job = Arc::new(self.plan.context(self.id, &self.committer, scratch, &self.setup)?);
        let (program, splits) = (self.plan.program.clone(), self.plan.splits.clone());
        self.runner.get_or_init(|| Arc::new(ThreadRunner { program, job, splits }));
        Ok(())
    }
}
