//! `howdah tasktracker`: lends this machine to a cluster.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use howdah_cluster::{child, tasktracker};
use howdah_job::{Properties, ResourceSettings, Settings, UsageError, nearest, property};
use howdah_runtime::GenericOptions;
use howdah_task::StreamingProgram;

use crate::{asks_for_help, print};

const HELP: &str = "\
Usage: howdah tasktracker --cluster FILE --work DIR [OPTIONS]

Example: howdah tasktracker --cluster state/cluster.json --work /scratch/howdah

Runs a cluster's tasks on this machine. Whoever can read FILE can run any program as this user.

  --cluster FILE   The cluster.json that the JobTracker wrote (default: $HOWDAH_CLUSTER)
  --work DIR       A folder on a local disk, for this tracker alone; it is made private
  --slots N        How many tasks run at once (default: one for each core)
  --memory SIZE    The most that all its tasks use, their commands aside, such as 4G
                   (default: half of what is free)
  --listen ADDR    HOST:PORT at which reducers fetch map output (default: a free port, on the
                   address by which this machine reaches the JobTracker)
  --host NAME      This machine's name, as the input's file system gives it (default: its host
                   name); with --listen 0.0.0.0:PORT, also the name by which others reach it
  --rack NAME      Its rack (default: /default-rack)

On SIGTERM or SIGINT it takes no more tasks, and ends when nothing of it is needed. A second
signal ends it at once.
";

const OPTIONS: [&str; 7] = ["cluster", "work", "slots", "memory", "listen", "host", "rack"];

pub fn run(args: &[String]) -> Result<ExitCode> {
    if args.iter().any(|arg| asks_for_help(arg)) {
        return print(HELP);
    }
    tasktracker::run(parse(args)?)?;
    Ok(ExitCode::SUCCESS)
}

/// Runs tasks and never returns, if a tracker started this process to do so.
pub fn serve_if_child() {
    match child::wanted() {
        None => {}
        Some(None) => {
            child::serve(|settings, _| Ok((Arc::new(StreamingProgram::new(&settings)?), settings)))
        }
        Some(Some(_)) => crate::examples::serve(),
    }
}

pub fn parse(args: &[String]) -> Result<tasktracker::Options> {
    let mut values = [const { None }; OPTIONS.len()];
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let (name, joined) = GenericOptions::split_option(arg).unwrap_or_default();
        let Some(at) = OPTIONS.iter().position(|&option| option == name) else {
            let advice = match nearest(name, OPTIONS) {
                Some(option) => format!("did you mean --{option}?"),
                None => "`howdah tasktracker --help` lists them".to_owned(),
            };
            bail!(UsageError(format!("{arg:?} is not an option; {advice}")));
        };
        let value = joined.or_else(|| args.next().map(String::as_str));
        let Some(value) = value.filter(|value| !value.is_empty() && !value.starts_with("--"))
        else {
            bail!(UsageError(format!("{arg} needs a value")));
        };
        values[at] = Some(value.to_owned());
    }
    let [cluster, work, slots, memory, listen, host, rack] = values;

    let missing =
        |option| UsageError(format!("give {option}; `howdah tasktracker --help` has an example"));
    let cluster = cluster.map(PathBuf::from).or_else(howdah_runtime::cluster_from_environment);
    Ok(tasktracker::Options {
        cluster: cluster.ok_or_else(|| missing("--cluster FILE"))?,
        work: work.ok_or_else(|| missing("--work DIR"))?.into(),
        resources: resources(slots, memory)?,
        listen,
        host,
        rack,
    })
}

/// Reads the values of `--slots` and `--memory`.
pub fn resources(slots: Option<String>, memory: Option<String>) -> Result<ResourceSettings> {
    let mut properties = Properties::new();
    for (name, value) in [(property::SLOTS, slots), (property::MEMORY, memory)] {
        value.into_iter().for_each(|value| properties.set(name, value));
    }
    Ok(Settings::parse(properties)?.resources)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_words(line: &str) -> Result<tasktracker::Options> {
        parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn options_take_one_dash_or_two_and_a_joined_value() {
        let options = parse_words("--cluster c -work=w --slots 3 --memory=1G --rack r").unwrap();
        assert_eq!((options.work, options.rack), ("w".into(), Some("r".to_owned())));
        assert_eq!(options.resources.slots, Some(3));
        assert_eq!(options.resources.memory_bytes, Some(1 << 30));
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, advice) in [
            ("--cluster c", "give --work DIR"),
            ("--cluster --work w", "--cluster needs a value"),
            ("--slot 2", "did you mean --slots?"),
            ("stray", "is not an option"),
            ("--cluster c --work w --memory lots", "such as 512M"),
        ] {
            let error = parse_words(line).err().unwrap();
            assert!(error.downcast_ref::<UsageError>().unwrap().0.contains(advice), "{error}");
        }
    }
}
