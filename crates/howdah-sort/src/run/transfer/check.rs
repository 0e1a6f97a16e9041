//! Proves of a segment what the cursor and the merge take for granted: that every record lies
//! within its block, that a block's first record has a key, and that keys never descend.

use super::{TransferError, require};
use crate::run::cursor::whole_block;
use crate::run::{BLOCK_HEADER_BYTES, Extent};

const MAX_VARINT_BYTES: usize = 5;

/// Checks the blocks of one segment, in order, against what its header claims.
pub(super) struct Checker {
    claimed: Extent,
    records: u64,
    largest_block_bytes: usize,
    last_key: Vec<u8>,
}

impl Checker {
    pub(super) fn new(claimed: Extent) -> Self {
        Self { claimed, records: 0, largest_block_bytes: 0, last_key: Vec::new() }
    }

    /// Checks the whole blocks at the start of `bytes`, and returns their length. What it leaves
    /// is less than the largest block.
    pub(super) fn check(&mut self, bytes: &[u8]) -> Result<usize, TransferError> {
        let mut rest = bytes;
        while let Some(len) = rest.first_chunk().map(|len| u32::from_le_bytes(*len) as usize) {
            let block_bytes = BLOCK_HEADER_BYTES + len;
            let is_possible = len > 0 && block_bytes <= self.claimed.largest_block_bytes as usize;
            require(is_possible, "a block has an impossible length")?;
            let Some((checksum, body)) = whole_block(rest) else { break };
            require(crc32fast::hash(body) == checksum, "a block fails its checksum")?;
            require(self.walk(body).is_some(), "a block's records are malformed or out of order")?;
            self.largest_block_bytes = self.largest_block_bytes.max(block_bytes);
            rest = &rest[block_bytes..];
        }
        Ok(bytes.len() - rest.len())
    }

    /// Whether the blocks so far are all that was claimed.
    pub(super) fn is_satisfied(&self) -> bool {
        self.records == self.claimed.records
            && self.largest_block_bytes == self.claimed.largest_block_bytes as usize
    }

    fn walk(&mut self, mut body: &[u8]) -> Option<()> {
        let (mut last_key, mut records) = (None, self.records);
        while !body.is_empty() {
            let (mark, value_len) = (take_varint(&mut body)?, take_varint(&mut body)?);
            let copies = if mark & 1 != 0 { take_varint(&mut body)? } else { 0 };
            records = records.checked_add(1 + copies as u64)?;
            if let Some(key_len) = (mark >> 1).checked_sub(1) {
                let key = body.split_off(..key_len)?;
                if key < last_key.unwrap_or(&self.last_key[..]) {
                    return None;
                }
                last_key = Some(key);
            }
            last_key?;
            body = body.get(value_len..)?;
        }
        last_key?.clone_into(&mut self.last_key);
        self.records = records;
        Some(())
    }
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for place in 0..MAX_VARINT_BYTES {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
