//! The jobs that have run on this machine.

mod summary;

pub use summary::{JobState, JobSummary};
