//! What a user sees when the input or the command line is wrong, or on Ctrl-C.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const FAILED: i32 = 1;
const BAD_USAGE: i32 = 2;

/// A current folder that holds `in.txt`, and a folder for temporary files.
struct Sandbox {
    work: TempDir,
    temp: TempDir,
}

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self { work: TempDir::new().unwrap(), temp: TempDir::new().unwrap() };
        fs::write(sandbox.path("in.txt"), "b\na\n").unwrap();
        sandbox
    }

    fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    fn howdah(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_howdah"));
        command
            .args(line.split_whitespace())
            .current_dir(&self.work)
            .env("TMPDIR", self.temp.path());
        command
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries =
            [&self.work, &self.temp].into_iter().flat_map(|dir| fs::read_dir(dir).unwrap());
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// The command must exit with `status`, name every cause, and leave nothing behind.
    #[track_caller]
    fn assert_fails(&self, command: &mut Command, status: i32, causes: &[&str]) {
        let before = self.files();
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{log}");
        assert!(causes.iter().all(|cause| log.contains(cause)), "{causes:?} should be in: {log}");
        assert_eq!(self.files(), before);
    }
}

#[test]
fn help_and_versions_go_to_standard_output() {
    for (line, start) in [
        ("version", "Hadoop 3.5.0\n"),
        ("--version", "howdah "),
        ("--help", "Howdah runs"),
        ("streaming -help", "Usage: howdah streaming"),
        ("jar --help", "Usage: howdah jar"),
        ("jar lib/hadoop-streaming-3.5.0.jar --help", "Usage: howdah streaming"),
    ] {
        let output = Sandbox::new().howdah(line).output().unwrap();
        assert!(output.status.success() && output.stdout.starts_with(start.as_bytes()), "{line}");
    }
}

#[test]
fn a_bad_command_line_is_bad_usage() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("", "give a command"),
        ("stream", "not a command"),
        ("jar mine.jar", "runs no Java"),
        ("streaming -output out", "give -input"),
        ("streaming -input in.txt", "give -output"),
    ] {
        sandbox.assert_fails(&mut sandbox.howdah(line), BAD_USAGE, &[cause]);
    }
}

#[test]
fn a_bad_option_is_bad_usage() {
    let sandbox = Sandbox::new();
    for (option, cause) in [
        ("-maper cat", "\"-maper\" is not an option"),
        ("-mapper", "-mapper needs a value"),
        ("-mapper com.example.Mapper", "no such built-in"),
        ("-numReduceTasks many", "-numReduceTasks"),
        ("--memory lots", "such as 512M"),
        ("--memory 1M", "at least 16M"),
        ("-conf in.txt", "bad XML"),
        ("-D mapreduce.map.skip.maxrecords=1", "never skips"),
    ] {
        let line = format!("streaming -input in.txt -output out {option}");
        sandbox.assert_fails(&mut sandbox.howdah(&line), BAD_USAGE, &[cause]);
    }
}

#[test]
fn an_argument_that_is_not_utf8_is_bad_usage() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.howdah("streaming -output out -input");
    sandbox.assert_fails(command.arg(OsStr::from_bytes(b"caf\xe9")), BAD_USAGE, &["not UTF-8"]);
}

#[test]
fn a_missing_input_is_named() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.howdah("streaming -input in.txt nowhere -output out");
    sandbox.assert_fails(&mut command, FAILED, &["nowhere", "does not exist"]);
}

#[test]
fn an_existing_output_is_left_alone() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    let mut command = sandbox.howdah("streaming -input in.txt -output out");
    sandbox.assert_fails(&mut command, FAILED, &["out already exists"]);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 0);
}

#[test]
fn a_corrupt_gzip_file_is_named() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("cut.gz"), b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x4b").unwrap();
    let mut command = sandbox.howdah("streaming -input cut.gz -output out -mapper cat");
    sandbox.assert_fails(&mut command, FAILED, &["cut.gz", "gzip"]);
}

#[test]
fn a_failing_command_is_reported_with_its_last_words() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("fail.sh"), "echo out of cheese >&2; exit 3").unwrap();
    let mut command = sandbox.howdah("streaming -input in.txt -output out -mapper");
    sandbox.assert_fails(
        command.arg("sh fail.sh"),
        FAILED,
        &["in.txt", "status: 3", "out of cheese"],
    );
}

#[test]
fn ctrl_c_ends_every_child_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let notes = TempDir::new().unwrap();
    let pids = notes.path().join("pids");
    let script = r#"sleep 120 & echo $$ $! > "$PIDS.new"; mv "$PIDS.new" "$PIDS"; wait"#;
    fs::write(sandbox.path("wait.sh"), script).unwrap();
    let before = sandbox.files();
    let mut command = sandbox.howdah("streaming -input in.txt -output out -mapper cat -reducer");
    let mut job =
        command.arg("sh wait.sh").env("PIDS", &pids).stderr(Stdio::null()).spawn().unwrap();

    wait_until("the reducer starts", || pids.exists());
    kill_process(Pid::from_child(&job), Signal::INT).unwrap();
    wait_until("the job ends", || job.try_wait().unwrap().is_some());

    assert!(!job.wait().unwrap().success());
    for pid in fs::read_to_string(pids).unwrap().split_whitespace() {
        wait_until("the reducer and its child end", || !is_running(pid));
    }
    assert_eq!(sandbox.files(), before);
}

/// An ended process that nobody has waited for yet has an empty command line.
fn is_running(pid: &str) -> bool {
    fs::read(Path::new("/proc").join(pid).join("cmdline")).is_ok_and(|line| !line.is_empty())
}

#[track_caller]
fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}
