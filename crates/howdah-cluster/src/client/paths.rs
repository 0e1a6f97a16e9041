//! Makes a job's properties mean the same on a machine with another current folder.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use howdah_fs::is_pattern;
use howdah_job::{CacheEntry, PartitionerClass, Properties, Settings, UsageError, property};

/// The properties with every path absolute, and without those that only the client needs.
pub(super) fn for_other_machines(settings: &Settings) -> Result<Properties> {
    let current = std::env::current_dir().context("cannot find the current folder");
    absolute(settings, current.as_deref().ok())
}

fn absolute(settings: &Settings, current: Option<&Path>) -> Result<Properties> {
    let from_current = |path: &str, as_pattern: bool| -> Result<String> {
        if is_absolute(path) {
            return Ok(path.to_owned());
        }
        let folder = current.and_then(Path::to_str).with_context(|| {
            UsageError(format!(
                "a cluster cannot be told where {path} is: the current folder is gone or its name \
                 is not UTF-8; give an absolute path"
            ))
        })?;
        let folder = if as_pattern { escape_pattern(folder) } else { folder.to_owned() };
        Ok(format!("{}/{path}", folder.trim_end_matches('/')))
    };
    let shipped = |entry: &CacheEntry| {
        Ok(format!("{}#{}", from_current(&entry.source, is_pattern(&entry.source))?, entry.link))
    };
    let Settings { input, output, cache, shuffle, .. } = settings;
    let mut properties = settings.properties.clone();
    for (name, items) in [
        (property::INPUT_PATHS, input.paths.iter().map(|path| from_current(path, true)).collect()),
        (property::CACHE_FILES, cache.files.iter().map(shipped).collect()),
        (property::CACHE_ARCHIVES, cache.archives.iter().map(shipped).collect::<Result<Vec<_>>>()),
    ] {
        properties.resolve_list(name, items?);
    }
    if let Some(dir) = &output.dir {
        let dir = from_current(dir, false)?;
        properties.resolve(property::OUTPUT_DIR, &*dir);
        ensure!(
            properties.get(property::OUTPUT_DIR).is_some_and(|expanded| expanded == dir),
            UsageError(format!("a cluster would take the ${{..}} in {dir} for a property"))
        );
    }
    // A shipped partition file goes by its name in the working folder.
    if let PartitionerClass::TotalOrder(file) = &shuffle.partitioner
        && !cache
            .entries()
            .any(|entry| Path::new(file.trim_start_matches("./")).starts_with(&entry.link))
    {
        properties.resolve(property::PARTITION_FILE, from_current(file, false)?);
    }
    properties.remove(property::CLUSTER);
    properties.remove(property::LOCAL_DIR);
    Ok(properties)
}

fn is_absolute(path: &str) -> bool {
    let has_origin = path.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'));
    path.starts_with('/') || path.starts_with("file:/") || has_origin
}

fn escape_pattern(text: &str) -> String {
    let escaped = |c| "*?[]{}\\".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::fs;
    use std::os::unix::ffi::OsStrExt;

    use howdah_fs::FileSystems;

    use super::*;

    fn settings() -> Settings {
        let mut properties = Properties::new();
        properties.set_list(property::INPUT_PATHS, ["in*", "/data", "file:///a,b"]);
        properties.set(property::OUTPUT_DIR, "out");
        properties.set(property::CACHE_FILES, "bin/map.py");
        properties.set(property::CLUSTER, "cluster.json");
        Settings::parse(properties).unwrap()
    }

    #[test]
    fn an_odd_current_folder_stands_for_itself() {
        let root = tempfile::tempdir().unwrap();
        let current = root.path().join(r"a,b [1] {x,y}*?\ #%2C ${unset}");
        fs::create_dir_all(current.join("input")).unwrap();
        let sent = Settings::parse(absolute(&settings(), Some(&current)).unwrap()).unwrap();

        let found = FileSystems::new(&sent).glob(&sent.input.paths[0]).unwrap();
        assert_eq!(found[0].location.path(), current.join("input"));
        assert_eq!(sent.input.paths[1..], ["/data", "file:///a,b"]);
        assert_eq!(Path::new(&sent.output.dir.unwrap()), current.join("out"));
        let CacheEntry { source, link } = &sent.cache.files[0];
        assert_eq!((Path::new(source), link.as_str()), (&*current.join("bin/map.py"), "map.py"));
        assert_eq!(sent.cluster, None);
    }

    #[test]
    fn a_folder_that_no_property_can_hold_is_refused() {
        for current in [&b"/caf\xe9"[..], b"/${howdah.cluster}"] {
            let current = Path::new(OsStr::from_bytes(current));
            assert!(absolute(&settings(), Some(current)).unwrap_err().is::<UsageError>());
        }
    }
}
