//! What a TaskTracker holds of a job until it is told to purge it.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use howdah_job::{AttemptId, JobId, Progress};
use howdah_scheduler::MapCompletion;
use howdah_sort::{MapOutput, Segment};
use howdah_task::ShuffleSource;

use super::attempt::LOOK_INTERVAL;
use crate::lock;
use crate::runner::{Localizer, Runner};

/// The jobs that a tracker holds. Clones share them.
#[derive(Clone, Default)]
pub struct HeldJobs(Arc<Mutex<HashMap<JobId, Arc<HeldJob>>>>);

impl HeldJobs {
    /// The output of a map that succeeded here.
    pub fn map_output(&self, attempt: AttemptId) -> Option<MapOutput> {
        self.get(attempt.task.job)?.map_output(attempt)
    }

    /// Whether nobody can need anything of this tracker.
    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub(super) fn get(&self, id: JobId) -> Option<Arc<HeldJob>> {
        lock(&self.0).get(&id).cloned()
    }

    pub(super) fn hold(&self, id: JobId) -> Arc<HeldJob> {
        lock(&self.0).entry(id).or_default().clone()
    }

    pub(super) fn remove(&self, id: JobId) -> Option<Arc<HeldJob>> {
        lock(&self.0).remove(&id)
    }

    pub(super) fn remove_all(&self) -> Vec<Arc<HeldJob>> {
        lock(&self.0).drain().map(|(_, job)| job).collect()
    }
}

/// One job on a tracker.
#[derive(Default)]
pub struct HeldJob {
    maps: Mutex<Maps>,
    maps_completed: Condvar,
    /// Dropped after the map output, which lies in its folder.
    code: Mutex<Code>,
    localized: Condvar,
}

#[derive(Default)]
enum Code {
    #[default]
    Absent,
    Localizing,
    Ready(Arc<dyn Runner>),
}

#[derive(Default)]
struct Maps {
    /// Of the attempts that succeeded here.
    outputs: HashMap<AttemptId, MapOutput>,
    /// As the JobTracker sent them.
    completions: Vec<MapCompletion>,
}

/// One attempt's turn at localizing. It ends however that does, even by a panic.
struct Turn<'a> {
    job: &'a HeldJob,
    outcome: Code,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(&self.job.code) = std::mem::take(&mut self.outcome);
        self.job.localized.notify_all();
    }
}

impl HeldJob {
    /// The output of a map that ran on this tracker.
    pub fn map_output(&self, attempt: AttemptId) -> Option<MapOutput> {
        lock(&self.maps).outputs.get(&attempt).cloned()
    }

    /// The finished maps after the first `seen`, waiting at most `timeout` for one. Of two with
    /// the same place in the input, the later counts.
    pub fn completions(&self, seen: usize, timeout: Duration) -> Vec<MapCompletion> {
        let is_behind = |maps: &mut Maps| maps.completions.len() <= seen;
        let waited = self.maps_completed.wait_timeout_while(lock(&self.maps), timeout, is_behind);
        let (maps, _) = waited.unwrap_or_else(PoisonError::into_inner);
        maps.completions.get(seen..).unwrap_or_default().to_vec()
    }

    /// Localizes the job on first use. Its other attempts wait meanwhile; other jobs' do not.
    pub(super) fn runner(
        &self,
        id: JobId,
        localizer: &dyn Localizer,
        progress: &Progress,
    ) -> Result<Arc<dyn Runner>> {
        let mut code = lock(&self.code);
        while matches!(*code, Code::Localizing) {
            progress.tick()?;
            let waited = self.localized.wait_timeout(code, LOOK_INTERVAL);
            (code, _) = waited.unwrap_or_else(PoisonError::into_inner);
        }
        if let Code::Ready(runner) = &*code {
            return Ok(runner.clone());
        }
        *code = Code::Localizing;
        drop(code);
        let mut turn = Turn { job: self, outcome: Code::Absent };
        let runner = localizer.localize(id, progress)?;
        turn.outcome = Code::Ready(runner.clone());
        Ok(runner)
    }

    pub(super) fn conclude(&self, has_failed: bool) {
        if let Code::Ready(runner) = &*lock(&self.code) {
            runner.conclude(has_failed);
        }
    }

    pub(super) fn keep_output(&self, attempt: AttemptId, output: MapOutput) {
        lock(&self.maps).outputs.insert(attempt, output);
    }

    pub(super) fn add_completions(&self, completions: Vec<MapCompletion>) {
        lock(&self.maps).completions.extend(completions);
        self.maps_completed.notify_all();
    }

    /// One partition of every map, straight from where the map left it. It is for one machine,
    /// where each map is heard of once, before any reduce is launched.
    pub(crate) fn shuffle(&self, partition: u32) -> impl ShuffleSource {
        LocalShuffle { maps: &self.maps, partition, fetched: 0 }
    }
}

struct LocalShuffle<'a> {
    maps: &'a Mutex<Maps>,
    partition: u32,
    fetched: usize,
}

impl ShuffleSource for LocalShuffle<'_> {
    fn next(&mut self) -> Result<Option<(usize, Vec<Segment>)>> {
        let maps = lock(self.maps);
        let Some(completion) = maps.completions.get(self.fetched) else { return Ok(None) };
        self.fetched += 1;
        let segments = match completion.output {
            Some((attempt, _)) => {
                let output = maps.outputs.get(&attempt);
                let missing = || format!("the output of {attempt} is not on this tracker");
                output.with_context(missing)?.segments(self.partition)
            }
            None => Vec::new(),
        };
        Ok(Some((completion.input_order as usize, segments)))
    }
}
