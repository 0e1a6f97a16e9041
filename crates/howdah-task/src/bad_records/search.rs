//! Halves the stretches of a split on which the mapper fails, down to single records.
//!
//! Each trial starts with the first record that the mapper takes, which may be a heading that it
//! cannot do without.

use std::ops::{ControlFlow, Range};

use anyhow::Result;

use super::chunk::{Chunk, Record};
use super::trial::Trials;

/// A mapper that fails with no input, and on this many records one by one, fails on anything.
const MAX_OPENING_FAILURES: usize = 8;

pub(super) enum Verdict {
    /// The mapper fails whatever it reads.
    AlwaysFails,
    /// All these records were tried.
    Searched { records: u64 },
    /// The caller had heard enough.
    Stopped,
}

/// Gives `found` each record that fails the mapper twice in a row, in order.
pub(super) fn search(
    trials: &mut Trials<'_>,
    mut found: impl FnMut(Record) -> ControlFlow<()>,
) -> Result<Verdict> {
    let mut chunk = Chunk::open(trials.program, trials.task)?;
    let kinds = chunk.kinds();
    // Until the mapper has passed one trial, its failures say nothing about records.
    let mut has_passed = !trials.fails_on(kinds, &[])?;
    let (mut heading, mut suspects) = (None::<Record>, Vec::<Record>::new());
    while chunk.advance()? {
        let mut stretches = vec![chunk.numbers()];
        while let Some(mut stretch) = stretches.pop() {
            if heading.is_none() && stretch.start + 1 < stretch.end {
                stretches.push(stretch.start + 1..stretch.end);
                stretch.end = stretch.start + 1;
            }
            let Range { start, end } = stretch;
            let records =
                [heading.as_ref().map(Record::batch).unwrap_or_default(), chunk.slice(stretch)];
            if !trials.fails_on(kinds, &records)? {
                // So far the failures may have been for want of input, as `grep` fails.
                for suspect in suspects.split_off(0) {
                    if trials.fails_on(kinds, &[records[1], suspect.batch()])? {
                        suspects.push(suspect);
                    }
                }
                has_passed = true;
                heading.get_or_insert_with(|| chunk.record(start));
            } else if end - start > 1 {
                let middle = start.midpoint(end);
                stretches.extend([middle..end, start..middle]);
            } else if heading.is_some() && trials.fails_on(kinds, &records[..1])? {
                // Something that the mapper needs has gone, since it passed this before.
                return Ok(Verdict::AlwaysFails);
            } else if trials.fails_on(kinds, &records)? {
                suspects.push(chunk.record(start));
            }
            if has_passed && suspects.drain(..).try_for_each(&mut found).is_break() {
                return Ok(Verdict::Stopped);
            }
            if suspects.len() == MAX_OPENING_FAILURES {
                return Ok(Verdict::AlwaysFails);
            }
        }
    }
    let records = chunk.numbers().end;
    Ok(if has_passed { Verdict::Searched { records } } else { Verdict::AlwaysFails })
}
