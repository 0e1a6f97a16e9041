//! A most-significant-digit radix sort of index entries.

/// At or below this many entries, comparisons are cheaper than a pass.
const SMALL: usize = 48;
/// The counts and the heads of all buckets stay in the cache.
const MAX_DIGIT_BITS: u32 = 12;

/// Sorts `entries`, whose low 32 bits already ascend. `scratch` is as long as they are.
pub(super) fn sort(entries: &mut [u128], scratch: &mut [u128]) {
    sort_between(entries, scratch, false);
}

/// Sorts `from`, and leaves the result there, or in `other` if `into_other`. Passes go back and
/// forth between the two, so nothing is copied only to get it back.
fn sort_between(from: &mut [u128], other: &mut [u128], into_other: bool) {
    let differing_bits = if from.len() <= SMALL {
        from.sort_unstable();
        0
    } else {
        from.iter().fold(0, |bits, entry| bits | (entry ^ from[0])) >> 32
    };
    if differing_bits == 0 {
        // Each pass is stable, so entries that differ only in their low bits are in order.
        if into_other {
            other.copy_from_slice(from);
        }
        return;
    }

    // Bits that all entries share are skipped.
    let top = 32 + u128::BITS - differing_bits.leading_zeros();
    let bits = (from.len().ilog2() + 1).min(MAX_DIGIT_BITS).min(top - 32);
    let digit = |entry: u128| (entry >> (top - bits)) as usize & ((1 << bits) - 1);

    let mut heads = vec![0u32; 1 << bits];
    from.iter().for_each(|&entry| heads[digit(entry)] += 1);
    let mut total = 0;
    for head in &mut heads {
        total += std::mem::replace(head, total);
    }
    for &entry in &*from {
        let head = &mut heads[digit(entry)];
        other[*head as usize] = entry;
        *head += 1;
    }

    let mut start = 0;
    for end in heads.into_iter().map(|head| head as usize) {
        if end > start {
            sort_between(&mut other[start..end], &mut from[start..end], !into_other);
            start = end;
        }
    }
}
