//! What a job is: its settings, ids, counters and memory budget. Nothing here does I/O.

mod counters;
mod error;
mod memory;
mod progress;

pub use counters::Counters;
pub use error::{Cancelled, UsageError, panic_message};
pub use memory::{
    MIN_MEMORY_BYTES, MemoryPlan, MemoryPool, RecordTooLarge, Reservation, TaskMemory,
};
pub use progress::{Notes, Phase, Progress};
