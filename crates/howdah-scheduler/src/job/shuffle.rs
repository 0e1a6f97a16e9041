//! Map output: where it is, who must hear of it, and what follows when it is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::Duration;

use foldhash::HashMap;
use howdah_job::{AttemptId, TaskId, TaskKind};

use super::{Context, Job};
use crate::record::Change;
use crate::{
    FailedAttempt, Failure, FailureKind, FetchFailure, JobFailure, MapCompletion, Order, TrackerId,
    Work,
};

/// The most completions on their way to one tracker, which bounds the memory that they take.
const BATCH: usize = 512;
/// Up to this many trackers hear of each map at once. More hear in batches.
const FEW_LISTENERS: usize = 16;
/// How long a batch may wait to fill up.
const BATCH_DELAY: Duration = Duration::from_secs(1);
/// A map whose output is out of reach runs again at this many complaints.
const COMPLAINTS: u32 = 2;
/// The job fails when one map's output has been of no use this many times.
const MAX_UNFETCHABLE: u32 = 10;

#[derive(Debug, Default)]
pub(super) struct Shuffle {
    completions: Vec<MapCompletion>,
    /// The output that counts for each finished map, by the task's index.
    outputs: HashMap<u32, Output>,
    /// How often each map has had to run again after a failed fetch.
    unfetchable: HashMap<u32, u32>,
    /// The trackers that run reduces.
    listeners: BTreeSet<TrackerId>,
    /// How many completions each tracker has been sent in this epoch, and when last.
    sent: BTreeMap<TrackerId, (usize, Duration)>,
    /// The listener that was last given its turn.
    turn: Option<TrackerId>,
    /// When a map last finished.
    pub last_news: Duration,
}

#[derive(Debug)]
struct Output {
    attempt: AttemptId,
    tracker: TrackerId,
    complaints: u32,
}

impl Shuffle {
    pub fn add_listener(&mut self, tracker: TrackerId) {
        self.listeners.insert(tracker);
    }

    pub fn remove_listener(&mut self, tracker: TrackerId) {
        self.listeners.remove(&tracker);
    }
}

impl Job {
    /// Whether any reduce has yet to fetch its input.
    pub(super) fn has_fetching_to_do(&self) -> bool {
        self.reduces.has_pending() || self.reduces.fetching() > 0
    }

    /// Whether unfinished maps must run. One whose output is lost stays pending, but does not
    /// start unless a reduce has yet to fetch it.
    pub(super) fn needs_maps(&self) -> bool {
        !self.maps.is_settled() || self.has_fetching_to_do()
    }

    /// Lets the reducers know of a finished task, if it is a map.
    pub(super) fn announce(
        &mut self,
        task: TaskId,
        output: Option<(AttemptId, TrackerId)>,
        cx: &mut Context,
    ) {
        let Work::Map { input_order } = self.tasks_mut(task.kind).task(task).work else { return };
        if self.reduces.all.is_empty() {
            return;
        }
        if let Some((attempt, tracker)) = output {
            self.shuffle.outputs.insert(task.index, Output { attempt, tracker, complaints: 0 });
            self.trackers.entry(tracker).or_default().outputs.insert(task);
        }
        self.shuffle.completions.push(MapCompletion { input_order, output });
        self.shuffle.last_news = cx.now;
        if self.shuffle.listeners.len() <= FEW_LISTENERS {
            self.wake_listeners(FEW_LISTENERS, cx);
        }
    }

    /// Gives the next few listeners their news, so that it need not wait for their heartbeats.
    pub fn wake_listeners(&mut self, most: usize, cx: &mut Context) {
        for _ in 0..most.min(self.shuffle.listeners.len()) {
            let Shuffle { listeners, turn, .. } = &mut self.shuffle;
            let after = turn.map_or(Bound::Unbounded, Bound::Excluded);
            *turn =
                listeners.range((after, Bound::Unbounded)).next().or(listeners.first()).copied();
            if let Some(tracker) = *turn {
                self.send_completions(tracker, cx);
            }
        }
    }

    /// Sends a tracker that runs reduces the next of the maps that it has not heard of.
    pub fn send_completions(&mut self, tracker: TrackerId, cx: &mut Context) {
        let is_running = self.is_running();
        let Shuffle { completions, listeners, sent, .. } = &mut self.shuffle;
        // Reading the journal back must not count as sending, and no tracker has called by then.
        if !is_running || !listeners.contains(&tracker) || cx.trackers.info(tracker).is_none() {
            return;
        }
        let (sent, last_sent) = sent.entry(tracker).or_default();
        let mut news = &completions[*sent..];
        if cx.is_cluster {
            let can_wait = listeners.len() > FEW_LISTENERS
                && news.len() < BATCH
                && !self.maps.is_complete()
                && cx.now < *last_sent + BATCH_DELAY;
            if can_wait || cx.trackers.awaits_completions(tracker, self.id) {
                return;
            }
            news = &news[..news.len().min(BATCH)];
        }
        if !news.is_empty() {
            (*sent, *last_sent) = (*sent + news.len(), cx.now);
            cx.trackers.order(tracker, Order::MapsCompleted(self.id, news.to_vec()));
        }
    }

    /// Takes in a complaint that has not been heard before.
    pub fn fetch_failed(&mut self, tracker: TrackerId, failure: FetchFailure, cx: &mut Context) {
        let FetchFailure { reduce, map, permanent, .. } = failure;
        let is_fetching =
            self.live_on(reduce, tracker).is_some_and(|attempt| attempt.is_fetching());
        if is_fetching
            && reduce.task.kind == TaskKind::Reduce
            && let Some(output) = self.shuffle.outputs.get_mut(&map.task.index)
            && output.attempt == map
        {
            output.complaints += 1;
            if permanent || output.complaints >= COMPLAINTS {
                self.change(Change::Unfetchable { map, reduce, permanent }, cx);
            }
        }
    }

    pub(super) fn unfetchable(
        &mut self,
        map: AttemptId,
        reduce: AttemptId,
        permanent: bool,
        cx: &mut Context,
    ) {
        let index = map.task.index;
        let Some(holder) = self.shuffle.outputs.get(&index).map(|it| it.tracker) else { return };
        self.blame(map.task, holder);
        self.lose_output(map.task);
        let host = &self.trackers.entry(holder).or_default().host;
        let fault = if permanent { "is corrupt or gone" } else { "is out of the reducers' reach" };
        let times = self.shuffle.unfetchable.entry(index).or_default();
        *times += 1;
        if *times >= MAX_UNFETCHABLE {
            let cause = format!(
                "its output on {host} {fault}, and fetching it has now failed after {times} runs \
                 of this map; check the trackers' disks, and that they can reach each other"
            );
            let (work, failures) = (self.maps.task(map.task).work, *times);
            let failure = Failure { kind: FailureKind::Error, cause };
            let failed = FailedAttempt { attempt: map, work, failure, failures };
            return self.stop(JobFailure::Task(failed), cx);
        }
        let warning = format!("map output on {host} {fault}, so it is made again");
        self.warn(warning, cx);

        // A reduce that can reach neither of two runs of a map is more likely the one cut off.
        if !permanent
            && let Some(attempt) = self.reduces.live.get_mut(&reduce)
            && !attempt.unreached.insert(index)
        {
            let tracker = attempt.tracker;
            self.blame(reduce.task, tracker);
            self.interrupt(reduce, cx);
        }
    }

    /// Makes a finished map pending again.
    pub(super) fn lose_output(&mut self, map: TaskId) {
        if let Some(output) = self.shuffle.outputs.remove(&map.index) {
            if let Some(presence) = self.trackers.get_mut(&output.tracker) {
                presence.outputs.remove(&map);
            }
            self.maps.reopen(map);
        }
    }
}
