//! An attempt's input, as the bytes that its command reads. A Rust job's is written as text.

use std::io::Write;

use anyhow::{Context, Result};
use howdah_format::Kinds;
use howdah_job::Settings;

use crate::reduce::sorted_input;
use crate::streaming::{Encoder, Feed, Source, untagged};
use crate::{Program, ShuffleSource, SortResources, TaskContext, input};

/// Writes what a map reads.
pub fn write_map_input(
    program: &dyn Program,
    task: &TaskContext,
    out: &mut dyn Write,
) -> Result<()> {
    let split = task.split().context("a map attempt has no split")?;
    let mut reader = input::open(program, task, split)?;
    let encoder = map_encoder(task.settings(), reader.kinds());
    pour(Source::Split(&mut *reader), encoder, task, out)
}

/// Writes what a reduce reads, in a job that has `maps` maps.
pub fn write_reduce_input(
    program: &dyn Program,
    task: &TaskContext,
    resources: &SortResources,
    (maps, source): (usize, &mut dyn ShuffleSource),
    out: &mut dyn Write,
) -> Result<()> {
    let mut records = sorted_input(program, task, resources, maps, source)?;
    let form = &task.settings().streaming.reduce_input;
    let encoder = Encoder::new(form, program.map_output_kinds(), false);
    untagged(task.settings(), &mut records, |input| pour(Source::Sorted(input), encoder, task, out))
}

/// Turns a split's records into what a mapper reads.
pub(crate) fn map_encoder(settings: &Settings, kinds: Kinds) -> Encoder {
    Encoder::new(&settings.streaming.map_input, kinds, settings.streaming.ignore_key)
}

pub(crate) fn pour(
    source: Source<'_>,
    encoder: Encoder,
    task: &TaskContext,
    out: &mut dyn Write,
) -> Result<()> {
    let mut feed = Feed::new(source, encoder, task.memory())?;
    while let block @ [_, ..] = feed.pending() {
        out.write_all(block)?;
        task.progress().tick()?;
        feed.advance(block.len())?;
    }
    Ok(())
}
