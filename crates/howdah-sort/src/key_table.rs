//! A hash table from a key to the first record in an arena that has it.
//!
//! A short key lies in its slot, so finding it touches one cache line. A lookup has two steps,
//! [`KeyTable::prepare`] and [`KeyTable::find`]; callers prepare many keys before they find the
//! first, so that the cache misses overlap.

use std::hash::BuildHasher;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;

use crate::arena::Records;
use crate::field::Field;
use crate::prefetch::prefetch;

/// How many keys to prepare at a time.
pub(crate) const PROBE_BATCH: usize = 128;

const MAX_INLINE_BYTES: usize = 15;
/// The last byte of a packed key is its length plus one, or this for a longer key.
const LONG_KEY: u64 = 0xff << 56;

/// For each length, the bits of a 16-byte load that belong to the key.
const KEY_BITS: [u128; MAX_INLINE_BYTES + 1] = {
    let mut masks = [0; MAX_INLINE_BYTES + 1];
    let mut len = 0;
    while len <= MAX_INLINE_BYTES {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// One place in the table. All zeros is vacant.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Slot {
    /// A short key's bytes and length, or a long key's hash.
    packed: [u64; 2],
    /// The key's first record.
    pub(crate) offset: u32,
    /// The key's number, in order of appearance.
    pub(crate) id: u32,
}

/// A key that is ready to be looked up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    packed: [u64; 2],
    home: usize,
}

pub(crate) struct KeyTable<'a> {
    slots: &'a mut [Slot],
    hasher: &'a RandomState,
}

impl<'a> KeyTable<'a> {
    /// A table over `slots`, as they are. The caller keeps at least one of them vacant.
    #[inline(always)]
    pub(crate) fn over(slots: &'a mut [Slot], hasher: &'a RandomState) -> Self {
        Self { slots, hasher }
    }

    #[inline(always)]
    pub(crate) fn prepare(&self, key: Field<'_>) -> Probe {
        let (packed, hash) = if key.len() <= MAX_INLINE_BYTES {
            let bytes = u128::from_le_bytes(key.head()) & KEY_BITS[key.len()];
            let packed = bytes | (key.len() as u128 + 1) << 120;
            ([packed as u64, (packed >> 64) as u64], self.hasher.hash_one(packed))
        } else {
            let hash = self.hash_long(key.bytes());
            ([hash, LONG_KEY], hash)
        };
        // The multiplication spreads every bit of the hash into the high ones that pick the slot.
        let spread = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let home = ((u128::from(spread) * self.slots.len() as u128) >> 64) as usize;
        prefetch(self.slots, home);
        Probe { packed, home }
    }

    #[inline(never)]
    fn hash_long(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    /// The key's slot, or the index of the vacant one where it belongs.
    #[inline(always)]
    pub(crate) fn find<'k>(
        &self,
        probe: &Probe,
        key: impl Fn() -> &'k [u8],
        records: Records<'_>,
    ) -> Result<&Slot, usize> {
        let mut at = probe.home;
        loop {
            let slot = &self.slots[at];
            let difference =
                (slot.packed[0] ^ probe.packed[0]) | (slot.packed[1] ^ probe.packed[1]);
            if difference == 0
                && (probe.packed[1] != LONG_KEY || records.key(slot.offset).bytes() == key())
            {
                return Ok(slot);
            }
            if slot.packed[1] == 0 {
                return Err(at);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, vacant: usize, probe: &Probe, offset: u32, id: u32) {
        self.slots[vacant] = Slot { packed: probe.packed, offset, id };
    }
}
