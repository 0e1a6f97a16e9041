//! Which job gets a free slot.

use std::cmp::Ordering;
use std::time::Duration;

use howdah_job::Priority;

/// Orders the jobs that want a slot. It goes to the first that can use it.
pub trait Policy: Send {
    /// `Less` if `a` comes before `b`. This must be a total order; ties go to the lower job id.
    fn compare(&self, a: &Claim, b: &Claim) -> Ordering;
}

/// A job that wants a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Its priority.
    pub priority: Priority,
    /// When it was submitted.
    pub submitted: Duration,
    /// The slots that it holds.
    pub job_slots: usize,
    /// The slots that all its user's jobs hold.
    pub user_slots: usize,
}

/// By priority, and then first come, first served.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fifo;

impl Policy for Fifo {
    fn compare(&self, a: &Claim, b: &Claim) -> Ordering {
        (a.priority, a.submitted).cmp(&(b.priority, b.submitted))
    }
}

/// By priority, and then in equal shares: among users, and among each user's jobs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fair;

impl Policy for Fair {
    fn compare(&self, a: &Claim, b: &Claim) -> Ordering {
        let rank = |job: &Claim| (job.priority, job.user_slots, job.job_slots, job.submitted);
        rank(a).cmp(&rank(b))
    }
}
