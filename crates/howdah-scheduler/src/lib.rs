//! The decisions of Howdah's JobTracker, as a state machine.
//!
//! [`Scheduler::handle`] takes an [`Event`] and the time, and returns [`Action`]s for a shell to
//! carry out. Nothing here does I/O, reads a clock or starts a thread, so a test can play any
//! ordering of messages. No event walks the tasks of a job.
//!
//! ```text
//! job      setting up ► running ► stopping ► committing or aborting ► forgotten
//! task     pending ◄► running ► succeeded or failed
//! attempt  running ► (told to commit, or to stop) ► forgotten
//! ```

mod correspondence;
mod event;
mod job;
mod protocol;
mod scheduler;
mod task;
mod tracker;

pub use correspondence::Correspondence;
pub use event::{Action, Event, FailedAttempt, JobFailure, JobProgress, JobSpec, Notice, Step};
pub use protocol::{
    Answer, AttemptReport, AttemptStatus, Failure, FailureKind, Heartbeat, Launch, MapCompletion,
    Order, TrackerId, Work,
};
pub use scheduler::Scheduler;
