//! A job's code in another process than its client's: on a cluster, or in a replay.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use howdah_runtime::replay::Replay;
use howdah_runtime::{Code, lock};
use howdah_task::Program;

use crate::program::TypedProgram;
use crate::{Config, Job, Mapper, Result, cluster};

/// For each name, the job that a task's process would find first.
static SERVED: Mutex<BTreeMap<String, Outline>> = Mutex::new(BTreeMap::new());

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
    if let Some((_, replay)) = Replay::wanted().filter(|(name, _)| *name == job.name) {
        replay.serve(|settings| build(job, settings));
    }
    cluster::serve(job);
    lock(&SERVED).entry(job.name.clone()).or_insert_with(|| Outline::of(job));
}

pub(crate) fn build<M: Mapper>(
    job: &Job<M>,
    settings: howdah_job::Settings,
) -> Result<(Arc<dyn Program>, howdah_job::Settings)> {
    let (program, settings) = TypedProgram::new(job.clone(), Config::new(settings))?;
    Ok((Arc::new(program), settings))
}

/// Whether what is served under the job's name is the job, if anything is.
pub(crate) fn is_served<M: Mapper>(job: &Job<M>) -> Option<bool> {
    lock(&SERVED).get(&job.name).map(|served| *served == Outline::of(job))
}

pub(crate) fn code<M: Mapper>(job: &Job<M>) -> Code {
    if is_served(job) == Some(true) { Code::Served(job.name.clone()) } else { Code::Unserved }
}
