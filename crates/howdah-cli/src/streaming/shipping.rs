//! Lets commands name files as they would at the user's prompt.

use std::fs;
use std::path::Path;

use howdah_job::{CacheEntry, CacheSettings, Properties, UsageError, property, words_within};

/// Points each command's program at its shipped copy, and ships the files in the current folder
/// that the commands name.
pub fn ship_named_files(properties: &mut Properties) -> Result<(), UsageError> {
    let cache = CacheSettings::parse(properties)?;
    for command in property::COMMANDS {
        let mut words = properties.get_list(command);
        let Some((program, arguments)) = words.split_first() else { continue };
        let copy = cache
            .files
            .iter()
            .find(|entry| program.contains('/') && same_file(program, &entry.source));
        // A data file that happens to be called `sort` must not hide the real one.
        let program = (copy.is_none() && !is_installed(program)).then_some(program.as_str());
        for name in program.into_iter().chain(arguments.iter().flat_map(|word| words_within(word)))
        {
            let name = name.trim_start_matches("./");
            let item = format!("{name}#{name}");
            let free = |entry: CacheEntry| {
                entry.link == name && !cache.entries().any(|other| overlap(other, name))
            };
            if CacheEntry::parse(&item).is_ok_and(free) && Path::new(name).is_file() {
                properties.push(property::CACHE_FILES, &item);
            }
        }
        if let Some(copy) = copy {
            words[0] = format!("./{}", copy.link);
            properties.set_list(command, words);
        }
    }
    Ok(())
}

fn overlap(entry: &CacheEntry, name: &str) -> bool {
    Path::new(name).starts_with(&entry.link) || Path::new(&entry.link).starts_with(name)
}

fn same_file(a: &str, b: &str) -> bool {
    matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    !program.contains('/') && folders.any(|folder| folder.join(program).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests run in the crate's folder, so its own files serve as the user's.
    fn ship(files: &[&str], command: &[&str]) -> (Vec<String>, Vec<String>) {
        let mut properties = Properties::new();
        properties.set_list(property::CACHE_FILES, files);
        properties.set_list(property::MAP_COMMAND, command);
        ship_named_files(&mut properties).unwrap();
        let links =
            CacheSettings::parse(&properties).unwrap().files.into_iter().map(|file| file.link);
        (links.collect(), properties.get_list(property::MAP_COMMAND))
    }

    #[test]
    fn files_that_a_script_reads_are_shipped() {
        let script = "cat ./src/main.rs --with=Cargo.toml src ../../LICENSE absent > src/jar.rs";
        assert_eq!(ship(&[], &["sh", "-c", script]).0, ["src/main.rs", "Cargo.toml"]);
    }

    #[test]
    fn what_the_user_ships_comes_first() {
        let files = ["src", "src/jar.rs#Cargo.toml"];
        assert_eq!(ship(&files, &["cat", "src/main.rs", "Cargo.toml"]).0, ["src", "Cargo.toml"]);
    }

    #[test]
    fn a_shipped_program_runs_by_its_original_path() {
        let (links, command) = ship(&["src/main.rs"], &["./src/main.rs", "x"]);
        assert_eq!(links, ["main.rs"]);
        assert_eq!(command, ["./main.rs", "x"]);
    }
}
