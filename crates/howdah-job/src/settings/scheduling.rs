//! When a job's tasks run, and with what.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    /// The job's place among others on a cluster.
    pub priority: Priority,
    /// Whether a cluster may run a second attempt beside a slow map.
    pub speculate_maps: bool,
    /// Whether a cluster may run a second attempt beside a slow reduce.
    pub speculate_reduces: bool,
    /// The job avoids a tracker on which this many of its attempts have failed; at least 1.
    pub max_tracker_failures: u32,
}

/// A job's claim on a cluster's slots. The highest sorts first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Priority {
    /// `VERY_HIGH`.
    VeryHigh,
    /// `HIGH`.
    High,
    /// `NORMAL`, or `DEFAULT`.
    #[default]
    Normal,
    /// `LOW`.
    Low,
    /// `VERY_LOW`.
    VeryLow,
}

impl Priority {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(match text.to_ascii_uppercase().as_str() {
            "VERY_HIGH" => Self::VeryHigh,
            "HIGH" => Self::High,
            "NORMAL" | "DEFAULT" => Self::Normal,
            "LOW" => Self::Low,
            "VERY_LOW" => Self::VeryLow,
            // YARN's priorities are numbers, where 0 is the default and more is higher.
            number => match number.parse::<i32>().map(i32::signum) {
                Ok(0) => Self::Normal,
                Ok(1) => Self::High,
                Ok(_) => Self::Low,
                Err(_) => return Err("give VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW".to_owned()),
            },
        })
    }
}

/// How much failure one kind of task is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
            priority: reader.parse(property::PRIORITY, Priority::parse)?.unwrap_or_default(),
            speculate_maps: reader.flag(property::SPECULATE_MAPS)?.unwrap_or(true),
            speculate_reduces: reader.flag(property::SPECULATE_REDUCES)?.unwrap_or(true),
            max_tracker_failures: reader
                .number(property::TRACKER_FAILURES, 1..=u32::MAX)?
                .unwrap_or(3),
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
