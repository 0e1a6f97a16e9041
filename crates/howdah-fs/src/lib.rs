//! The file systems that Howdah reads and writes. Nothing here knows of records.

mod attributes;
mod file_system;
mod glob;
mod local;
mod location;

pub use attributes::{Attributes, Change};
pub use file_system::{FileKind, FileReader, FileSystem, FileSystems, FileWriter, Status, Version};
pub use glob::is_pattern;
pub use local::sync_path;
pub use location::Location;
