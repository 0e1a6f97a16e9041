//! A hash table from a key to a small number, such as the offset of its first record.
//!
//! A slot is four bytes and the keys lie elsewhere, in order of appearance. So the table stays
//! within the reach of the TLB, and the frequent keys, which come early, share cache lines.
//!
//! A lookup has three steps: [`KeyTable::prepare`], [`KeyTable::guess`] and [`KeyTable::find`].
//! Callers keep each step [`STEP_LEAD`] keys ahead of the next, so that one key's cache miss is
//! hidden behind the work on others.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::field::Field;
use crate::prefetch::prefetch;

/// How many keys each step of a lookup runs ahead of the next.
pub(crate) const STEP_LEAD: usize = 16;
/// A ring of this many places holds the keys that are between their first step and their last.
pub(crate) const IN_FLIGHT: usize = 4 * STEP_LEAD;
/// A slot holds its number plus one in these bits, and a part of the key's hash in the rest.
const NUMBER_BITS: u32 = 26;
const NUMBER_MASK: u32 = (1 << NUMBER_BITS) - 1;
/// The table holds numbers below this, less one.
pub(crate) const NUMBER_LIMIT: usize = 1 << NUMBER_BITS;

/// A key as 16 bytes that are equal if the keys are, and the reverse unless it is long.
#[derive(Clone, Copy, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Head([u64; 2]);

impl Head {
    const KEY_BYTES: usize = 15;
    /// For each length, the bits of a 16-byte load that belong to the key.
    const KEY_BITS: [[u64; 2]; Self::KEY_BYTES + 2] = {
        let mut masks = [[0; 2]; Self::KEY_BYTES + 2];
        let mut len = 0;
        while len < masks.len() {
            let kept = if len < Self::KEY_BYTES { len } else { Self::KEY_BYTES };
            let mask = (1_u128 << (8 * kept)) - 1;
            masks[len] = [mask as u64, (mask >> 64) as u64];
            len += 1;
        }
        masks
    };

    /// Up to 15 bytes of the key, then its length or 16 if that is less.
    #[inline(always)]
    pub(crate) fn of(key: Field<'_>) -> Self {
        let len = key.len().min(Self::KEY_BYTES + 1);
        let (bytes, mask) = (u128::from_le_bytes(key.head()), Self::KEY_BITS[len]);
        Self([bytes as u64 & mask[0], (bytes >> 64) as u64 & mask[1] | (len as u64) << 56])
    }

    /// Whether all of the key is here.
    #[inline(always)]
    pub(crate) fn is_whole(self) -> bool {
        self.0[1] >> 56 <= Self::KEY_BYTES as u64
    }

    /// Compares without a branch between the halves.
    #[inline(always)]
    pub(crate) fn equals(self, other: Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}

/// A key that is ready to be looked up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    pub(crate) head: Head,
    home: u32,
    tag: u32,
}

pub(crate) struct KeyTable<'a> {
    slots: &'a mut [u32],
    hasher: &'a RandomState,
}

impl<'a> KeyTable<'a> {
    /// A table over `slots`, as they are. Zero is vacant, and the caller keeps one slot so.
    #[inline(always)]
    pub(crate) fn over(slots: &'a mut [u32], hasher: &'a RandomState) -> Self {
        Self { slots, hasher }
    }

    #[inline(always)]
    pub(crate) fn prepare(&self, key: Field<'_>) -> Probe {
        let head = Head::of(key);
        let hash = if head.is_whole() {
            self.hasher.hash_one(u128::from(head.0[0]) | u128::from(head.0[1]) << 64)
        } else {
            self.hash_long(key.bytes())
        };
        // The multiplication spreads every bit of the hash into the high ones that pick the slot.
        let spread = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let home = ((spread >> 32) * self.slots.len() as u64) >> 32;
        prefetch(self.slots, home as usize);
        Probe { head, home: home as u32, tag: spread as u32 & !NUMBER_MASK }
    }

    #[inline(never)]
    fn hash_long(&self, key: &[u8]) -> u64 {
        self.hasher.hash_one(key)
    }

    /// What [`find`](Self::find) will most likely ask about first, to be prefetched.
    #[inline(always)]
    pub(crate) fn guess(&self, probe: &Probe) -> usize {
        let slot = self.slots[probe.home as usize];
        let next = self.slots.get(probe.home as usize + 1).copied().unwrap_or(0);
        let likely = std::hint::select_unpredictable(slot & !NUMBER_MASK == probe.tag, slot, next);
        (likely & NUMBER_MASK).saturating_sub(1) as usize
    }

    /// The number for which `is_key` holds, or the index of the vacant slot where it belongs.
    #[inline(always)]
    pub(crate) fn find(&self, probe: &Probe, is_key: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let mut at = probe.home as usize;
        loop {
            let slot = self.slots[at];
            // With the right tag, this is the number.
            let number = (slot ^ probe.tag).wrapping_sub(1);
            if number < NUMBER_MASK && is_key(number) {
                return Ok(number);
            }
            if slot == 0 {
                return Err(at);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, vacant: usize, probe: &Probe, number: u32) {
        self.slots[vacant] = probe.tag | (number + 1);
    }
}
