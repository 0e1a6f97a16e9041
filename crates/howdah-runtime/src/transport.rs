//! How a TaskTracker's heartbeats reach the JobTracker.

use std::sync::Arc;

use howdah_scheduler::{Answer, Heartbeat};

use crate::job_tracker::JobTracker;

/// Tells the tracker how its call ended: `None` if without an answer. It never blocks.
pub type Reply = Box<dyn FnOnce(Option<Answer>) + Send>;

/// Carries heartbeats. It may lose, repeat or delay them and their answers.
pub trait Transport: Send {
    /// Sends a heartbeat without waiting for its answer. One that is still open may be dropped.
    fn send(&mut self, heartbeat: Heartbeat, reply: Reply);
}

/// The transport within one process: a call on the way there, and a channel on the way back.
pub(crate) struct InProcess(pub Arc<JobTracker>);

impl Transport for InProcess {
    fn send(&mut self, heartbeat: Heartbeat, reply: Reply) {
        self.0.heartbeat(heartbeat, reply);
    }
}
