//! How often to report on records that come one by one.

use std::time::{Duration, Instant};

const MOST_RECORDS: u32 = 2048;
/// Reports further apart than this mean that the job's code is slow.
const SLOW: Duration = Duration::from_millis(100);

/// Spaces reports thousands of records apart, or closer while records are slow, so that slow
/// code does not look dead to the timeout and is quick to cancel.
pub struct Pace {
    records_left: u32,
    records_between: u32,
    last_report: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self::new()
    }
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { records_left: 1, records_between: 1, last_report: Instant::now() }
    }

    /// Counts a record, and says whether it is time to report.
    #[inline]
    pub fn is_due(&mut self) -> bool {
        self.records_left -= 1;
        let due = self.records_left == 0;
        if due {
            self.restart();
        }
        due
    }

    #[cold]
    fn restart(&mut self) {
        let now = Instant::now();
        let slow = now - self.last_report > SLOW;
        self.records_between = if slow { 1 } else { (self.records_between * 2).min(MOST_RECORDS) };
        self.records_left = self.records_between;
        self.last_report = now;
    }
}
