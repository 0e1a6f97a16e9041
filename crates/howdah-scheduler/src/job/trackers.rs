//! What a job has on each tracker, and what follows when one comes, goes or comes back.

use std::collections::BTreeSet;
use std::mem;

use howdah_job::{AttemptId, TaskId};

use super::{Context, Job, State};
use crate::record::Change;
use crate::task::AttemptState;
use crate::{AttemptStatus, Notice, Order, TrackerId, TrackerInfo};

/// A job's share of one tracker.
#[derive(Debug, Default)]
pub(super) struct Presence {
    pub host: String,
    /// Those that hold a slot.
    pub attempts: Vec<AttemptId>,
    /// The maps whose output it serves.
    pub outputs: BTreeSet<TaskId>,
}

impl Job {
    pub fn meet(&mut self, tracker: &TrackerInfo) {
        self.maps.pending.learn_rack(tracker);
    }

    /// Whether a draining tracker must stay for this job.
    pub fn needs(&self, tracker: TrackerId, cx: &Context) -> bool {
        // When every tracker drains, no reduce can start, so none is worth waiting for.
        let will_fetch =
            self.reduces.fetching() > 0 || self.reduces.has_pending() && cx.trackers.working() > 0;
        self.trackers.get(&tracker).is_some_and(|presence| {
            !presence.attempts.is_empty()
                || self.is_running() && will_fetch && !presence.outputs.is_empty()
        })
    }

    pub fn lose(&mut self, tracker: TrackerId, cx: &mut Context) {
        self.change(Change::TrackerLost(tracker), cx);
    }

    pub(super) fn tracker_lost(&mut self, tracker: TrackerId, cx: &mut Context) {
        let Some(presence) = self.trackers.get_mut(&tracker) else { return };
        let (attempts, outputs) = (presence.attempts.clone(), mem::take(&mut presence.outputs));
        let warning = format!("a tracker on {} is gone, so its work is done again", presence.host);
        for &attempt in &attempts {
            self.notify(Notice::Discard(attempt), cx);
            self.abandoned.push(attempt);
            self.end_attempt(attempt, AttemptStatus::Killed, Default::default(), cx);
        }
        outputs.iter().for_each(|&map| self.lose_output(map));
        if self.is_running() && (!attempts.is_empty() || !outputs.is_empty() && self.needs_maps()) {
            self.warn(warning, cx);
        }
        self.trackers.remove(&tracker);
        self.blacklist.forget(tracker);
    }

    /// Expects the trackers that the journal names, and repeats the orders that may not have
    /// reached them. A launch is not repeated: see [`Self::reconcile`].
    pub(super) fn resume_attempts(&mut self, cx: &mut Context) {
        for &attempt in &self.abandoned {
            self.notify(Notice::Discard(attempt), cx);
        }
        for &tracker in self.trackers.keys() {
            cx.trackers.expect(tracker, cx.now);
            cx.trackers.attach(tracker, self.id);
        }
        for (&id, attempt) in self.maps.live.iter_mut().chain(&mut self.reduces.live) {
            match attempt.state {
                // Progress is not journalled, and the lack of it must not look like a stall.
                AttemptState::Running => attempt.advanced = cx.now,
                AttemptState::Committing => cx.trackers.order(attempt.tracker, Order::Commit(id)),
                AttemptState::Stopping => cx.trackers.order(attempt.tracker, Order::Kill(id)),
            }
        }
    }

    /// Ends the attempts whose launch never reached a tracker that holds only these.
    pub fn reconcile(&mut self, tracker: TrackerId, held: &[AttemptId], cx: &mut Context) {
        let expected = self.trackers.get(&tracker).map(|presence| presence.attempts.clone());
        for attempt in expected.into_iter().flatten().filter(|attempt| !held.contains(attempt)) {
            self.change(Change::Ended(attempt, AttemptStatus::Killed), cx);
        }
    }

    /// Notes that a tracker has the job's files. Returns false if it is time to drop them.
    pub fn adopt(&mut self, tracker: TrackerId, cx: &mut Context) -> bool {
        let is_kept = matches!(self.state, State::Running | State::Stopping(_));
        if is_kept {
            self.trackers.entry(tracker).or_default();
            cx.trackers.attach(tracker, self.id);
        }
        is_kept
    }
}
