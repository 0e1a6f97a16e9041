//! A TaskTracker's child processes: their reuse, their deaths, and what they leave running.

#[allow(dead_code)]
#[path = "cluster/daemons.rs"]
mod daemons;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use tempfile::TempDir;

use self::daemons::{Process, howdah, wait_for};

/// Starts a process in a session of its own, and notes that one's id and the child's.
const STRAY: &str = "setsid sleep 600 >/dev/null 2>&1 & echo $! $PPID >>$NOTES";

/// A JobTracker, a tracker with one slot, and three input files.
struct OneSlot {
    tracker: Process,
    _job_tracker: Process,
    folder: TempDir,
}

impl OneSlot {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path();
        fs::create_dir(path.join("in")).unwrap();
        ["a", "b", "c"].iter().for_each(|it| fs::write(path.join("in").join(it), it).unwrap());
        let start =
            |line: &str, log| Process::start(howdah(path).args(line.split(' ')), path.join(log));
        let _job_tracker = start("jobtracker --state state", "jobtracker.log");
        wait_for("cluster.json", || path.join("state/cluster.json").exists().then_some(()));
        let line = "tasktracker --cluster state/cluster.json --work work --slots 1 --memory 256M";
        Self { tracker: start(line, "tracker.log"), _job_tracker, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A job with this shell script as its mapper, and one try for each map.
    fn job(&self, script: &str) -> Command {
        fs::write(self.path("map.sh"), script).unwrap();
        let mut command = howdah(self.folder.path());
        let line = "streaming --cluster state/cluster.json -input in -output out -files map.sh \
                    -D mapreduce.map.maxattempts=1 -D mapreduce.job.maps=1";
        command.args(line.split(' ')).args(["-mapper", "sh map.sh", "-cmdenv"]);
        command.arg(format!("NOTES={}", self.path("notes").display()));
        command
    }

    fn submit(&self, job: &mut Command) -> Process {
        Process::start(job, self.path("client.log"))
    }

    /// The ids that mappers have noted, once there are any.
    fn noted(&self) -> Vec<String> {
        let read = || fs::read_to_string(self.path("notes")).ok().filter(|it| it.ends_with('\n'));
        wait_for("a mapper's notes", read).split_whitespace().map(str::to_owned).collect()
    }

    fn wait_for_the_noted_to_end(&self) {
        let is_alive = |pid: &String| {
            let stat = fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
            stat.is_ok_and(|stat| !stat.contains(") Z "))
        };
        let noted = self.noted();
        wait_for("the job's processes to end", || (!noted.iter().any(is_alive)).then_some(()));
    }

    fn wait_for_the_jobs_files_to_go(&self) {
        let is_empty = || self.path("work/jobs").read_dir().unwrap().next().is_none();
        wait_for("the job's files to go", || is_empty().then_some(()));
    }
}

#[test]
fn one_child_runs_all_the_maps_and_goes_with_its_job() {
    let cluster = OneSlot::start();
    assert!(cluster.submit(&mut cluster.job("cat; echo $PPID >>$NOTES")).wait().success());
    let children = cluster.noted();
    assert_eq!((children.len(), children.iter().collect::<HashSet<_>>().len()), (3, 1));
    cluster.wait_for_the_noted_to_end();
    cluster.wait_for_the_jobs_files_to_go();
}

#[test]
fn what_a_task_leaves_running_is_ended() {
    let cluster = OneSlot::start();
    assert!(cluster.submit(&mut cluster.job(&format!("{STRAY}; sleep 0.1; cat"))).wait().success());
    cluster.wait_for_the_noted_to_end();
}

#[test]
fn a_child_that_is_killed_fails_its_attempt_and_leaves_no_orphans() {
    let cluster = OneSlot::start();
    let last_words = "echo farewell >/proc/$PPID/fd/2; kill -KILL $PPID";
    let script = format!("{STRAY}; echo $$ >>$NOTES; {last_words}; sleep 600");
    let mut client = cluster.submit(&mut cluster.job(&script));
    assert_eq!(client.wait().code(), Some(1));
    assert!(["SIGKILL", "farewell", "/in/"].iter().all(|word| client.log().contains(word)));
    cluster.wait_for_the_noted_to_end();
}

#[test]
fn a_child_that_ignores_its_timeout_is_killed_and_its_slot_is_used_again() {
    let cluster = OneSlot::start();
    let mut job = cluster.job(&format!("{STRAY}; kill -STOP $PPID; sleep 600"));
    let mut client = cluster.submit(job.args(["-D", "mapreduce.task.timeout=2000"]));
    assert_eq!(client.wait().code(), Some(1));
    assert!(["timed out", "was killed"].iter().all(|word| client.log().contains(word)));
    cluster.wait_for_the_noted_to_end();
    assert!(cluster.submit(&mut cluster.job("cat")).wait().success());
}

#[test]
fn even_a_stopped_child_ends_with_its_tracker() {
    let cluster = OneSlot::start();
    let _client =
        cluster.submit(&mut cluster.job(&format!("kill -STOP $PPID; {STRAY}; sleep 600")));
    cluster.noted();
    cluster.tracker.signal(Signal::KILL);
    cluster.wait_for_the_noted_to_end();
}

#[test]
fn a_second_signal_stops_a_draining_tracker() {
    let mut cluster = OneSlot::start();
    let _client = cluster.submit(&mut cluster.job(&format!("{STRAY}; sleep 600")));
    cluster.noted();
    cluster.tracker.signal(Signal::TERM);
    wait_for("the drain", || cluster.tracker.log().contains("Draining").then_some(()));
    cluster.tracker.signal(Signal::TERM);
    assert_eq!(cluster.tracker.wait().code(), Some(1));
    cluster.wait_for_the_noted_to_end();
    cluster.wait_for_the_jobs_files_to_go();
}
