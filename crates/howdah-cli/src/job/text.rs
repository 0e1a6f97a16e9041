//! Jobs, attempts and trackers as text for a terminal.

use std::time::Duration;

use howdah_cluster::wire::TrackerListing;
use howdah_runtime::history::JobSummary;
use howdah_scheduler::{AttemptOutcome, AttemptSummary};

pub(super) fn jobs(jobs: &[JobSummary]) -> String {
    let heading = ["JOB", "STATE", "SUBMITTED", "TIME", "MAP", "REDUCE", "USER", "NAME"];
    let row = |job: &JobSummary| {
        [
            job.id.to_string(),
            job.state.to_string(),
            date(job.submitted_millis),
            span(job.elapsed),
            percent(job.progress.map),
            percent(job.progress.reduce),
            job.user.clone(),
            job.name.clone(),
        ]
    };
    table(heading, jobs.iter().map(row))
}

pub(super) fn trackers(trackers: &[TrackerListing]) -> String {
    let heading = ["HOST", "RACK", "STATE", "BUSY", "SLOTS", "MEMORY", "SILENT", "SHUFFLE"];
    let row = |TrackerListing { status, shuffle }: &TrackerListing| {
        [
            status.info.host.clone(),
            status.info.rack.clone(),
            if status.draining { "DRAINING" } else { "ACTIVE" }.to_owned(),
            status.info.slots.saturating_sub(status.free_slots).to_string(),
            status.info.slots.to_string(),
            format!("{}M", status.info.memory_bytes >> 20),
            span(status.silent_for),
            shuffle.address.clone(),
        ]
    };
    let mut rows: Vec<_> = trackers.iter().map(row).collect();
    rows.sort();
    table(heading, rows)
}

pub(super) fn status(job: &JobSummary) -> String {
    let tasks = |count, done| format!("{count} ({})", percent(done));
    let fields = [
        ("Job:", job.id.to_string()),
        ("Name:", job.name.clone()),
        ("User:", job.user.clone()),
        ("State:", job.state.to_string()),
        ("Submitted:", date(job.submitted_millis)),
        ("Time:", span(job.elapsed)),
        ("Maps:", tasks(job.maps, job.progress.map)),
        ("Reduces:", tasks(job.reduces, job.progress.reduce)),
        ("Output:", job.output.clone()),
    ];
    let mut text: String =
        fields.iter().map(|(label, value)| format!("{label:11}{}\n", one_line(value))).collect();
    if let Some(failure) = &job.failure {
        text += &lines(&format!("Failure:   {failure}"));
    }
    text
}

pub(super) fn attempt(summary: &AttemptSummary) -> String {
    let AttemptSummary { attempt, host, started, ended, outcome, log, .. } = summary;
    let (state, cause) = match outcome {
        AttemptOutcome::Succeeded => ("SUCCEEDED", None),
        AttemptOutcome::Failed(cause) => ("FAILED", cause.lines().next()),
        AttemptOutcome::Killed => ("KILLED", None),
    };
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    let time = span(ended.saturating_sub(*started));
    let heading = one_line(&format!("== {attempt} on {host}, {time}, {state}{cause}"));
    format!("{heading}\n{}", lines(log))
}

/// Whole lines of users' text, which keep their tabs.
pub(super) fn lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(one_line).collect::<Vec<_>>().join("\t") + "\n";
    text.lines().map(line).collect()
}

/// Spells out what a terminal would act on: control characters, and changes of writing direction.
fn one_line(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width + 2 - cell.chars().count())
        };
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn percent(fraction: f32) -> String {
    format!("{}%", (fraction * 100.0) as u32)
}

/// In this machine's time zone, and one word, so that scripts can count columns.
fn date(millis: u64) -> String {
    let time = i64::try_from(millis).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    time.map_or_else(
        || "?".to_owned(),
        |time| time.to_zoned(jiff::tz::TimeZone::system()).strftime("%FT%T").to_string(),
    )
}

fn span(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
