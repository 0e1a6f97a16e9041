//! The tasks of one kind in one job, and their attempts.

use std::collections::{BTreeMap, VecDeque};

use howdah_job::{AttemptId, FailureLimits, JobId, TaskId, TaskKind};

use crate::{TrackerId, Work};

/// A job's maps, or its reduces.
#[derive(Debug)]
pub(crate) struct Tasks {
    job: JobId,
    kind: TaskKind,
    limits: FailureLimits,
    all: Vec<Task>,
    /// Indexes of the pending tasks, in the order to launch them.
    pending: VecDeque<u32>,
    /// Attempts that hold a slot. One that has ended is forgotten, and its late reports with it.
    live: BTreeMap<AttemptId, Attempt>,
    succeeded: usize,
    failed: usize,
}

#[derive(Debug)]
struct Task {
    work: Work,
    attempts: u32,
    failures: u32,
}

#[derive(Debug)]
struct Attempt {
    tracker: TrackerId,
    state: AttemptState,
}

#[derive(Clone, Copy, Debug)]
enum AttemptState {
    Running {
        fraction: f32,
    },
    /// It has the right to commit.
    Committing,
    /// It was told to stop, so how it ends no longer matters.
    Stopping,
}

/// What a failed attempt means for its task.
pub(crate) enum Verdict {
    Retry,
    /// The task has failed, and the job may do without it.
    Tolerated,
    /// The task has failed, and so has the job.
    Intolerable,
}

impl Tasks {
    /// One pending task for each piece of `work`, numbered in that order.
    pub fn new(
        job: JobId,
        kind: TaskKind,
        limits: FailureLimits,
        work: impl Iterator<Item = Work>,
    ) -> Self {
        let all: Vec<_> = work.map(|work| Task { work, attempts: 0, failures: 0 }).collect();
        let pending = (0..all.len() as u32).collect();
        Self { job, kind, limits, all, pending, live: BTreeMap::new(), succeeded: 0, failed: 0 }
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn has_live_attempts(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn is_complete(&self) -> bool {
        self.succeeded + self.failed == self.all.len()
    }

    /// Whether the attempt holds a slot on this tracker.
    pub fn is_live_on(&self, id: AttemptId, tracker: TrackerId) -> bool {
        self.live.get(&id).is_some_and(|attempt| attempt.tracker == tracker)
    }

    pub fn work(&self, task: TaskId) -> Work {
        self.all[task.index as usize].work
    }

    /// The mean over the tasks, or `None` if there are none.
    pub fn fraction(&self) -> Option<f32> {
        let live = self.live.values().map(|attempt| match attempt.state {
            AttemptState::Running { fraction } => fraction,
            AttemptState::Committing => 1.0,
            AttemptState::Stopping => 0.0,
        });
        let done = (self.succeeded + self.failed) as f32 + live.sum::<f32>();
        (!self.all.is_empty()).then(|| done / self.all.len() as f32)
    }

    /// Starts an attempt of the first pending task.
    pub fn launch(&mut self, tracker: TrackerId) -> Option<AttemptId> {
        let index = self.pending.pop_front()?;
        let task = &mut self.all[index as usize];
        let id = TaskId { job: self.job, kind: self.kind, index };
        let attempt = AttemptId { task: id, number: task.attempts };
        task.attempts += 1;
        let state = AttemptState::Running { fraction: 0.0 };
        self.live.insert(attempt, Attempt { tracker, state });
        Some(attempt)
    }

    pub fn set_fraction(&mut self, id: AttemptId, reported: f32) {
        if let Some(Attempt { state: AttemptState::Running { fraction }, .. }) =
            self.live.get_mut(&id)
        {
            // Unlike `clamp`, this pair turns NaN into a number.
            *fraction = fraction.max(reported).min(1.0);
        }
    }

    /// Gives the attempt the right to commit, unless it has it already or was told to stop.
    ///
    /// A task is pending again only when its attempt has ended, so there is never a rival.
    pub fn grant_commit(&mut self, id: AttemptId) -> bool {
        match self.live.get_mut(&id) {
            Some(Attempt { state: state @ AttemptState::Running { .. }, .. }) => {
                *state = AttemptState::Committing;
                true
            }
            _ => false,
        }
    }

    /// Marks every live attempt as told to stop, and says where each runs.
    pub fn stop_all(&mut self) -> impl Iterator<Item = (AttemptId, TrackerId)> {
        self.live.iter_mut().map(|(&id, attempt)| {
            attempt.state = AttemptState::Stopping;
            (id, attempt.tracker)
        })
    }

    /// Forgets an attempt that has left its slot. Returns whether its ending matters to its task,
    /// in which case one of [`Self::succeed`], [`Self::fail`] and [`Self::requeue`] must follow.
    pub fn end(&mut self, id: AttemptId) -> bool {
        self.live.remove(&id).is_some_and(|ended| !matches!(ended.state, AttemptState::Stopping))
    }

    pub fn succeed(&mut self) {
        self.succeeded += 1;
    }

    /// Counts a failure against the task. Returns how many it has had, and what follows.
    pub fn fail(&mut self, id: TaskId) -> (u32, Verdict) {
        let task = &mut self.all[id.index as usize];
        task.failures += 1;
        let failures = task.failures;
        if failures < self.limits.max_attempts {
            self.requeue(id);
            return (failures, Verdict::Retry);
        }
        self.failed += 1;
        let too_many = self.failed * 100 > self.limits.tolerated_percent as usize * self.all.len();
        (failures, if too_many { Verdict::Intolerable } else { Verdict::Tolerated })
    }

    /// Puts the task first in line, so that a job which is going to fail does so early.
    pub fn requeue(&mut self, id: TaskId) {
        self.pending.push_front(id.index);
    }
}
