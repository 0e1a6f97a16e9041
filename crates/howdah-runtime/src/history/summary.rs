//! A job in brief, whether it runs here or on a cluster.

use std::fmt;
use std::time::Duration;

use howdah_job::{Counters, JobId};
use howdah_scheduler::JobProgress;
use serde::{Deserialize, Serialize};

/// Whether a job has ended, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobState {
    /// It has not ended.
    Running,
    /// Its output is published.
    Succeeded,
    /// It left no output.
    Failed,
    /// Somebody stopped it.
    Killed,
}

/// Hadoop's words.
impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "RUNNING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
            Self::Killed => "KILLED",
        })
    }
}

/// What `howdah job` shows of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSummary {
    /// Its id.
    pub id: JobId,
    /// Its name, for people.
    pub name: String,
    /// Who submitted it.
    pub user: String,
    /// Whether it has ended, and how.
    pub state: JobState,
    /// When it was submitted, in milliseconds since 1970.
    pub submitted_millis: u64,
    /// How long it ran, or has run so far.
    pub elapsed: Duration,
    /// How many map tasks it has.
    pub maps: u32,
    /// How many reduce tasks it has.
    pub reduces: u32,
    /// How far it has come.
    pub progress: JobProgress,
    /// Its counters.
    pub counters: Counters,
    /// Its output folder.
    pub output: String,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}
