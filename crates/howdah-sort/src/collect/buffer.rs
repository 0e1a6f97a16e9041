//! The collector that accepts any job.

use anyhow::{Context, Result};
use howdah_format::{Batch, RecordSink};

use super::part_bytes;
use super::spiller::Spiller;
use crate::arena::Arena;
use crate::background::Background;
use crate::field::{Field, fields};
use crate::{Collector, MapOutput, MapPlan, SortContext, Workspace};

/// Collects records in a ring of two halves. When one is full, a thread sorts and spills it while
/// the map goes on filling the other; the map waits only if it laps that thread.
pub struct MapOutputBuffer {
    workspace: Workspace,
    half_bytes: usize,
    /// How much of a half is filled.
    fill_bytes: usize,
    /// `None` once flushed.
    filling: Option<Arena>,
    /// `None` once flushed, or after a spill has failed.
    spiller: Option<SpillerState>,
}

enum SpillerState {
    Idle(Box<Spiller>),
    Busy(Background<Box<Spiller>>),
}

/// What a core can sort within its share of the last-level cache.
const CACHED_BYTES: usize = 16 << 20;
const ENDED: &str = "the collector was used after it had failed or been flushed";

impl MapOutputBuffer {
    /// Takes its memory from the context's workspace.
    pub fn new(context: &SortContext, plan: &MapPlan) -> Result<Self> {
        // A combiner's output needs a third part.
        let half_bytes = part_bytes(context, if plan.combiner.is_some() { 3 } else { 2 });
        let spiller = Spiller::new(context, plan.clone(), half_bytes);
        // A run in memory costs no seek, so more of them are cheaper than sorting out of the cache.
        let stays_in_memory = (plan.input_bytes as usize) < context.store.free_bytes() / 2;
        let in_cache = stays_in_memory && plan.combiner.is_none();
        let fill_bytes = if in_cache { CACHED_BYTES } else { half_bytes };
        Ok(Self {
            fill_bytes,
            workspace: context.workspace.clone(),
            half_bytes,
            filling: Some(Arena::new(&context.workspace, half_bytes)?.limited_to(fill_bytes)),
            spiller: Some(SpillerState::Idle(Box::new(spiller))),
        })
    }

    fn await_spiller(&mut self) -> Result<Box<Spiller>> {
        match self.spiller.take().context(ENDED)? {
            SpillerState::Idle(spiller) => Ok(spiller),
            SpillerState::Busy(spill) => spill.join(),
        }
    }

    #[inline(always)]
    fn collect(&mut self, key: Field<'_>, value: Field<'_>) -> Result<()> {
        match self.filling.as_mut().and_then(|arena| arena.push(key, value)) {
            Some(_) => Ok(()),
            None => self.spill_and_collect(key, value),
        }
    }

    #[inline(never)]
    fn spill_and_collect(&mut self, key: Field<'_>, value: Field<'_>) -> Result<()> {
        let mut full = self.filling.take().context(ENDED)?;
        let mut spiller = self.await_spiller()?;
        let mut next = Arena::new(&self.workspace, self.half_bytes)?.limited_to(self.fill_bytes);
        self.spiller = Some(if next.push(key, value).is_some() {
            SpillerState::Busy(Background::start("spill", move || {
                spiller.spill(&mut full, true).map(|()| spiller)
            })?)
        } else {
            spiller.spill(&mut full, true)?;
            spiller.spill_alone(key, value)?;
            SpillerState::Idle(spiller)
        });
        self.filling = Some(next);
        Ok(())
    }
}

impl RecordSink for MapOutputBuffer {
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.collect(key.into(), value.into())
    }

    fn write_batch(&mut self, batch: Batch<'_>) -> Result<()> {
        batch.spans.iter().try_for_each(|span| {
            let (key, value) = fields(&batch, span);
            self.collect(key, value)
        })
    }
}

impl Collector for MapOutputBuffer {
    fn flush(&mut self) -> Result<MapOutput> {
        let mut spiller = self.await_spiller()?;
        spiller.spill(&mut self.filling.take().context(ENDED)?, true)?;
        spiller.finish()
    }
}
