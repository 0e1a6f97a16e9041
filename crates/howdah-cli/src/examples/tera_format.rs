//! Files of bare 100-byte rows.

use std::borrow::Cow;
use std::io::{Read, Write};

use howdah::{
    Config, InputFile, InputFormat, OutputFormat, Record, RecordReader, Result, Split, ensure,
};

pub(super) type Key = [u8; 10];
pub(super) type Value = [u8; 90];

pub(super) const ROW_BYTES: usize = size_of::<Key>() + size_of::<Value>();
const BLOCK_BYTES: usize = 640 * ROW_BYTES;

/// A row's share of the checksum.
pub(super) fn crc(key: &Key, value: &Value) -> u32 {
    crc32fast::hash(&join(key, value))
}

fn join(key: &Key, value: &Value) -> [u8; ROW_BYTES] {
    let mut row = [0; ROW_BYTES];
    row[..key.len()].copy_from_slice(key);
    row[key.len()..].copy_from_slice(value);
    row
}

#[derive(Clone)]
pub(super) struct Rows;

impl InputFormat for Rows {
    type Reader = RowReader;

    /// A split has the rows that begin in it.
    fn open(&self, split: &Split, config: &Config) -> Result<RowReader> {
        let range = split.range()?;
        let start = range.start.next_multiple_of(ROW_BYTES as u64);
        let rows_left = range.end.saturating_sub(start).div_ceil(ROW_BYTES as u64);
        let block = Vec::with_capacity(BLOCK_BYTES);
        Ok(RowReader { file: split.open(start, config)?, rows_left, block, next: 0 })
    }
}

pub(super) struct RowReader {
    file: InputFile,
    /// The rows that have not been read into a block.
    rows_left: u64,
    block: Vec<u8>,
    next: usize,
}

impl RowReader {
    fn read_block(&mut self) -> Result<()> {
        let rows = self.rows_left.min((BLOCK_BYTES / ROW_BYTES) as u64);
        self.rows_left -= rows;
        self.next = 0;
        self.block.resize(rows as usize * ROW_BYTES, 0);
        let mut filled = 0;
        while filled < self.block.len() {
            match self.file.read(&mut self.block[filled..])? {
                0 => self.block.truncate(filled),
                read => filled += read,
            }
        }
        let surplus = filled % ROW_BYTES;
        ensure!(surplus == 0, "the file ends {surplus} bytes into a {ROW_BYTES}-byte row");
        Ok(())
    }
}

impl RecordReader for RowReader {
    type Key = Key;
    type Value = Value;

    #[inline]
    fn read(&mut self) -> Result<Option<Record<'_, Key, Value>>> {
        if self.next == self.block.len() {
            self.read_block()?;
        }
        let rest = self.block[self.next..].split_first_chunk();
        let row = rest.and_then(|(key, rest)| Some((key, rest.first_chunk()?)));
        self.next += row.map_or(0, |_| ROW_BYTES);
        Ok(row.map(|(key, value)| (Cow::Borrowed(key), Cow::Borrowed(value))))
    }

    fn bytes_read(&self) -> u64 {
        self.file.bytes_read()
    }
}

impl OutputFormat for Rows {
    type Key = Key;
    type Value = Value;

    #[inline]
    fn write(&mut self, key: &Key, value: &Value, file: &mut impl Write) -> Result<()> {
        Ok(file.write_all(&join(key, value))?)
    }
}
