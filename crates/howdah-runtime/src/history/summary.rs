//! A job in brief, whether it runs here or on a cluster.

use std::fmt;
use std::time::{Duration, SystemTime};

use howdah_fs::Location;
use howdah_job::{Counters, JobId};
use howdah_scheduler::{JobProgress, JobSpec};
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

impl JobSummary {
    /// The summary of a job that is submitted now.
    pub fn begin(spec: &JobSpec, name: &str, output: &Location) -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            id: spec.id,
            name: name.to_owned(),
            user: spec.user.clone(),
            state: JobState::Running,
            submitted_millis: now.as_millis() as u64,
            elapsed: Duration::ZERO,
            maps: spec.split_bytes.len() as u32,
            reduces: spec.reduces,
            progress: JobProgress { map: 0.0, reduce: 0.0 },
            counters: Counters::default(),
            output: output.to_string(),
            failure: None,
        }
    }
}
