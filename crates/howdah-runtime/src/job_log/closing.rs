//! A job's last words: a summary, or the report of its failure.

use anyhow::{Error, anyhow};
use howdah_job::{Counter, JobId, TaskKind, UsageError};
use howdah_scheduler::{FailedAttempt, FailureKind, JobFailure};

use crate::history::JobSummary;
use crate::text::{counted, one_line, size};

/// How many of the user's own counters a summary shows.
const MAX_COUNTERS: usize = 20;

/// What the user of a failed job can do.
#[derive(Default)]
pub struct Remedies {
    /// Whether any finished task is kept.
    pub can_resume: bool,
    /// What follows `howdah job replay ATTEMPT`, if that would work.
    pub replay_options: Option<String>,
}

pub(super) fn summary(job: &JobSummary, is_sample: bool) -> String {
    let get = |counter| job.counters.get(counter);
    let records = |counter| counted(get(counter), "record");
    let written =
        if job.reduces > 0 { Counter::ReduceOutputRecords } else { Counter::MapOutputRecords };
    let mut rows = vec![(
        "Read",
        format!("{}, {}", records(Counter::MapInputRecords), size(get(Counter::BytesRead))),
    )];
    if get(Counter::MapSkippedRecords) > 0 {
        rows.push(("Skipped", records(Counter::MapSkippedRecords)));
    }
    if get(Counter::SpilledRecords) > 0 {
        rows.push(("Spilled", records(Counter::SpilledRecords)));
    }
    if get(Counter::ResumedMaps) > 0 {
        let [maps, reduces] = [Counter::ResumedMaps, Counter::ResumedReduces].map(get);
        rows.push((
            "Resumed",
            format!("{} and {}", counted(maps, "map"), counted(reduces, "reduce")),
        ));
    }
    let mut own = job.counters.user_rows();
    let shown = own.by_ref().take(MAX_COUNTERS);
    rows.extend(
        shown.map(|(group, name, value)| {
            ("Counted", one_line(&format!("{group}: {name} = {value}")))
        }),
    );
    if let more @ 1.. = own.count() {
        rows.push(("Counted", format!("{more} more; `howdah job counters {}` has all", job.id)));
    }
    rows.push(match is_sample {
        true => ("Printed", records(written)),
        false => {
            let (bytes, output) = (size(get(Counter::BytesWritten)), one_line(&job.output));
            ("Wrote", format!("{}, {bytes}, to {output}", records(written)))
        }
    });
    let rows: String = rows.iter().map(|(label, text)| format!("  {label:8} {text}\n")).collect();
    format!("{} succeeded in {:.2?}\n{rows}", job.id, job.elapsed)
}

pub(super) fn failure(
    job: JobId,
    failure: JobFailure,
    step_error: Option<Error>,
    signal: Option<&str>,
    remedies: &Remedies,
) -> Error {
    match failure {
        JobFailure::Task(failed) => task_failure(&failed, remedies),
        JobFailure::Step(cause) => step_error.unwrap_or_else(|| anyhow!(cause)),
        JobFailure::Killed => anyhow!(
            "{job} was killed by {}, and left no output{}",
            signal.unwrap_or("its user"),
            if remedies.can_resume {
                "; with --resume it goes on from its finished tasks"
            } else {
                ""
            }
        ),
    }
}

fn task_failure(failed: &FailedAttempt, remedies: &Remedies) -> Error {
    let FailedAttempt { attempt, failure, failures, .. } = failed;
    let task = attempt.task;
    let times = if *failures > 1 { format!(" {failures} times") } else { String::new() };
    let mut report = format!(
        "{} task {task} failed{times}: {}\n\
         The job left no output. Fix the cause above and run the same command again{}.",
        task.kind,
        failure.cause.trim_end(),
        if remedies.can_resume { ", with --resume to keep the finished tasks" } else { "" }
    );
    if failure.kind == FailureKind::Usage {
        return UsageError(report).into();
    }
    if let Some(options) = &remedies.replay_options {
        let aim = if task.kind == TaskKind::Map { " and find the record at fault" } else { "" };
        report += &format!(
            "\nTo run this attempt again here{aim}:\n  howdah job replay {attempt}{options}"
        );
    }
    anyhow!(report)
}
