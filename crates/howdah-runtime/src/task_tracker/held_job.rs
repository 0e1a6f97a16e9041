//! What a TaskTracker holds of a job until it is told to purge it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use howdah_job::{AttemptId, JobId};
use howdah_scheduler::MapCompletion;
use howdah_sort::{MapOutput, Segment};
use howdah_task::ShuffleSource;

use crate::lock;
use crate::runner::{Localizer, Runner};

#[derive(Default)]
pub(super) struct HeldJob {
    runner: Mutex<Option<Arc<dyn Runner>>>,
    maps: Mutex<Maps>,
}

#[derive(Default)]
struct Maps {
    /// Of the attempts that succeeded here.
    outputs: HashMap<AttemptId, MapOutput>,
    /// As the JobTracker sent them. All have come by the time a reduce is launched.
    completions: Vec<MapCompletion>,
}

impl HeldJob {
    /// Localizes the job on first use. Its other attempts wait meanwhile; other jobs' do not.
    pub fn runner(&self, id: JobId, localizer: &dyn Localizer) -> Result<Arc<dyn Runner>> {
        match &mut *lock(&self.runner) {
            Some(runner) => Ok(runner.clone()),
            empty => Ok(empty.insert(localizer.localize(id)?).clone()),
        }
    }

    pub fn keep_output(&self, attempt: AttemptId, output: MapOutput) {
        lock(&self.maps).outputs.insert(attempt, output);
    }

    pub fn add_completions(&self, completions: Vec<MapCompletion>) {
        lock(&self.maps).completions.extend(completions);
    }

    /// One partition of every completed map, straight from where the map left it.
    pub fn shuffle(&self, partition: u32) -> impl ShuffleSource {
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
