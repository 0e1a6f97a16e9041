//! Large buffers on huge pages, and their reuse between attempts.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use memmap2::MmapMut;

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Maps zeroed memory, which costs nothing until it is touched and returns to the system at once.
pub(crate) fn map_pages(bytes: usize) -> Result<MmapMut> {
    let pages = MmapMut::map_anon(bytes)
        .with_context(|| format!("cannot get {bytes} bytes of memory; lower --memory"))?;
    // Only a hint: without huge pages there are more page faults, and nothing else changes.
    #[cfg(target_os = "linux")]
    let _ = pages.advise(memmap2::Advice::HugePage);
    Ok(pages)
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
