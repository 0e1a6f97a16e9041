//! `howdah fs` as scripts use it, and the mistakes that must not cost data.

use std::process::Command;

/// Runs a script in a new folder that holds `d/a`, `d/sub/b` and `f`. It prints both streams.
fn run(script: &str) -> String {
    let work = tempfile::tempdir().unwrap();
    let setup = r#"exec 2>&1; fs() { "$0" fs "$@" || echo "exit $?"; }
        mkdir -p d/sub; echo a > d/a; echo bb > d/sub/b; echo f > f"#;
    let output = Command::new("bash")
        .args(["-c", &format!("{setup}\n{script}")])
        .arg(env!("CARGO_BIN_EXE_howdah"))
        .current_dir(&work)
        .env("TZ", "UTC")
        .env("LC_ALL", "C")
        .env_remove("HADOOP_CONF_DIR")
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

#[track_caller]
fn check(script: &str, lines: &[&str]) {
    assert_eq!(run(script).lines().collect::<Vec<_>>(), lines, "{script}");
}

#[test]
fn nothing_goes_onto_or_into_itself() {
    for (command, cause) in [
        ("-cp -f f f", "are identical"),
        ("-put -f f hard", "are identical"),
        ("-moveFromLocal -f f .", "are identical"),
        ("-mv f .", "are identical"),
        ("-appendToFile f hard", "are identical"),
        ("-appendToFile - f < f", "are identical"),
        ("-getmerge d link/a", "are identical"),
        ("-cp d d/sub", "is a subdirectory of itself"),
        ("-cp d link/sub/new", "is a subdirectory of itself"),
        ("-mv d link/sub", "is a subdirectory of itself"),
        ("-moveFromLocal d link", "is a subdirectory of itself"),
    ] {
        let script = format!("ln -s d link; ln f hard; fs {command}; cat f d/a; find d | wc -l");
        let output = run(&script);
        assert!(output.ends_with(&format!("{cause}\nexit 1\nf\na\n4\n")), "{command}: {output}");
    }
}

#[test]
fn a_failed_copy_leaves_nothing_and_keeps_its_source() {
    for (spoil, cause) in [
        ("mkfifo d/sub/z", "Is a pipe"),
        ("ln -s gone d/sub/z", "Is a broken link"),
        ("ln -s .. d/sub/z", "Links back to a directory above it"),
        ("ln -s ../.. d/sub/z", "is a subdirectory of itself"),
    ] {
        let output = run(&format!("{spoil}; fs -moveFromLocal d new; ls -A; cat d/a"));
        assert!(output.ends_with(&format!("{cause}\nexit 1\nd\nf\na\n")), "{spoil}: {output}");
    }
}

#[test]
fn a_failed_write_keeps_the_old_file() {
    let output = run("trap '' XFSZ; ulimit -f 1; head -c 9999 /dev/zero | fs -put -f - f
        cat f; ls -A");
    assert!(output.starts_with("put: `f': cannot write"), "{output}");
    assert!(output.ends_with("exit 1\nf\nd\nf\n"), "{output}");
}

#[test]
fn removal_and_recursive_changes_stop_at_links() {
    check(
        "mkdir e; ln -s ../d e/link; ln -s d link; chmod 644 d/a
         fs -chmod -R 700 e; fs -rm -r link/ e; fs -stat %a d/a",
        &["Deleted link", "Deleted e", "644"],
    );
}

#[test]
fn whoever_expects_a_trash_keeps_the_file() {
    let output =
        run("fs -D fs.trash.interval=60 -rm f; fs -Dfs.trash.interval=60 -rm -skipTrash f");
    assert!(output.ends_with("for good\nexit 1\nDeleted f\n"), "{output}");
}

#[test]
fn errors_are_hadoops_lines_and_nothing_else() {
    for (command, line) in [
        ("-D no.such=1 -ls file:///no/such", "ls: `file:///no/such': No such file or directory"),
        ("-cat d", "cat: `d': Is a directory"),
        ("-rmdir d", "rmdir: `d': Directory is not empty"),
        ("-put f new/", "put: `new/': No such file or directory"),
        ("-mv 'd/*' f", "mv: `f': Is not a directory"),
        ("-cp f 'd/*'", "cp: `d/*': Too many matches"),
    ] {
        check(&format!("fs {command}"), &[line, "exit 1"]);
    }
}

#[test]
fn a_wrong_command_line_is_refused() {
    for (command, start) in [
        ("-frob f", "-frob: Unknown command"),
        ("-rm -z f", "-rm: Illegal option -z"),
        ("-mv f", "-mv: Not enough arguments"),
        ("-head f f", "-head: Too many arguments"),
        ("-test f", "-test: No test flag given"),
        ("-chmod 999 f", "-chmod: mode '999'"),
        ("", "Usage: "),
    ] {
        let output = run(&format!("fs {command}; cat f"));
        assert!(output.starts_with(start) && output.ends_with("exit 255\nf\n"), "{output}");
    }
}

#[test]
fn listings_sort_and_keep_the_form_of_the_operand() {
    check(
        "echo long > d/sub/c; echo > d/sub/d; fs -touch -t 20200131:164800 d/sub/b
         fs -ls -C -S d/sub; fs -ls -C -t -r d/sub | head -1; fs -stat d/sub/b
         cd d; fs -ls -C; fs -ls -C -d ../d ../f",
        &[
            "d/sub/c",
            "d/sub/b",
            "d/sub/d",
            "d/sub/b",
            "2020-01-31 16:48:00",
            "a",
            "sub",
            ".",
            "../f",
        ],
    );
}

#[test]
fn copies_merge_append_and_preserve() {
    check(
        "mkdir -p e/d; echo old > e/d/a; fs -cp d e; cat e/d/a e/d/sub/b
         echo g | fs -appendToFile - f; fs -appendToFile d/a f; fs -chmod 600 f
         fs -touch -t 20200131:164800 f; fs -get -p f g; fs -stat '%a %Y %b' g",
        &["cp: `e/d/a': File exists", "exit 1", "old", "bb", "600 1580489280000 6"],
    );
}

#[test]
fn hadoops_checksum_files_are_not_data() {
    check(
        "echo sum > d/.a.crc; fs -getmerge d all; cat all; fs -cat 'd/*a*'; fs -du -s d",
        &["a", "a", "5  5  d"],
    );
}

#[test]
fn text_goes_by_content_and_fails_on_a_cut_file() {
    check("gzip < f > packed; echo SEQUEL > s; : > e.gz; fs -text packed s e.gz", &["f", "SEQUEL"]);
    let output = run("seq 9999 | gzip | head -c 999 > cut.gz; fs -text cut.gz | tail -1");
    assert!(output.contains("text: `cut.gz'") && output.ends_with("exit 1\n"), "{output}");
}

#[test]
fn ends_are_a_kilobyte_and_a_closed_pipe_is_quiet() {
    check(
        r#"seq 999999 > big; fs -head big | wc -c; fs -tail big | tail -1
           "$0" fs -cat big big | head -1; echo "${PIPESTATUS[0]}""#,
        &["1024", "999999", "1", "0"],
    );
}
