//! A job on a cluster: its program is uploaded, and the trackers start it to run the tasks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use howdah_cluster::{child, client};
use howdah_runtime::{JobReport, JobRequest};

use crate::{Job, Mapper, Result, bail, serving, usage_error};

static IS_SERVING: AtomicBool = AtomicBool::new(false);

pub(crate) fn serve<M: Mapper>(job: &Job<M>) {
    if child::wanted().flatten().as_ref() == Some(&job.name) && !IS_SERVING.swap(true, Relaxed) {
        child::serve(|settings, _| serving::build(job, settings));
    }
}

/// Keeps a process that was started for tasks from running the program's jobs all over again.
pub(crate) fn refuse_in_child() -> Result<()> {
    match child::wanted().flatten() {
        Some(name) if !IS_SERVING.load(Relaxed) => bail!(
            "a tracker started this program for the job {name:?}, which it did not serve; \
             call `job.serve()` for each job first thing in main"
        ),
        _ => Ok(()),
    }
}

pub(crate) fn run<M: Mapper>(job: &Job<M>, request: JobRequest) -> Result<JobReport> {
    let name = &job.name;
    match serving::is_served(job) {
        Some(true) => client::run_job(request),
        Some(false) => Err(usage_error(format!(
            "the job {name:?} differs from the one served under that name, which is what a \
             cluster would run; give each job its own name, and serve it with all its parts"
        ))),
        None => Err(usage_error(format!(
            "the job {name:?} cannot run on a cluster, whose trackers could not find its code; \
             call `job.serve()` for each job first thing in main"
        ))),
    }
}
