//! Splits of a fixed number of lines.

use anyhow::{Context, Result, ensure};
use howdah_fs::FileSystems;
use howdah_job::{Progress, Settings, TaskMemory, UsageError, property};

use super::reader::{Ends, Layout, TextReader};
use crate::listing::{check_split_count, list_input};
use crate::{FileRange, ReadContext, RecordReader, Scalar, Split, codec};

/// Lines are counted before the job's memory is divided. This lets one be 128 MiB long.
const COUNTING_MEMORY_BYTES: usize = 1 << 30;

/// Reads every file to find its lines. An empty file has no split.
///
/// A range holds exactly its lines, so it cannot be cut further.
pub(super) fn splits(settings: &Settings, file_systems: &FileSystems) -> Result<Vec<Split>> {
    let memory = TaskMemory::new(COUNTING_MEMORY_BYTES);
    let context = ReadContext { settings, file_systems, memory, progress: &Progress::default() };
    let mut splits = Vec::new();
    let files = list_input(&settings.input, file_systems)?;
    for status in files.iter().filter(|status| status.version.len > 0) {
        let (file, version) = (&status.location, status.version);
        ensure!(
            codec::for_file(file).is_none(),
            UsageError(format!(
                "NLineInputFormat cannot cut {file}, which is compressed; decompress it first"
            ))
        );
        let split = |start: u64, end: u64| {
            let len = end - start;
            let range = FileRange { file: file.clone(), version, start, len, splittable: false };
            Split::of_files(vec![range])
        };
        let whole = split(0, version.len);
        let mut reader = TextReader::open(&whole, Ends::BetweenRecords, Layout::Offset, &context)?;
        let (mut start, mut lines) = (0, 0);
        while let Some(batch) = reader.next_batch()? {
            for (key, _) in batch.records() {
                if lines == settings.input.lines_per_map {
                    let offset = i64::decode(key).context("a line has no offset")? as u64;
                    splits.push(split(start, offset));
                    (start, lines) = (offset, 0);
                }
                lines += 1;
            }
            check_split_count(splits.len() as u64, property::LINES_PER_MAP)?;
        }
        splits.push(split(start, version.len));
    }
    Ok(splits)
}
