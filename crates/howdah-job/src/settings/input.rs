//! What a job reads.

use super::reader::{Parsed, Reader, refusal};
use crate::property;

/// The input files and how they are cut.
#[derive(Clone, Debug)]
pub struct InputSettings {
    /// Paths, URIs or globs, one to an item, as the user gave them.
    pub paths: Vec<String>,
    /// Whether folders inside an input folder are read.
    pub recursive: bool,
    /// How files become records.
    pub format: InputFormatClass,
    /// The least size of a split; at least 1.
    pub min_split_bytes: u64,
    /// The greatest size of a split; `u64::MAX` unless set. The older rule does not use it.
    pub max_split_bytes: u64,
    /// The number of maps that the older rule aims for; at least 1.
    pub map_hint: u64,
    /// The block size of local files; at least 1.
    pub block_bytes: u64,
    /// A line of this many bytes or more, its terminator included, is skipped.
    pub max_line_bytes: Option<usize>,
    /// What ends a record in place of LF, CRLF and CR; never empty.
    pub record_delimiter: Option<Vec<u8>>,
    /// What ends the key in key-value text.
    pub key_value_separator: u8,
}

/// The built-in input formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormatClass {
    /// The key is a line's byte offset, and the value is the line.
    Text,
    /// A line is cut into key and value at its first separator.
    KeyValueText,
}

impl InputSettings {
    pub(super) fn read(reader: &mut Reader) -> Parsed<Self> {
        let formats = [
            ("TextInputFormat", InputFormatClass::Text),
            ("KeyValueTextInputFormat", InputFormatClass::KeyValueText),
        ];
        Ok(Self {
            paths: reader.properties.get_list(property::INPUT_PATHS),
            recursive: reader.flag(property::INPUT_RECURSIVE)?.unwrap_or(false),
            format: reader
                .class(property::INPUT_FORMAT, &formats)?
                .unwrap_or(InputFormatClass::Text),
            min_split_bytes: reader.size(property::MIN_SPLIT, 0)?.unwrap_or(1).max(1),
            max_split_bytes: reader.size(property::MAX_SPLIT, 1)?.unwrap_or(u64::MAX),
            map_hint: reader.number(property::MAPS, 0..=u32::MAX.into())?.unwrap_or(2).max(1),
            block_bytes: reader.size(property::BLOCK_SIZE, 1)?.unwrap_or(32 << 20),
            max_line_bytes: reader.size(property::MAX_LINE, 1)?,
            record_delimiter: reader.text(property::RECORD_DELIMITER).map(String::into_bytes),
            key_value_separator: key_value_separator(reader)?,
        })
    }
}

/// Hadoop takes the first character as one byte.
fn key_value_separator(reader: &mut Reader) -> Parsed<u8> {
    let name = property::KEY_VALUE_SEPARATOR;
    let text = reader.text(name).unwrap_or_default();
    let first = text.chars().next().unwrap_or('\t');
    let byte = u8::try_from(first).map_err(|_| refusal(name, &text, "give a single byte"))?;
    if text.len() > 1 {
        reader.warn(name, &format!("is one byte, so {text:?} counts as '{}'", byte.escape_ascii()));
    }
    Ok(byte)
}
