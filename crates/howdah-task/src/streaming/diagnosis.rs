//! Why a command did not start or did not succeed, and what to do about it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::process::Signal;

/// What a shell or `env` exits with when it cannot find a program.
const NOT_FOUND_STATUS: i32 = 127;
const SHELL_OPERATORS: [&str; 7] = ["|", "||", "&&", ";", "<", ">", ">>"];

/// For a program that is nowhere to be found.
pub(super) fn missing_program(name: &str) -> String {
    format!(
        "there is no program {name} in the task's folder or on the PATH; \
         install it, or ship it with -files"
    )
}

/// For a program that is there but that the system would not start.
pub(super) fn no_start(program: &Path, error: &io::Error) -> String {
    let advice = match error.kind() {
        ErrorKind::NotFound => script_fault(program, true),
        ErrorKind::PermissionDenied => Some(
            "Make the program executable, or name its interpreter first, as in 'python3 map.py'."
                .to_owned(),
        ),
        ErrorKind::ArgumentListTooLong => Some(
            "The arguments and properties are too long together; ship long values with -files."
                .to_owned(),
        ),
        _ => None,
    };
    advice.map_or_else(|| error.to_string(), |advice| format!("{error}\n{advice}"))
}

/// For a command that ran and failed.
pub(super) fn failure(program: &Path, words: &[String], status: ExitStatus) -> String {
    let not_found = status.code() == Some(NOT_FOUND_STATUS);
    if let Some(fault) = script_fault(program, not_found) {
        return fault;
    }
    if let Some(operator) = words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        return format!(
            "Commands run without a shell, so {operator} was passed as a plain argument. \
             For a pipeline, write \"bash -c 'first | second'\"."
        );
    }
    let advice = if not_found {
        "A program that the command needs is missing; install it, or ship it with -files."
    } else if status.signal() == Some(Signal::KILL.as_raw()) {
        "The system may have run out of memory; leave more for commands with a lower --memory or \
         --slots."
    } else if status.code() == Some(1) && words[0].ends_with("grep") {
        "grep exits with 1 when nothing matches; to allow that, add \
         -D stream.non.zero.exit.is.failure=false."
    } else {
        "To see the failure outside the job, run the command by hand on the same input."
    };
    advice.to_owned()
}

/// What is wrong with the `#!` line of `program`, if it has one.
fn script_fault(program: &Path, something_is_missing: bool) -> Option<String> {
    let mut head = Vec::new();
    File::open(program).ok()?.take(256).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let line = head.split('\n').next()?;
    let name = program.file_name()?.display();
    if line.starts_with("\u{feff}#!") {
        return Some(format!(
            "{name} starts with a byte order mark, which hides its #! line. \
             Save it without one, or name its interpreter in the command."
        ));
    }
    let interpreter = line.strip_prefix("#!")?;
    if interpreter.ends_with('\r') {
        return Some(format!(
            "{name} has Windows (CRLF) line ends, which spoil its #! line. \
             Convert it with: sed -i 's/\\r$//' {name}"
        ));
    }
    something_is_missing.then(|| {
        format!(
            "The interpreter in the #! line of {name} ({}), or a program that the script calls, \
             is not installed. Install it or correct the name.",
            interpreter.trim()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(script: &str, command: &str, code: i32) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, script).unwrap();
        let words: Vec<_> = command.split(' ').map(String::from).collect();
        failure(file.path(), &words, ExitStatus::from_raw(code << 8))
    }

    #[test]
    fn the_advice_names_the_cause() {
        assert!(advice("#!/usr/bin/env python3\r\n", "map.py", 127).contains("CRLF"));
        assert!(advice("\u{feff}#!/bin/sh\n", "map.sh", 2).contains("byte order mark"));
        assert!(advice("#!/usr/bin/env nope\n", "map.py", 127).contains("(/usr/bin/env nope)"));
        assert!(advice("", "grep a | sort", 2).contains("without a shell"));
        assert!(advice("", "grep a", 1).contains("nothing matches"));
        assert!(advice("#!/bin/sh\n", "map.sh", 3).contains("by hand"));
    }
}
