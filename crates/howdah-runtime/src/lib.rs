//! Howdah's client, JobTracker and TaskTracker.
