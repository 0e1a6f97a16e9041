use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::harness::{Job, idle_task, message, names};

const FILES: &str = "mapreduce.job.cache.files";
const ARCHIVES: &str = "mapreduce.job.cache.archives";

fn zip_of(name: &str) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, SimpleFileOptions::default()).unwrap();
    zip.write_all(b"zipped").unwrap();
    zip.finish().unwrap().into_inner()
}

#[test]
fn files_are_copied_once_and_linked_into_a_working_folder() {
    let mut job = Job::new(1);
    for name in ["src/a.py", "src/b.py", "src/stop-v2", "src/pkg/deep/c"] {
        job.write(name, "as submitted");
    }
    job.set_path(FILES, "src/*.py,src/stop-v2#stop,src/pkg");
    let task = idle_task(&job.set_up().unwrap(), 0, 0);
    job.write("src/a.py", "edited");

    let work = task.work_dir().unwrap().to_owned();
    assert_eq!(names(&work), ["a.py", "b.py", "pkg", "stop"]);
    for name in ["a.py", "stop", "pkg/deep/c"] {
        assert_eq!(fs::read_to_string(work.join(name)).unwrap(), "as submitted");
        assert_ne!(fs::metadata(work.join(name)).unwrap().permissions().mode() & 0o100, 0);
    }
    drop(task);
    assert_eq!(names(&job.path("local")), ["files"]);
}

#[test]
fn archives_are_unpacked_and_other_files_arrive_as_they_are() {
    let mut job = Job::new(1);
    job.write("plain.txt", "plain");
    job.write("code.jar", zip_of("deep/z"));
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    tar.append_path_with_name(job.path("plain.txt"), "deep/t").unwrap();
    job.write("pack.tgz", tar.into_inner().unwrap().finish().unwrap());
    job.set_path(ARCHIVES, "pack.tgz#lib,code.jar,plain.txt");

    let task = idle_task(&job.set_up().unwrap(), 0, 0);
    let read = |name| fs::read_to_string(task.work_dir().unwrap().join(name)).unwrap();
    assert_eq!(
        ["lib/deep/t", "code.jar/deep/z", "plain.txt"].map(read),
        ["plain", "zipped", "plain"]
    );
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let mut job = Job::new(1);
    job.write("up.zip", zip_of("../../../escaped"));
    job.set_path(ARCHIVES, "up.zip");
    assert!(message(job.set_up()).contains("up.zip"));
    assert!(!job.path("escaped").exists());
}

#[test]
fn missing_files_clashing_names_and_loops_are_refused() {
    for (files, cause) in [
        ("absent", "does not exist"),
        ("*.absent", "matches no file"),
        ("*/same", "would both be same"),
        ("a", "leads back"),
    ] {
        let mut job = Job::new(1);
        job.write("a/same", "");
        job.write("b/same", "");
        symlink(job.path("a"), job.path("a/again")).unwrap();
        job.set_path(FILES, files);
        let message = message(job.set_up());
        assert!(message.contains(cause), "{message}");
    }
}
