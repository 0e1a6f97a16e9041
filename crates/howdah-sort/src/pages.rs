//! Large buffers on huge pages, and their reuse between attempts.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use memmap2::MmapMut;

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Maps zeroed memory, which costs nothing until it is touched and returns to the system at once.
fn map_anonymous(bytes: usize) -> Result<MmapMut> {
    MmapMut::map_anon(bytes)
        .with_context(|| format!("cannot get {bytes} bytes of memory; lower --memory"))
}

/// Maps memory for use in any order, on huge pages.
pub(crate) fn map_pages(bytes: usize) -> Result<MmapMut> {
    let pages = map_anonymous(bytes)?;
    // Only a hint: without huge pages there are more page faults, and nothing else changes.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
}

/// Memory that is written once, from its start. Its pages are faulted in a step at a time, just
/// before they are written and so while they are still in the cache.
pub(crate) struct Growing {
    pub(crate) pages: MmapMut,
    resident_bytes: usize,
}

impl Growing {
    const STEP_BYTES: usize = 128 << 10;

    pub(crate) fn new(bytes: usize) -> Result<Self> {
        Ok(Self { pages: map_anonymous(bytes)?, resident_bytes: 0 })
    }

    /// Faults in at least the first `bytes`, and returns how many are resident.
    pub(crate) fn reach(&mut self, bytes: usize) -> usize {
        let end = bytes.next_multiple_of(Self::STEP_BYTES).min(self.pages.len());
        if end > self.resident_bytes {
            // Only a hint: without it, each page faults by itself.
            #[cfg(target_os = "linux")]
            let _ = self.pages.advise_range(
                memmap2::Advice::PopulateWrite,
                self.resident_bytes,
                end - self.resident_bytes,
            );
            self.resident_bytes = end;
        }
        self.resident_bytes
    }
}

/// The sort memory of one slot, kept between attempts so that its pages fault only once.
#[derive(Clone, Default)]
pub struct Workspace {
    spare: Arc<Mutex<Vec<MmapMut>>>,
}

impl Workspace {
    /// Lends a buffer of `bytes`, with any content.
    pub(crate) fn borrow(&self, bytes: usize) -> Result<Borrowed> {
        let mut spare = self.spare();
        spare.retain(|pages| pages.len() == bytes);
        let pages = spare.pop().map_or_else(|| map_pages(bytes), Ok)?;
        Ok(Borrowed { pages: Some(pages), owner: self.clone() })
    }

    /// Frees the buffers that are not lent out, so that the slot's share can serve something else.
    pub fn release(&self) {
        self.spare().clear();
    }

    fn spare(&self) -> MutexGuard<'_, Vec<MmapMut>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A buffer that goes back to its [`Workspace`] when dropped.
pub(crate) struct Borrowed {
    pages: Option<MmapMut>,
    owner: Workspace,
}

impl Borrowed {
    #[inline]
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.pages.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        self.owner.spare().extend(self.pages.take());
    }
}
