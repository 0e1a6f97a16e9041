//! A hint that memory will soon be read.
//!
//! Invariant: the address is only ever handed to a prefetch instruction, which neither faults nor
//! reads on the program's behalf, so it need not lie inside the slice.
#![allow(unsafe_code)]

/// Starts loading `items[index]` into the cache. Any index is allowed.
#[inline(always)]
pub(crate) fn prefetch<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and the instruction accepts any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::tests::seeded(256))]

        #[test]
        fn any_index_is_harmless(items: Vec<u64>, index: usize) {
            let before = items.clone();
            super::prefetch(&items, index);
            prop_assert_eq!(items, before);
        }
    }
}
