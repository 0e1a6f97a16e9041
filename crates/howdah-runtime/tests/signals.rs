//! Jobs in a process of their own, which is this test program run again.

mod common;

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use common::{folder_with, new_names, run, wait_to_be_stopped};
use rustix::process::{Pid, Signal, kill_process};

const FOLDER: &str = "HOWDAH_TEST_FOLDER";

#[test]
#[ignore = "the other tests run it as their child process"]
fn child() {
    let Some(folder) = env::var_os(FOLDER) else { return };
    let say = |text: &str| writeln!(io::stdout(), "\nsaid {text}").unwrap();
    let result = run(Path::new(&folder), &[("mapreduce.job.reduces", "0")], move |task| {
        task.work_dir()?;
        say("mapping");
        wait_to_be_stopped(task)
    });
    say(&result.unwrap_err().to_string());
    io::stdin().read_line(&mut String::new()).unwrap();
}

/// Starts a job that never ends, with nobody reading its log, and waits until it is mapping.
fn start(folder: &Path) -> (Child, impl Iterator<Item = String> + use<>) {
    let (_, closed) = io::pipe().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "child", "--ignored"]).env(FOLDER, folder);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(closed).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut said = lines.filter_map(|line| Some(line.unwrap().strip_prefix("said ")?.to_owned()));
    assert_eq!(said.next().unwrap(), "mapping");
    (child, said)
}

#[test]
fn a_signal_kills_the_job_and_the_next_one_kills_the_process() {
    for (signal, name) in [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
        let folder = folder_with(&["a\n"]);
        let (mut child, mut said) = start(folder.path());
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(said.next().unwrap().contains(&format!("killed by {name}")));
        assert_eq!(new_names(folder.path()), [""; 0]);

        let _held_open = child.stdin.take();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}

#[test]
fn the_next_job_clears_what_kill_9_left() {
    let folder = folder_with(&["a\n"]);
    let (mut child, _said) = start(folder.path());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(new_names(folder.path()).len(), 2);
    run(folder.path(), &[], |_| Ok(())).unwrap();
    assert_eq!(new_names(folder.path()), ["out"]);
    assert_eq!(fs::read_to_string(folder.path().join("out/part-00000")).unwrap(), "k\ta\n");
}
