//! Routes events to jobs, and shares free slots among them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use howdah_job::JobId;

use crate::job::{Job, Outbox};
use crate::{Action, Event, JobProgress};

/// How a cluster's scheduler behaves.
pub struct Config {
    /// How long a tracker may be silent before it is given up.
    pub tracker_expiry: Duration,
    /// Which job gets a free slot.
    pub policy: Box<dyn crate::Policy>,
    /// Rises with each start of the JobTracker.
    pub epoch: u64,
}

/// The state of a JobTracker.
#[derive(Debug, Default)]
pub struct Scheduler {
    jobs: BTreeMap<JobId, Job>,
    /// The ranks of the jobs with a task that could start now: first come, first served.
    ready: BTreeSet<(Duration, JobId)>,
    out: Outbox,
}

impl Scheduler {
    /// Starts a cluster's scheduler from its journal.
    pub fn recover(
        _config: Config,
        _records: impl IntoIterator<Item = (JobId, crate::Record)>,
        _now: Duration,
    ) -> (Self, Vec<Action>) {
        (Self::default(), Vec::new())
    }

    /// The trackers.
    pub fn trackers(&self, _now: Duration) -> Vec<crate::TrackerStatus> {
        Vec::new()
    }

    /// A job's counters so far.
    pub fn counters(&self, _job: JobId) -> Option<howdah_job::Counters> {
        None
    }

    /// Takes in an event and returns what to do about it. `now` counts from any fixed moment.
    pub fn handle(&mut self, event: Event, now: Duration) -> Vec<Action> {
        match event {
            Event::Submit(spec) => {
                self.jobs.entry(spec.id).or_insert_with(|| Job::submit(spec, now, &mut self.out));
            }
            Event::Tick => {}
            Event::Kill(job) => self.update(job, Job::kill),
            Event::StepEnded(job, step, result) => {
                self.update(job, |job, out| job.step_ended(step, result, now, out));
            }
            Event::Heartbeat(heartbeat) => {
                if self.out.trackers.accept(&heartbeat) {
                    for report in heartbeat.reports {
                        let job = report.attempt.task.job;
                        self.update(job, |job, out| job.report(heartbeat.tracker, report, out));
                    }
                }
            }
        }
        self.fill_slots();
        self.out.trackers.answer(&mut self.out.actions);
        mem::take(&mut self.out.actions)
    }

    /// How far a job has come, unless it has ended.
    pub fn progress(&self, job: JobId) -> Option<JobProgress> {
        self.jobs.get(&job).map(Job::progress)
    }

    fn fill_slots(&mut self) {
        while let Some(tracker) = self.out.trackers.next_idle()
            && let Some(&(_, job)) = self.ready.first()
        {
            self.update(job, |job, out| job.launch(tracker, out));
        }
    }

    /// Changes a job, unless it has ended, and keeps the tables in step with it.
    fn update(&mut self, id: JobId, change: impl FnOnce(&mut Job, &mut Outbox)) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        change(job, &mut self.out);
        if job.ready_kind().is_some() {
            self.ready.insert(job.rank());
        } else {
            self.ready.remove(&job.rank());
        }
        if job.has_ended() {
            self.jobs.remove(&id);
        }
    }
}
