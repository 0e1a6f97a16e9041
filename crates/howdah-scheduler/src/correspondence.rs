//! The TaskTracker's end of the protocol.

use std::collections::VecDeque;

use crate::{Answer, AttemptReport, AttemptStatus, Heartbeat, Order, TrackerId};

/// Numbers a tracker's heartbeats, repeats its reports until they are heard, and lets each order
/// through once.
#[derive(Debug)]
pub struct Correspondence {
    tracker: TrackerId,
    next_heartbeat: u64,
    orders_received: u64,
    /// Each with the number of the first heartbeat to carry it.
    unheard: VecDeque<(u64, AttemptReport)>,
}

impl Correspondence {
    /// Starts a tracker's life.
    pub fn new(tracker: TrackerId) -> Self {
        Self { tracker, next_heartbeat: 0, orders_received: 0, unheard: VecDeque::new() }
    }

    /// Adds a report to the coming heartbeats.
    pub fn report(&mut self, report: AttemptReport) {
        self.unheard.push_back((self.next_heartbeat, report));
    }

    /// Makes the next heartbeat.
    pub fn heartbeat(&mut self, free_slots: u32) -> Heartbeat {
        let heartbeat = Heartbeat {
            tracker: self.tracker,
            number: self.next_heartbeat,
            orders_received: self.orders_received,
            free_slots,
            reports: self.unheard.iter().map(|(_, report)| report.clone()).collect(),
        };
        self.next_heartbeat += 1;
        // Newer progress replaces lost progress, and would pile up while calls are held open.
        self.unheard.retain(|(_, report)| {
            !matches!(report.status, AttemptStatus::Running { .. }) || !report.warnings.is_empty()
        });
        heartbeat
    }

    /// Takes in an answer, and returns the orders that are new.
    pub fn receive(&mut self, mut answer: Answer) -> Vec<Order> {
        self.unheard.retain(|(first_sent, _)| *first_sent > answer.heartbeat);
        let Some(repeated) = self.orders_received.checked_sub(answer.first_order) else {
            return Vec::new();
        };
        answer.orders.drain(..answer.orders.len().min(repeated as usize));
        self.orders_received += answer.orders.len() as u64;
        answer.orders
    }
}
