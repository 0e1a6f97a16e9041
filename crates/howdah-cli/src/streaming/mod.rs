//! `howdah streaming`: a job whose mapper and reducer are programs.

mod options;
mod shipping;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use howdah_job::{Settings, UsageError};
use howdah_runtime::{GenericOptions, JobRequest, run_job};
use howdah_task::StreamingProgram;

use self::options::Options;
use crate::print;

const HELP: &str = "\
Usage: howdah streaming -input PATH... -output FOLDER [OPTIONS]

Example: howdah streaming -input logs -output hits -mapper 'cut -f1' -reducer 'uniq -c'

A command reads and writes lines of key, tab and value. It runs without a shell, so a pipeline
needs bash -c '...'. A file in the current folder that a command names is shipped with it.
Options take one dash or two, in any order.

  -input PATH...        Files, folders or globs
  -output FOLDER        Where the parts go; it must not exist
  -mapper COMMAND       Or a class: IdentityMapper (the default), InverseMapper, TokenCountMapper,
                        RegexMapper, FieldSelectionMapReduce
  -reducer COMMAND      Or NONE, aggregate, or a class: IdentityReducer (the default),
                        LongSumReducer, FieldSelectionMapReduce
  -combiner COMMAND     Shrinks each map's output, as a reducer would
  -numReduceTasks N     The number of parts (default: 1); 0 skips sorting and reducing
  -file FILE...         Put a file in each task's working folder
  -cmdenv NAME=VALUE    Set a variable for the commands
  -inputformat CLASS    TextInputFormat (the default) or KeyValueTextInputFormat
  -outputformat CLASS   TextOutputFormat
  -partitioner CLASS    HashPartitioner (the default) or KeyFieldBasedPartitioner
  -io MODE              text (the default) or keyonlytext
  -lazyOutput           Write no part for a task that has no records

";

pub fn run(args: &[String]) -> Result<ExitCode> {
    let (mut properties, args) = GenericOptions::parse(args)?;
    let options = Options::parse(&args)?;
    if options.ask_for_help() {
        return print(&format!("{HELP}{}", GenericOptions::HELP));
    }
    let warnings = options.apply(&mut properties)?;
    shipping::ship_named_files(&mut properties)?;

    let mut settings = Settings::parse(properties)?;
    settings.warnings.extend(warnings);
    let missing =
        |option| UsageError(format!("give {option}; `howdah streaming --help` has an example"));
    ensure!(!settings.input.paths.is_empty(), missing("-input PATH"));
    ensure!(settings.output.dir.is_some(), missing("-output FOLDER"));

    let program = Arc::new(StreamingProgram::new(&settings)?);
    run_job(JobRequest { settings, program, side_files: Vec::new() })?;
    Ok(ExitCode::SUCCESS)
}
