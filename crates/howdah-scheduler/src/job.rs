//! One job's life, from setup to its published or discarded output.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use howdah_job::{AttemptId, Counter, Counters, JobId, TaskId, TaskKind};

use crate::task::{Tasks, Verdict};
use crate::tracker::Trackers;
use crate::{
    Action, AttemptReport, AttemptStatus, FailedAttempt, Failure, FailureKind, JobFailure,
    JobProgress, JobSpec, Launch, MapCompletion, Notice, Order, Step, TrackerId, Work,
};

/// Distinct warnings that a job passes on. More would bury the log.
const MAX_WARNINGS: usize = 100;

/// Where a job's decisions go.
#[derive(Debug, Default)]
pub(crate) struct Outbox {
    pub trackers: Trackers,
    pub actions: Vec<Action>,
}

#[derive(Debug)]
pub(crate) struct Job {
    id: JobId,
    submitted: Duration,
    timeout: Option<Duration>,
    state: State,
    maps: Tasks,
    reduces: Tasks,
    completions: Vec<MapCompletion>,
    /// The trackers that hold the job's files, and how many completions each has been sent.
    trackers: BTreeMap<TrackerId, usize>,
    counters: Counters,
    warnings: BTreeSet<String>,
}

#[derive(Debug)]
enum State {
    SettingUp {
        killed: bool,
    },
    Running,
    /// Waiting for the last attempts to end, so that none writes after the abort.
    Stopping(JobFailure),
    Committing,
    Aborting(JobFailure),
    Ended,
}

impl Job {
    pub fn submit(spec: JobSpec, now: Duration, out: &mut Outbox) -> Self {
        // The largest splits start first, so that no long map is left to run alone at the end.
        let mut by_size: Vec<u32> = (0..spec.split_bytes.len() as u32).collect();
        by_size.sort_by_key(|&split| Reverse(spec.split_bytes[split as usize]));
        let maps = by_size.into_iter().map(|input_order| Work::Map { input_order });
        let reduces = (0..spec.reduces).map(|_| Work::Reduce);
        let job = Self {
            id: spec.id,
            submitted: now,
            timeout: spec.timeout,
            state: State::SettingUp { killed: false },
            maps: Tasks::new(spec.id, TaskKind::Map, spec.map_limits, maps),
            reduces: Tasks::new(spec.id, TaskKind::Reduce, spec.reduce_limits, reduces),
            completions: Vec::new(),
            trackers: BTreeMap::new(),
            counters: Counters::default(),
            warnings: BTreeSet::new(),
        };
        job.notify(Notice::Perform(Step::SetUp), out);
        job
    }

    /// Jobs with a lower rank get slots first.
    pub fn rank(&self) -> (Duration, JobId) {
        (self.submitted, self.id)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, State::Ended)
    }

    pub fn progress(&self) -> JobProgress {
        JobProgress {
            map: self.maps.fraction().unwrap_or(1.0),
            reduce: self.reduces.fraction().unwrap_or(0.0),
        }
    }

    /// The kind of task that could start now. Reduces wait for the last map.
    pub fn ready_kind(&self) -> Option<TaskKind> {
        match self.state {
            State::Running if self.maps.has_pending() => Some(TaskKind::Map),
            State::Running if self.maps.is_complete() && self.reduces.has_pending() => {
                Some(TaskKind::Reduce)
            }
            _ => None,
        }
    }

    /// Gives one of the tracker's free slots to a task, if one is ready.
    pub fn launch(&mut self, tracker: TrackerId, out: &mut Outbox) {
        let Some(kind) = self.ready_kind() else { return };
        let Some(attempt) = self.tasks(kind).launch(tracker) else { return };
        let work = self.tasks(kind).work(attempt.task);
        self.count(kind, Counter::LaunchedMaps, Counter::LaunchedReduces);
        let sent = self.trackers.entry(tracker).or_default();
        if kind == TaskKind::Reduce && *sent < self.completions.len() {
            let news = self.completions[*sent..].to_vec();
            *sent = self.completions.len();
            out.trackers.order(tracker, Order::MapsCompleted(self.id, news));
        }
        out.trackers.order(tracker, Order::Launch(Launch { attempt, work, timeout: self.timeout }));
    }

    pub fn kill(&mut self, out: &mut Outbox) {
        match &mut self.state {
            State::SettingUp { killed } => *killed = true,
            State::Running => self.stop(JobFailure::Killed, out),
            _ => {}
        }
        self.clean_up_when_quiet(out);
    }

    pub fn step_ended(
        &mut self,
        step: Step,
        result: Result<(), String>,
        now: Duration,
        out: &mut Outbox,
    ) {
        match (&self.state, step, result) {
            (State::SettingUp { killed: false }, Step::SetUp, Ok(())) => {
                self.state = State::Running;
            }
            (State::SettingUp { killed: true }, Step::SetUp, _) => {
                self.abort(JobFailure::Killed, out);
            }
            (State::SettingUp { killed: false }, Step::SetUp, Err(cause))
            | (State::Committing, Step::Commit, Err(cause)) => {
                self.abort(JobFailure::Step(cause), out);
            }
            (State::Committing, Step::Commit, Ok(())) => self.end(Ok(()), now, out),
            (State::Aborting(failure), Step::Abort, result) => {
                let failure = failure.clone();
                if let Err(cause) = result {
                    self.notify(Notice::Warning(cause), out);
                }
                self.end(Err(failure), now, out);
            }
            _ => {}
        }
        self.clean_up_when_quiet(out);
    }

    pub fn report(&mut self, tracker: TrackerId, report: AttemptReport, out: &mut Outbox) {
        let AttemptReport { attempt, status, warnings, .. } = report;
        let kind = attempt.task.kind;
        if !self.tasks(kind).is_live_on(attempt, tracker) {
            return;
        }
        for warning in warnings {
            self.warn(warning, out);
        }
        let tasks = self.tasks(kind);
        match status {
            AttemptStatus::Running { fraction, .. } => tasks.set_fraction(attempt, fraction),
            AttemptStatus::CommitPending => {
                if tasks.grant_commit(attempt) {
                    out.trackers.order(tracker, Order::Commit(attempt));
                }
            }
            ending => match (tasks.end(attempt), ending) {
                (true, AttemptStatus::Succeeded(counters)) => {
                    tasks.succeed();
                    self.counters.merge(&counters);
                    self.complete(attempt.task, Some((attempt, tracker)));
                }
                (true, AttemptStatus::Failed(failure)) => self.fail(attempt, failure, out),
                (matters, _) => {
                    if matters {
                        tasks.requeue(attempt.task);
                    }
                    self.count(kind, Counter::KilledMaps, Counter::KilledReduces);
                }
            },
        }
        self.clean_up_when_quiet(out);
    }

    fn fail(&mut self, attempt: AttemptId, failure: Failure, out: &mut Outbox) {
        let task = attempt.task;
        self.count(task.kind, Counter::FailedMaps, Counter::FailedReduces);
        let (failures, verdict) = self.tasks(task.kind).fail(task);
        let work = self.tasks(task.kind).work(task);
        let failed = FailedAttempt { attempt, work, failure, failures };
        match (failed.failure.kind, verdict) {
            (FailureKind::Error, Verdict::Retry) => self.notify(Notice::AttemptFailed(failed), out),
            (FailureKind::Error, Verdict::Tolerated) => {
                self.notify(Notice::AttemptFailed(failed), out);
                let warning = format!(
                    "{task} has failed and its records are missing from the output, \
                     as failures.maxpercent allows"
                );
                self.notify(Notice::Warning(warning), out);
                self.complete(task, None);
            }
            _ => self.stop(JobFailure::Task(failed), out),
        }
    }

    /// Lets the reducers know of a task that will not run again, if it is a map.
    fn complete(&mut self, task: TaskId, output: Option<(AttemptId, TrackerId)>) {
        if let Work::Map { input_order } = self.tasks(task.kind).work(task) {
            self.completions.push(MapCompletion { input_order, output });
        }
    }

    fn stop(&mut self, failure: JobFailure, out: &mut Outbox) {
        for (attempt, tracker) in self.maps.stop_all().chain(self.reduces.stop_all()) {
            out.trackers.order(tracker, Order::Kill(attempt));
        }
        self.state = State::Stopping(failure);
    }

    /// Starts the commit or the abort, once no attempt runs and none is left to run.
    fn clean_up_when_quiet(&mut self, out: &mut Outbox) {
        if self.maps.has_live_attempts() || self.reduces.has_live_attempts() {
            return;
        }
        match &self.state {
            State::Running if self.maps.is_complete() && self.reduces.is_complete() => {
                self.state = State::Committing;
                self.notify(Notice::Perform(Step::Commit), out);
            }
            State::Stopping(failure) => self.abort(failure.clone(), out),
            _ => return,
        }
        for tracker in mem::take(&mut self.trackers).into_keys() {
            out.trackers.order(tracker, Order::PurgeJob(self.id));
        }
    }

    fn abort(&mut self, failure: JobFailure, out: &mut Outbox) {
        self.state = State::Aborting(failure);
        self.notify(Notice::Perform(Step::Abort), out);
    }

    fn end(&mut self, outcome: Result<(), JobFailure>, now: Duration, out: &mut Outbox) {
        self.state = State::Ended;
        let counters = Box::new(mem::take(&mut self.counters));
        let elapsed = now.saturating_sub(self.submitted);
        self.notify(Notice::Ended { elapsed, counters, outcome }, out);
    }

    fn warn(&mut self, warning: String, out: &mut Outbox) {
        if self.warnings.len() < MAX_WARNINGS && self.warnings.insert(warning.clone()) {
            self.notify(Notice::Warning(warning), out);
            if self.warnings.len() == MAX_WARNINGS {
                let last = format!("tasks have given {MAX_WARNINGS} warnings; no more are shown");
                self.notify(Notice::Warning(last), out);
            }
        }
    }

    fn notify(&self, notice: Notice, out: &mut Outbox) {
        out.actions.push(Action::Notify(self.id, notice));
    }

    fn count(&mut self, kind: TaskKind, for_map: Counter, for_reduce: Counter) {
        self.counters.add(if kind == TaskKind::Map { for_map } else { for_reduce }, 1);
    }

    fn tasks(&mut self, kind: TaskKind) -> &mut Tasks {
        match kind {
            TaskKind::Map => &mut self.maps,
            TaskKind::Reduce => &mut self.reduces,
        }
    }
}
