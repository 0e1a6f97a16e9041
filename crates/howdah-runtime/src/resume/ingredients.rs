//! What goes into a job's maps besides their splits, and what else goes into its reduces.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use blake3::Hasher;
use howdah_job::{Settings, property as p, words_within};
use howdah_sort::RUN_FORMAT_VERSION;
use howdah_task::JobContext;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::Code;
use crate::log;

/// Properties that cannot change a task's result, or whose effect is seen in its split or files.
const NEUTRAL: &[&str] = &[
    p::JOB_NAME,
    p::MAPS,
    p::INPUT_PATHS,
    p::INPUT_RECURSIVE,
    p::MIN_SPLIT,
    p::MAX_SPLIT,
    p::OUTPUT_DIR,
    p::OUTPUT_OVERWRITE,
    p::OUTPUT_SYNC,
    p::SUCCESS_MARKER,
    p::SORT_MB,
    p::SORT_FACTOR,
    p::SPILL_PERCENT,
    p::REDUCE_MEMORY,
    p::STORE_PERCENT,
    p::MAP_ATTEMPTS,
    p::REDUCE_ATTEMPTS,
    p::MAP_FAILURES,
    p::REDUCE_FAILURES,
    p::TIMEOUT,
    p::SLOW_START,
    p::PRIORITY,
    p::TRACKER_FAILURES,
    p::SPECULATE_MAPS,
    p::SPECULATE_REDUCES,
    p::SKIP_SWITCH,
    p::SKIP_RECORDS,
    p::PROGRESS,
    p::CLUSTER,
    p::MEMORY,
    p::SLOTS,
    p::LOCAL_DIR,
    p::CACHE_FILES,
    p::CACHE_ARCHIVES,
];
/// The same, by how their names start.
const NEUTRAL_FAMILIES: &[&str] = &[p::RESUME, "fs.", "dfs.", "ipc.", "yarn."];
/// Properties that no map with reducers behind it obeys.
const FOR_REDUCES: &[&str] = &[
    p::REDUCE_COMMAND,
    p::REDUCER_CLASS,
    p::REDUCE_OUTPUT,
    p::REDUCE_OUTPUT_SEPARATOR,
    p::REDUCE_KEY_FIELDS,
    p::REDUCE_ENV,
    p::OUTPUT_FORMAT,
    p::OUTPUT_SEPARATOR,
    p::OUTPUT_COMPRESS,
    p::OUTPUT_CODEC,
    p::OUTPUT_COMPRESSION_TYPE,
    p::SEQUENCE_BLOCK_SIZE,
    p::TRAILING_SEPARATOR,
    p::OUTPUT_LAZY,
];
const MAP_COMMANDS: [&str; 3] = [p::MAP_COMMAND, p::COMBINE_COMMAND, p::PARTITION_COMMAND];
/// A larger file is not searched for the names of others.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const OUTSIDE: &str = "the file /";

/// The hash of each thing, under words that name it to the user.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ingredients {
    pub map: BTreeMap<String, Key>,
    pub reduce: BTreeMap<String, Key>,
}

/// The files outside a job that its code is made of. They are looked at before any task runs.
#[derive(Clone)]
pub(crate) struct Programs(Ingredients);

impl Programs {
    pub fn survey(settings: &Settings, code: &Code) -> Self {
        let stamp = |path: &Path| {
            let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
            let age = file.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok();
            Some(Key::of(&(file.len(), age)))
        };
        let named_by = |commands: &[&str]| {
            let files = commands.iter().flat_map(|command| outside_files(settings, command));
            files
                .filter_map(|file| Some((format!("the file {}", file.display()), stamp(&file)?)))
                .collect()
        };
        let mut found =
            Ingredients { map: named_by(&MAP_COMMANDS), reduce: named_by(&[p::REDUCE_COMMAND]) };
        let release = (env!("CARGO_PKG_VERSION"), RUN_FORMAT_VERSION);
        found.map.insert("the version of Howdah".into(), Key::of(&release));
        if *code != Code::Streaming {
            let program = (code, stamp(Path::new("/proc/self/exe")));
            found.map.insert("the job's program".into(), Key::of(&program));
        }
        Self(found)
    }
}

impl Ingredients {
    pub fn gather(programs: Programs, job: &JobContext, earlier: Option<&Self>) -> Result<Self> {
        let (Programs(mut all), settings) = (programs, &job.settings);
        for (name, value) in settings.properties.iter() {
            if !NEUTRAL.contains(&name) && !NEUTRAL_FAMILIES.iter().any(|it| name.starts_with(it)) {
                let is_late = settings.reduces > 0 && FOR_REDUCES.contains(&name);
                all.side(is_late).insert(format!("the setting {name}"), Key::of(&value));
            }
        }
        // `aggregate` is named as the reducer, and is the combiner too.
        all.map.insert("the combiner".into(), Key::of(&settings.streaming.combiner.is_some()));
        for file in &job.side_files {
            all.map.insert(format!("the side file {}", file.name), Key(blake3::hash(&file.bytes)));
        }
        let late = only_for_reducer(job);
        for (name, copy) in job.localized.copies() {
            let mut hasher = Hasher::new();
            hash_tree(&copy, &mut hasher)
                .with_context(|| format!("cannot read {}", copy.display()))?;
            let label = format!("the file {}", name.display());
            all.side(late.contains(&name)).insert(label, Key(hasher.finalize()));
        }
        if let Some(earlier) = earlier
            && settings_of(&all.map).eq(settings_of(&earlier.map))
        {
            let is_written = |name: &String, _: &mut Key| {
                name.starts_with(OUTSIDE) && !earlier.map.contains_key(name) && !is_program(name)
            };
            for (name, _) in all.map.extract_if(.., is_written) {
                log::warn(format_args!(
                    "{name} was not there when the job first ran, so it is taken for one that the \
                     maps write; if they read it and it has changed, leave out --resume"
                ));
            }
        }
        Ok(all)
    }

    fn side(&mut self, is_late: bool) -> &mut BTreeMap<String, Key> {
        if is_late { &mut self.reduce } else { &mut self.map }
    }
}

fn settings_of(all: &BTreeMap<String, Key>) -> impl Iterator<Item = (&String, &Key)> {
    all.iter().filter(|(name, _)| name.starts_with("the setting "))
}

/// As when another `python3` has come first on the `PATH`.
fn is_program(label: &str) -> bool {
    rustix::fs::access(&label[OUTSIDE.len() - 1..], rustix::fs::Access::EXEC_OK).is_ok()
}

/// The command's program if it is on the `PATH`, and what the command names by a full path.
fn outside_files(settings: &Settings, command: &str) -> Vec<PathBuf> {
    let words = settings.properties.get_list(command);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let installed = words.first().and_then(|program| {
        std::env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file())
    });
    let named = words.iter().flat_map(|word| words_within(word)).map(PathBuf::from);
    named.chain(installed).filter(|file| file.is_absolute() && !file.starts_with("/proc")).collect()
}

/// The shipped files that the reducer's command names, and that nothing else seems to use.
fn only_for_reducer(job: &JobContext) -> Vec<&Path> {
    let is_named = |name: &Path, command: &str| {
        let words = job.settings.properties.get_list(command);
        let mut names = words.iter().flat_map(|word| words_within(word));
        names.any(|word| Path::new(word.trim_start_matches("./")).starts_with(name))
    };
    let mut late: Vec<_> = job.localized.copies().map(|(name, _)| name).collect();
    // A module is named without its extension, as in `python3 -m job.map`.
    let for_maps = MAP_COMMANDS.into_iter().chain([p::COMMAND_ENV]);
    let for_maps: Vec<_> = for_maps.flat_map(|it| job.settings.properties.get_list(it)).collect();
    let is_module = |name: &Path| {
        let stem = name.file_stem().unwrap_or_default().to_string_lossy();
        let mut words = for_maps.iter().flat_map(|word| word.split([' ', '=', ':']));
        // `job.sh` beside `job.py` is another file, and no module.
        words.any(|word| {
            word.split('.').next() == Some(&stem)
                && !job.localized.copies().any(|(other, _)| other != name && other == word)
        })
    };
    late.retain(|name| {
        is_named(name, p::REDUCE_COMMAND)
            && !MAP_COMMANDS.iter().any(|it| is_named(name, it))
            && !is_module(name)
    });
    let copies_of = |is_wanted: &dyn Fn(&Path) -> bool| -> Vec<PathBuf> {
        job.localized.copies().filter(|(name, _)| is_wanted(name)).map(|(_, it)| it).collect()
    };
    let mut early = copies_of(&|name| !late.contains(&name));
    while let Some(copy) = early.pop().filter(|_| !late.is_empty()) {
        if !copy.is_symlink() {
            early.extend(fs::read_dir(&copy).into_iter().flatten().flatten().map(|it| it.path()));
        }
        let mut script = Vec::new();
        // What cannot be read names nothing.
        let _ =
            File::open(copy).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut script));
        let script = String::from_utf8_lossy(&script);
        let used: Vec<_> = late.extract_if(.., |name| uses(&script, name)).collect();
        early.extend(copies_of(&|name| used.contains(&name)));
    }
    late
}

/// Whether a script names a file or imports it, outside its comment lines.
fn uses(script: &str, file: &Path) -> bool {
    let [name, stem] =
        [file.file_name(), file.file_stem()].map(|it| it.unwrap_or_default().to_string_lossy());
    script.lines().map(str::trim_start).filter(|line| !line.starts_with('#')).any(|line| {
        let has_word = |wanted: &str| {
            line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == wanted)
        };
        line.contains(&*name)
            || has_word(&stem) && ["import", "require", "use"].into_iter().any(has_word)
    })
}

fn hash_tree(path: &Path, hasher: &mut Hasher) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if found.is_symlink() {
        hasher.update(fs::read_link(path)?.as_os_str().as_bytes());
    } else if found.is_dir() {
        let mut names: Vec<_> =
            fs::read_dir(path)?.map(|it| Ok(it?.file_name())).collect::<io::Result<_>>()?;
        names.sort();
        // Python adds these as it runs.
        for name in names.iter().filter(|name| *name != "__pycache__") {
            hash_tree(&path.join(name), hasher.update(name.as_bytes()).update(b"\0"))?;
        }
    } else {
        hasher.update(&found.len().to_le_bytes()).update_reader(File::open(path)?)?;
    }
    hasher.update(b"\0");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_uses_what_it_imports_or_opens_but_not_what_it_talks_of() {
        let uses = |script| uses(script, Path::new("reducer.py"));
        assert!(uses("import sys, reducer") && uses("  from reducer import f"));
        assert!(uses("exec(open('reducer.py').read())"));
        assert!(!uses("# feeds reducer.py\nprint('for the reducer')\nimport reducers"));
    }
}
