//! The `howdah` command. Linked as `hadoop` or `mapred`, it takes the same words.

mod examples;
mod fs;
mod jar;
mod job;
mod jobtracker;
mod launch;
mod streaming;
mod tasktracker;

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use howdah_job::{UsageError, nearest};
use howdah_runtime::{GenericOptions, report_exit};

/// The release of Hadoop whose behaviour Howdah follows.
const HADOOP_VERSION: &str = "3.5.0";
const VERSION: &str = env!("CARGO_PKG_VERSION");

const HELP: &str = "\
Howdah runs MapReduce jobs, including Hadoop Streaming's.

Usage: howdah COMMAND [OPTIONS]

Commands:
  streaming   Run a job whose mapper and reducer are programs
                howdah streaming -input logs -output hits -mapper 'cut -f1' -reducer 'uniq -c'
  examples    Run a job that comes with Howdah
                howdah examples wordcount books counts
  fs          List, read, copy and remove files, as `hadoop fs` does
                howdah fs -cat 'hits/part-*'
  job         List, follow and kill jobs, and show their counters and logs
                howdah job list
  launch      Run a job on machines from Slurm or YARN
                howdah launch slurm -- examples wordcount books counts
  jobtracker  Run a cluster's JobTracker; it writes the file that --cluster takes
  tasktracker Run one of a cluster's workers
  jar         Hadoop's spelling of streaming and examples; the jar need not exist
                howdah jar hadoop-streaming.jar -input logs -output sorted -mapper cat
  version     Name the release of Hadoop that Howdah follows; --version gives Howdah's own
                howdah version

`howdah COMMAND --help` lists a command's options.
Exit status: 0 for success, 1 if the job failed, 2 for bad usage.
";

fn main() -> ExitCode {
    tasktracker::serve_if_child();
    if howdah_cluster::launch::slurm::node::clear_if_epilog() {
        return ExitCode::SUCCESS;
    }
    howdah_cluster::client::trackers_have_this_program();
    run().unwrap_or_else(|error| report_exit(Err::<(), _>(error)))
}

fn run() -> Result<ExitCode> {
    let args = GenericOptions::as_text(std::env::args_os().skip(1))?;
    let Some((command, args)) = args.split_first() else {
        bail!(UsageError(format!("give a command\n\n{}", HELP.trim_end())));
    };
    match command.as_str() {
        "streaming" => streaming::run(args),
        "examples" => Ok(examples::run(args.to_vec())),
        "fs" | "dfs" => fs::run(args),
        "job" => job::run(args),
        "launch" => launch::run(args),
        "jobtracker" => jobtracker::run(args),
        "tasktracker" => tasktracker::run(args),
        "jar" => jar::run(args),
        "version" => print(&format!("Hadoop {HADOOP_VERSION}\nThis is Howdah {VERSION}.\n")),
        "--version" | "-version" | "-V" => print(&format!("howdah {VERSION}\n")),
        word if word == "help" || asks_for_help(word) => print(HELP),
        "--config" => bail!(UsageError("--config is not supported: set HADOOP_CONF_DIR".into())),
        _ => {
            let advice = match nearest(
                command,
                ["streaming", "examples", "job", "launch", "jobtracker", "tasktracker", "version"],
            ) {
                Some(name) => format!("did you mean {name}?"),
                None => "`howdah --help` lists them".to_owned(),
            };
            bail!(UsageError(format!("{command:?} is not a command; {advice}")))
        }
    }
}

fn asks_for_help(arg: &str) -> bool {
    matches!(arg, "--help" | "-help" | "-h")
}

/// Unlike `print!`, this does not panic when standard output is closed or full.
fn print(text: &str) -> Result<ExitCode> {
    std::io::stdout().write_all(text.as_bytes()).context("cannot write to standard output")?;
    Ok(ExitCode::SUCCESS)
}
