//! What follows from a tracker's call, and from its leaving.

use super::Scheduler;
use crate::{Heartbeat, Holdings, Order, TrackerId};

impl Scheduler {
    pub(super) fn hear(&mut self, heartbeat: Heartbeat) {
        let cx = &mut self.cx;
        let Some(unheard_from) = cx.trackers.accept(&heartbeat, cx.now, &mut cx.actions) else {
            return;
        };
        let Heartbeat { tracker, info, reports, fetch_failures, draining, holdings, .. } =
            heartbeat;
        for report in reports {
            self.update(report.attempt.task.job, |job, cx| job.report(tracker, report, cx));
        }
        if unheard_from == 0 {
            self.jobs.values_mut().for_each(|job| job.meet(&info));
            self.reconcile(tracker, holdings.unwrap_or_default());
        }
        for failure in fetch_failures.into_iter().filter(|it| it.first_sent >= unheard_from) {
            self.update(failure.reduce.task.job, |job, cx| job.fetch_failed(tracker, failure, cx));
        }
        for id in self.cx.trackers.jobs_on(tracker).collect::<Vec<_>>() {
            if let Some(job) = self.jobs.get_mut(&id) {
                job.send_completions(tracker, &mut self.cx);
            }
        }
        if draining {
            self.retire_if_drained(tracker);
        }
        self.fill_slots(Some(&info));
    }

    /// Squares the journal with what a tracker holds at its first call in this epoch.
    fn reconcile(&mut self, tracker: TrackerId, Holdings { attempts, jobs }: Holdings) {
        for &attempt in &attempts {
            let job = self.jobs.get(&attempt.task.job);
            if job.and_then(|job| job.live_on(attempt, tracker)).is_none() {
                self.cx.trackers.kill_stray(tracker, attempt);
            }
        }
        for id in jobs {
            if !self.jobs.get_mut(&id).is_some_and(|job| job.adopt(tracker, &mut self.cx)) {
                self.cx.trackers.order(tracker, Order::PurgeJob(id));
            }
        }
        for id in self.cx.trackers.jobs_on(tracker).collect::<Vec<_>>() {
            self.update(id, |job, cx| job.reconcile(tracker, &attempts, cx));
        }
    }

    pub(super) fn retire_if_drained(&mut self, tracker: TrackerId) {
        let needs_it = |id| self.jobs.get(&id).is_some_and(|job| job.needs(tracker, &self.cx));
        if !self.cx.trackers.has_strays(tracker) && !self.cx.trackers.jobs_on(tracker).any(needs_it)
        {
            self.dismiss(tracker, Order::Retire);
        }
    }

    /// Does without a tracker from now on.
    pub(super) fn dismiss(&mut self, tracker: TrackerId, last_order: Order) {
        let mut answer = Vec::new();
        for id in self.cx.trackers.dismiss(tracker, last_order, &mut answer) {
            self.update(id, |job, cx| job.lose(tracker, cx));
        }
        // The tracker must not act on this before the journal has it.
        self.cx.actions.append(&mut answer);
    }
}
