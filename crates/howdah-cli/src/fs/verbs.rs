//! The table of verbs, which gives both the help and the rules for reading a command line.

use std::fmt;

use anyhow::{Result, bail, ensure};

use super::shell::Shell;
use super::{content, list, permissions, transfer, tree};

/// A command line that a verb cannot take.
#[derive(Debug)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

type Run = fn(&Shell, &Call<'_>) -> Result<()>;

/// One thing that the shell can do.
pub struct Verb {
    /// Its name, without the dash.
    pub name: &'static str,
    /// Its grammar: `[-f]` is a flag, `[-t N]` one with a value, `NAME` a required operand,
    /// `[NAME]` an optional one, and `...` allows more.
    usage: &'static str,
    /// Does the work.
    pub run: Run,
    summary: &'static str,
}

const fn verb(name: &'static str, usage: &'static str, run: Run, summary: &'static str) -> Verb {
    Verb { name, usage, run, summary }
}

const LS: &str = "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [PATH...]";
const PUT: &str = "[-f] [-p] [-l] [-d] [-t N] [-q N] LOCAL... [TARGET]";
const GET: &str = "[-f] [-p] [-ignoreCrc] [-t N] [-q N] PATH... [LOCAL]";
const DU: &str = "[-s] [-h] [-v] [-x] [PATH...]";

#[rustfmt::skip]
const VERBS: &[Verb] = &[
    verb("appendToFile", "[-n] LOCAL... FILE", transfer::append, "Add to a file; - is standard input"),
    verb("cat", "[-ignoreCrc] FILE...", content::cat, "Print files as they are stored"),
    verb("chgrp", "[-R] GROUP PATH...", permissions::chgrp, "Set the group"),
    verb("chmod", "[-R] MODE PATH...", permissions::chmod, "Set permissions: 644, or u+x,go-w"),
    verb("chown", "[-R] OWNER:GROUP PATH...", permissions::chown, "Set the owner, the group or both"),
    verb("copyFromLocal", PUT, transfer::put, "The same as -put"),
    verb("copyToLocal", GET, transfer::get, "The same as -get"),
    verb("count", "[-q] [-h] [-v] [-x] PATH...", list::count, "Count folders, files and bytes"),
    verb("cp", "[-f] [-p] [-d] [-t N] [-q N] PATH... TARGET", transfer::cp, "Copy; -f overwrites, -p keeps attributes"),
    verb("du", DU, list::du, "Print the size of each entry, or with -s the sum"),
    verb("dus", DU, list::du, "The same as -du -s"),
    verb("get", GET, transfer::get, "Copy to this machine"),
    verb("getmerge", "[-nl] [-skip-empty-file] PATH... LOCAL", transfer::getmerge, "Join files; -nl adds a newline after each"),
    verb("head", "FILE", content::head, "Print the first 1024 bytes"),
    verb("help", "[VERB...]", help, "Describe verbs"),
    verb("ls", LS, list::ls, "List; -C paths only, -d not a folder's entries, -t by time, -S by size"),
    verb("lsr", LS, list::ls, "The same as -ls -R"),
    verb("mkdir", "[-p] PATH...", tree::mkdir, "Make folders; -p also their parents"),
    verb("moveFromLocal", "[-f] [-p] [-l] [-d] LOCAL... [TARGET]", transfer::move_from_local, "As -put, then remove the source"),
    verb("mv", "PATH... TARGET", transfer::mv, "Move, without overwriting"),
    verb("put", PUT, transfer::put, "Copy from this machine; - is standard input"),
    verb("rm", "[-f] [-r] [-R] [-skipTrash] PATH...", tree::rm, "Remove; -r folders too, -f even if missing"),
    verb("rmdir", "[--ignore-fail-on-non-empty] FOLDER...", tree::rmdir, "Remove empty folders"),
    verb("rmr", "[-f] [-skipTrash] PATH...", tree::rm, "The same as -rm -r"),
    verb("setrep", "[-R] [-w] COPIES PATH...", permissions::setrep, "Set how many copies HDFS keeps"),
    verb("stat", "[FORMAT] PATH...", list::stat, "Print %n name, %b size, %F type, %y time, %u owner, %a mode"),
    verb("tail", "[-f] [-s MILLISECONDS] FILE", content::tail, "Print the last 1024 bytes; -f what follows too"),
    verb("test", "[-e] [-d] [-f] [-s] [-z] [-r] [-w] PATH", list::test, "Exit 0 if it exists, is a folder, a file, not empty, empty, readable, writable"),
    verb("text", "[-ignoreCrc] FILE...", content::text, "Print compressed files and SequenceFiles as text"),
    verb("touch", "[-a] [-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", tree::touch, "Set times; without -c, create what is missing"),
    verb("touchz", "FILE...", tree::touchz, "Make empty files"),
    verb("usage", "[VERB...]", help, "Print verbs' flags"),
];

/// The verb that a word such as `-ls` names.
pub fn find(word: &str) -> Option<&'static Verb> {
    VERBS.iter().find(|verb| word.strip_prefix('-') == Some(verb.name))
}

/// The word for each verb.
pub fn words() -> impl Iterator<Item = String> {
    VERBS.iter().map(|verb| format!("-{}", verb.name))
}

/// The flags and operands that a verb was given.
pub struct Call<'a> {
    flags: Vec<(&'a str, &'a str)>,
    /// At least as many as the verb's grammar requires.
    pub operands: &'a [String],
}

impl Call<'_> {
    /// Whether a flag was given.
    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    /// The value of a flag that was given.
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.flags.iter().rfind(|(name, _)| *name == flag).map(|(_, value)| *value)
    }

    /// The number of flags given.
    pub fn flag_count(&self) -> usize {
        self.flags.len()
    }
}

impl Verb {
    /// Reads the words after the verb. As in Hadoop, flags end at the first operand or at `--`.
    pub fn read<'a>(&self, mut words: &'a [String]) -> Result<Call<'a>> {
        let mut flags = Vec::new();
        let names_verbs = self.usage == "[VERB...]";
        while let [word, rest @ ..] = words
            && word.starts_with('-')
            && word != "-"
            && !names_verbs
        {
            words = if word == "--" {
                words = rest;
                break;
            } else if self.usage.split(' ').any(|part| part == format!("[{word}]")) {
                flags.push((word.as_str(), ""));
                rest
            } else if self.usage.split(' ').any(|part| part == format!("[{word}")) {
                let [value, rest @ ..] = rest else {
                    bail!(Misuse(format!("{word} needs a value")))
                };
                flags.push((word.as_str(), value.as_str()));
                rest
            } else if self.name == "chmod" {
                // A mode may start with a dash.
                break;
            } else {
                bail!(Misuse(format!("Illegal option {word}")));
            };
        }
        let is_required = |part: &&str| !part.contains(['[', ']']);
        let (least, got) = (self.usage.split(' ').filter(is_required).count(), words.len());
        let counts = format!("expected {least} but got {got}");
        ensure!(got >= least, Misuse(format!("Not enough arguments: {counts}")));
        let fits = got == least || self.usage.contains("...");
        ensure!(fits, Misuse(format!("Too many arguments: {counts}")));
        Ok(Call { flags, operands: words })
    }

    /// How to call the verb.
    pub fn usage_line(&self) -> String {
        format!("Usage: howdah fs [generic options] -{} {}", self.name, self.usage)
    }
}

/// The help for all verbs.
pub fn overview() -> String {
    let rows =
        VERBS.iter().map(|it| format!("  -{} {}\n      {}\n", it.name, it.usage, it.summary));
    format!(
        "Usage: howdah fs [-D NAME=VALUE] [-conf FILE] [-fs URI] -VERB [FLAGS] OPERANDS\n\n{}\n\
         Quote a glob to have Howdah expand it.\n\
         Example: howdah fs -cat 'out/part-*'\n\
         Exit status: 0 for success, 1 if any path failed, 255 for a wrong verb or flag.\n",
        rows.collect::<String>()
    )
}

fn help(shell: &Shell, call: &Call<'_>) -> Result<()> {
    if call.operands.is_empty() {
        return shell.write(overview().as_bytes());
    }
    for name in call.operands {
        let Some(verb) = find(name).or_else(|| find(&format!("-{name}"))) else {
            bail!(Misuse(format!("{name}: Unknown command")));
        };
        shell.write(format!("{}\n  {}\n", verb.usage_line(), verb.summary).as_bytes())?;
    }
    Ok(())
}
