//! Finds the bytes of a key that a `-k` option names.

use std::ops::Range;

use howdah_job::KeyField;
use memchr::memmem::Finder;

/// Cuts keys into fields at a separator.
pub(crate) struct FieldCutter {
    separator: Finder<'static>,
}

impl FieldCutter {
    pub(crate) fn new(separator: &[u8]) -> Self {
        Self { separator: Finder::new(separator).into_owned() }
    }

    /// The part of `key` that `spec` names, or `None` if the key ends before the part starts.
    /// As in `sort`, a byte position may reach past the end of its field.
    #[inline]
    pub(crate) fn select<'a>(&self, key: &'a [u8], spec: &KeyField) -> Option<&'a [u8]> {
        let first = self.field(key, spec.start_field)?;
        let start = first.start.saturating_add(spec.start_byte - 1);
        let last = match spec.end_field {
            Some(number) if number == spec.start_field => Some(first),
            Some(number) => self.field(key, number),
            None => None,
        };
        let end = match (last, spec.end_byte) {
            (Some(last), Some(byte)) => last.start.saturating_add(byte).min(key.len()),
            (Some(last), None) => last.end,
            (None, _) => key.len(),
        };
        (start < key.len()).then(|| &key[start..end.max(start)])
    }

    /// Where field `number`, counted from 1, lies.
    #[inline]
    fn field(&self, key: &[u8], number: usize) -> Option<Range<usize>> {
        let mut start = 0;
        for _ in 1..number {
            start += self.separator.find(&key[start..])? + self.separator.needle().len();
        }
        Some(start..self.separator.find(&key[start..]).map_or(key.len(), |len| start + len))
    }
}
