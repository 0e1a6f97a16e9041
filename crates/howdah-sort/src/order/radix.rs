//! A most-significant-digit radix sort of index entries.

/// At or below this many entries, comparisons are cheaper than a pass.
const SMALL: usize = 24;
/// Two key bytes and a bit of the partition. Text fills few of so many buckets.
const MAX_DIGIT_BITS: u32 = 17;

/// Sorts `entries`, whose low 32 bits already ascend. `scratch` is as long as they are.
pub(super) fn sort(entries: &mut [u128], scratch: &mut [u128]) {
    sort_between(entries, scratch, false);
}

/// Sorts `from`, and leaves the result there, or in `other` if `into_other`. Passes go back and
/// forth between the two, so nothing is copied only to get it back.
fn sort_between(from: &mut [u128], other: &mut [u128], into_other: bool) {
    if from.len() <= SMALL {
        return sort_few(from, other, into_other);
    }
    let differing_bits = from.iter().fold(0, |bits, entry| bits | (entry ^ from[0])) >> 32;
    if differing_bits == 0 {
        // Each pass is stable, so entries that differ only in their low bits are in order.
        if into_other {
            other.copy_from_slice(from);
        }
        return;
    }

    // Bits that all entries share are skipped.
    let top = 32 + u128::BITS - differing_bits.leading_zeros();
    let bits = (from.len().ilog2() + 2).min(MAX_DIGIT_BITS).min(top - 32);
    // One 64-bit window holds the digit, and shifts more cheaply than the whole entry.
    let (shift, mask) = (top - bits, (1 << bits) - 1);
    if shift >= 64 {
        distribute(from, other, into_other, bits, |it| ((it >> 64) as u64 >> (shift - 64)) & mask);
    } else {
        distribute(from, other, into_other, bits, |it| ((it >> 32) as u64 >> (shift - 32)) & mask);
    }
}

/// Moves `from` to `other` by a `digit` of `bits` bits, and sorts each bucket.
#[inline(always)]
fn distribute(
    from: &mut [u128],
    other: &mut [u128],
    into_other: bool,
    bits: u32,
    digit: impl Fn(u128) -> u64,
) {
    let digit = |entry| digit(entry) as usize;
    let mut heads = vec![0u32; 1 << bits];
    from.iter().for_each(|&entry| heads[digit(entry)] += 1);
    let (mut total, mut largest) = (0, 0);
    for head in &mut heads {
        largest = largest.max(*head);
        total += std::mem::replace(head, total);
    }
    for &entry in &*from {
        let head = &mut heads[digit(entry)];
        other[*head as usize] = entry;
        *head += 1;
    }

    if largest as usize <= SMALL {
        // Each entry is near its place, and one loop costs less than one for each bucket.
        if into_other {
            return insertion_sort(other);
        }
        from.copy_from_slice(other);
        return insertion_sort(from);
    }

    // Empty buckets are dropped first, with no branch to mispredict.
    let (mut filled, mut last_end) = (0, 0);
    for at in 0..heads.len() {
        let end = heads[at];
        heads[filled] = end;
        filled += usize::from(end > last_end);
        last_end = end;
    }
    let mut start = 0;
    for end in heads[..filled].iter().map(|&end| end as usize) {
        let (bucket, spare) = (&mut other[start..end], &mut from[start..end]);
        if bucket.len() <= SMALL {
            sort_few(bucket, spare, !into_other);
        } else {
            sort_between(bucket, spare, !into_other);
        }
        start = end;
    }
}

fn insertion_sort(entries: &mut [u128]) {
    for next in 1..entries.len() {
        let (entry, mut at) = (entries[next], next);
        while at > 0 && entry < entries[at - 1] {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}

/// Puts each entry at its rank. That compares all pairs, but no branch depends on the keys.
#[inline(always)]
fn sort_few(from: &mut [u128], other: &mut [u128], into_other: bool) {
    for &entry in &*from {
        // Entries differ in their offsets, so no two have one rank.
        other[from.iter().map(|&rival| usize::from(rival < entry)).sum::<usize>()] = entry;
    }
    if !into_other {
        from.copy_from_slice(other);
    }
}
