//! Offset-value codes: a key's place relative to a smaller key, as one integer.
//!
//! Keys are cut into columns of six bytes. A code holds the first column in which a key differs
//! from its base, and that column's value:
//!
//! ```text
//! | columns from the end: 13 bits | 6 key bytes | how many remain, up to 7: 3 bits |
//! ```
//!
//! Of two keys with the same base, the one with the smaller code is smaller, and the other's code
//! is also its code relative to that one. So a merge looks at key bytes only when codes tie, and
//! then never at bytes that it has compared before.

use std::cmp::Ordering;

use crate::field::Field;

const COLUMN_BYTES: usize = 6;
const VALUE_BITS: u32 = 51;
const KEY_GOES_ON: u64 = 7;
/// Keys that agree in this many columns all get the code [`KEY_GOES_ON`].
const COLUMNS: usize = (1 << (64 - VALUE_BITS)) - 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Code(u64);

impl Code {
    /// The key equals its base.
    pub(super) const SAME: Self = Self(0);
    /// The run has no more keys.
    pub(super) const EXHAUSTED: Self = Self(u64::MAX);

    /// The code of a run's first key, relative to a base below every key.
    pub(super) fn first(key: Field<'_>) -> Self {
        Self::new(0, column(key, 0))
    }

    /// The code of `key` relative to `base`, which is not greater.
    #[inline(always)]
    pub(super) fn after(base: Field<'_>, key: Field<'_>) -> Self {
        compare_from(0, base, key).1
    }

    /// Orders two keys that both have this code, and codes the greater relative to the other.
    #[inline]
    pub(super) fn break_tie(self, a: Field<'_>, b: Field<'_>) -> (Ordering, Self) {
        if self.0 & KEY_GOES_ON != KEY_GOES_ON {
            return (Ordering::Equal, Self::SAME);
        }
        let agreed = COLUMNS + 1 - (self.0 >> VALUE_BITS) as usize;
        compare_from(agreed.min(COLUMNS), a, b)
    }

    #[inline(always)]
    fn new(index: usize, value: u64) -> Self {
        if index < COLUMNS {
            Self(((COLUMNS - index) as u64) << VALUE_BITS | value)
        } else {
            Self(KEY_GOES_ON)
        }
    }
}

#[inline(always)]
fn column(key: Field<'_>, index: usize) -> u64 {
    let rest = key.skip(index * COLUMN_BYTES);
    rest.prefix::<COLUMN_BYTES>() >> (64 - VALUE_BITS) | (rest.len() as u64).min(KEY_GOES_ON)
}

#[inline(always)]
fn compare_from(mut index: usize, a: Field<'_>, b: Field<'_>) -> (Ordering, Code) {
    loop {
        let (of_a, of_b) = (column(a, index), column(b, index));
        if of_a != of_b {
            return (of_a.cmp(&of_b), Code::new(index, of_a.max(of_b)));
        }
        if of_a & KEY_GOES_ON != KEY_GOES_ON {
            return (Ordering::Equal, Code::SAME);
        }
        index += 1;
    }
}
