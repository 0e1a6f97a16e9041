//! What `--overwrite` will not replace.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use howdah_format::{Split, SplitSource};
use howdah_fs::{FileSystems, Location};
use howdah_job::{Settings, UsageError};

/// Refuses an output that is not a folder, or whose loss would take more than an old result.
pub(crate) fn check(
    output: &Location,
    settings: &Settings,
    file_systems: &FileSystems,
    splits: &[Split],
) -> Result<()> {
    let refusal = |why: &str| UsageError(format!("--overwrite will not replace {output}: {why}"));
    let Some(path) = output.as_local() else { bail!(refusal("it is not on this machine")) };
    match fs::symlink_metadata(path) {
        Err(_) => return Ok(()),
        Ok(found) if found.is_symlink() => bail!(refusal("it is a link, not a folder")),
        Ok(found) if !found.is_dir() => bail!(refusal("it is not a folder")),
        Ok(_) => {}
    }
    let folder = fs::canonicalize(path)?;
    let own_folders = [("current", std::env::current_dir().ok()), ("home", std::env::home_dir())];
    for (name, path) in own_folders {
        if path.is_some_and(|path| leads_through(&path, &folder)) {
            bail!(refusal(&format!("it is or holds the {name} folder")));
        }
    }
    match inputs(settings, file_systems, splits).iter().find(|path| leads_through(path, &folder)) {
        Some(input) => bail!(refusal(&format!("it is or holds the input {}", input.display()))),
        None => Ok(()),
    }
}

/// What the settings name, and each file that was found there.
fn inputs(settings: &Settings, file_systems: &FileSystems, splits: &[Split]) -> Vec<PathBuf> {
    let shipped = settings.cache.entries().map(|entry| &entry.source);
    // A job's own input format may take its paths for something other than files.
    let named = settings.input.paths.iter().chain(shipped).flat_map(|path| file_systems.glob(path));
    let mut locations: Vec<Location> = named.flatten().map(|status| status.location).collect();
    for split in splits {
        if let SplitSource::Files(ranges) = &split.source {
            let firsts = ranges.iter().filter(|range| range.start == 0);
            locations.extend(firsts.map(|range| range.file.clone()));
        }
    }
    locations.iter().filter_map(Location::as_local).map(Path::to_owned).collect()
}

/// Whether `path`, or a folder on the way to it, is really in `folder`, whatever links lie between.
fn leads_through(path: &Path, folder: &Path) -> bool {
    path.ancestors().flat_map(fs::canonicalize).any(|real| real.starts_with(folder))
}
