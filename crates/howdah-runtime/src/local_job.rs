//! A job whose input is planned, and the steps that begin and end it on this machine.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use howdah_format::Split;
use howdah_fs::FileSystems;
use howdah_job::{JobId, MemoryPlan, Progress, Settings};
use howdah_scheduler::{FailedAttempt, JobSpec, Step, Work};
use howdah_task::{
    Committer, JobContext, Localized, Program, SideFile, needs_cut_points, sample_cut_points,
};

use crate::runner::ThreadRunner;
use crate::{JobRequest, machine, overwrite};

pub(crate) struct LocalJob {
    pub id: JobId,
    pub settings: Arc<Settings>,
    pub committer: Committer,
    pub memory: MemoryPlan,
    /// Cancelling this stops the setup step.
    pub setup: Progress,
    /// Filled by the setup step.
    pub runner: Arc<OnceLock<Arc<ThreadRunner>>>,
    program: Arc<dyn Program>,
    file_systems: FileSystems,
    side_files: Vec<SideFile>,
    splits: Arc<[Split]>,
}

impl LocalJob {
    /// Checks all that can be checked without writing anything, and cuts the input into splits.
    pub fn plan(id: JobId, request: JobRequest) -> Result<Self> {
        let JobRequest { settings, program, side_files } = request;
        let file_systems = FileSystems::new(&settings);
        let committer = Committer::new(&settings, &file_systems, id)?;
        committer.check_output()?;
        Localized::check(&settings, &file_systems)?;
        let splits = program.input_format().splits(&settings, &file_systems)?;
        if settings.output.overwrite {
            overwrite::check(committer.output(), &settings, &file_systems, &splits)?;
        }
        let width = splits.len().max(settings.reduces as usize);
        Ok(Self {
            id,
            memory: machine::plan(&settings.resources, width)?,
            settings: Arc::new(settings),
            committer,
            setup: Progress::default(),
            runner: Arc::default(),
            program,
            file_systems,
            side_files,
            splits: splits.into(),
        })
    }

    pub fn spec(&self) -> JobSpec {
        let scheduling = &self.settings.scheduling;
        JobSpec {
            id: self.id,
            split_bytes: self.splits.iter().map(Split::len).collect(),
            reduces: self.settings.reduces,
            map_limits: scheduling.map,
            reduce_limits: scheduling.reduce,
            timeout: scheduling.timeout,
        }
    }

    pub fn perform(&self, step: Step, scratch: &Path) -> Result<()> {
        match step {
            Step::SetUp => self.set_up(scratch),
            Step::Commit => self.committer.commit_job(&self.side_files),
            Step::Abort => self.committer.abort_job(),
        }
    }

    /// Adds the input file to the failure of a map that was stopped before it could name it.
    pub fn locate(&self, failed: &mut FailedAttempt) {
        if let Work::Map { input_order } = failed.work
            && let Some(range) = self.splits[input_order as usize].file_range()
            && !failed.failure.cause.contains(&range.file.to_string())
        {
            failed.failure.cause.insert_str(0, &format!("in {}: ", range.file));
        }
    }

    fn set_up(&self, scratch: &Path) -> Result<()> {
        self.committer.setup_job()?;
        let mut job = JobContext {
            settings: self.settings.clone(),
            file_systems: self.file_systems.clone(),
            side_files: self.side_files.clone(),
            committer: self.committer.clone(),
            localized: Localized::fetch(&self.settings, &self.file_systems, scratch)?,
        };
        let (program, splits) = (self.program.clone(), self.splits.clone());
        if needs_cut_points(&self.settings) {
            let memory = self.memory.task;
            let cuts = sample_cut_points(&program, &job, self.id, &splits, memory, &self.setup)?;
            job.side_files.push(cuts);
        }
        self.runner.get_or_init(|| Arc::new(ThreadRunner { program, job: Arc::new(job), splits }));
        Ok(())
    }
}
