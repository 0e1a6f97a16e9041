//! What is refused before a job reaches a cluster.
#![cfg(feature = "cluster")]

use howdah::{Context, Job, Mapper, Result, Settings};

#[derive(Clone)]
struct Lines;

impl Mapper for Lines {
    type InKey = ();
    type InValue = str;
    type Key = str;
    type Value = u64;

    fn map(&mut self, _: &(), line: &str, context: &mut Context<str, u64>) -> Result<()> {
        context.write(line, &1)
    }
}

#[test]
fn only_the_job_that_was_served_goes_to_a_cluster() {
    let settings = Settings::new().input("in").output("out").cluster("no-such-cluster.json");
    let refusal = |job: &Job<Lines>| format!("{:#}", job.run(&settings).unwrap_err());
    let job = Job::new("lines", Lines);
    assert!(refusal(&job).contains("call `job.serve()`"));

    job.serve();
    assert!(refusal(&job).contains("cannot read the cluster file no-such-cluster.json"));

    let namesake = job.fold(|total, count| *total += count);
    namesake.serve();
    assert!(refusal(&namesake).contains("give each job its own name"));
}
