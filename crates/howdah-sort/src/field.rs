//! A key or value seen together with the bytes after it.
//!
//! Most keys are a few bytes long. Where the buffer goes on past one, it can be loaded or copied
//! with one fixed-size move instead of a call to `memcpy` that branches on its length.

/// How far a fixed-size move may reach past the end of a field.
pub(crate) const OVERREACH_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    rest: &'a [u8],
    len: usize,
}

impl<'a> Field<'a> {
    /// The `len` bytes at `start` in `buffer`.
    #[inline(always)]
    pub(crate) fn within(buffer: &'a [u8], start: usize, len: usize) -> Self {
        Self { rest: &buffer[start..], len }
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.rest[..self.len]
    }

    /// The field without its first `count` bytes.
    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { rest: &self.rest[count..], len: self.len - count }
    }

    /// The first `N` bytes. Those past the field's end are arbitrary.
    #[inline(always)]
    pub(crate) fn head<const N: usize>(self) -> [u8; N] {
        match self.rest.first_chunk() {
            Some(head) => *head,
            None => padded(self.rest),
        }
    }

    /// Up to the first `WIDTH` bytes, in the high end of a number and padded with zeros.
    #[inline(always)]
    pub(crate) fn prefix<const WIDTH: usize>(self) -> u64 {
        const { assert!(WIDTH < 8) };
        u64::from_be_bytes(self.head()) & !(u64::MAX >> (8 * self.len.min(WIDTH)))
    }

    /// Copies the field to `out[at..]` and returns where it ends. Up to [`OVERREACH_BYTES`] after
    /// it are overwritten, and must exist.
    #[inline(always)]
    pub(crate) fn copy_to(self, out: &mut [u8], at: usize) -> usize {
        match self.rest.first_chunk::<OVERREACH_BYTES>() {
            Some(head) if self.len <= OVERREACH_BYTES => {
                out[at..at + OVERREACH_BYTES].copy_from_slice(head);
            }
            _ => out[at..at + self.len].copy_from_slice(self.bytes()),
        }
        at + self.len
    }
}

impl<'a> From<&'a [u8]> for Field<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, len: bytes.len() }
    }
}

#[cold]
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut head = [0; N];
    head[..bytes.len()].copy_from_slice(bytes);
    head
}

/// The key and value of one span of a batch.
#[inline(always)]
pub(crate) fn fields<'a>(
    batch: &howdah_format::Batch<'a>,
    span: &howdah_format::Span,
) -> (Field<'a>, Field<'a>) {
    (
        Field::within(batch.keys, span.key_start as usize, span.key_len as usize),
        Field::within(batch.values, span.value_start as usize, span.value_len as usize),
    )
}
