//! Which task starts on which tracker, and which reduce gives way to a map.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use howdah_job::{AttemptId, TaskId, TaskKind};

use super::{Context, Job};
use crate::record::Change;
use crate::task::AttemptState;
use crate::tracker::{Place, Trackers};
use crate::{TrackerId, TrackerInfo};

/// How long a job passes over free slots before a map may leave its hosts for their racks.
const NODE_DELAY: Duration = Duration::from_secs(2);
/// How long before it may run anywhere.
const RACK_DELAY: Duration = Duration::from_secs(3);
/// How long maps go without a slot before reduces must give way.
const PATIENCE: Duration = Duration::from_secs(1);
/// How many retries are tried for a place. The rest get their turn when these have one.
const RETRIES_TRIED: usize = 16;

/// The trackers on which a job has failed too often.
#[derive(Debug)]
pub(super) struct Blacklist {
    limit: u32,
    failures: BTreeMap<TrackerId, u32>,
    listed: BTreeSet<TrackerId>,
}

/// The trackers that a task keeps off. At least one working tracker is never among them.
pub(super) struct Shunned<'a> {
    listed: Option<&'a BTreeSet<TrackerId>>,
    failed_on: &'a [TrackerId],
}

impl Blacklist {
    pub fn new(limit: u32) -> Self {
        Self { limit, failures: BTreeMap::new(), listed: BTreeSet::new() }
    }

    pub fn forget(&mut self, tracker: TrackerId) {
        self.failures.remove(&tracker);
        self.listed.remove(&tracker);
    }

    /// What a task that has failed on these trackers keeps off.
    pub fn shunned<'a>(&'a self, failed_on: &'a [TrackerId], trackers: &Trackers) -> Shunned<'a> {
        // When a job fails on most of the cluster, the fault is its own.
        let listed = Some(&self.listed).filter(|listed| listed.len() * 2 <= trackers.working());
        let others = (trackers.working() - listed.map_or(0, BTreeSet::len)).saturating_sub(1);
        Shunned { listed, failed_on: &failed_on[failed_on.len().saturating_sub(others)..] }
    }
}

impl Shunned<'_> {
    pub fn allows(&self, tracker: TrackerId) -> bool {
        !self.failed_on.contains(&tracker) && !self.listed.is_some_and(|it| it.contains(&tracker))
    }

    fn first_idle(&self, place: Place<'_>, trackers: &Trackers) -> Option<TrackerId> {
        trackers.idle(place).find(|&tracker| self.allows(tracker))
    }

    fn all(&self) -> BTreeSet<TrackerId> {
        self.listed.into_iter().flatten().chain(self.failed_on).copied().collect()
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

    /// How many slots its reduces hold while they wait for maps.
    pub fn waiting_reduces(&self) -> usize {
        if self.maps.is_complete() { 0 } else { self.reduces.fetching() }
    }

    /// Starts one task of a job that is ready, if an idle tracker suits it. `caller` has just
    /// become idle, and `may_wait` lets a reduce start before the last map has finished.
    pub fn fill_slot(
        &mut self,
        caller: Option<&TrackerInfo>,
        may_wait: bool,
        cx: &mut Context,
    ) -> bool {
        let kind = if self.wants_maps() { TaskKind::Map } else { TaskKind::Reduce };
        if kind == TaskKind::Reduce && !may_wait && !self.maps.is_complete() {
            return false;
        }
        let found = self.place_retry(kind, &cx.trackers).or_else(|| match kind {
            TaskKind::Map => self.place_map(caller, cx),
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
            self.choosy_since = None;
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

    fn place_map(
        &mut self,
        caller: Option<&TrackerInfo>,
        cx: &Context,
    ) -> Option<(u32, TrackerId)> {
        let (pending, trackers) = (&mut self.maps.pending, &cx.trackers);
        let shunned = self.blacklist.shunned(&[], trackers);
        let idle = |place: Place<'_>| shunned.first_idle(place, trackers);
        let anywhere = idle(Place::Anywhere)?;

        let at_caller = caller.and_then(|TrackerInfo { host, .. }| {
            idle(Place::Host(host)).and_then(|tracker| Some((pending.on_host(host)?, tracker)))
        });
        let local = at_caller.or_else(|| pending.match_unchecked(|host| idle(Place::Host(host))));
        if local.is_some() {
            self.choosy_since = None;
            return local;
        }
        if let Some(task) = pending.first_homeless() {
            return Some((task, anywhere));
        }
        let first = pending.first_housed()?;
        // With no tracker on any of the hosts, there is nothing to wait for.
        let waited = match pending.racks().next() {
            Some(_) => cx.now.saturating_sub(*self.choosy_since.get_or_insert(cx.now)),
            None => RACK_DELAY,
        };
        if waited < NODE_DELAY {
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
        let failures = self.blacklist.failures.entry(tracker).or_default();
        *failures += 1;
        if *failures >= self.blacklist.limit {
            self.blacklist.listed.insert(tracker);
        }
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
            .filter(|(_, attempt)| attempt.state == AttemptState::Running && !attempt.has_shuffled)
            .map(|(&id, attempt)| (id, attempt.tracker, attempt.fraction))
    }

    /// Takes the slot of a reduce that waits. It costs the task no attempt.
    pub fn preempt(&mut self, reduce: AttemptId, cx: &mut Context) {
        self.change(Change::Preempted(reduce), cx);
    }
}
