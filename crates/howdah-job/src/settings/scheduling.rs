//! When a job's tasks run, and with what.

use std::path::PathBuf;
use std::time::Duration;

use super::reader::{Parsed, Reader};
use crate::property;

const MAX_SLOTS: usize = 4096;

/// Retries and timeouts.
#[derive(Clone, Debug)]
pub struct SchedulingSettings {
    /// For map tasks.
    pub map: FailureLimits,
    /// For reduce tasks.
    pub reduce: FailureLimits,
    /// How long an attempt may show no sign of life; `None` for ever.
    pub timeout: Option<Duration>,
    /// The share of maps, from 0 to 1, that must be done before a reduce starts.
    pub slow_start: f64,
}

/// How much failure one kind of task is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FailureLimits {
    /// A task fails when this many of its attempts have; at least 1.
    pub max_attempts: u32,
    /// The percentage of tasks that may fail without failing the job.
    pub tolerated_percent: u32,
}

/// What the job may use of a machine. What is unset is the runtime's choice.
#[derive(Clone, Debug)]
pub struct ResourceSettings {
    /// `--memory`.
    pub memory_bytes: Option<usize>,
    /// A cap on the part of that memory, from 0 to 1, that holds finished maps' output.
    pub store_fraction: Option<f64>,
    /// `--slots`; at least 1.
    pub slots: Option<usize>,
    /// The folder for spills and working folders.
    pub local_dir: Option<PathBuf>,
}

impl SchedulingSettings {
    pub(super) fn read(reader: &Reader) -> Parsed<Self> {
        let limits = |attempts, failures| -> Parsed<_> {
            Ok(FailureLimits {
                max_attempts: reader.number(attempts, 1..=u32::MAX)?.unwrap_or(4),
                tolerated_percent: reader.number(failures, 0..=100)?.unwrap_or(0),
            })
        };
        let millis = reader.number(property::TIMEOUT, 0..=u64::MAX)?.unwrap_or(600_000);
        Ok(Self {
            map: limits(property::MAP_ATTEMPTS, property::MAP_FAILURES)?,
            reduce: limits(property::REDUCE_ATTEMPTS, property::REDUCE_FAILURES)?,
            timeout: (millis > 0).then(|| Duration::from_millis(millis)),
            slow_start: reader.number(property::SLOW_START, 0.0..=1.0)?.unwrap_or(0.05),
        })
    }
}

impl ResourceSettings {
    pub(super) fn read(reader: &mut Reader) -> Parsed<Self> {
        let local_dirs = reader.properties.get_list(property::LOCAL_DIR);
        if local_dirs.len() > 1 {
            reader.warn(property::LOCAL_DIR, "names several folders; only the first is used");
        }
        Ok(Self {
            memory_bytes: reader.size(property::MEMORY, 1)?,
            store_fraction: reader.number(property::STORE_PERCENT, 0.0..=1.0)?,
            slots: reader.number(property::SLOTS, 1..=MAX_SLOTS)?,
            local_dir: local_dirs.first().map(PathBuf::from),
        })
    }
}
