//! The trackers that can be given an attempt now.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::machine::machine;
use crate::{TrackerId, TrackerInfo};

/// A tracker's load and its id. The least loaded come first, which spreads a light load.
pub(super) type Entry = (u32, TrackerId);

/// Where to look for a tracker.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Host(&'a str),
    Rack(&'a str),
    Anywhere,
}

/// Those with an open heartbeat and a free slot, by where they are.
#[derive(Debug, Default)]
pub(super) struct Idle {
    all: BTreeSet<Entry>,
    by_host: HashMap<String, BTreeSet<Entry>>,
    by_rack: HashMap<String, BTreeSet<Entry>>,
}

impl Idle {
    pub fn replace(&mut self, info: &TrackerInfo, old: Option<Entry>, new: Option<Entry>) {
        if old == new {
            return;
        }
        let host = at(&mut self.by_host, &machine(&info.host));
        let rack = at(&mut self.by_rack, &info.rack);
        for set in [&mut self.all, host, rack] {
            if let Some(old) = old {
                set.remove(&old);
            }
            set.extend(new);
        }
    }

    pub fn at(&self, place: Place<'_>) -> impl Iterator<Item = TrackerId> {
        let set = match place {
            Place::Host(host) => self.by_host.get(&*machine(host)),
            Place::Rack(rack) => self.by_rack.get(rack),
            Place::Anywhere => Some(&self.all),
        };
        set.into_iter().flatten().map(|&(_, id)| id)
    }
}

fn at<'a>(sets: &'a mut HashMap<String, BTreeSet<Entry>>, name: &str) -> &'a mut BTreeSet<Entry> {
    if !sets.contains_key(name) {
        sets.insert(name.to_owned(), BTreeSet::new());
    }
    sets.get_mut(name).expect("it was just added")
}
