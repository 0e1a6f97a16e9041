//! The file systems that Howdah reads and writes.
