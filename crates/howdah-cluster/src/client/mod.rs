//! The client: it plans a job as a local run does, stages it, submits it and follows its news.

mod link;
mod paths;
mod staging;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};
use howdah_fs::Location;
use howdah_job::{JobId, Settings, UsageError, property};
use howdah_runtime::history::{self, JobSummary};
use howdah_runtime::job_log::JobLog;
use howdah_runtime::local_job::Plan;
use howdah_runtime::{JobReport, JobRequest, log};

use self::link::Link;
use self::watch::Watch;
use crate::net::ClusterFile;
use crate::wire::Submission;

static TRACKERS_HAVE_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Says that this process is the `howdah` command, whose Rust jobs need no upload.
pub fn trackers_have_this_program() {
    TRACKERS_HAVE_PROGRAM.store(true, Relaxed);
}

/// Runs a job on the cluster that its settings name, with the log and the errors of a local run.
/// `code` is the name by which this program serves a Rust job's tasks.
///
/// SIGINT and SIGTERM kill the job. After SIGHUP, or the death of this process, it runs on.
pub fn run_job(request: JobRequest, code: Option<&str>) -> Result<JobReport> {
    let Submitted { plan, link, watch, mut job_log } = submit(request, code)?;
    let id = watch.job();
    let (ending, signal) = watch.until_end(link, &mut job_log, |failed| plan.locate(failed))?;
    let counters = job_log.end(ending, signal, &plan.output)?;
    Ok(JobReport { id, counters, output: plan.output })
}

/// As [`run_job`], but it returns once the cluster has the job.
pub fn submit_job(request: JobRequest, code: Option<&str>) -> Result<JobId> {
    let Submitted { plan, link, watch, mut job_log } = submit(request, code)?;
    let id = watch.job();
    if watch.signal().is_some() {
        let (ending, signal) = watch.until_end(link, &mut job_log, |failed| plan.locate(failed))?;
        job_log.end(ending, signal, &plan.output)?;
    } else {
        log::info(format_args!("The job runs in the background; {}", link.how_to_follow(id)));
    }
    Ok(id)
}

/// Logs a job from its start to its end, as its own client does. No signal touches the job.
pub fn follow(cluster: &ClusterFile, job: JobId) -> Result<JobReport> {
    let link = Link::new(cluster.clone(), None)?;
    let summary: JobSummary = link.first(|peer| peer.get(&format!("/v1/jobs/{job}")))?;
    let output = Location::parse(&summary.output)?;
    let mut job_log = JobLog::begin(job, summary.maps as usize, summary.reduces, link.place());
    let (ending, _) = Watch::onlooker(job).until_end(link, &mut job_log, |_| {})?;
    Ok(JobReport { id: job, counters: job_log.end(ending, None, &output)?, output })
}

struct Submitted {
    plan: Plan,
    link: Link,
    watch: Watch,
    job_log: JobLog,
}

fn submit(mut request: JobRequest, code: Option<&str>) -> Result<Submitted> {
    let path = request.settings.cluster.clone().context("the job names no cluster")?;
    let unusable = || UsageError("cannot use --cluster or HOWDAH_CLUSTER".to_owned());
    let mut link = Link::new(ClusterFile::load(&path).with_context(unusable)?, Some(path))?;
    warn_of_local_settings(&mut request.settings);
    let plan = Plan::new(request)?;
    let properties = paths::for_other_machines(&plan.settings)?;

    let id: JobId = link.first(|peer| peer.post("/v1/jobs", &()))?;
    let send = || {
        let with_program = code.is_some() && !TRACKERS_HAVE_PROGRAM.load(Relaxed);
        let staged = staging::stage(&mut link, id, &plan, with_program)?;
        let code = code.map(str::to_owned);
        let submission = Submission { user: history::user(), properties, code, staged };
        // From here on the job may exist, and a signal must reach it.
        let watch = Watch::owner(id)?;
        link.submit(id, &submission, || watch.signal().is_some())?;
        Ok(watch)
    };
    let watch = send().inspect_err(|_: &anyhow::Error| JobLog::failed())?;
    // Only now: whoever reads the id may ask for the job, or kill this process, at once.
    let job_log = JobLog::begin(id, plan.splits.len(), plan.settings.reduces, link.place());
    Ok(Submitted { plan, link, watch, job_log })
}

fn warn_of_local_settings(settings: &mut Settings) {
    let Settings { properties, warnings, .. } = settings;
    for (name, label) in [(property::SLOTS, "--slots"), (property::LOCAL_DIR, property::LOCAL_DIR)]
    {
        if properties.get(name).is_some() && !properties.is_from_site(name) {
            warnings.push(format!(
                "{label} has no effect on a cluster's tasks: each tracker has its own"
            ));
        }
    }
}
