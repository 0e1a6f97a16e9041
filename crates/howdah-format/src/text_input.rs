//! Text files, a record to a line.
//!
//! A split owns the lines that start after its first byte and no later than the byte after its
//! last. So it skips through its first line end, unless it starts the file, and reads past its end.

use anyhow::{Context, Result, ensure};
use howdah_fs::{FileSystems, Location};
use howdah_job::{InputFormatClass, Progress, Settings, UsageError};

use crate::{
    Batch, FileRange, InputFile, InputFormat, KeyCut, Kind, Kinds, LineBuffer, Position,
    ReadContext, RecordReader, Scalar, Split, SplitRule, file_splits,
};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// What is read past a small split in the hope of finishing its last line.
const OVERHANG_BYTES: u64 = 4 << 10;

/// The built-in input format that `settings` ask for.
pub fn input_format(settings: &Settings, rule: SplitRule) -> Box<dyn InputFormat> {
    let separator = match settings.input.format {
        InputFormatClass::Text => None,
        InputFormatClass::KeyValueText => Some(settings.input.key_value_separator),
    };
    Box::new(TextInput { rule, separator })
}

struct TextInput {
    rule: SplitRule,
    /// What ends a line's key. Without it, the key is the line's offset.
    separator: Option<u8>,
}

impl InputFormat for TextInput {
    fn splits(&self, settings: &Settings, file_systems: &FileSystems) -> Result<Vec<Split>> {
        ensure!(
            settings.input.record_delimiter.is_none(),
            UsageError("textinputformat.record.delimiter is not supported; remove it".into())
        );
        file_splits(settings, file_systems, self.rule, true)
    }

    fn open(&self, split: &Split, context: &ReadContext<'_>) -> Result<Box<dyn RecordReader>> {
        let range = split.file_range().context("text input needs a split of one file")?;
        let block_bytes = context.memory.block_bytes() as u64;
        let plain_bytes = if range.splittable { range.len } else { range.len.saturating_mul(4) };
        let read_bytes = block_bytes.min(plain_bytes.saturating_add(OVERHANG_BYTES));
        Ok(Box::new(LineReader::open(range, context, self.separator, read_bytes as usize)?))
    }
}

struct LineReader {
    input: InputFile,
    lines: LineBuffer,
    cut: KeyCut,
    /// The keys of the last batch, if the keys are offsets.
    offsets: Option<Vec<[u8; 8]>>,
    file: Location,
    start: u64,
    /// The offset of the last line that can be this split's.
    last_line: u64,
    /// The length of the byte order mark, which counts as part of the first line.
    mark_bytes: u64,
    batch_offset: u64,
    max_line_bytes: Option<usize>,
    dropped_any: bool,
    progress: Progress,
}

impl LineReader {
    fn open(
        range: &FileRange,
        context: &ReadContext<'_>,
        separator: Option<u8>,
        read_bytes: usize,
    ) -> Result<Self> {
        let mut input = InputFile::open(range, context)?;
        let mut lines = LineBuffer::with_read_size(context.memory, read_bytes);
        let mut mark_bytes = 0;
        if range.start > 0 {
            lines.skip_line();
        } else if lines.skip_prefix(BYTE_ORDER_MARK, &mut input)? {
            mark_bytes = BYTE_ORDER_MARK.len() as u64;
        }
        Ok(Self {
            input,
            lines,
            cut: separator.map_or(KeyCut::WHOLE_LINE, |byte| KeyCut::at_separator(&[byte], 1)),
            offsets: separator.is_none().then(Vec::new),
            file: range.file.clone(),
            start: range.start,
            last_line: if range.splittable { range.start + range.len } else { u64::MAX },
            mark_bytes,
            batch_offset: range.start,
            max_line_bytes: context.settings.input.max_line_bytes,
            dropped_any: false,
            progress: context.progress.clone(),
        })
    }

    /// Turns a line's place in the buffer into its offset in the file.
    fn offset_of(&self) -> impl Fn(usize) -> u64 + use<> {
        let (origin, mark_bytes) = (self.start + self.lines.origin(), self.mark_bytes);
        move |place| match origin + place as u64 {
            offset if offset == mark_bytes => 0,
            offset => offset,
        }
    }

    /// Leaves the next lines of this split in the buffer, unless there are no more.
    fn advance(&mut self) -> Result<bool> {
        loop {
            let offset_of = self.offset_of();
            let line_offset = offset_of(self.lines.current_line().start);
            if line_offset > self.last_line {
                return Ok(false);
            }
            self.lines.cut_lines(&self.cut);
            if self.lines.batch().spans.is_empty() {
                if self.lines.is_finished() {
                    return Ok(false);
                }
                self.read_more()?;
                continue;
            }
            let last_line = self.last_line;
            let mut end = self.lines.current_line().start;
            let spans = self.lines.spans_mut();
            let own = spans.partition_point(|span| offset_of(span.key_start as usize) <= last_line);
            end = spans.drain(own..).next().map_or(end, |span| span.key_start as usize);
            if let Some(max_line_bytes) = self.max_line_bytes {
                self.drop_long_lines(max_line_bytes, end);
            }
            if let Some(first) = self.lines.batch().spans.first() {
                self.batch_offset = offset_of(first.key_start as usize);
                self.check_size(self.batch_offset)?;
                return Ok(true);
            }
        }
    }

    /// Reads on, if the line that has not ended yet is this split's.
    fn read_more(&mut self) -> Result<()> {
        let line = self.lines.current_line();
        let offset = self.offset_of()(line.start);
        if offset > self.last_line {
            return Ok(());
        }
        if self.max_line_bytes.is_some_and(|max| line.len() >= max) {
            self.lines.skip_line();
            self.report_dropped(1, offset);
        } else {
            self.check_size(offset)?;
        }
        self.progress.tick()?;
        if self.lines.fill_from(&mut self.input)? == 0 {
            self.lines.finish();
        }
        Ok(())
    }

    fn check_size(&self, offset: u64) -> Result<()> {
        let file = &self.file;
        self.lines.check_size().with_context(|| format!("cannot read {file} at byte {offset}"))
    }

    /// Drops lines by their size with the line end. The last line reaches to `end`.
    fn drop_long_lines(&mut self, max_line_bytes: usize, end: usize) {
        let spans = self.lines.spans_mut();
        let (mut kept, mut first_dropped) = (0, None);
        for index in 0..spans.len() {
            let start = spans[index].key_start as usize;
            let next = spans.get(index + 1).map_or(end, |span| span.key_start as usize);
            if next - start < max_line_bytes {
                spans[kept] = spans[index];
                kept += 1;
            } else {
                first_dropped.get_or_insert(start);
            }
        }
        let dropped = spans.drain(kept..).len();
        if let Some(start) = first_dropped {
            self.report_dropped(dropped, self.offset_of()(start));
        }
    }

    fn report_dropped(&mut self, count: usize, offset: u64) {
        let mut notes = self.progress.notes();
        notes.counters.add_user("Howdah", "Long lines skipped", count as i64);
        if !std::mem::replace(&mut self.dropped_any, true) {
            notes.warnings.push(format!(
                "lines of {} that reach mapreduce.input.linerecordreader.line.maxlength are \
                 skipped, the first at byte {offset}",
                self.file
            ));
        }
    }
}

impl RecordReader for LineReader {
    fn kinds(&self) -> Kinds {
        Kinds {
            key: if self.offsets.is_some() { Kind::Long } else { Kind::Text },
            value: Kind::Text,
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        if !self.advance()? {
            return Ok(None);
        }
        let origin = self.start + self.lines.origin();
        let Some(offsets) = &mut self.offsets else { return Ok(Some(self.lines.batch())) };
        offsets.clear();
        offsets.extend(self.lines.spans_mut().iter_mut().enumerate().map(|(index, span)| {
            let offset = origin + u64::from(span.key_start);
            (span.value_start, span.value_len) = (span.key_start, span.key_len);
            (span.key_start, span.key_len) = (8 * index as u32, 8);
            (offset as i64).encode()
        }));
        // It differs after a byte order mark.
        offsets[0] = (self.batch_offset as i64).encode();
        Ok(Some(Batch { keys: offsets.as_flattened(), ..self.lines.batch() }))
    }

    fn bytes_read(&self) -> u64 {
        self.input.bytes_read()
    }

    fn fraction(&self) -> f32 {
        self.input.fraction()
    }

    fn position(&self) -> Option<Position> {
        Some(Position { file: self.file.clone(), offset: self.batch_offset })
    }
}

#[cfg(test)]
mod tests;
