//! Cuts text into words.

use crate::mask::{CHUNK_BYTES, low_bits, mask};

const BLANKS: [u8; 5] = *b" \t\r\n\x0c";

/// The runs of `text` that are free of space, tab, CR, LF and form feed, as Java's
/// `StringTokenizer` finds them.
#[inline]
pub fn words(text: &[u8]) -> Words<'_> {
    let in_word = word_bits(text);
    Words { text, chunk_start: 0, edges: in_word ^ (in_word << 1), in_word: in_word >> 63 }
}

/// The iterator that [`words`] returns.
#[derive(Clone, Debug)]
pub struct Words<'a> {
    text: &'a [u8],
    chunk_start: usize,
    /// The places in this chunk, not yet visited, where a word starts or ends.
    edges: u64,
    /// 1 if this chunk's last byte is part of a word.
    in_word: u64,
}

impl Words<'_> {
    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            self.chunk_start += CHUNK_BYTES;
            let in_word = word_bits(self.text.get(self.chunk_start..)?);
            self.edges = in_word ^ (in_word << 1 | self.in_word);
            self.in_word = in_word >> 63;
        }
        let edge = self.chunk_start + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge()?;
        let end = self.next_edge()?;
        Some(&self.text[start..end])
    }
}

/// A bit for each of the first 64 bytes of `text` that is part of a word.
#[inline]
fn word_bits(text: &[u8]) -> u64 {
    // Text shorter than a chunk is covered by two loads that overlap.
    let blanks = if let Some(chunk) = text.first_chunk::<CHUNK_BYTES>() {
        mask(chunk, BLANKS)
    } else if let (Some(head), Some(tail)) = (text.first_chunk::<32>(), text.last_chunk::<32>()) {
        mask(head, BLANKS) | mask(tail, BLANKS) << (text.len() - 32)
    } else if let (Some(head), Some(tail)) = (text.first_chunk::<16>(), text.last_chunk::<16>()) {
        mask(head, BLANKS) | mask(tail, BLANKS) << (text.len() - 16)
    } else {
        mask(&widen(text).to_le_bytes(), BLANKS)
    };
    !blanks & low_bits(text.len())
}

/// Fewer than 16 bytes as a little-endian number.
#[inline(always)]
fn widen(text: &[u8]) -> u128 {
    let len = text.len();
    if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        u128::from(u64::from_le_bytes(head))
            | u128::from(u64::from_le_bytes(tail)) << (8 * (len - 8))
    } else if let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) {
        let tail = u64::from(u32::from_le_bytes(tail)) << (8 * (len - 4));
        (u64::from(u32::from_le_bytes(head)) | tail).into()
    } else if len > 0 {
        let byte = |at: usize| u32::from(text[at]) << (8 * at);
        (byte(0) | byte(len / 2) | byte(len - 1)).into()
    } else {
        0
    }
}
