//! The words of `howdah job`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use howdah_job::{AttemptId, JobId, UsageError, nearest};
use howdah_runtime::GenericOptions;

/// Each verb, with what it takes.
const VERBS: [(&str, &str); 6] = [
    ("list", ""),
    ("status", " JOB [--wait]"),
    ("counters", " JOB [GROUP NAME]"),
    ("logs", " JOB|ATTEMPT"),
    ("kill", " JOB"),
    ("trackers", ""),
];

pub(super) struct Request {
    pub verb: Verb,
    pub cluster: Option<PathBuf>,
}

pub(super) enum Verb {
    List { ended_too: bool },
    Status { job: JobId, wait: bool },
    Counters(JobId),
    Counter { job: JobId, group: String, name: String },
    Logs { job: JobId, attempt: Option<AttemptId> },
    Kill(JobId),
    Trackers,
}

impl Request {
    pub fn parse(args: &[String]) -> Result<Self> {
        let (mut cluster, mut wait, mut words) = (None, false, Vec::new());
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match GenericOptions::split_option(arg) {
                Some(("cluster", joined)) => {
                    let path = joined.or_else(|| args.next()).filter(|path| !path.is_empty());
                    let missing = || UsageError(format!("{arg} needs a value"));
                    cluster = Some(path.ok_or_else(missing)?.into());
                }
                Some(("wait", None)) => wait = true,
                _ => words.push(arg),
            }
        }
        let Some((word, operands)) = words.split_first() else {
            bail!(UsageError(format!("give a verb\n\n{}", super::HELP.trim_end())));
        };
        Ok(Self { verb: Verb::parse(word, operands, wait)?, cluster })
    }
}

impl Verb {
    fn parse(word: &str, operands: &[&str], wait: bool) -> Result<Self> {
        let name = match word.trim_start_matches('-') {
            "counter" => "counters",
            "list-active-trackers" => "trackers",
            name => name,
        };
        Ok(match (name, operands, wait) {
            // Scripts kill all that Hadoop's `-list` prints, which is only what is running.
            ("list", [], false) => Self::List { ended_too: word != "-list" },
            ("list", ["all"], false) => Self::List { ended_too: true },
            ("status", [job], _) => Self::Status { job: job.parse()?, wait },
            ("counters", [job], false) => Self::Counters(job.parse()?),
            ("counters", &[job, group, name], false) => {
                Self::Counter { job: job.parse()?, group: group.into(), name: name.into() }
            }
            ("logs", [attempt], false) if attempt.starts_with("attempt_") => {
                let attempt: AttemptId = attempt.parse()?;
                Self::Logs { job: attempt.task.job, attempt: Some(attempt) }
            }
            ("logs", [job], false) => Self::Logs { job: job.parse()?, attempt: None },
            ("logs", [job, attempt], false) => {
                Self::Logs { job: job.parse()?, attempt: Some(attempt.parse()?) }
            }
            ("kill", [job], false) => Self::Kill(job.parse()?),
            ("trackers", [], false) => Self::Trackers,
            _ => bail!(UsageError(misuse(word, name))),
        })
    }
}

fn misuse(word: &str, name: &str) -> String {
    if let Some((_, operands)) = VERBS.iter().find(|(verb, _)| *verb == name) {
        return format!("usage: howdah job {name}{operands} [--cluster FILE]");
    }
    let advice = match nearest(name, VERBS.map(|(verb, _)| verb)) {
        Some(verb) => format!("did you mean {verb}?"),
        None => "`howdah job --help` lists them".to_owned(),
    };
    format!("{word:?} is not a verb of `howdah job`; {advice}")
}
