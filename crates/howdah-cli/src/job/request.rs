//! The words of `howdah job`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use howdah_job::{AttemptId, JobId, UsageError, nearest};
use howdah_runtime::replay::Replay;

use crate::arguments::{Arguments, Grammar};

const GRAMMAR: Grammar = Grammar {
    command: "job",
    options: &["cluster", "write-input", "D"],
    switches: &["wait", "json", "once", "current-files"],
};

/// Each verb, with what it takes.
const VERBS: [(&str, &str); 8] = [
    ("list", " [--json]"),
    ("status", " JOB [--wait] [--json]"),
    ("counters", " JOB [GROUP NAME] [--json]"),
    ("logs", " JOB|ATTEMPT [--json]"),
    ("kill", " JOB [--json]"),
    ("replay", " ATTEMPT [--write-input FILE] [--once] [--current-files] [-D NAME=VALUE]"),
    ("report", " JOB [FILE]"),
    ("trackers", " [--json]"),
];

/// The names of the verbs.
pub fn verbs() -> impl Iterator<Item = &'static str> {
    VERBS.into_iter().map(|(verb, _)| verb)
}

pub(super) struct Request {
    pub verb: Verb,
    pub cluster: Option<PathBuf>,
    pub json: bool,
}

pub(super) enum Verb {
    List { ended_too: bool },
    Status { job: JobId, wait: bool },
    Counters(JobId),
    Counter { job: JobId, group: String, name: String },
    Logs { job: JobId, attempt: Option<AttemptId> },
    Kill(JobId),
    Replay(Replay),
    Report { job: JobId, file: Option<String> },
    Trackers,
}

impl Request {
    pub fn parse(args: &[String]) -> Result<Self> {
        let given = GRAMMAR.read(args)?;
        let Some((word, operands)) = given.words.split_first() else {
            bail!(UsageError(format!("give a verb\n\n{}", super::HELP.trim_end())));
        };
        if let Some(option) = operands.iter().find(|word| word.starts_with("--")) {
            bail!(GRAMMAR.unknown(option));
        }
        Ok(Self {
            verb: Verb::parse(word, operands, &given)?,
            cluster: given.get("cluster"),
            json: given.has("json"),
        })
    }
}

impl Verb {
    fn parse(word: &str, operands: &[&str], given: &Arguments<'_>) -> Result<Self> {
        let name = match word.trim_start_matches('-') {
            "counter" => "counters",
            "list-active-trackers" => "trackers",
            name => name,
        };
        let Some((_, usage)) = VERBS.iter().find(|(verb, _)| *verb == name) else {
            let advice = match nearest(name, verbs()) {
                Some(verb) => format!("did you mean {verb}?"),
                None => "`howdah job --help` lists them".to_owned(),
            };
            bail!(UsageError(format!("{word:?} is not a verb of `howdah job`; {advice}")));
        };
        let misuse = || UsageError(format!("usage: howdah job {name}{usage} [--cluster FILE]"));
        if given.names().any(|option| option != "cluster" && !usage.contains(&format!("-{option}")))
        {
            bail!(misuse());
        }
        Ok(match (name, operands) {
            // Scripts kill all that Hadoop's `-list` prints, which is only what is running.
            ("list", []) => Self::List { ended_too: word != "-list" },
            ("list", ["all"]) => Self::List { ended_too: true },
            ("status", [job]) => Self::Status { job: job.parse()?, wait: given.has("wait") },
            ("counters", [job]) => Self::Counters(job.parse()?),
            ("counters", &[job, group, name]) => {
                Self::Counter { job: job.parse()?, group: group.into(), name: name.into() }
            }
            ("logs", [attempt]) if attempt.starts_with("attempt_") => {
                let attempt: AttemptId = attempt.parse()?;
                Self::Logs { job: attempt.task.job, attempt: Some(attempt) }
            }
            ("logs", [job]) => Self::Logs { job: job.parse()?, attempt: None },
            ("logs", [job, attempt]) => {
                Self::Logs { job: job.parse()?, attempt: Some(attempt.parse()?) }
            }
            ("kill", [job]) => Self::Kill(job.parse()?),
            ("replay", [attempt]) => Self::Replay(Replay {
                folder: PathBuf::new(),
                attempt: attempt.parse()?,
                input_file: given.get("write-input"),
                narrows: !given.has("once"),
                current_files: given.has("current-files"),
                definitions: given.all("D").map(str::to_owned).collect(),
            }),
            ("report", [job, file @ ..]) if file.len() <= 1 => {
                Self::Report { job: job.parse()?, file: file.first().map(ToString::to_string) }
            }
            ("trackers", []) => Self::Trackers,
            _ => bail!(misuse()),
        })
    }
}
