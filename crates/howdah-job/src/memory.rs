//! How the one `--memory` figure is divided.
//!
//! ```text
//! | process | task | task | ... | store: map output that stays in memory |
//! ```
//!
//! A slot's share is fixed, so a task never waits for memory. The store is shared, and a refusal
//! from it is the signal to write to disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::UsageError;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The least `--memory` that a job runs in.
pub const MIN_MEMORY_BYTES: usize = 16 * MIB;
/// Code, stacks and the records of a small job. The least `--memory` cannot spare all of it.
const PROCESS_BYTES: usize = 12 * MIB;
const MIN_TASK_BYTES: usize = 6 * MIB;
/// Below this share a task spills more often than it needs to, so it comes before the store.
const AMPLE_TASK_BYTES: usize = 192 * MIB;
/// Offsets within a batch or a block are 32 bits wide.
const MAX_RECORD_BYTES: usize = (2 << 30) - 1;

/// The division of one machine's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryPlan {
    /// Attempts that run at once: those asked for, or fewer if memory is too short for them.
    pub slots: usize,
    /// The share of each slot.
    pub task: TaskMemory,
    /// What is left for map output that stays in memory.
    pub store_bytes: usize,
}

impl MemoryPlan {
    /// Divides `total_bytes` among at most `slots` slots and the store.
    pub fn new(total_bytes: usize, slots: usize) -> Result<Self, UsageError> {
        if total_bytes < MIN_MEMORY_BYTES {
            return Err(UsageError(format!(
                "--memory is {total_bytes} bytes, but a job needs at least {}M",
                MIN_MEMORY_BYTES / MIB
            )));
        }
        let usable = total_bytes - PROCESS_BYTES.min(total_bytes / 2) - total_bytes / 64;
        let most_for_tasks = usable / 5 * 4;
        let slots = slots.clamp(1, most_for_tasks / MIN_TASK_BYTES);
        let for_tasks = (slots * AMPLE_TASK_BYTES).clamp(usable / 2, most_for_tasks);
        let task = TaskMemory::new(for_tasks / slots);
        Ok(Self { slots, task, store_bytes: usable - for_tasks })
    }
}

/// One attempt's share: half for sorting or merging, half for records on their way in and out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskMemory {
    bytes: usize,
    has_remote_files: bool,
}

impl TaskMemory {
    /// A share of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { bytes, has_remote_files: false }
    }

    /// The same share for an attempt that reads or writes HDFS or S3, and so sorts in less.
    #[must_use]
    pub fn with_remote_files(self) -> Self {
        Self { has_remote_files: true, ..self }
    }

    /// The whole share.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// For a map's collector, or for a reduce's merge buffers.
    pub fn sort_bytes(self) -> usize {
        self.bytes / 2 - if self.has_remote_files { self.transfer_bytes() } else { 0 }
    }

    /// For bytes on their way from or to a remote file system.
    pub fn transfer_bytes(self) -> usize {
        (self.bytes / 8).clamp(2 * MIB, 48 * MIB).min(self.bytes / 4)
    }

    /// The size of one read, write or pipe buffer; small enough to stay in a core's cache.
    pub fn block_bytes(self) -> usize {
        (self.bytes / 128).clamp(32 * KIB, 256 * KIB)
    }

    /// The largest record. A record is held by up to four buffers on its way through a task.
    pub fn max_record_bytes(self) -> usize {
        (self.bytes / 8).min(MAX_RECORD_BYTES)
    }

    /// Refuses a record, or the part of one seen so far, that is longer than the share allows.
    #[inline]
    pub fn check_record(self, bytes: usize) -> Result<(), RecordTooLarge> {
        let limit = self.max_record_bytes();
        if bytes > limit { Err(RecordTooLarge { limit }) } else { Ok(()) }
    }
}

/// A record is longer than [`TaskMemory::max_record_bytes`].
#[derive(Debug, thiserror::Error)]
#[error(
    "a record is longer than {limit} bytes, the limit that this task's memory sets; \
     raise --memory or lower --slots (no record may reach 2 GiB)"
)]
pub struct RecordTooLarge {
    limit: usize,
}

/// A number of bytes that several owners draw on. Clones share it.
#[derive(Clone, Debug)]
pub struct MemoryPool {
    free_bytes: Arc<AtomicUsize>,
}

impl MemoryPool {
    /// A pool of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { free_bytes: Arc::new(AtomicUsize::new(bytes)) }
    }

    /// What is not taken at this moment.
    pub fn free_bytes(&self) -> usize {
        self.free_bytes.load(Ordering::Relaxed)
    }

    /// Takes `bytes` from the pool, or nothing if fewer are free.
    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        let take = |free: usize| free.checked_sub(bytes);
        self.free_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Reservation { pool: self.clone(), bytes })
    }
}

/// Bytes taken from a [`MemoryPool`]. Dropping it gives them back.
#[derive(Debug)]
pub struct Reservation {
    pool: MemoryPool,
    bytes: usize,
}

impl Reservation {
    /// Gives back all but `bytes`.
    pub fn shrink_to(&mut self, bytes: usize) {
        let surplus = self.bytes.saturating_sub(bytes);
        self.pool.free_bytes.fetch_add(surplus, Ordering::Relaxed);
        self.bytes -= surplus;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_never_exceed_the_whole() {
        for total in [16 * MIB, 20 * MIB, 24 * MIB, 32 * MIB, 512 * MIB, 4096 * MIB, 1 << 40] {
            for slots in [1, 2, 64, 1000] {
                let plan = MemoryPlan::new(total, slots).unwrap();
                assert!((1..=slots).contains(&plan.slots));
                assert!(plan.task.bytes() >= MIN_TASK_BYTES);
                let process = PROCESS_BYTES.min(total / 2);
                assert!(process + plan.slots * plan.task.bytes() + plan.store_bytes <= total);
            }
        }
    }

    #[test]
    fn transfers_are_paid_for_by_the_sort() {
        for bytes in [MIN_TASK_BYTES, AMPLE_TASK_BYTES, 1 << 40] {
            let (local, remote) =
                (TaskMemory::new(bytes), TaskMemory::new(bytes).with_remote_files());
            assert_eq!(remote.sort_bytes() + remote.transfer_bytes(), local.sort_bytes());
            assert!(remote.sort_bytes() >= bytes / 4 && remote.transfer_bytes() > MIB);
        }
    }

    #[test]
    fn too_little_memory_names_the_least() {
        assert!(MemoryPlan::new(MIB, 1).unwrap_err().0.contains("at least 16M"));
    }

    #[test]
    fn a_reservation_returns_itself() {
        let pool = MemoryPool::new(10);
        let mut first = pool.try_reserve(8).unwrap();
        assert!(pool.try_reserve(3).is_none());
        first.shrink_to(7);
        drop(pool.try_reserve(3).unwrap());
        drop(first);
        assert!(pool.try_reserve(10).is_some());
    }
}
