//! `howdah completions` and `howdah man`. Both are made from the commands' help, so none of the
//! three can fall behind the others.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ValueHint};
use clap_complete::Shell;
use howdah_job::UsageError;
use roff::{Roff, roman};

use crate::{COMMANDS, Command, HELP, VERSION, asks_for_help, print};

pub const COMPLETIONS_HELP: &str = "\
Usage: howdah completions bash|zsh|fish

Prints the script that lets a shell complete Howdah's commands and options.

Examples:
  source <(howdah completions bash)
  howdah completions zsh > ~/.zfunc/_howdah
  howdah completions fish > ~/.config/fish/completions/howdah.fish
";

pub const MAN_HELP: &str = "\
Usage: howdah man

Prints the manual page, in roff.

Example: howdah man | man -l -
";

pub const SHELLS: [&str; 3] = ["bash", "zsh", "fish"];

const ENVIRONMENT: [(&str, &str); 4] = [
    ("HOWDAH_CLUSTER", "The cluster file, if no --cluster is given."),
    ("HADOOP_CONF_DIR", "The folder of a Hadoop site's files, whose properties every job takes."),
    ("TMPDIR", "Where spills and working folders go."),
    (
        "XDG_STATE_HOME",
        "Where the history and failed jobs' work are kept; by default ~/.local/state.",
    ),
];

pub fn completions(args: &[String]) -> Result<ExitCode> {
    let shell: Shell = match args {
        [word] if asks_for_help(word) => return print(COMPLETIONS_HELP),
        [word] if let Ok(shell) = word.parse() => shell,
        _ => bail!(UsageError("give one of bash, zsh and fish".into())),
    };
    let mut all = with_options(clap::Command::new("howdah"), "  --version  ")
        .subcommands(COMMANDS.iter().map(describe));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut all, "howdah", &mut script);
    print(&String::from_utf8(script)?)
}

fn describe(command: &Command) -> clap::Command {
    let described = with_options(clap::Command::new(command.name), &(command.help)());
    let first = Some((command.first_words)()).filter(|words| !words.is_empty());
    let first = first.map(|words| Arg::new("word").allow_hyphen_values(true).value_parser(words));
    described.args(first).arg(Arg::new("operand").num_args(0..).value_hint(ValueHint::AnyPath))
}

/// Adds each option that starts a line of `help`. Two dashes do for any of them.
fn with_options(command: clap::Command, help: &str) -> clap::Command {
    let is_fs = command.get_name() == "fs";
    let option = |line: &str| {
        let (usage, purpose) =
            line.strip_prefix("  -")?.split_once("  ").unwrap_or((&line[3..], ""));
        let mut words = usage.trim_start_matches('-').split(' ');
        let name = words.next().filter(|name| name.len() > 1 && !is_fs)?.to_owned();
        let arg = Arg::new(name.clone()).long(name).help(purpose.trim().to_owned());
        Some(match words.next() {
            Some(_) => arg.action(ArgAction::Append).value_hint(ValueHint::AnyPath),
            None => arg.action(ArgAction::SetTrue),
        })
    };
    command
        .disable_help_flag(true)
        .args(help.lines().filter_map(option))
        .arg(Arg::new("help").long("help").action(ArgAction::SetTrue))
}

pub fn man(args: &[String]) -> Result<ExitCode> {
    match args {
        [] => {}
        [word] if asks_for_help(word) => return print(MAN_HELP),
        _ => bail!(UsageError("`howdah man` takes no arguments".into())),
    }
    let mut page = Roff::new();
    page.control("TH", ["HOWDAH", "1", "-", &format!("howdah {VERSION}")]);
    page.control("SH", ["NAME"])
        .text([roman("howdah - run MapReduce jobs, including Hadoop Streaming's")]);
    let commands =
        COMMANDS.iter().map(|it| (format!("HOWDAH {}", it.name.to_uppercase()), (it.help)()));
    for (title, help) in [("DESCRIPTION".to_owned(), HELP.to_owned())].into_iter().chain(commands) {
        page.control("SH", [title.as_str()])
            .control("nf", [])
            .text([roman(help.trim_end())])
            .control("fi", []);
    }
    page.control("SH", ["ENVIRONMENT"]);
    for (name, purpose) in ENVIRONMENT {
        page.control("TP", []).control("B", [name]).text([roman(purpose)]);
    }
    print(&page.render())
}
