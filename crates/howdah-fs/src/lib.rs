//! The file systems that Howdah reads and writes. Nothing here knows of records.

mod attributes;
mod file_system;
mod file_systems;
mod glob;
mod local;
mod location;
mod naming;

pub use attributes::{Attributes, Change};
pub use file_system::{FileKind, FileReader, FileSystem, FileWriter, Status, Version};
pub use file_systems::FileSystems;
pub use glob::{escape_pattern, is_pattern};
pub use local::sync_path;
pub use location::Location;
