//! Cuts each step short at every call to the file system, and repeats it as a new process would.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};

use howdah_fs::{Attributes, Change, FileReader, FileWriter};
use howdah_job::{Properties, property};
use tempfile::TempDir;

use super::*;

/// The real file system, until the calls run out.
struct Mortal<'a> {
    real: &'a dyn FileSystem,
    calls_left: AtomicI32,
}

macro_rules! mortal {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty;)*) => {
        impl FileSystem for Mortal<'_> {
            $(fn $name(&self, $($arg: $type),*) -> Result<$result> {
                ensure!(self.calls_left.fetch_sub(1, Ordering::Relaxed) > 0, "crashed");
                self.real.$name($($arg),*)
            })*
        }
    };
}

mortal! {
    fn status(at: &Location) -> Option<Status>;
    fn list(at: &Location, keep: &dyn Fn(&Location) -> bool) -> Vec<Status>;
    fn open(at: &Location, start: u64) -> Box<dyn FileReader>;
    fn create(at: &Location, sync: bool) -> Box<dyn FileWriter>;
    fn append(at: &Location) -> Box<dyn FileWriter>;
    fn resolve(at: &Location) -> Location;
    fn attributes(at: &Location) -> Attributes;
    fn change(at: &Location, change: Change<'_>) -> ();
    fn mkdirs(at: &Location) -> ();
    fn mkdir(at: &Location) -> ();
    fn remove_empty(at: &Location) -> ();
    fn rename(from: &Location, to: &Location) -> ();
    fn remove(at: &Location) -> ();
    fn hosts(file: &Status, range: Range<u64>) -> Vec<String>;
    fn sync(at: &Location) -> ();
    fn publish(from: &Location, to: &Location) -> ();
    fn replace(from: &Location, to: &Location) -> ();
}

type Tree = BTreeMap<String, String>;

const OLD: &[(&str, &str)] = &[("part-0", "old"), ("stale", "old")];
const NEW: &[(&str, &str)] = &[
    ("_SUCCESS", ""),
    ("_list", "cuts"),
    ("extra/0", "0"),
    ("extra/1", "1"),
    ("part-0", "0"),
    ("part-1", "1"),
];

/// A job whose two tasks have committed.
struct Job {
    folder: TempDir,
    overwrite: bool,
    sync: bool,
}

impl Job {
    fn new(overwrite: bool, old: &[(&str, &str)]) -> Self {
        let job = Self { folder: tempfile::tempdir().unwrap(), overwrite, sync: !old.is_empty() };
        let committer = job.committer();
        old.iter().for_each(|(name, text)| write(&committer.output.join(name), text));
        committer.setup_job().unwrap();
        for task in ["0", "1"] {
            for name in ["part-", "extra/"] {
                write(&committer.staging.join(format!("task_{task}/{name}{task}")), task);
            }
        }
        job
    }

    fn committer(&self) -> Committer {
        let output = self.folder.path().join("above/out");
        let mut properties = Properties::new();
        properties.set(property::OUTPUT_DIR, output.to_str().unwrap());
        properties.set(property::OUTPUT_OVERWRITE, self.overwrite.to_string());
        // Waiting for the disk is slow, so only the longest path does.
        properties.set(property::OUTPUT_SYNC, self.sync.to_string());
        let settings = Settings::parse(properties).unwrap();
        let job = JobId { tracker: 1, number: 1 };
        Committer::new(&settings, &FileSystems::new(&settings), job).unwrap()
    }

    /// Says whether the crash came before `step` was through.
    fn crash(&self, calls: i32, step: impl Fn(&Committer, &dyn FileSystem) -> Result<()>) -> bool {
        let committer = self.committer();
        let mortal = Mortal { real: committer.file_system().unwrap(), calls_left: calls.into() };
        let _ = step(&committer, &mortal);
        mortal.calls_left.into_inner() < 0
    }

    fn crash_publishing(&self, calls: i32) -> bool {
        self.crash(calls, |committer, mortal| committer.publish_on(mortal, &side_files()))
    }

    fn holds(&self, files: &[(&str, &str)]) -> bool {
        let expected = files.iter().map(|&(name, text)| (name.into(), text.into()));
        read_tree(self.committer().output.path(), "") == expected.collect()
    }

    fn is_tidy(&self) -> bool {
        !self.committer().staging.path().exists()
    }
}

fn side_files() -> [SideFile; 1] {
    [SideFile { name: "_list".into(), bytes: b"cuts"[..].into(), published: true }]
}

fn write(file: &Location, text: &str) {
    fs::create_dir_all(file.path().parent().unwrap()).unwrap();
    fs::write(file.path(), text).unwrap();
}

fn read_tree(folder: &Path, prefix: &str) -> Tree {
    let mut tree = Tree::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().display());
        match fs::read_to_string(entry.path()) {
            Ok(text) => tree.extend([(name, text)]),
            Err(_) => tree.extend(read_tree(&entry.path(), &format!("{name}/"))),
        }
    }
    tree
}

#[test]
fn publishing_goes_on_after_a_crash_at_any_call() {
    for (overwrite, old) in [(false, &[][..]), (true, &[]), (true, OLD)] {
        for calls in 0.. {
            let job = Job::new(overwrite, old);
            let crashed = job.crash_publishing(calls);
            assert!(job.holds(old) || job.holds(NEW), "after {calls} calls");
            job.crash_publishing(calls);
            assert!(job.holds(old) || job.holds(NEW), "after twice {calls} calls");
            job.committer().commit_job(&side_files()).unwrap();
            assert!(job.holds(NEW) && job.is_tidy(), "after {calls} calls");
            if !crashed {
                assert!(calls > 20);
                break;
            }
        }
    }
}

#[test]
fn a_crash_while_cleaning_up_never_brings_the_old_output_back() {
    for calls in 0..=2 {
        let job = Job::new(true, OLD);
        job.committer().publish_job(&side_files()).unwrap();
        assert_eq!(job.crash(calls, Committer::clean_up_on), calls < 2);
        assert_eq!(job.committer().publish_job(&side_files()).is_ok(), calls < 2);
        job.committer().clean_up_job().unwrap();
        assert!(job.holds(NEW) && job.is_tidy());
    }
}

#[test]
fn a_clash_of_names_is_found_after_a_crash_at_any_call() {
    for clash in ["part-0", "_list"] {
        for calls in 0.. {
            let job = Job::new(false, &[]);
            write(&job.committer().staging.join("task_1").join(clash), "other");
            let crashed = job.crash_publishing(calls);
            let error = job.committer().commit_job(&side_files()).unwrap_err();
            assert!(error.to_string().contains(&format!("both wrote {clash}")), "{error}");
            if !crashed {
                break;
            }
        }
    }
}

#[test]
fn a_claim_on_the_name_is_taken_up_but_anothers_files_stay() {
    for theirs in [&[][..], OLD] {
        let job = Job::new(false, &[]);
        let Committer { output, staging, .. } = job.committer();
        job.committer().publish_job(&side_files()).unwrap();
        fs::rename(output.path(), staging.join(GATHERED).path()).unwrap();
        fs::create_dir(output.path()).unwrap();
        theirs.iter().for_each(|(name, text)| write(&output.join(name), text));
        assert_eq!(job.committer().commit_job(&side_files()).is_ok(), theirs.is_empty());
        assert!(job.holds(if theirs.is_empty() { NEW } else { theirs }));
    }
}

#[test]
fn a_job_whose_files_were_removed_replaces_nothing() {
    let job = Job::new(true, OLD);
    fs::remove_dir_all(job.committer().staging.path()).unwrap();
    let error = job.committer().commit_job(&[]).unwrap_err();
    assert!(error.to_string().contains("its files are gone"), "{error}");
    assert!(job.holds(OLD));
}

#[test]
fn a_task_of_a_resumable_job_is_not_done_until_it_is_synced() {
    let attempt: AttemptId = "attempt_1_0001_r_000002_0".parse().unwrap();
    let calls_needed = |is_resumable| {
        (0..).find(|&calls| {
            let job = Job::new(true, OLD);
            if is_resumable {
                job.committer().make_resumable().unwrap();
            }
            write(&job.committer().attempt_dir(attempt).join("extra/2"), "2");
            !job.crash(calls, |committer, mortal| {
                let result = committer.commit_task_on(mortal, attempt);
                let is_there = committer.staging.join(attempt.task.to_string()).path().exists();
                assert!(is_there || result.is_err());
                result
            })
        })
    };
    // A status, two listings, and syncs of the file, its two folders and the staging folder.
    assert_eq!(calls_needed(true), calls_needed(false).map(|calls| calls + 7));
}

#[test]
fn a_new_process_finishes_an_abort() {
    for calls in 0..=2 {
        let job = Job::new(true, OLD);
        job.crash(calls, Committer::abort_on);
        job.committer().abort_job().unwrap();
        assert!(job.holds(OLD) && job.is_tidy());
    }
    let job = Job::new(false, &[]);
    job.committer().setup_job().unwrap();
    job.committer().abort_job().unwrap();
    assert_eq!(fs::read_dir(job.folder.path()).unwrap().count(), 0);
}
