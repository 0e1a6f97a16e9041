//! Cuts what a command prints into records.

use std::io::{self, Read};

use anyhow::{Context, Result};
use howdah_format::{KeyCut, Kind, Kinds, LineBuffer, RecordSink};
use howdah_job::{CommandOutput, IoMode, TaskMemory};

/// Holds a command's output until it makes whole records.
pub(super) struct Decoder {
    lines: LineBuffer,
    cut: KeyCut,
}

impl Decoder {
    /// What the records of a command that writes as `output` says are made of.
    pub(super) fn kinds(output: &CommandOutput) -> Kinds {
        match output.mode {
            IoMode::Text => Kinds::TEXT,
            IoMode::KeyOnlyText => Kinds { key: Kind::Text, value: Kind::Null },
        }
    }

    pub(super) fn new(output: &CommandOutput, memory: TaskMemory) -> Self {
        let cut = match output.mode {
            IoMode::Text => KeyCut::at_separator(&output.separator, output.key_fields),
            IoMode::KeyOnlyText => KeyCut::WHOLE_LINE,
        };
        Self { lines: LineBuffer::new(memory), cut }
    }

    /// Does one read.
    pub(super) fn fill_from(&mut self, pipe: &mut impl Read) -> io::Result<usize> {
        self.lines.fill_from(pipe)
    }

    /// Passes on the records that are complete.
    pub(super) fn drain_into(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        while let Some(batch) = self
            .lines
            .next_batch(&self.cut)
            .context("cannot cut the command's output into lines")?
        {
            output.write_batch(batch)?;
        }
        Ok(())
    }

    /// Passes on the rest, after the last read.
    pub(super) fn finish(&mut self, output: &mut dyn RecordSink) -> Result<()> {
        self.lines.finish();
        self.drain_into(output)
    }
}
