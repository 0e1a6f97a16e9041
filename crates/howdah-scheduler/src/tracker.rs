//! The JobTracker's end of the protocol: what it knows of each TaskTracker.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{Action, Answer, Heartbeat, Order, TrackerId};

/// Every tracker that has called.
#[derive(Debug, Default)]
pub(crate) struct Trackers {
    all: BTreeMap<TrackerId, Tracker>,
    /// Those with an open heartbeat and a free slot.
    idle: BTreeSet<TrackerId>,
    /// Those that may have both an open heartbeat and orders to answer it with.
    due: BTreeSet<TrackerId>,
}

#[derive(Debug, Default)]
struct Tracker {
    last_heartbeat: u64,
    is_waiting: bool,
    free_slots: u32,
    orders_received: u64,
    /// The orders after those, whether sent yet or not.
    unconfirmed: VecDeque<Order>,
}

impl Trackers {
    /// Holds a heartbeat open. Returns false if a later one has overtaken it.
    pub fn accept(&mut self, heartbeat: &Heartbeat) -> bool {
        let id = heartbeat.tracker;
        let tracker = self.all.entry(id).or_default();
        let confirmed = heartbeat.orders_received.checked_sub(tracker.orders_received);
        let Some(confirmed) = confirmed.filter(|&count| count <= tracker.unconfirmed.len() as u64)
        else {
            return false;
        };
        if heartbeat.number < tracker.last_heartbeat {
            return false;
        }
        tracker.unconfirmed.drain(..confirmed as usize);
        tracker.orders_received = heartbeat.orders_received;
        tracker.last_heartbeat = heartbeat.number;
        tracker.is_waiting = true;

        // The tracker counted its slots before these launches reached it.
        let launches = tracker.unconfirmed.iter().filter(|order| matches!(order, Order::Launch(_)));
        tracker.free_slots = heartbeat.free_slots.saturating_sub(launches.count() as u32);
        if tracker.free_slots > 0 {
            self.idle.insert(id);
        } else {
            self.idle.remove(&id);
        }
        self.due.insert(id);
        true
    }

    /// A tracker that can be given an attempt now.
    pub fn next_idle(&self) -> Option<TrackerId> {
        self.idle.first().copied()
    }

    /// Queues an order for a tracker that has called before.
    pub fn order(&mut self, id: TrackerId, order: Order) {
        let tracker = self.all.get_mut(&id).expect("only known trackers get orders");
        if matches!(order, Order::Launch(_)) {
            tracker.free_slots -= 1;
            if tracker.free_slots == 0 {
                self.idle.remove(&id);
            }
        }
        tracker.unconfirmed.push_back(order);
        self.due.insert(id);
    }

    /// Answers each open heartbeat for which there are orders.
    pub fn answer(&mut self, actions: &mut Vec<Action>) {
        while let Some(id) = self.due.pop_first() {
            let tracker = self.all.get_mut(&id).expect("only known trackers are due");
            if tracker.is_waiting && !tracker.unconfirmed.is_empty() {
                tracker.is_waiting = false;
                self.idle.remove(&id);
                let answer = Answer {
                    tracker: id,
                    epoch: 0,
                    heartbeat: tracker.last_heartbeat,
                    first_order: tracker.orders_received,
                    orders: tracker.unconfirmed.iter().cloned().collect(),
                };
                actions.push(Action::Answer(id, answer));
            }
        }
    }
}
