//! What goes into a job, and what comes out.

use std::sync::Arc;

use howdah_fs::Location;
use howdah_job::{Counters, JobId, Settings};
use howdah_task::{Program, SideFile};
use serde::{Deserialize, Serialize};

/// A job to run.
pub struct JobRequest {
    /// Its input, output and every other setting.
    pub settings: Settings,
    /// Its code.
    pub program: Arc<dyn Program>,
    /// Small files that every task can read.
    pub side_files: Vec<SideFile>,
    /// How another process can find that code.
    pub code: Code,
}

/// How a process other than the client's can find a job's code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    /// The settings say it all.
    Streaming,
    /// The client's own program serves it under this name.
    Served(String),
    /// It cannot.
    Unserved,
}

/// A job that succeeded.
#[derive(Clone, Debug)]
pub struct JobReport {
    /// The id that the log gave it.
    pub id: JobId,
    /// The sums over each task's winning attempt, and the counts of attempts.
    pub counters: Counters,
    /// The published output folder.
    pub output: Location,
}
