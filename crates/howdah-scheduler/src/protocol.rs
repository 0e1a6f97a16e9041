//! What a TaskTracker and the JobTracker say to each other.
//!
//! The tracker always calls, and the JobTracker holds the call open until it has orders. A tracker
//! with news calls again without waiting, and the new call replaces the old one.
//!
//! Any message may be lost, repeated or late. Orders are numbered and sent until a heartbeat
//! counts them as received; a report is sent until an answer names a heartbeat that carried it.

use std::time::Duration;

use howdah_job::{AttemptId, Counters, JobId};
use serde::{Deserialize, Serialize};

/// One life of one TaskTracker. A tracker that restarts takes a new id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackerId(pub u64);

/// A tracker's call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    /// Who calls.
    pub tracker: TrackerId,
    /// Rises with each call.
    pub number: u64,
    /// How many orders the tracker has received in its life.
    pub orders_received: u64,
    /// Slots that those orders have left free.
    pub free_slots: u32,
    /// News of its attempts, oldest first.
    pub reports: Vec<AttemptReport>,
}

/// News of one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptReport {
    /// Which one.
    pub attempt: AttemptId,
    /// How it stands.
    pub status: AttemptStatus,
    /// What the user should hear of.
    pub warnings: Vec<String>,
}

/// How an attempt stands. The last three are final, and say that it has left its slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AttemptStatus {
    /// At work.
    Running {
        /// How much is done, from 0 to 1.
        fraction: f32,
    },
    /// It has written output, and waits for [`Order::Commit`] or [`Order::Kill`].
    CommitPending,
    /// It is done, and has committed if it had anything to commit.
    Succeeded(Box<Counters>),
    /// It went wrong, and its output is discarded.
    Failed(Failure),
    /// It was stopped through no fault of its task, and its output is discarded.
    Killed,
}

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What follows from it.
    pub kind: FailureKind,
    /// The whole explanation, for the user.
    pub cause: String,
}

/// What follows from a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// Another attempt may do better.
    Error,
    /// The job's settings are wrong, so the job fails at once.
    Usage,
    /// The attempt cannot be stopped and may still write, so the job fails at once.
    Stuck,
}

/// The JobTracker's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The number of the heartbeat that it answers.
    pub heartbeat: u64,
    /// How many orders came before the first one here.
    pub first_order: u64,
    /// To be obeyed once each, in order.
    pub orders: Vec<Order>,
}

/// Something that a tracker must do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    /// Start an attempt in a free slot.
    Launch(Launch),
    /// Stop an attempt and discard its output.
    Kill(AttemptId),
    /// Commit an attempt's output.
    Commit(AttemptId),
    /// Add these to the finished maps that the job's reducers read.
    MapsCompleted(JobId, Vec<MapCompletion>),
    /// Drop the job's files and map output.
    PurgeJob(JobId),
}

/// An attempt to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// Its id.
    pub attempt: AttemptId,
    /// What it reads.
    pub work: Work,
    /// How long it may show no sign of life.
    pub timeout: Option<Duration>,
}

/// What an attempt reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Work {
    /// One split.
    Map {
        /// The split's place in the input.
        input_order: u32,
    },
    /// Its partition of every map's output.
    Reduce,
}

/// A map that will not run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapCompletion {
    /// Its split's place in the input, which is its values' place at a reducer.
    pub input_order: u32,
    /// Who made its output and who holds it. A map whose failure was tolerated has none.
    pub output: Option<(AttemptId, TrackerId)>,
}
