//! `howdah examples`, against the bytes and checksums that Hadoop's rules give.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn try_run(&self, args: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_howdah"));
        command.arg("examples").args(args.split_whitespace()).current_dir(&self.0);
        command.env("XDG_STATE_HOME", self.0.path()).output().unwrap()
    }

    /// Gives the log.
    fn run(&self, args: &str, status: i32) -> String {
        let output = self.try_run(args);
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{args}: {log}");
        log
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn validate(&self, input: &str) -> String {
        self.run(&format!("teravalidate {input} report"), 0);
        let report = String::from_utf8(self.read("report/part-r-00000")).unwrap();
        fs::remove_dir_all(self.0.path().join("report")).unwrap();
        report
    }
}

#[test]
fn wordcount_splits_at_javas_blanks_and_keeps_other_bytes() {
    let folder = Folder::new();
    folder.write("a", b"to be\tor\x0cnot  to\r\nbe \xff\x0b");
    folder.write("b", b"be\n");
    folder.run("wordcount a b out", 0);
    assert_eq!(folder.read("out/part-r-00000"), b"be\t3\nnot\t1\nor\t1\nto\t2\n\xff\x0b\t1\n");
}

#[test]
fn teragen_writes_the_benchmarks_rows() {
    let folder = Folder::new();
    let log = folder.run("teragen -D mapreduce.job.maps=3 10 rows", 0);
    assert!(log.contains(&format!("CHECKSUM={}", 0x5_b2d1_434d_u64)), "{log}");
    let parts = [0, 1, 2].map(|map| folder.read(&format!("rows/part-m-0000{map}")));
    assert_eq!(parts.each_ref().map(Vec::len), [400, 300, 300]);
    assert!(parts[0].starts_with(b"JimGrayRIP\0\x11"));
    assert!(folder.validate("rows").starts_with("checksum\t5b2d1434d\nerror\tmisorder in part-m-"));
}

#[test]
fn terasort_sorts_across_parts_with_either_partitioner() {
    let folder = Folder::new();
    folder.run("teragen 1k rows", 0);
    let sort = "terasort -D mapreduce.job.reduces=4 -D mapred.max.split.size=7777";
    folder.run(&format!("{sort} rows sampled"), 0);
    folder.run(&format!("{sort} -D mapreduce.terasort.simplepartitioner=true rows simple"), 0);
    for output in ["sampled", "simple"] {
        assert_eq!(folder.validate(output), "checksum\t1f9ffe645ec\n");
    }
    let cuts = folder.read("sampled/_partition.lst");
    assert_eq!(cuts.len(), 33);
    for (cut, part) in cuts.chunks(11).zip(1..) {
        assert_eq!(
            cut,
            [&[10], &folder.read(&format!("sampled/part-r-0000{part}"))[..10]].concat()
        );
    }
    assert!((0x40..0x80).contains(&folder.read("simple/part-r-00001")[0]));
}

#[test]
fn teravalidate_finds_files_out_of_order() {
    let folder = Folder::new();
    folder.write("x1", &[2; 100]);
    folder.write("x2", &[1; 100]);
    let [two, one] = ["02", "01"].map(|byte| [byte; 10].join(" "));
    let error =
        format!("bad key partitioning:\n  file x1:end key {two}\n  file x2:begin key {one}");
    assert!(folder.validate("x?").ends_with(&format!("\nerror\t{error}\n")));
}

#[test]
fn mistakes_are_named() {
    let folder = Folder::new();
    folder.write("short", &[0; 150]);
    assert!(folder.run("terasort short out", 1).contains("50 bytes into a 100-byte row"));
    assert!(folder.run("teragen many out", 2).contains("not a number of rows"));
    assert!(folder.run("wordcount short", 2).contains("<in> [<in>...] <out>"));
    assert!(folder.run("pi", 2).contains("teravalidate"));
    assert!(!folder.0.path().join("out").exists());
}
