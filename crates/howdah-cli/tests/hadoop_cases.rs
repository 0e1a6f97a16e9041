//! Runs each script in `hadoop-cases/cases` and compares what it prints with the recorded output.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use libtest_mimic::{Arguments, Failed, Trial};
use rustix::process::{Pid, Signal, kill_process_group};

const TIMEOUT: Duration = Duration::from_secs(120);
const HOME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hadoop-cases");

fn main() -> ExitCode {
    let entries = fs::read_dir(Path::new(HOME).join("cases")).unwrap();
    let mut scripts: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "sh"));
    scripts.sort();
    let trials = scripts.into_iter().map(|script| {
        let name = script.file_stem().unwrap().display().to_string();
        Trial::test(name, move || check(&script))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn check(script: &Path) -> Result<(), Failed> {
    let top = tempfile::tempdir()?;
    let [bin, work, state, out, log] =
        ["bin", "work", "state", "out", "log"].map(|name| top.path().join(name));
    for folder in [&bin, &work, &state] {
        fs::create_dir(folder)?;
    }
    for name in ["hadoop", "mapred"] {
        symlink(env!("CARGO_BIN_EXE_howdah"), bin.join(name))?;
    }
    let mut child = Command::new("bash")
        .arg(script)
        .current_dir(work)
        .env("PATH", format!("{}:{}", bin.display(), env::var("PATH")?))
        .env("BASH_ENV", Path::new(HOME).join("lib.sh"))
        .env("DATA", Path::new(HOME).join("data"))
        .env_remove("HADOOP_CONF_DIR")
        .env("XDG_STATE_HOME", state)
        .env("LC_ALL", "C.UTF-8")
        .stdin(Stdio::null())
        .stdout(File::create(&out)?)
        .stderr(File::create(&log)?)
        .process_group(0)
        .spawn()?;

    let group = Pid::from_child(&child);
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    let timed_out = ended.recv_timeout(TIMEOUT).is_err();
    if timed_out {
        kill_process_group(group, Signal::KILL)?;
    }

    let (expected, printed) = (fs::read(script.with_extension("out"))?, fs::read(out)?);
    if !timed_out && printed == expected {
        return Ok(());
    }
    let fault = if timed_out { "the case timed out" } else { "the output differs" };
    let log = fs::read(log)?;
    let [expected, printed, log] =
        [&expected, &printed, &log].map(|bytes| String::from_utf8_lossy(bytes));
    Err(format!("{fault}\n--- expected\n{expected}--- printed\n{printed}--- log\n{log}").into())
}
