//! `fs.defaultFS`, which says where a path without a scheme is.

use crate::standing::refusal;
use crate::{Properties, UsageError, property};

/// Refuses a path without a scheme if `fs.defaultFS` puts such paths on another machine.
pub fn check_default_fs(properties: &Properties, path: &str) -> Result<(), UsageError> {
    let Some(default) = properties.get(property::DEFAULT_FS) else { return Ok(()) };
    let is_local = default.trim() == "local" || default.trim().starts_with("file:/");
    let has_scheme = path.split_once('/').is_some_and(|(first, _)| first.ends_with(':'));
    if is_local || has_scheme {
        return Ok(());
    }
    let why = "only local files are supported; write each path as file:///PATH, or add -fs local";
    Err(refusal(properties, property::DEFAULT_FS, &default, why))
}

/// Checks the paths that the settings hold. Settings that hold none serve some other work, whose
/// paths may lack a scheme.
pub(super) fn check_job(properties: &Properties) -> Result<(), UsageError> {
    let mut paths = properties.get_list(property::INPUT_PATHS);
    paths.extend(properties.get(property::OUTPUT_DIR).map(String::from));
    if paths.is_empty() {
        return check_default_fs(properties, ".");
    }
    paths.iter().try_for_each(|path| check_default_fs(properties, path))
}
