//! `howdah job` says the same of a cluster's jobs and of this machine's.

use crate::NEVER;
use crate::daemons::{Cluster, HOSTS, wait_for};
use crate::gated::{GatedJob, MAPS, REDUCES};

/// The exit status, standard output and standard error of `howdah WORDS`.
fn run(job: &GatedJob, cluster: Option<&Cluster>, words: &[&str]) -> (i32, String, String) {
    let mut command = job.howdah();
    command.args(words).envs(cluster.map(|cluster| ("HOWDAH_CLUSTER", cluster.file())));
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn tells_of_a_job_that_succeeded(cluster: Option<&Cluster>) {
    let mut job = GatedJob::new();
    job.properties.push("mapreduce.job.name=red\x1b[31m\nname");
    let (mut client, id) = job.submit(cluster);
    assert!(client.wait().success());
    let ask = |words: &[&str]| {
        let (code, out, err) = run(&job, cluster, &[&["job"], words].concat());
        assert_eq!(code, 0, "{words:?}: {err}");
        out
    };

    let list = ask(&["list"]);
    let row: Vec<_> = list.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!([row[0], row[1], row[4], row[5]], [&id, "SUCCEEDED", "100%", "100%"]);
    assert_eq!((list.lines().count(), row.last()), (2, Some(&r"red\u{1b}[31m\nname")));
    assert_eq!((ask(&["-list", "all"]), ask(&["-list"]).lines().count()), (list, 1));

    let status = ask(&["-status", &id]);
    assert!(status.contains("Maps:      6 (100%)\n") && !status.contains('\x1b'), "{status}");
    assert_eq!(ask(&["status", &id, "--wait"]), status);
    assert!(ask(&["counters", &id]).contains("\t\tReduce input groups=61\n"));
    assert_eq!(ask(&["-counter", &id, "Map-Reduce Framework", "Map input records"]), "6000\n");

    assert_eq!(ask(&["logs", &id]).matches("\nhalfway through task_").count(), MAPS + REDUCES);
    let attempt = job.arrivals('r').remove(0).attempt;
    let log = ask(&["logs", &attempt]);
    assert!(log.starts_with(&format!("== {attempt} on ")) && log.lines().count() == 2, "{log}");
    assert_eq!(ask(&["-logs", &id, &attempt]), log);

    for (words, cause) in [
        (["job", "kill", &id], "has already succeeded"),
        (["job", "status", "job_1_0001"], "job_1_0001"),
        (["job", "logs", "job_1_0001"], "job_1_0001"),
        (["job", "logs", &format!("{attempt}7")], "never ran"),
    ] {
        let (code, _, err) = run(&job, cluster, &words);
        assert!(code == 1 && err.contains(cause), "{words:?}: {code} {err}");
    }
}

fn kills_a_job(cluster: Option<&Cluster>) {
    let job = GatedJob::new();
    let _gate = job.close("m");
    let (mut client, id) = job.submit(cluster);
    job.wait_for_arrivals('m', 1);
    let ask = |words: &[&str]| run(&job, cluster, &[&["job"], words].concat());
    wait_for("the job to be listed", || ask(&["-list"]).1.contains(&id).then_some(()));
    assert_eq!(ask(&["-kill", &id]), (0, format!("Killed job {id}\n"), String::new()));
    assert_eq!(client.wait().code(), Some(1));
    let (code, status, _) = ask(&["status", &id, "--wait"]);
    assert!(code == 1 && status.contains("KILLED"), "{code} {status}");
    assert!(!job.path("out").exists());
    job.check_nothing_is_half_written();
}

fn explains_a_failure(cluster: Option<&Cluster>) {
    let job = GatedJob::new();
    let mapper = r#"sh -c 'printf "no \033[2J luck\n" >&2; exit 3'"#;
    let words = ["streaming", "-input", "in/0.txt", "-output", "out", "-mapper", mapper];
    let (code, _, log) = run(&job, cluster, &words);
    assert_eq!(code, 1, "{log}");
    let id = log.split_once("Running job: ").unwrap().1.lines().next().unwrap();
    for verb in ["status", "logs"] {
        let (_, out, _) = run(&job, cluster, &["job", verb, id]);
        assert!(out.contains("FAILED") && out.contains("luck") && !out.contains('\x1b'), "{out}");
    }
}

#[test]
fn on_this_machine() {
    tells_of_a_job_that_succeeded(None);
    kills_a_job(None);
    explains_a_failure(None);
}

#[test]
fn on_a_cluster() {
    let cluster = Cluster::start(2, NEVER);
    let trackers = cluster.ask(&["-list-active-trackers"]);
    let hosts: Vec<_> = trackers.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(hosts[1..], HOSTS);
    tells_of_a_job_that_succeeded(Some(&cluster));
    kills_a_job(Some(&cluster));
    explains_a_failure(Some(&cluster));
}

#[test]
fn mistakes_name_their_cause() {
    let job = GatedJob::new();
    for (words, cause) in [
        ("job", "give a verb"),
        ("job stauts job_1_0001", "did you mean status?"),
        ("job status", "usage: howdah job status JOB"),
        ("job kill job_1_0001 --wait", "usage: howdah job kill JOB"),
        ("job kill ../x", "is not an id"),
        ("job list --cluster", "--cluster needs a value"),
        ("job trackers", "only a cluster has trackers"),
    ] {
        let (code, _, err) = run(&job, None, &words.split(' ').collect::<Vec<_>>());
        assert!(code == 2 && err.contains(cause), "{words}: {code} {err}");
    }
    let (code, _, err) = run(&job, None, &["job", "list", "--cluster", "absent.json"]);
    assert!(code != 0 && err.contains("absent.json"), "{err}");
}
