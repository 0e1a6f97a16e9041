//! The steps that begin and end a job on this machine.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use howdah_job::{JobId, Progress};
use howdah_scheduler::{JobSpec, Step};
use howdah_task::{Committer, JobContext};

use crate::job_log::Remedies;
use crate::kept::Kept;
use crate::plan::Plan;
use crate::replay::Recipe;
use crate::resume::{Inputs, Keeper, Manifest, Shelf};
use crate::scratch::Scratch;
use crate::thread_runner::ThreadRunner;
use crate::{Code, log, sample};

/// A planned job that runs on this machine.
pub(crate) struct LocalJob {
    pub id: JobId,
    pub plan: Arc<Plan>,
    /// Cancelling this stops the setup step.
    pub setup: Progress,
    /// Cancelling this stops the saving of finished tasks.
    pub saving: Progress,
    /// Filled by the setup step.
    pub runner: Arc<OnceLock<Arc<ThreadRunner>>>,
    committer: Committer,
    makings: Arc<Makings>,
}

/// What the job is made of. A short job that succeeds never looks.
struct Makings {
    id: JobId,
    plan: Arc<Plan>,
    /// `None` if the job keeps nothing.
    shelf: Option<Shelf>,
    earlier: OnceLock<Option<Manifest>>,
    inputs: OnceLock<Inputs>,
    manifest: OnceLock<Result<Arc<Manifest>, String>>,
}

impl Makings {
    fn earlier(&self) -> Option<&Manifest> {
        self.earlier.get_or_init(|| self.shelf.as_ref()?.manifest()).as_ref()
    }

    fn inputs(&self) -> &Inputs {
        self.inputs.get_or_init(|| self.plan.inputs(self.earlier()))
    }

    fn manifest(&self, job: &JobContext) -> Result<Arc<Manifest>> {
        let made = self.manifest.get_or_init(|| {
            let made = self.plan.manifest(self.id, job, self.inputs().clone(), self.earlier());
            made.map(Arc::new).map_err(|error| format!("{error:#}"))
        });
        made.clone().map_err(|cause| anyhow!(cause))
    }
}

impl LocalJob {
    pub fn new(id: JobId, plan: Plan) -> Result<Self> {
        let (committer, plan) = (plan.committer(id)?, Arc::new(plan));
        let places = [Kept::named_by(&plan.settings.resume), Kept::of_user().ok()];
        let places: Vec<_> =
            places.into_iter().flatten().filter(|_| plan.settings.sample.is_none()).collect();
        places.iter().for_each(Kept::expire);
        let shelf = places.into_iter().next().map(|kept| Shelf::of_output(kept, &plan.output));
        if !plan.settings.resume.is_wanted && shelf.as_ref().is_some_and(Shelf::exists) {
            log::info(
                "An earlier job with this output left finished tasks, which --resume would take up",
            );
        }
        let (earlier, inputs, manifest) = Default::default();
        let makings =
            Arc::new(Makings { id, plan: plan.clone(), shelf, earlier, inputs, manifest });
        let (setup, saving, runner) = Default::default();
        Ok(Self { id, plan, setup, saving, runner, committer, makings })
    }

    pub fn spec(&self) -> JobSpec {
        let mut spec = self.plan.spec(self.id);
        if self.plan.settings.resume.is_wanted {
            spec.resumption.map_splits = self.makings.inputs().map_splits.clone();
        }
        spec
    }

    pub fn scratch(&self) -> Result<Scratch> {
        self.plan.scratch(self.id, &self.committer)
    }

    pub fn perform(&self, step: Step, scratch: &Scratch) -> Result<()> {
        let keeper = self.runner.get().and_then(|runner| runner.keeper.as_ref());
        match step {
            Step::SetUp => self.set_up(scratch.path()),
            Step::Commit => {
                keeper.into_iter().for_each(Keeper::stop);
                self.committer.publish_job(&self.plan.side_files)?;
                if self.plan.settings.sample.is_some() {
                    return sample::print(&self.plan.output);
                }
                // The output is whole and in its place, so nothing from here on may fail the job.
                self.makings.shelf.iter().for_each(Shelf::discard);
                if let Err(error) = self.committer.clean_up_job() {
                    log::warn(format_args!("{error:#}"));
                    scratch.leave_record();
                }
                Ok(())
            }
            Step::Abort => {
                keeper.into_iter().for_each(Keeper::flush);
                self.committer.abort_job().inspect_err(|_| scratch.leave_record())
            }
        }
    }

    /// After a failure, and while the scratch folder lasts: keeps what a replay needs.
    pub fn remedies(&self) -> Remedies {
        let (Some(runner), Some(shelf)) = (self.runner.get(), &self.makings.shelf) else {
            return Remedies::default();
        };
        let keep_recipe = || {
            let manifest = self.makings.manifest(&runner.job)?;
            let recipe = Recipe::new(&self.plan, self.plan.settings.properties.clone(), &manifest);
            recipe.keep(&Kept::of_user()?, &self.plan.splits, &runner.job)
        };
        let warn = |error: &_| log::warn(format_args!("the job cannot be replayed: {error:#}"));
        let can_replay =
            self.plan.code != Code::Unserved && keep_recipe().inspect_err(warn).is_ok();
        let saved = self.makings.manifest(&runner.job).map(|manifest| shelf.count(&manifest));
        Remedies {
            can_resume: saved.is_ok_and(|counts| counts != [0, 0]),
            replay_options: can_replay.then(String::new),
        }
    }

    fn set_up(&self, scratch: &Path) -> Result<()> {
        self.committer.setup_job()?;
        let job = Arc::new(self.plan.context(self.id, &self.committer, scratch, &self.setup)?);
        let (settings, shelf) = (&self.plan.settings, self.makings.shelf.clone());
        let mut resumed = None;
        if settings.resume.is_wanted {
            let manifest = self.makings.manifest(&job)?;
            let [maps, reduces] = shelf.as_ref().map_or([0, 0], |shelf| shelf.count(&manifest));
            let reduces = if maps == self.plan.splits.len() { reduces } else { 0 };
            manifest.explain(self.makings.earlier(), [maps, reduces]);
            resumed = shelf.clone().zip(Some(manifest));
        }
        let keeper = shelf.filter(|_| settings.resume.max_bytes > 0).map(|shelf| {
            let (makings, job) = (self.makings.clone(), job.clone());
            let (after, progress) = (settings.resume.save_after, self.saving.clone());
            Keeper::start(shelf, settings, after, progress, move || makings.manifest(&job))
        });
        let (program, splits) = (self.plan.program.clone(), self.plan.splits.clone());
        let has_mapped = false.into();
        self.runner.get_or_init(|| {
            Arc::new(ThreadRunner { program, job, splits, keeper, resumed, has_mapped })
        });
        Ok(())
    }
}
