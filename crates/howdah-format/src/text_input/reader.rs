//! Reads the ranges of a text split one after another. A batch never spans two of them.

use std::vec;

use anyhow::{Result, bail};
use howdah_fs::{FileSystems, Location};
use howdah_job::{Progress, RecordMarks, Settings, TaskMemory, property};

use super::OFFSET_AND_LINE;
use super::delimited::DelimitedReader;
use super::lines::LineReader;
use crate::{
    Batch, FileRange, Kinds, Position, ReadContext, RecordReader, Split, SplitSource, codec,
};

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// What is read past a small split in the hope of finishing its last line.
const OVERHANG_BYTES: u64 = 4 << 10;

/// How text becomes keys and values.
#[derive(Clone, Debug)]
pub(super) enum Layout {
    /// The key is a line's offset, and the value is the line.
    Offset,
    /// A line is cut at the first of this byte.
    KeyValue(u8),
    /// The key reaches from a begin mark through an end mark.
    Marked(RecordMarks),
}

/// Where a range starts and stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ends {
    /// At any byte, so that its reader has to find the records that it owns.
    Anywhere,
    /// Exactly around its records.
    BetweenRecords,
}

/// Reads the records of one range.
pub(super) trait RangeReader: Send {
    /// Finds the next records, unless there are no more.
    fn advance(&mut self) -> Result<bool>;

    /// Lends them. It is called once after each `advance` that found some.
    fn batch(&mut self) -> Batch<'_>;

    /// The offset of the first of them.
    fn batch_offset(&self) -> u64;

    /// The bytes of the range, as stored, that have been read.
    fn bytes_read(&self) -> u64;
}

fn open_range(
    range: &FileRange,
    ends: Ends,
    layout: &Layout,
    context: &ReadContext<'_>,
) -> Result<Box<dyn RangeReader>> {
    let splittable = range.splittable || ends == Ends::BetweenRecords;
    let range = &FileRange { splittable, ..range.clone() };
    let expansion = if codec::for_file(&range.file).is_some() { 4 } else { 1 };
    let wanted_bytes = range.len.saturating_mul(expansion).saturating_add(OVERHANG_BYTES);
    let read_bytes = wanted_bytes.min(context.memory.block_bytes() as u64) as usize;
    let delimiter = match layout {
        Layout::Marked(marks) => Some(marks.end.as_bytes()),
        _ => context.settings.input.record_delimiter.as_deref(),
    };
    Ok(match (delimiter, layout) {
        (Some(delimiter), _) => {
            Box::new(DelimitedReader::open(range, ends, context, delimiter, layout, read_bytes)?)
        }
        (None, &Layout::KeyValue(separator)) => {
            Box::new(LineReader::open(range, ends, context, Some(separator), read_bytes)?)
        }
        (None, _) => Box::new(LineReader::open(range, ends, context, None, read_bytes)?),
    })
}

pub(super) struct TextReader {
    current: Box<dyn RangeReader>,
    range: FileRange,
    later: Option<Box<LaterRanges>>,
    ends: Ends,
    layout: Layout,
    /// The size of the ranges before the current one.
    passed_bytes: u64,
    total_bytes: u64,
}

/// The ranges after the first, and what it takes to open them when their turn comes.
struct LaterRanges {
    ranges: vec::IntoIter<FileRange>,
    settings: Settings,
    file_systems: FileSystems,
    memory: TaskMemory,
    progress: Progress,
}

impl TextReader {
    pub(super) fn open(
        split: &Split,
        ends: Ends,
        layout: Layout,
        context: &ReadContext<'_>,
    ) -> Result<Self> {
        let mut ranges = match &split.source {
            SplitSource::Files(ranges) => ranges.clone().into_iter(),
            SplitSource::Opaque { .. } => vec::IntoIter::default(),
        };
        let Some(range) = ranges.next() else { bail!("text input needs a split of files") };
        let later = (ranges.len() > 0).then(|| {
            Box::new(LaterRanges {
                ranges,
                settings: context.settings.clone(),
                file_systems: context.file_systems.clone(),
                memory: context.memory,
                progress: context.progress.clone(),
            })
        });
        let current = open_range(&range, ends, &layout, context)?;
        Ok(Self { current, range, later, ends, layout, passed_bytes: 0, total_bytes: split.len() })
    }

    fn open_next_range(&mut self) -> Result<bool> {
        let Some(later) = &mut self.later else { return Ok(false) };
        let Some(range) = later.ranges.next() else { return Ok(false) };
        let context = ReadContext {
            settings: &later.settings,
            file_systems: &later.file_systems,
            memory: later.memory,
            progress: &later.progress,
        };
        // If the file cannot be opened, the place of the failure is not in the one before it.
        let passed = std::mem::replace(&mut self.range, range);
        self.passed_bytes += passed.len;
        self.current = Box::new(Unopened { start: self.range.start });
        self.current = open_range(&self.range, self.ends, &self.layout, &context)?;
        Ok(true)
    }
}

impl RecordReader for TextReader {
    fn kinds(&self) -> Kinds {
        match self.layout {
            Layout::Offset => OFFSET_AND_LINE,
            Layout::KeyValue(_) | Layout::Marked(_) => Kinds::TEXT,
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        while !self.current.advance()? {
            if !self.open_next_range()? {
                return Ok(None);
            }
        }
        Ok(Some(self.current.batch()))
    }

    fn bytes_read(&self) -> u64 {
        self.passed_bytes + self.current.bytes_read()
    }

    fn fraction(&self) -> f32 {
        self.bytes_read() as f32 / self.total_bytes.max(1) as f32
    }

    fn position(&self) -> Option<Position> {
        // A split from the middle of a bzip2 file does not know how much text came before it.
        let is_known = self.range.start == 0 || codec::for_file(&self.range.file).is_none();
        is_known.then(|| Position {
            file: self.range.file.clone(),
            offset: self.current.batch_offset(),
        })
    }
}

/// Stands for a range while it is being opened, and after that has failed.
struct Unopened {
    start: u64,
}

impl RangeReader for Unopened {
    fn advance(&mut self) -> Result<bool> {
        bail!("an input file could not be opened")
    }

    fn batch(&mut self) -> Batch<'_> {
        Batch::default()
    }

    fn batch_offset(&self) -> u64 {
        self.start
    }

    fn bytes_read(&self) -> u64 {
        0
    }
}

/// Warns if a file that starts with `head` is UTF-16, whose lines this would garble.
pub(super) fn warn_of_wide_text(head: &[u8], file: &Location, progress: &Progress) {
    let is_wide = match head {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => true,
        // With no mark, Latin text has a zero in every other byte.
        [a, 0, b, 0, c, 0, ..] | [0, a, 0, b, 0, c, ..] => {
            [a, b, c].iter().all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace())
        }
        _ => false,
    };
    if is_wide {
        progress.notes().warnings.push(format!(
            "{file} looks like UTF-16, but is read as bytes, so its lines will be garbled; \
             convert it with `iconv -f UTF-16 -t UTF-8`"
        ));
    }
}

/// The limit on the size of a line, and the report of the lines that it drops.
pub(super) struct LongLines {
    /// A line of this many bytes or more, its end included, is dropped.
    pub(super) limit: Option<usize>,
    file: Location,
    progress: Progress,
    dropped_any: bool,
}

impl LongLines {
    pub(super) fn new(file: &Location, context: &ReadContext<'_>) -> Self {
        let (limit, progress) = (context.settings.input.max_line_bytes, context.progress.clone());
        Self { limit, file: file.clone(), progress, dropped_any: false }
    }

    /// Counts dropped lines, of which the first starts at `offset`.
    pub(super) fn report(&mut self, count: usize, offset: u64) {
        let mut notes = self.progress.notes();
        notes.counters.add_user("Howdah", "Long lines skipped", count as i64);
        if !std::mem::replace(&mut self.dropped_any, true) {
            notes.warnings.push(format!(
                "lines of {} that reach {} are skipped, the first at byte {offset}",
                self.file,
                property::MAX_LINE
            ));
        }
    }
}
