//! Backups: a second attempt for a task whose first would finish later than a new one.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::time::Duration;

use howdah_job::{AttemptId, TaskKind};

use super::{Context, Job};
use crate::task::{Attempt, AttemptState};
use crate::tracker::Place;

/// A backup must promise to save this much, and is never given to an attempt younger than this.
const MIN_GAIN: Duration = Duration::from_secs(2);
/// How many attempts are judged at a time. The next look goes on from there.
const LOOK: usize = 1024;
/// Backups at work are at most one for this many tasks, though [`MIN_BACKUPS`] are always allowed.
const TASKS_PER_BACKUP: usize = 10;
const MIN_BACKUPS: usize = 2;
/// The fraction that a reduce reports for its shuffle and sort, however little time they took.
const BEFORE_REDUCING: f32 = 2.0 / 3.0;
/// Starting a task costs about as much as reading this much.
const START_BYTES: f64 = 1e6;

/// How long a job's tasks of one kind take.
#[derive(Debug, Default)]
pub(super) struct Pace {
    speculates: bool,
    /// Sums over the attempts that have succeeded.
    count: f64,
    seconds: f64,
    bytes: f64,
    last_judged: Option<AttemptId>,
}

impl Pace {
    pub fn new(speculates: bool) -> Self {
        Self { speculates, ..Self::default() }
    }

    /// The seconds that a backup would save, if that is worth a slot. The attempt has been free to
    /// work `since` then.
    fn gain(&self, attempt: &Attempt, bytes: u64, since: Duration, now: Duration) -> Option<f64> {
        let by_size = self.seconds / self.bytes * (bytes as f64 + START_BYTES);
        let fresh = by_size.max(self.seconds / self.count);
        let age = now.saturating_sub(since).as_secs_f64();
        let still = now.saturating_sub(attempt.advanced.max(since)).as_secs_f64();
        let moving = attempt.advanced.saturating_sub(attempt.phase_began.max(since)).as_secs_f64();
        let base = if attempt.has_shuffled { BEFORE_REDUCING } else { 0.0 };
        let (done, left) = (f64::from(attempt.fraction - base), f64::from(1.0 - attempt.fraction));
        let by_rate = if done > 0.0 { moving / done * left - still } else { 0.0 };
        // What has stood still for a while is likely to stand as long again.
        let gain = by_rate.max(still) - fresh;
        let least = MIN_GAIN.as_secs_f64();
        (age >= least.max(fresh / 4.0) && gain >= least.max(fresh / 10.0)).then_some(gain)
    }
}

impl Job {
    pub(super) fn note_duration(&mut self, id: AttemptId, attempt: &Attempt, now: Duration) {
        let kind = id.task.kind;
        let took = now.saturating_sub(self.free_since(kind, attempt));
        let bytes = self.tasks(kind).all[id.task.index as usize].bytes;
        let pace = self.pace(kind);
        pace.count += 1.0;
        pace.seconds += took.as_secs_f64();
        pace.bytes += bytes as f64 + START_BYTES;
    }

    /// Gives slots that nothing else wants to backups, the most promising first.
    pub fn speculate(&mut self, cx: &mut Context) {
        let kind = if self.maps.is_complete() { TaskKind::Reduce } else { TaskKind::Map };
        let is_useful = self.is_running() && (kind == TaskKind::Reduce || self.needs_maps());
        let pace = self.pace(kind);
        if !is_useful || !pace.speculates || pace.count == 0.0 || self.tasks(kind).has_pending() {
            return;
        }
        let stragglers = self.stragglers(kind, cx.now);
        let tasks = self.tasks(kind);
        let slow: BTreeSet<_> = stragglers.iter().map(|id| tasks.live[id].tracker).collect();
        let room =
            MIN_BACKUPS.max(tasks.all.len() / TASKS_PER_BACKUP).saturating_sub(tasks.backups());
        for id in stragglers.into_iter().take(room) {
            let failed_on = &self.tasks(kind).all[id.task.index as usize].failed_on;
            let shunned = self.blacklist.shunned(failed_on, &cx.trackers);
            let suits = |tracker: &_| !slow.contains(tracker) && shunned.allows(*tracker);
            let Some(tracker) = cx.trackers.idle(Place::Anywhere).find(suits) else { continue };
            self.launch(kind, id.task.index, tracker, cx);
        }
    }

    fn stragglers(&mut self, kind: TaskKind, now: Duration) -> Vec<AttemptId> {
        let pace = if kind == TaskKind::Map { &self.map_pace } else { &self.reduce_pace };
        let tasks = self.tasks(kind);
        let after = pace.last_judged.map_or(Bound::Unbounded, Bound::Excluded);
        let judged: Vec<_> = tasks.live.range((after, Bound::Unbounded)).take(LOOK).collect();
        let last_judged = judged.get(LOOK - 1).map(|&(&id, _)| id);
        let mut found = Vec::new();
        for (&id, attempt) in judged {
            let task = &tasks.all[id.task.index as usize];
            if attempt.state == AttemptState::Running
                && task.at_work == 1
                && task.failures < tasks.limits.max_attempts
                && let Some(gain) =
                    pace.gain(attempt, task.bytes, self.free_since(kind, attempt), now)
            {
                found.push((gain, id));
            }
        }
        self.pace(kind).last_judged = last_judged;
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().map(|(_, id)| id).collect()
    }

    /// A reduce is not to blame for the time that it waits for maps.
    fn free_since(&self, kind: TaskKind, attempt: &Attempt) -> Duration {
        match kind {
            TaskKind::Map => attempt.started,
            TaskKind::Reduce => attempt.started.max(self.shuffle.last_news),
        }
    }

    fn pace(&mut self, kind: TaskKind) -> &mut Pace {
        match kind {
            TaskKind::Map => &mut self.map_pace,
            TaskKind::Reduce => &mut self.reduce_pace,
        }
    }
}
