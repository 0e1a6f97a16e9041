//! `howdah job`: past and running jobs, on a cluster or on this machine.

mod request;
mod source;
mod text;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use howdah_job::{AttemptId, JobId};
use howdah_runtime::history::JobState;

use request::{Request, Verb};
use source::Source;

const HELP: &str = "\
Usage: howdah job VERB [--cluster FILE]

Verbs:
  list                       Every job that is remembered, the oldest first
  status JOB [--wait]        A job's state; --wait follows it, and exits with 1 unless it succeeds
  counters JOB [GROUP NAME]  Its counters, or the value of one
  logs JOB|ATTEMPT           The end of the standard error of each attempt that has ended
  kill JOB                   End it, leaving no output
  trackers                   The cluster's TaskTrackers

Without --cluster or HOWDAH_CLUSTER, these show the jobs that you ran on this machine.
Hadoop's spellings work too: -list [all], -status, -counter, -logs, -kill, -list-active-trackers.
";

/// How long `kill` waits for the job to end. It outlasts the default expiry of a silent tracker.
const KILL_PATIENCE: Duration = Duration::from_secs(60);

/// Runs `VERB [OPERANDS] [OPTIONS]`.
pub fn run(args: &[String]) -> Result<ExitCode> {
    if args.iter().any(|arg| crate::asks_for_help(arg)) {
        return crate::print(HELP);
    }
    let Request { verb, cluster } = Request::parse(args)?;
    let source =
        Source::open(cluster.or_else(howdah_runtime::cluster_from_environment).as_deref())?;
    match verb {
        Verb::List { ended_too } => {
            let mut jobs = source.jobs()?;
            jobs.retain(|job| ended_too || job.state == JobState::Running);
            crate::print(&text::jobs(&jobs))
        }
        Verb::Status { job, wait: false } => crate::print(&text::status(&source.job(job)?)),
        Verb::Status { job, wait: true } => {
            let job = source.follow(job)?;
            crate::print(&text::status(&job))?;
            Ok(if job.state == JobState::Succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        }
        Verb::Counters(job) => crate::print(&text::lines(&source.job(job)?.counters.to_string())),
        Verb::Counter { job, group, name } => {
            let value = source.job(job)?.counters.get_named(&group, &name);
            let absent = || format!("{job} has no counter {name:?} in the group {group:?}");
            crate::print(&format!("{}\n", value.with_context(absent)?))
        }
        Verb::Logs { job, attempt } => logs(&source, job, attempt),
        Verb::Kill(job) => kill(&source, job),
        Verb::Trackers => crate::print(&text::trackers(&source.trackers()?)),
    }
}

fn logs(source: &Source, job: JobId, only: Option<AttemptId>) -> Result<ExitCode> {
    let mut attempts = source.attempts(job)?;
    attempts.retain(|summary| only.is_none_or(|attempt| attempt == summary.attempt));
    if let Some(attempt) = only.filter(|_| attempts.is_empty()) {
        bail!(
            "{attempt} has not ended, or never ran; `howdah job logs {job}` shows those that have"
        );
    }
    attempts.sort_by_key(|summary| summary.attempt);
    crate::print(&attempts.iter().map(text::attempt).collect::<String>())
}

fn kill(source: &Source, job: JobId) -> Result<ExitCode> {
    if source.job(job)?.state == JobState::Running {
        source.kill(job)?;
    }
    match source.wait(job, Some(KILL_PATIENCE))?.state {
        JobState::Killed => crate::print(&format!("Killed job {job}\n")),
        JobState::Succeeded => bail!("{job} has already succeeded, and its output stays"),
        JobState::Failed => bail!("{job} has already failed"),
        JobState::Running => bail!(
            "{job} was told to stop, but has not yet; `howdah job status {job} --wait` follows it"
        ),
    }
}
