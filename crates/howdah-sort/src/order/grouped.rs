//! Sorting when few keys are distinct: group equal keys by hash, and sort one entry for each.
//!
//! Such records often have equal values too, as `word<TAB>1` has. While a key's values equal its
//! first, they are only counted, and stay a count all the way to the reducer.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;

use super::{COPIES, Partitions, REPEATS_KEY, index};
use crate::arena::Records;
use crate::field::Field;
use crate::key_table::{Head, IN_FLIGHT, KeyTable, Probe, STEP_LEAD};
use crate::prefetch::prefetch;

/// Grouping is given up when more than one key in this many is new.
const RECORDS_PER_KEY: usize = 4;
/// A trial on this many records spares input with hardly any repeats the whole attempt.
const TRIAL_RECORDS: usize = 2048;
const SLOTS_PER_KEY: usize = 2;
const SHORT_VALUE_BYTES: usize = 7;
/// In place of a short value, once a key's values have differed.
const VARIED: u64 = u64::MAX;

/// A distinct key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Group {
    head: Head,
    /// The [`short_value`] of all its records so far, or [`VARIED`].
    value: u64,
    first_offset: u32,
    /// How many records after the first are equal to it.
    copies: u32,
}

/// A record that is no copy of its key's first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Member {
    offset: u32,
    group: u32,
}

/// Records whose keys are numbered, and the rest of the arena's room, divided for the next step.
pub(super) struct Groups<'a> {
    records: Records<'a>,
    hasher: RandomState,
    slots: &'a mut [u32],
    groups: &'a mut [Group],
    members: &'a mut [Member],
    /// For each group, how many members it has; later, where the next of them goes.
    places: &'a mut [u32],
    group_count: usize,
    member_count: usize,
    entries: &'a mut [u128],
    scratch: &'a mut [u128],
    sorted_offsets: &'a mut [u32],
}

/// Numbers the keys of `records`, unless too many are distinct for that to pay.
pub(super) fn group<'a>(records: Records<'a>, room: &'a mut [u128]) -> Option<Groups<'a>> {
    if records.count < TRIAL_RECORDS * RECORDS_PER_KEY {
        return None;
    }
    // 31 of the 32 bytes that the arena keeps for each record.
    let (mut room, max_keys) = (room, records.count / RECORDS_PER_KEY);
    let mut groups = Groups {
        records,
        hasher: RandomState::default(),
        sorted_offsets: carve(&mut room, records.count),
        slots: carve(&mut room, SLOTS_PER_KEY * max_keys),
        groups: carve(&mut room, max_keys),
        members: carve(&mut room, records.count),
        places: carve(&mut room, max_keys),
        group_count: 0,
        member_count: 0,
        entries: carve(&mut room, max_keys),
        scratch: carve(&mut room, max_keys),
    };
    groups.number_keys(TRIAL_RECORDS, TRIAL_RECORDS / 32 * 31)?;
    groups.number_keys(records.count, max_keys)?;
    Some(groups)
}

/// Takes `count` items from the front of `room`.
fn carve<'a, T: Pod>(room: &mut &'a mut [u128], count: usize) -> &'a mut [T] {
    let bytes = count * size_of::<T>();
    let words = room.split_off_mut(..bytes.div_ceil(16)).expect("the arena kept enough room");
    bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(words)[..bytes])
}

/// A short value and its length as one number, or [`VARIED`] for a longer one.
#[inline(always)]
fn short_value(value: Field<'_>) -> u64 {
    let packed = value.prefix::<SHORT_VALUE_BYTES>() | value.len() as u64;
    if value.len() <= SHORT_VALUE_BYTES { packed } else { VARIED }
}

impl Group {
    /// Whether this is the group of the record at `offset`, for which `probe` was prepared.
    #[inline(always)]
    fn has(&self, probe: &Probe, offset: u32, records: Records<'_>) -> bool {
        self.head.equals(probe.head)
            && (probe.head.is_whole()
                || records.key(self.first_offset).bytes() == records.key(offset).bytes())
    }
}

impl Groups<'_> {
    /// Groups the first `count` records, if they have at most `max_keys` keys.
    fn number_keys(&mut self, count: usize, max_keys: usize) -> Option<()> {
        let (records, groups) = (self.records, &mut *self.groups);
        let slots = &mut self.slots[..SLOTS_PER_KEY * max_keys];
        slots.fill(0);
        let mut table = KeyTable::over(slots, &self.hasher);
        let (mut unread, mut ring) = (records.iter(), [(Probe::default(), 0, 0); IN_FLIGHT]);
        let (mut group_count, mut member_count) = (0, 0);
        for ahead in 0..count + 2 * STEP_LEAD {
            if let Some((offset, key, value)) = unread.next() {
                ring[ahead % IN_FLIGHT] = (table.prepare(key), offset, short_value(value));
            }
            prefetch(groups, table.guess(&ring[ahead.wrapping_sub(STEP_LEAD) % IN_FLIGHT].0));

            let Some(at) = ahead.checked_sub(2 * STEP_LEAD) else { continue };
            let (ref probe, offset, value) = ring[at % IN_FLIGHT];
            match table.find(probe, |number| groups[number as usize].has(probe, offset, records)) {
                Ok(number) => {
                    let group = &mut groups[number as usize];
                    if group.value == value && value != VARIED {
                        group.copies += 1;
                    } else {
                        group.value = VARIED;
                        self.places[number as usize] += 1;
                        self.members[member_count] = Member { offset, group: number };
                        member_count += 1;
                    }
                }
                Err(_) if group_count == max_keys => return None,
                Err(vacant) => {
                    table.insert(vacant, probe, group_count as u32);
                    groups[group_count] =
                        Group { head: probe.head, value, first_offset: offset, copies: 0 };
                    self.places[group_count] = 0;
                    group_count += 1;
                }
            }
        }
        (self.group_count, self.member_count) = (group_count, member_count);
        Some(())
    }

    /// Sorts the keys, and leaves the offsets of all records at the front of the room.
    pub(super) fn sort(
        self,
        mut partition: impl FnMut(Field<'_>, Field<'_>) -> Result<u32>,
    ) -> Result<Partitions> {
        const LOOKAHEAD: usize = 16;
        let (records, groups) = (self.records, &self.groups[..self.group_count]);
        let entries = &mut self.entries[..groups.len()];
        for (number, (entry, group)) in entries.iter_mut().zip(groups).enumerate() {
            if let Some(ahead) = groups.get(number + LOOKAHEAD) {
                prefetch(records.bytes, ahead.first_offset as usize);
            }
            let (key, value) = records.get(group.first_offset);
            *entry = index::entry(partition(key, value)?, key, group.first_offset);
        }
        index::sort_entries(records, entries, self.scratch);

        let table = KeyTable::over(self.slots, &self.hasher);
        let (mut partitions, mut start) = (Partitions::default(), 0);
        let mut probes = [Probe::default(); IN_FLIGHT];
        for entries in entries.chunks(IN_FLIGHT) {
            entries.iter().for_each(|&entry| prefetch(records.bytes, entry as u32 as usize));
            for (&entry, probe) in entries.iter().zip(&mut probes) {
                *probe = table.prepare(records.key(entry as u32));
            }
            probes.iter().for_each(|probe| prefetch(groups, table.guess(probe)));
            for (&entry, probe) in entries.iter().zip(&probes) {
                let offset = entry as u32;
                let found = table.find(probe, |at| groups[at as usize].first_offset == offset);
                let number = found.expect("every key was inserted") as usize;
                let copies = groups[number].copies;
                let leading = 1 + usize::from(copies > 0);
                self.sorted_offsets[start + leading - 1] = copies | COPIES;
                self.sorted_offsets[start] = offset;
                let members = std::mem::replace(&mut self.places[number], (start + leading) as u32);
                partitions.extend(index::partition_of(entry), leading + members as usize);
                start += leading + members as usize;
            }
        }

        for member in &self.members[..self.member_count] {
            let place = &mut self.places[member.group as usize];
            self.sorted_offsets[*place as usize] = member.offset | REPEATS_KEY;
            *place += 1;
        }
        Ok(partitions)
    }
}
