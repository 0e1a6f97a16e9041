//! Hadoop's hashing partitioners. As in Java, bytes are signed and sums wrap at 32 bits.

use std::cell::RefCell;

use anyhow::Result;
use howdah_format::{Kind, hash_bytes};
use howdah_job::{KeyField, KeyFields};
use howdah_sort::Partitioner;

use crate::key_fields::FieldCutter;

fn part_of(hash: i32, parts: u32) -> u32 {
    (hash & i32::MAX) as u32 % parts
}

fn mix(hash: i32, unit: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(unit)
}

/// `HashPartitioner`.
pub(super) struct KeyHash {
    pub(super) kind: Kind,
    pub(super) parts: u32,
}

impl Partitioner for KeyHash {
    fn partition(&self, key: &[u8], _value: &[u8]) -> Result<u32> {
        Ok(part_of(self.kind.hash(key), self.parts))
    }

    fn reads_value(&self) -> bool {
        false
    }
}

/// `KeyFieldBasedPartitioner` on text keys.
pub(super) struct FieldHash {
    cutter: FieldCutter,
    specs: Vec<KeyField>,
    parts: u32,
}

impl FieldHash {
    pub(super) fn new(fields: &KeyFields, parts: u32) -> Self {
        Self { cutter: FieldCutter::new(&fields.separator), specs: fields.fields.clone(), parts }
    }
}

impl Partitioner for FieldHash {
    fn partition(&self, key: &[u8], _value: &[u8]) -> Result<u32> {
        // Hadoop hashes the key as a Java string, in which U+FFFD stands for each invalid byte.
        let text = String::from_utf8_lossy(key);
        let hash = if self.specs.is_empty() {
            text.encode_utf16().map(i32::from).fold(0, mix)
        } else {
            let parts = self.specs.iter().filter_map(|k| self.cutter.select(text.as_bytes(), k));
            parts.fold(0, hash_bytes)
        };
        Ok(part_of(hash, self.parts))
    }

    fn reads_value(&self) -> bool {
        false
    }
}

/// `KeyFieldBasedPartitioner` on other keys, which it takes as they are printed.
pub(super) struct OfPrintedKey {
    pub(super) kind: Kind,
    pub(super) fields: FieldHash,
}

impl Partitioner for OfPrintedKey {
    fn partition(&self, key: &[u8], value: &[u8]) -> Result<u32> {
        thread_local!(static PRINTED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        PRINTED.with_borrow_mut(|printed| {
            printed.clear();
            self.kind.write_text(key, printed);
            self.fields.partition(printed, value)
        })
    }

    fn reads_value(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts_of_seven(specs: &[KeyField], keys: &[&str]) -> Vec<u32> {
        let hash = FieldHash::new(&KeyFields { separator: ",".into(), fields: specs.to_vec() }, 7);
        keys.iter().map(|key| hash.partition(key.as_bytes(), b"").unwrap()).collect()
    }

    #[test]
    fn without_fields_the_hash_is_that_of_a_java_string() {
        let keys = ["b", "é", "日本", "🐘", "a longer key that wraps the hash"];
        assert_eq!(parts_of_seven(&[], &keys), [0, 2, 3, 4, 4]);
    }

    #[test]
    fn fields_chain_into_one_hash_and_missing_ones_add_nothing() {
        let spec = |start_field, start_byte, end_field, end_byte| {
            let (numeric, reverse) = (false, false);
            KeyField { start_field, start_byte, end_field, end_byte, numeric, reverse }
        };
        let specs = [spec(2, 3, Some(2), Some(4)), spec(3, 1, None, None)];
        let keys = ["", "f,20", "b,2025,x", "h,,z", "i,20245,xy", "a,2024,x", "e,2024"];
        assert_eq!(parts_of_seven(&specs, &keys), [0, 0, 1, 3, 3, 5, 6]);
    }
}
