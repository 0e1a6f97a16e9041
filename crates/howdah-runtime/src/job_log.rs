//! What the user is told of a job. Clients such as mrjob and Luigi parse these lines.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use howdah_fs::Location;
use howdah_job::{Counters, JobId, UsageError};
use howdah_scheduler::{FailedAttempt, FailureKind, JobFailure, JobProgress};

use crate::log;

/// How a job ended.
pub struct Ending {
    /// The time since it was submitted.
    pub elapsed: Duration,
    /// Its counters.
    pub counters: Counters,
    /// Whether its output was published.
    pub outcome: Result<(), JobFailure>,
    /// The error behind [`JobFailure::Step`], with its types intact.
    pub step_error: Option<Error>,
}

/// The log of one job.
pub struct JobLog {
    job: JobId,
    has_reduces: bool,
    shown_percents: Option<[u32; 2]>,
}

impl JobLog {
    /// Opens the log. `place` says with what the job runs.
    pub fn begin(job: JobId, maps: usize, reduces: u32, place: impl Display) -> Self {
        log::info(format_args!("maps: {maps}, reduces: {reduces}, {place}"));
        log::info(format_args!("Running job: {job}"));
        Self { job, has_reduces: reduces > 0, shown_percents: None }
    }

    /// Shows the progress if it has changed.
    pub fn progress(&mut self, progress: JobProgress) {
        let percents = [progress.map, progress.reduce].map(|fraction| (fraction * 100.0) as u32);
        if self.shown_percents.replace(percents) != Some(percents) {
            let [map, reduce] = percents;
            log::info(format_args!(" map {map}% reduce {reduce}%"));
        }
    }

    /// Shows why an attempt failed.
    pub fn attempt_failed(failed: &FailedAttempt) {
        let FailedAttempt { attempt, failure, .. } = failed;
        log::info(format_args!("Task Id : {attempt}, Status : FAILED\nError: {}", failure.cause));
    }

    /// Comes before a failure's report. Clients add the report's lines to the last record, which
    /// would spoil one that they parse.
    pub fn failed() {
        log::error("Job not successful!");
    }

    /// Closes the log. A failure's report is returned, so that it is printed last and once.
    pub fn end(
        mut self,
        ending: Ending,
        signal: Option<&str>,
        output: &Location,
    ) -> Result<Counters> {
        let Ending { elapsed, counters, outcome, step_error } = ending;
        let job = self.job;
        counters.warning().into_iter().for_each(log::warn);
        if let Err(failure) = outcome {
            if let JobFailure::Task(failed) = &failure {
                Self::attempt_failed(failed);
            }
            let state = if failure == JobFailure::Killed { "KILLED" } else { "FAILED" };
            log::error(format_args!("Job {job} failed with state {state}"));
            log::info(&counters);
            Self::failed();
            return Err(match failure {
                JobFailure::Task(failed) => task_failure(&failed),
                JobFailure::Step(cause) => step_error.unwrap_or_else(|| anyhow!(cause)),
                JobFailure::Killed => anyhow!(
                    "{job} was killed by {}, and left no output",
                    signal.unwrap_or("its user")
                ),
            });
        }
        if let Some(signal) = signal {
            log::warn(format_args!("{signal} came too late to stop the job"));
        }
        self.progress(JobProgress { map: 1.0, reduce: self.has_reduces.into() });
        log::info(format_args!("Job {job} completed successfully in {elapsed:.2?}"));
        log::info(&counters);
        // mrjob knows a URI by its `://`, which Hadoop's own `file:/x` lacks.
        let uri = output.as_local().map(|path| format!("file://{}", path.display()));
        log::info(format_args!("Output directory: {}", uri.unwrap_or_else(|| output.to_string())));
        Ok(counters)
    }
}

fn task_failure(failed: &FailedAttempt) -> Error {
    let FailedAttempt { attempt, failure, failures, .. } = failed;
    let task = attempt.task;
    let times = if *failures > 1 { format!(" {failures} times") } else { String::new() };
    let report = format!(
        "{} task {task} failed{times}: {}\n\
         The job left no output. Fix the cause above and run the same command again.",
        task.kind,
        failure.cause.trim_end()
    );
    if failure.kind == FailureKind::Usage { UsageError(report).into() } else { anyhow!(report) }
}
