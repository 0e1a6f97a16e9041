//! Runs each script in `hadoop-cases/cases` and compares what it prints with the recorded output:
//! once on this machine, and once as `cluster::NAME` on a JobTracker and three TaskTrackers.

#[path = "cluster/daemons.rs"]
#[expect(dead_code, reason = "these tests cause no faults")]
mod daemons;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use libtest_mimic::{Arguments, Failed, Trial};
use rustix::process::{Pid, Signal, kill_process_group};

use daemons::Cluster;

const TIMEOUT: Duration = Duration::from_secs(120);
const HOME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hadoop-cases");

fn main() -> ExitCode {
    let entries = fs::read_dir(Path::new(HOME).join("cases")).unwrap();
    let mut scripts: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    scripts.retain(|path| path.extension().is_some_and(|extension| extension == "sh"));
    scripts.sort();
    // The first case that needs the cluster starts it, and it ends with `main`.
    let cluster = Arc::new(OnceLock::new());
    let mut trials = Vec::new();
    for script in scripts {
        let name = script.file_stem().unwrap().display().to_string();
        let (cluster, same_script) = (Arc::clone(&cluster), script.clone());
        trials.push(Trial::test(&name, move || check(&script, None)));
        trials.push(Trial::test(format!("cluster::{name}"), move || {
            check(&same_script, Some(cluster.get_or_init(|| Cluster::start(2, TIMEOUT))))
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(script: &Path, cluster: Option<&Cluster>) -> Result<(), Failed> {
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
        .env_remove("HOWDAH_CLUSTER")
        .envs(cluster.map(|cluster| ("HOWDAH_CLUSTER", cluster.file())))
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
