//! Sorting when few keys are distinct: group equal keys by hash, and sort one entry for each.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;

use super::{Partitions, REPEATS_KEY, index};
use crate::arena::Records;
use crate::field::Field;
use crate::key_table::{KeyTable, PROBE_BATCH, Probe, Slot};

/// Grouping is given up when more than one key in this many is new.
const RECORDS_PER_KEY: usize = 4;
/// A trial on this many records spares input with hardly any repeats the whole attempt.
const TRIAL_RECORDS: usize = 2048;

/// A record's place in the arena, and the number of its key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    offset: u32,
    key_id: u32,
}

/// Records whose keys are numbered, and the rest of the arena's room, divided for the next step.
pub(super) struct Groups<'a> {
    records: Records<'a>,
    hasher: RandomState,
    slots: &'a mut [Slot],
    members: &'a mut [Member],
    /// For each key, how many records have it; later, where its next record goes.
    places: &'a mut [u32],
    keys: usize,
    entries: &'a mut [u128],
    scratch: &'a mut [u128],
    sorted_offsets: &'a mut [u32],
}

/// Numbers the keys of `records`, unless too many are distinct for that to pay.
pub(super) fn group<'a>(records: Records<'a>, room: &'a mut [u128]) -> Option<Groups<'a>> {
    if records.count < TRIAL_RECORDS * RECORDS_PER_KEY {
        return None;
    }
    // 30 of the 32 bytes that the arena keeps for each record.
    let (mut room, max_keys) = (room, records.count / RECORDS_PER_KEY);
    let mut groups = Groups {
        records,
        hasher: RandomState::default(),
        sorted_offsets: carve(&mut room, records.count),
        slots: carve(&mut room, slots_for(max_keys)),
        members: carve(&mut room, records.count),
        places: carve(&mut room, max_keys),
        keys: 0,
        entries: carve(&mut room, max_keys),
        scratch: carve(&mut room, max_keys),
    };
    groups.number_keys(TRIAL_RECORDS, TRIAL_RECORDS / 32 * 31)?;
    groups.keys = groups.number_keys(records.count, max_keys)?;
    Some(groups)
}

fn slots_for(keys: usize) -> usize {
    keys * 3 / 2
}

/// Takes `count` items from the front of `room`.
fn carve<'a, T: Pod>(room: &mut &'a mut [u128], count: usize) -> &'a mut [T] {
    let bytes = count * size_of::<T>();
    let words = room.split_off_mut(..bytes.div_ceil(16)).expect("the arena kept enough room");
    bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(words)[..bytes])
}

impl Groups<'_> {
    /// Numbers the keys of the first `count` records; returns how many, if at most `max_keys`.
    fn number_keys(&mut self, count: usize, max_keys: usize) -> Option<usize> {
        let (records, slots) = (self.records, slots_for(max_keys));
        self.slots[..slots].fill(Slot::zeroed());
        let mut table = KeyTable::over(&mut self.slots[..slots], &self.hasher);
        let (mut unread, mut probes) = (records.iter(), [Probe::default(); PROBE_BATCH]);
        let mut keys = 0;
        for members in self.members[..count].chunks_mut(PROBE_BATCH) {
            for (member, probe) in members.iter_mut().zip(&mut probes) {
                let (offset, key, _) = unread.next()?;
                (member.offset, *probe) = (offset, table.prepare(key));
            }
            for (member, probe) in members.iter_mut().zip(&probes) {
                match table.find(probe, || records.key(member.offset).bytes(), records) {
                    Ok(slot) => {
                        member.key_id = slot.id;
                        self.places[slot.id as usize] += 1;
                    }
                    Err(_) if keys == max_keys => return None,
                    Err(vacant) => {
                        member.key_id = keys as u32;
                        table.insert(vacant, probe, member.offset, member.key_id);
                        self.entries[keys] = member.offset.into();
                        self.places[keys] = 1;
                        keys += 1;
                    }
                }
            }
        }
        Some(keys)
    }

    /// Sorts the keys, and leaves the offsets of all records at the front of the room.
    pub(super) fn sort(
        self,
        mut partition: impl FnMut(Field<'_>, Field<'_>) -> Result<u32>,
    ) -> Result<Partitions> {
        let (records, entries) = (self.records, &mut self.entries[..self.keys]);
        for entry in entries.iter_mut() {
            let (key, value) = records.get(*entry as u32);
            *entry = index::entry(partition(key, value)?, key, *entry as u32);
        }
        index::sort_entries(records, entries, self.scratch);

        let table = KeyTable::over(self.slots, &self.hasher);
        let (mut partitions, mut start) = (Partitions::default(), 0);
        let mut probes = [Probe::default(); PROBE_BATCH];
        for entries in entries.chunks(PROBE_BATCH) {
            for (&entry, probe) in entries.iter().zip(&mut probes) {
                *probe = table.prepare(records.key(entry as u32));
            }
            for (&entry, probe) in entries.iter().zip(&probes) {
                let slot = table.find(probe, || records.key(entry as u32).bytes(), records);
                let place = &mut self.places[slot.expect("every key was inserted").id as usize];
                let count = std::mem::replace(place, start);
                partitions.extend(index::partition_of(entry), count as usize);
                start += count;
            }
        }

        for member in &*self.members {
            // A place carries the mark once its key's first record has been put down.
            let place = &mut self.places[member.key_id as usize];
            let (at, repeats) = (*place & !REPEATS_KEY, *place & REPEATS_KEY);
            self.sorted_offsets[at as usize] = member.offset | repeats;
            *place = (at + 1) | REPEATS_KEY;
        }
        Ok(partitions)
    }
}
