//! Finds bytes 64 at a time. Every x86-64 and ARM64 processor has the vectors used here.

use wide::u8x16;

/// The bytes that one mask covers.
pub(crate) const CHUNK_BYTES: usize = 64;

/// Bit `i` is set if `chunk[i]` is one of `wanted`. `N` is 16, 32, 48 or 64.
#[inline(always)]
pub(crate) fn mask<const N: usize, const K: usize>(chunk: &[u8; N], wanted: [u8; K]) -> u64 {
    let mut bits = 0;
    for (index, &lanes) in chunk.as_chunks::<16>().0.iter().enumerate() {
        let lanes = u8x16::from_array(lanes);
        let mut hits = u8x16::splat(0);
        for byte in wanted {
            hits |= lanes.simd_eq(u8x16::splat(byte));
        }
        bits |= u64::from(hits.to_bitmask()) << (16 * index);
    }
    bits
}

/// The lowest `count` bits; all of them if `count` is 64 or more.
#[inline(always)]
pub(crate) fn low_bits(count: usize) -> u64 {
    if count >= CHUNK_BYTES { u64::MAX } else { (1 << count) - 1 }
}
