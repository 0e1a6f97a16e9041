//! One map's share of the input.

use howdah_fs::{Location, Version};
use serde::{Deserialize, Serialize};

/// One map's share of the input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// What to read.
    pub source: SplitSource,
    /// The machines that store it, the best first.
    pub hosts: Vec<String>,
}

/// What a [`Split`] covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SplitSource {
    /// Ranges of files, to be read in order.
    Files(Vec<FileRange>),
    /// Something that only a user's format understands.
    Opaque {
        /// The format's own description.
        bytes: Vec<u8>,
        /// The amount of work, in bytes of input.
        len: u64,
    },
}

/// A range of a file. Its ends need not be the ends of records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRange {
    /// The file.
    pub file: Location,
    /// The file as it was when the job was planned.
    pub version: Version,
    /// The first byte.
    pub start: u64,
    /// The number of bytes.
    pub len: u64,
    /// Whether a reader can start anywhere in the file.
    pub splittable: bool,
}

impl Split {
    /// A split that a user's format describes in its own `bytes`, worth `len` bytes of input.
    pub fn opaque(bytes: Vec<u8>, len: u64) -> Self {
        Self { source: SplitSource::Opaque { bytes, len }, hosts: Vec::new() }
    }

    /// The size in bytes.
    pub fn len(&self) -> u64 {
        match &self.source {
            SplitSource::Files(ranges) => ranges.iter().map(|range| range.len).sum(),
            SplitSource::Opaque { len, .. } => *len,
        }
    }

    /// Whether it covers no bytes. It still runs a map.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The range, if the split is one range of one file.
    pub fn file_range(&self) -> Option<&FileRange> {
        match &self.source {
            SplitSource::Files(ranges) if ranges.len() == 1 => ranges.first(),
            _ => None,
        }
    }

    /// At most `len` bytes from `offset` bytes into the split, as a split of their own, for
    /// sampling. `None` if the split can be read only from its start.
    pub fn window(&self, offset: u64, len: u64) -> Option<Self> {
        let range = self.file_range().filter(|range| range.splittable)?;
        let offset = offset.min(range.len);
        let (start, len) = (range.start + offset, len.min(range.len - offset));
        let source = SplitSource::Files(vec![FileRange { start, len, ..range.clone() }]);
        Some(Self { source, hosts: self.hosts.clone() })
    }
}
