//! Which task starts on which tracker, and which reduce gives way to a map.

use std::collections::BTreeSet;
use std::time::Duration;

use howdah_job::{AttemptId, TaskId, TaskKind};

use super::{Context, Job};
use crate::record::Change;
use crate::tracker::{Place, Trackers};
use crate::{TrackerId, TrackerInfo};

/// How long a job passes over free slots before a map may leave its hosts for their racks.
const NODE_DELAY: Duration = Duration::from_secs(2);
/// How long before it may run anywhere.
const RACK_DELAY: Duration = Duration::from_secs(3);
/// How long before it may take a far slot for which another job has a better use.
const CONTESTED_DELAY: Duration = Duration::from_secs(10);
/// No more of the time between two offers counts as waiting, since a full cluster offers nothing.
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// How long maps go without a slot before reduces must give way.
const PATIENCE: Duration = Duration::from_secs(1);
/// How many retries are tried for a place. The rest get their turn when these have one.
const RETRIES_TRIED: usize = 16;

/// The terms on which a job may take an idle slot.
#[derive(Clone, Copy)]
pub(crate) struct Offer<'a> {
    /// The tracker that has just become idle, if one has.
    pub caller: Option<&'a TrackerInfo>,
    /// Whether a reduce may start before the last map has finished.
    pub may_wait: bool,
    /// Whether every job has declined it once.
    pub is_spare: bool,
}

/// How long a job has passed over free slots since it last found a local one.
#[derive(Debug, Default)]
pub(super) struct Delay {
    waited: Duration,
    last_offer: Option<Duration>,
}

impl Delay {
    fn pass_over(&mut self, now: Duration) -> Duration {
        let last_offer = self.last_offer.replace(now).unwrap_or(now);
        self.waited += now.saturating_sub(last_offer).min(LONGEST_GAP);
        self.waited
    }
}

/// Maps that find no slot.
pub(crate) struct Hunger {
    pub maps: usize,
    /// The trackers that are of no use to the first of them.
    pub shunned: BTreeSet<TrackerId>,
}

impl Job {
    pub fn wants_maps(&self) -> bool {
        self.is_running() && self.maps.has_pending() && self.needs_maps()
    }

    /// Whether it has a task that could start. Its reduces take only slots that its maps leave.
    pub fn is_ready(&self) -> bool {
        self.wants_maps()
            || self.is_running()
                && self.reduces.has_pending()
                && self.maps.finished() >= self.slow_start
    }

    /// Whether it would now run a map away from its hosts, in a spare slot.
    pub fn takes_spare_slots(&self) -> bool {
        self.wants_maps() && self.delay.waited >= NODE_DELAY
    }

    /// How many slots its reduces hold while they wait for maps.
    pub fn waiting_reduces(&self) -> usize {
        if self.maps.is_complete() { 0 } else { self.reduces.fetching() }
    }

    /// Starts one task of a job that is ready, if an idle tracker suits it.
    pub fn fill_slot(&mut self, offer: Offer<'_>, cx: &mut Context) -> bool {
        let kind = if self.wants_maps() { TaskKind::Map } else { TaskKind::Reduce };
        if kind == TaskKind::Reduce && !offer.may_wait && !self.maps.is_complete() {
            return false;
        }
        let found = self.place_retry(kind, &cx.trackers).or_else(|| match kind {
            TaskKind::Map => self.place_map(offer, cx),
            TaskKind::Reduce => {
                let shunned = self.blacklist.shunned(&[], &cx.trackers);
                let tracker = shunned.first_idle(Place::Anywhere, &cx.trackers);
                self.reduces.pending.first_homeless().zip(tracker)
            }
        });
        let Some((task, tracker)) = found else { return false };
        self.launch(kind, task, tracker, cx);
        self.starved_since = None;
        if !self.maps.has_pending() {
            self.delay = Delay::default();
        }
        true
    }

    fn place_retry(&self, kind: TaskKind, trackers: &Trackers) -> Option<(u32, TrackerId)> {
        let tasks = self.tasks(kind);
        tasks.pending.retries().take(RETRIES_TRIED).find_map(|task| {
            let shunned = self.blacklist.shunned(&tasks.all[task as usize].failed_on, trackers);
            Some((task, shunned.first_idle(Place::Anywhere, trackers)?))
        })
    }

    fn place_map(&mut self, offer: Offer<'_>, cx: &Context) -> Option<(u32, TrackerId)> {
        let saved = self.saved_maps.place(&self.maps.pending, cx);
        if saved.is_some() || self.saved_maps.come_first() {
            return saved;
        }
        let Offer { caller, is_spare, .. } = offer;
        let (pending, trackers) = (&mut self.maps.pending, &cx.trackers);
        let shunned = self.blacklist.shunned(&[], trackers);
        let idle = |place: Place<'_>| shunned.first_idle(place, trackers);
        let anywhere = idle(Place::Anywhere)?;

        let at_caller = caller.and_then(|TrackerInfo { host, .. }| {
            idle(Place::Host(host)).and_then(|tracker| Some((pending.on_host(host)?, tracker)))
        });
        let local = at_caller.or_else(|| pending.match_unchecked(|host| idle(Place::Host(host))));
        if local.is_some() {
            self.delay = Delay::default();
            return local;
        }
        if let Some(task) = pending.first_homeless() {
            return Some((task, anywhere));
        }
        let first = pending.first_housed()?;
        // With no tracker on any of the hosts, there is nothing to wait for.
        let waited = match pending.racks().next() {
            Some(_) => self.delay.pass_over(cx.now),
            None => CONTESTED_DELAY,
        };
        if waited < if is_spare { NODE_DELAY } else { CONTESTED_DELAY } {
            return None;
        }
        let in_rack = |rack: &str| {
            idle(Place::Rack(rack)).and_then(|tracker| Some((pending.in_rack(rack)?, tracker)))
        };
        let near = match caller {
            Some(caller) => in_rack(&caller.rack),
            None => pending.racks().find_map(in_rack),
        };
        near.or((waited >= RACK_DELAY).then_some((first, anywhere)))
    }

    /// Holds a failure against a tracker, for the task and for the job.
    pub(super) fn blame(&mut self, task: TaskId, tracker: TrackerId) {
        let failed_on = &mut self.tasks_mut(task.kind).task(task).failed_on;
        failed_on.retain(|&other| other != tracker);
        failed_on.push(tracker);
        self.blacklist.blame(tracker);
    }

    /// Says so, once in a while, if maps are waiting and no tracker that they can use is idle.
    pub fn hunger(&mut self, cx: &Context) -> Option<Hunger> {
        let retry = self.maps.pending.retries().next();
        let failed_on = retry.map_or(&[][..], |task| &self.maps.all[task as usize].failed_on);
        let shunned = self.blacklist.shunned(failed_on, &cx.trackers);
        if !self.wants_maps() || shunned.first_idle(Place::Anywhere, &cx.trackers).is_some() {
            self.starved_since = None;
            return None;
        }
        if cx.now < *self.starved_since.get_or_insert(cx.now) + PATIENCE {
            return None;
        }
        self.starved_since = None;
        Some(Hunger { maps: self.maps.pending.len(), shunned: shunned.all() })
    }

    /// The reduces that wait for maps, each with its tracker and its progress.
    pub fn waiting(&self) -> impl Iterator<Item = (AttemptId, TrackerId, f32)> {
        let reduces = (self.waiting_reduces() > 0).then_some(&self.reduces.live);
        (reduces.into_iter().flatten())
            .filter(|(_, attempt)| attempt.is_fetching())
            .map(|(&id, attempt)| (id, attempt.tracker, attempt.fraction))
    }

    /// Takes the slot of a reduce that waits. It costs the task no attempt.
    pub fn preempt(&mut self, reduce: AttemptId, cx: &mut Context) {
        self.change(Change::Preempted(reduce), cx);
    }
}
