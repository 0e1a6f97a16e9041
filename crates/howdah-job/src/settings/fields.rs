//! What `FieldSelectionMapReduce` picks from a record.

use super::reader::{Parsed, Reader};
use crate::property;

/// The most fields that one side of a spec may name.
const MAX_FIELDS: usize = 100_000;

/// The fields that make up the new key and the new value. Fields count from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldSelection {
    /// What stands between fields, taken literally; never empty.
    pub separator: Vec<u8>,
    /// The key's fields.
    pub key: FieldList,
    /// The value's fields.
    pub value: FieldList,
}

/// One side of a spec such as `2,0:1,3-`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldList {
    /// Single fields, in order, with closed ranges written out.
    pub fields: Vec<usize>,
    /// After those, this field and all that follow.
    pub rest_from: Option<usize>,
}

impl FieldSelection {
    /// Reads the spec in the property `name`.
    pub(super) fn read(reader: &Reader, name: &str) -> Parsed<Self> {
        let spec = reader.parse(name, |spec| {
            let (key, value) = spec.split_once(':').unwrap_or((spec, ""));
            FieldList::parse(key).zip(FieldList::parse(value)).ok_or_else(|| {
                format!(
                    "give KEY:VALUE, such as 2,0:1,3-5,7- with at most {MAX_FIELDS} fields each"
                )
            })
        })?;
        let all_in_key = FieldList { fields: Vec::new(), rest_from: Some(0) };
        let (key, value) = spec.unwrap_or((all_in_key, FieldList::default()));
        Ok(Self { separator: reader.separator(property::SELECTION_SEPARATOR), key, value })
    }
}

impl FieldList {
    fn parse(spec: &str) -> Option<Self> {
        let mut list = Self::default();
        for item in spec.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            if last.is_empty() {
                list.rest_from = Some(first);
                continue;
            }
            let last: usize = last.parse().ok()?;
            if last.checked_sub(first)? >= MAX_FIELDS - list.fields.len() {
                return None;
            }
            list.fields.extend(first..=last);
        }
        Some(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_written_out_and_an_open_one_comes_last() {
        let expected = FieldList { fields: vec![6, 0, 1, 3, 4], rest_from: Some(7) };
        assert_eq!(FieldList::parse("6,7-,-1,3-4"), Some(expected));
        for wrong in ["a", "3-1", "0-99999999999", "1:2"] {
            assert_eq!(FieldList::parse(wrong), None, "{wrong}");
        }
    }
}
