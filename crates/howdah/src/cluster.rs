//! A job on a cluster: its program is uploaded, and the trackers start it to run the tasks.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use howdah_cluster::{child, client};
use howdah_runtime::{JobReport, JobRequest, lock};

use crate::program::TypedProgram;
use crate::{Config, Job, Mapper, usage_error};

/// For each name, the job that a task's process would find first.
static SERVED: Mutex<BTreeMap<String, Outline>> = Mutex::new(BTreeMap::new());
static IS_SERVING: AtomicBool = AtomicBool::new(false);

/// As much as can be compared of two jobs: the mapper's type, and which parts there are.
#[derive(PartialEq)]
struct Outline(TypeId, [bool; 7], usize);

impl Outline {
    fn of<M: Mapper>(job: &Job<M>) -> Self {
        let parts = [
            job.combiner.is_some(),
            job.fold.is_some(),
            job.reducer.is_some(),
            job.partitioner.is_some(),
            job.order.is_some(),
            job.input.is_some(),
            job.output.is_some(),
        ];
        Self(TypeId::of::<M>(), parts, job.collectors.len())
    }
}

pub(crate) fn serve<M: Mapper>(job: &Job<M>) {
    if child::wanted().flatten().as_ref() == Some(&job.name) && !IS_SERVING.swap(true, Relaxed) {
        child::serve(|settings, _| {
            let (program, settings) = TypedProgram::new(job.clone(), Config::new(settings))?;
            Ok((Arc::new(program), settings))
        });
    }
    lock(&SERVED).entry(job.name.clone()).or_insert_with(|| Outline::of(job));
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
    let is_same = lock(&SERVED).get(name).map(|served| *served == Outline::of(job));
    match is_same {
        Some(true) => client::run_job(request, Some(name)),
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
