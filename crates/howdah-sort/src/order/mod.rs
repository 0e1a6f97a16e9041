//! Puts an arena's records in order without moving them.

mod grouped;
mod index;
mod radix;

use std::ops::Range;

use anyhow::Result;

use crate::arena::{Arena, Records};
use crate::field::Field;
use crate::prefetch::prefetch;
use crate::{Record, SortedRecords};

/// Set in an offset whose record has the key of the one before it.
const REPEATS_KEY: u32 = 1 << 31;
/// An arena's offsets must leave that bit free.
pub(crate) const MAX_ARENA_BYTES: usize = REPEATS_KEY as usize;

/// An arena's records by partition, then key, then the order in which they were pushed.
pub(crate) struct Sorted<'a> {
    records: Records<'a>,
    offsets: &'a [u32],
    /// Each partition that has records, and its part of `offsets`.
    partitions: Partitions,
}

#[derive(Default)]
struct Partitions(Vec<(u32, Range<usize>)>);

impl Partitions {
    /// Gives the next `count` places to `partition`.
    #[inline]
    fn extend(&mut self, partition: u32, count: usize) {
        match self.0.last_mut() {
            Some((last, range)) if *last == partition => range.end += count,
            last => {
                let start = last.map_or(0, |(_, range)| range.end);
                self.0.push((partition, start..start + count));
            }
        }
    }
}

impl<'a> Sorted<'a> {
    /// Sorts `arena`. `partition` is asked about records in the order in which they were pushed:
    /// about all of them, or only each key's first if `may_group`.
    pub(crate) fn new(
        arena: &'a mut Arena,
        may_group: bool,
        partition: impl FnMut(Field<'_>, Field<'_>) -> Result<u32>,
    ) -> Result<Self> {
        let (records, room) = arena.split();
        // Either way the offsets end up at the front of the room.
        let partitions = match may_group.then(|| grouped::group(records, room)).flatten() {
            Some(groups) => groups.sort(partition)?,
            None => index::sort_records(records, room, partition)?,
        };
        Ok(Self { records, offsets: &bytemuck::cast_slice(room)[..records.count], partitions })
    }

    /// An upper bound on the length of all keys and values.
    pub(crate) fn bytes(&self) -> usize {
        self.records.bytes.len()
    }

    /// Each partition that has records, and those records.
    pub(crate) fn partitions(&self) -> impl ExactSizeIterator<Item = (u32, InOrder<'a>)> {
        self.partitions.0.iter().map(|(partition, range)| {
            (*partition, InOrder { records: self.records, offsets: &self.offsets[range.clone()] })
        })
    }
}

/// The records of one partition: key, value, and whether the key repeats.
pub(crate) struct InOrder<'a> {
    records: Records<'a>,
    offsets: &'a [u32],
}

impl<'a> Iterator for InOrder<'a> {
    type Item = (Field<'a>, Field<'a>, bool);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        const LOOKAHEAD: usize = 16;
        if let Some(ahead) = self.offsets.get(LOOKAHEAD) {
            let ahead = (ahead & !REPEATS_KEY) as usize;
            prefetch(self.records.bytes, ahead);
            prefetch(self.records.bytes, ahead + 56);
            prefetch(self.records.bytes, ahead + 112);
        }
        let offset = self.offsets.split_off_first()?;
        let (key, value) = self.records.get(offset & !REPEATS_KEY);
        Some((key, value, offset & REPEATS_KEY != 0))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.offsets.len(), Some(self.offsets.len()))
    }
}

impl ExactSizeIterator for InOrder<'_> {}

impl SortedRecords for InOrder<'_> {
    fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        Ok(self.next().map(|(key, value, repeats_key)| Record {
            key: key.bytes(),
            value: value.bytes(),
            repeats_key,
        }))
    }
}
