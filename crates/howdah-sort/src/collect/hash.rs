//! The collector for combiners that fold values in place.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Zeroable;
use foldhash::fast::RandomState;
use howdah_format::{Batch, RecordSink, Span};
use howdah_job::{Counter, Progress};

use super::part_bytes;
use super::spiller::Spiller;
use crate::arena::Arena;
use crate::field::{Field, fields};
use crate::key_table::{KeyTable, PROBE_BATCH, Probe, Slot};
use crate::pages::Borrowed;
use crate::prefetch::prefetch;
use crate::{Collector, Fold, MapOutput, MapPlan, SortContext};

/// The first table has a slot for each so many bytes of input, so that a small map clears little.
const INPUT_BYTES_PER_SLOT: u64 = 16;
const MIN_SLOTS: usize = 1024;

/// Keeps one record for each distinct key, and folds each further value into it. Only those
/// records are sorted. When memory is full they are spilled, and the table starts again.
pub struct HashCollector {
    /// `None` once flushed.
    state: Option<Folding>,
}

struct Folding {
    fold: Arc<dyn Fold>,
    width: usize,
    totals: Arena,
    table: Borrowed,
    /// How many of the table's slots are in use as a table.
    slots: usize,
    hasher: RandomState,
    spiller: Spiller,
    progress: Progress,
    input_records: u64,
    output_records: u64,
}

impl HashCollector {
    /// Why this collector cannot serve `plan`, if it cannot.
    pub fn refusal(plan: &MapPlan) -> Option<&'static str> {
        if plan.fold.is_none() {
            return Some("the job has no combiner that folds in place");
        }
        let reads_value = plan.partitioner.as_ref().is_some_and(|it| it.reads_value());
        reads_value.then_some("the job's partitioner reads values")
    }

    /// Takes its memory from the context's workspace. Fails if there is a [`Self::refusal`].
    pub fn new(context: &SortContext, plan: &MapPlan) -> Result<Self> {
        if let Some(refusal) = Self::refusal(plan) {
            bail!(refusal);
        }
        let fold = plan.fold.clone().expect("a plan with no fold is refused");
        let bytes = part_bytes(context, 2);
        let mut state = Folding {
            width: fold.width(),
            fold,
            totals: Arena::new(&context.workspace, bytes)?,
            table: context.workspace.borrow(bytes)?,
            slots: 0,
            hasher: RandomState::default(),
            spiller: Spiller::new(context, MapPlan { combiner: None, ..plan.clone() }, bytes),
            progress: context.progress.clone(),
            input_records: 0,
            output_records: 0,
        };
        state.start_table(MIN_SLOTS.max((plan.input_bytes / INPUT_BYTES_PER_SLOT) as usize));
        Ok(Self { state: Some(state) })
    }
}

fn slots_of(table: &mut Borrowed, count: usize) -> &mut [Slot] {
    bytemuck::cast_slice_mut(&mut table.bytes_mut()[..count * size_of::<Slot>()])
}

impl Folding {
    fn start_table(&mut self, slots: usize) {
        self.slots = slots.min(self.table.bytes_mut().len() / size_of::<Slot>());
        slots_of(&mut self.table, self.slots).fill(Slot::zeroed());
    }

    /// Beyond this, probe sequences grow long.
    fn max_keys(&self) -> usize {
        self.slots * 5 / 8
    }

    fn collect(&mut self, batch: Batch<'_>) -> Result<()> {
        self.input_records += batch.spans.len() as u64;
        let mut spans = batch.spans;
        while !spans.is_empty() {
            let some = &spans[..spans.len().min(PROBE_BATCH)];
            let mut taken = self.fold_some(Batch { spans: some, ..batch })?;
            if taken < some.len() && self.totals.is_empty() {
                let (key, value) = fields(&batch, &some[taken]);
                self.spiller.spill_alone(key, value)?;
                self.output_records += 1;
                taken += 1;
            } else if taken < some.len() {
                let outgrown = self.totals.len() == self.max_keys();
                self.spill()?;
                self.start_table(if outgrown { 4 * self.slots } else { self.slots });
            }
            spans = &spans[taken..];
        }
        Ok(())
    }

    /// Folds in at most [`PROBE_BATCH`] records. Returns how many there was room for.
    fn fold_some(&mut self, batch: Batch<'_>) -> Result<usize> {
        let max_keys = self.max_keys();
        let mut table = KeyTable::over(slots_of(&mut self.table, self.slots), &self.hasher);
        let mut probes = [Probe::default(); PROBE_BATCH];
        for (probe, span) in probes.iter_mut().zip(batch.spans) {
            ensure!(span.value_len as usize == self.width, "a value to fold has the wrong width");
            let key = Field::within(batch.keys, span.key_start as usize, span.key_len as usize);
            *probe = table.prepare(key);
        }

        let (mut pairs, mut paired, mut taken) = ([(0, 0); PROBE_BATCH], 0, 0);
        for (probe, span) in probes.iter().zip(batch.spans) {
            let records = self.totals.records();
            match table.find(probe, || batch.key(span), records) {
                Ok(slot) => {
                    let total = Arena::value_offset(slot.offset, span.key_len as usize);
                    prefetch(records.bytes, total as usize);
                    pairs[paired] = (total, span.value_start);
                    paired += 1;
                }
                Err(_) if records.count == max_keys => break,
                Err(vacant) => {
                    let (id, (key, value)) = (records.count as u32, fields(&batch, span));
                    let Some(offset) = self.totals.push(key, value) else { break };
                    table.insert(vacant, probe, offset, id);
                }
            }
            taken += 1;
        }
        self.fold.fold_pairs(self.totals.bytes_mut(), batch.values, &pairs[..paired])?;
        Ok(taken)
    }

    fn spill(&mut self) -> Result<()> {
        self.output_records += self.totals.len() as u64;
        self.spiller.spill(&mut self.totals, false)
    }
}

const FLUSHED: &str = "the collector was used after it had been flushed";

impl RecordSink for HashCollector {
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (key_len, value_len) = (key.len().try_into()?, value.len().try_into()?);
        let spans = &[Span { key_start: 0, key_len, value_start: 0, value_len }];
        self.write_batch(Batch { keys: key, values: value, spans })
    }

    fn write_batch(&mut self, batch: Batch<'_>) -> Result<()> {
        self.state.as_mut().context(FLUSHED)?.collect(batch)
    }
}

impl Collector for HashCollector {
    fn flush(&mut self) -> Result<MapOutput> {
        let mut state = self.state.take().context(FLUSHED)?;
        state.spill()?;
        drop((state.totals, state.table));
        let mut notes = state.progress.notes();
        notes.counters.add(Counter::CombineInputRecords, state.input_records);
        notes.counters.add(Counter::CombineOutputRecords, state.output_records);
        drop(notes);
        state.spiller.finish()
    }
}
