//! What goes into the scheduler, and what comes out.

use std::time::Duration;

use howdah_job::{AttemptId, Counters, FailureLimits, JobId};
use serde::{Deserialize, Serialize};

use crate::{Answer, Failure, Heartbeat, TrackerId, Work};

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// A client submitted a job. An id that is already running is ignored.
    Submit(JobSpec),
    /// A user asked to end a job. One that is already ending goes on as it was.
    Kill(JobId),
    /// A tracker called.
    Heartbeat(Heartbeat),
    /// The step that [`Notice::Perform`] asked for is over, or failed with this explanation.
    StepEnded(JobId, Step, Result<(), String>),
}

/// Something for the shell to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Answer the tracker's open heartbeat.
    Answer(TrackerId, Answer),
    /// Tell whoever looks after the job.
    Notify(JobId, Notice),
}

/// All that the scheduler knows of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec {
    /// Its id.
    pub id: JobId,
    /// The size of each split, in input order.
    pub split_bytes: Vec<u64>,
    /// The number of reduce tasks.
    pub reduces: u32,
    /// How much failure its maps are allowed.
    pub map_limits: FailureLimits,
    /// How much failure its reduces are allowed.
    pub reduce_limits: FailureLimits,
    /// How long an attempt may show no sign of life.
    pub timeout: Option<Duration>,
}

/// Work on a job's output as a whole. It takes no slot, and no attempt runs beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Make the place where attempts write.
    SetUp,
    /// Publish the output.
    Commit,
    /// Remove all that was written.
    Abort,
}

/// News of a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// Do this, then send [`Event::StepEnded`].
    Perform(Step),
    /// Something for the user to hear, given once however many attempts say it.
    Warning(String),
    /// An attempt failed, and the job goes on.
    AttemptFailed(FailedAttempt),
    /// The job is over and forgotten. This is its last notice.
    Ended {
        /// The time since it was submitted.
        elapsed: Duration,
        /// The sums over the winning attempts, and the counts of attempts.
        counters: Box<Counters>,
        /// Whether its output was published.
        outcome: Result<(), JobFailure>,
    },
}

/// An attempt that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedAttempt {
    /// Which one.
    pub attempt: AttemptId,
    /// What it was reading.
    pub work: Work,
    /// Why.
    pub failure: Failure,
    /// How many attempts of its task have failed, this one included.
    pub failures: u32,
}

/// Why a job published nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobFailure {
    /// This attempt's failure was one too many.
    Task(FailedAttempt),
    /// Setting up or publishing failed, with this explanation.
    Step(String),
    /// A user ended it.
    Killed,
}

/// How far a job has come. Each figure is the mean over the tasks of a kind, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobProgress {
    /// Of the maps.
    pub map: f32,
    /// Of the reduces.
    pub reduce: f32,
}
