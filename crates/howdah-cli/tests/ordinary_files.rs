//! Files and names as people really make them.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const TABLE: &str = "Zoë\t2\nAda\t1\n";
const SORTED: &str = "Ada\t1\nZoë\t2\n";

/// Runs a Streaming job among `files`, and gives its log and the first part of `output`.
fn run(files: &[(&str, &[u8])], output: &str, options: &[&str]) -> (String, Option<String>) {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let mut howdah = Command::new(env!("CARGO_BIN_EXE_howdah"));
    howdah.args(["streaming", "-output", output]).args(options).current_dir(&folder);
    let log = String::from_utf8_lossy(&howdah.output().unwrap().stderr).into_owned();
    let part = fs::read(folder.path().join(output).join("part-00000")).ok();
    (log, part.map(|part| String::from_utf8_lossy(&part).into_owned()))
}

fn as_editors_save(text: &str) -> [String; 5] {
    let windows = text.replace('\n', "\r\n");
    let marked = format!("\u{feff}{windows}");
    [text.trim_end().into(), text.replace('\n', "\r"), marked.trim_end().into(), marked, windows]
}

fn as_utf16(text: &str) -> [Vec<u8>; 4] {
    let bytes =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let marked = format!("\u{feff}{text}");
    let (little, big) = (u16::to_le_bytes, u16::to_be_bytes);
    [bytes(&marked, little), bytes(&marked, big), bytes(text, little), bytes(text, big)]
}

#[test]
fn line_ends_and_marks_do_not_change_the_result() {
    for text in as_editors_save(TABLE) {
        for format in ["TextInputFormat", "KeyValueTextInputFormat"] {
            let options = ["-input", "in", "-mapper", "cat", "-inputformat", format];
            let (log, part) = run(&[("in", text.as_bytes())], "out", &options);
            assert_eq!(part.as_deref(), Some(SORTED), "{text:?}");
            assert!(!log.contains("WARN"), "{log}");
        }
    }
}

#[test]
fn utf16_input_gets_one_warning() {
    for bytes in as_utf16(SORTED) {
        for delimiter in ["my.unused=1", "textinputformat.record.delimiter=;"] {
            let options = ["-input", "wide.tsv", "-mapper", "cat", "-D", delimiter];
            let (log, part) = run(&[("wide.tsv", &bytes)], "out", &options);
            assert!(
                part.is_some() && log.matches("wide.tsv looks like UTF-16").count() == 1,
                "{log}"
            );
        }
    }
}

#[test]
fn a_conf_file_is_read_as_editors_save_it_or_its_encoding_is_named() {
    let conf = "<?xml version=\"1.0\"?>\n<configuration>\n<property>\n<name>\nmy.name\n</name>\n\
                <value>Zoë</value>\n</property>\n</configuration>\n";
    let with = |conf: &[u8]| {
        let options = ["-conf", "job.xml", "-input", "in", "-mapper", "printenv my_name"];
        run(
            &[("in", b"a"), ("job.xml", conf)],
            "out",
            &[&options[..], &["-reducer", "uniq"]].concat(),
        )
    };
    for text in as_editors_save(conf) {
        assert_eq!(with(text.as_bytes()).1.as_deref(), Some("Zoë\t\n"), "{text:?}");
    }
    let latin1: Vec<u8> = conf.chars().map(|letter| letter as u8).collect();
    for bytes in as_utf16(conf).into_iter().chain([latin1]) {
        let (log, part) = with(&bytes);
        assert!(
            part.is_none() && log.contains("job.xml") && log.contains("save it as UTF-8"),
            "{log}"
        );
    }
}

#[test]
fn odd_names_work_as_input_output_and_script() {
    for name in ["two words", "a,b", "100%", "%20", "%zz", "été", "a, 50% déjà (1)"] {
        let (input, script) = (format!("{name}/{name}.tsv"), format!("{name}.sh"));
        let files = [(&*input, TABLE.as_bytes()), (&*script, b"cat")];
        let mapper = format!("sh '{script}'");
        for input in [&input, name] {
            let (log, part) =
                run(&files, &format!("{name}.out"), &["-input", input, "-mapper", &mapper]);
            assert_eq!(part.as_deref(), Some(SORTED), "{input}: {log}");
        }
        for option in ["-file", "-files"] {
            let options = ["-input", name, "-mapper", &mapper, option, &script];
            let (log, part) = run(&files, "out", &options);
            assert_eq!(part.as_deref(), Some(SORTED), "{option} {script}: {log}");
        }
    }
}
