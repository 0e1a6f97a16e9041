//! Memory that blocks are written to.

use anyhow::Result;
use bytes::Bytes;
use howdah_job::Reservation;

use super::Storage;
use crate::pages::Growing;

/// A larger buffer gets pages of its own, which return to the system when it is dropped.
const MAX_HEAP_BYTES: usize = 1 << 20;

pub(super) enum Buffer {
    Heap(Vec<u8>),
    Pages(Growing),
}

impl Buffer {
    pub(super) fn new(bytes: usize) -> Result<Self> {
        if bytes < MAX_HEAP_BYTES {
            Ok(Self::Heap(vec![0; bytes]))
        } else {
            Growing::new(bytes).map(Self::Pages)
        }
    }

    #[inline(always)]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Pages(growing) => &mut growing.pages,
        }
    }

    /// Prepares for writes up to `end`.
    pub(super) fn reach(&mut self, end: usize) {
        if let Self::Pages(growing) = self {
            growing.reach(end);
        }
    }

    pub(super) fn into_storage(self, reservation: Reservation) -> Storage {
        Storage::Memory(Bytes::from_owner(Stored { buffer: self, _reservation: reservation }))
    }
}

/// A finished run's memory, with the reservation that pays for it.
struct Stored {
    buffer: Buffer,
    _reservation: Reservation,
}

impl AsRef<[u8]> for Stored {
    fn as_ref(&self) -> &[u8] {
        match &self.buffer {
            Buffer::Heap(bytes) => bytes,
            Buffer::Pages(growing) => &growing.pages,
        }
    }
}
