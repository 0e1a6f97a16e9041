//! Finds a job's input files and cuts them into splits.

use anyhow::{Result, bail, ensure};
use howdah_fs::{FileKind, FileSystems, Location, Status, is_pattern};
use howdah_job::{InputSettings, Settings, UsageError, property};

use crate::{FileRange, Split, codec};

/// The last split of a file may be this much larger than the others.
const SLOP: f64 = 1.1;
/// More splits than this come from a mistake in the split size.
const MAX_SPLITS: u64 = 10_000_000;
pub(crate) const HDFS_BLOCK_BYTES: u64 = 128 << 20;
/// Blocks grow only as far as leaves work for this many cores.
const MIN_FOLDING_SPLITS: u64 = 8;
const MAX_PROBLEMS_SHOWN: usize = 20;

/// How the size of a split follows from the settings. Hadoop's two APIs differ in this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitRule {
    /// For Streaming: a block, or less so as to reach the wanted number of maps.
    OldApi,
    /// For Rust jobs: a block, or the greatest split size if that is less.
    NewApi,
    /// For Rust jobs that fold, whose maps sort each distinct key once however much they read. As
    /// [`Self::NewApi`], but unless a size is set, a large input has blocks of up to HDFS's size.
    Folding,
}

/// Lists the job's input files and cuts those that are `splittable` and not compressed.
///
/// Paths keep their order, and the files of each are sorted by name.
pub fn file_splits(
    settings: &Settings,
    file_systems: &FileSystems,
    rule: SplitRule,
    splittable: bool,
) -> Result<Vec<Split>> {
    let is_plain = |file: &Location| codec::for_file(file).is_none();
    cut_files(settings, file_systems, rule, |file| Ok(splittable && is_plain(file)))
}

/// As [`file_splits`], for a format that compresses inside its files: their names do not matter.
pub fn stored_splits(
    settings: &Settings,
    file_systems: &FileSystems,
    rule: SplitRule,
) -> Result<Vec<Split>> {
    cut_files(settings, file_systems, rule, |_| Ok(true))
}

/// Lists the job's input files and cuts those that `is_splittable` accepts.
pub(crate) fn cut_files(
    settings: &Settings,
    file_systems: &FileSystems,
    rule: SplitRule,
    is_splittable: impl Fn(&Location) -> Result<bool>,
) -> Result<Vec<Split>> {
    let input = &settings.input;
    let files = list_input(input, file_systems)?;
    let total_bytes: u64 = files.iter().map(|file| file.version.len).sum();
    let most_bytes = match rule {
        SplitRule::OldApi => total_bytes / input.map_hint,
        SplitRule::NewApi | SplitRule::Folding => input.max_split_bytes,
    };
    let least_block_bytes = match (rule, settings.properties.get(property::BLOCK_SIZE)) {
        (SplitRule::Folding, None) => HDFS_BLOCK_BYTES.min(total_bytes / MIN_FOLDING_SPLITS),
        _ => 0,
    };
    let mut splits = Vec::new();
    for status in &files {
        let (file, version) = (&status.location, status.version);
        let splittable = is_splittable(file)?;
        let size =
            most_bytes.min(status.block_bytes.max(least_block_bytes)).max(input.min_split_bytes);
        let size = if splittable { size } else { u64::MAX };
        check_split_count(splits.len() as u64 + version.len / size, property::MIN_SPLIT)?;
        let mut start = 0;
        loop {
            let rest = version.len - start;
            let len = if rest as f64 / size as f64 > SLOP { size } else { rest };
            let range = FileRange { file: file.clone(), version, start, len, splittable };
            splits.push(Split::of_files(vec![range]));
            start += len;
            if start == version.len {
                break;
            }
        }
    }
    Ok(splits)
}

/// Refuses a count that comes from a mistake in the property `to_raise`.
pub(crate) fn check_split_count(count: u64, to_raise: &str) -> Result<()> {
    ensure!(
        count < MAX_SPLITS,
        UsageError(format!("the input makes more than {MAX_SPLITS} splits; raise {to_raise}"))
    );
    Ok(())
}

/// The job's input files, in order. The error names every path that cannot be read.
pub(crate) fn list_input(input: &InputSettings, file_systems: &FileSystems) -> Result<Vec<Status>> {
    ensure!(!input.paths.is_empty(), UsageError("the job has no input path".into()));
    let mut listing = Listing {
        file_systems,
        input,
        open_folders: Vec::new(),
        files: Vec::new(),
        problems: Vec::new(),
    };
    for path in &input.paths {
        match listing.add_path(path) {
            Err(error) if error.is::<UsageError>() => return Err(error),
            added => listing.note(added),
        }
    }
    let Listing { files, mut problems, .. } = listing;
    if problems.len() > MAX_PROBLEMS_SHOWN {
        let more = problems.drain(MAX_PROBLEMS_SHOWN..).count();
        problems.push(format!("and {more} more"));
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(files)
}

struct Listing<'a> {
    file_systems: &'a FileSystems,
    input: &'a InputSettings,
    /// The identities of the folders that are being listed, the outermost first.
    open_folders: Vec<Option<(u64, u64)>>,
    files: Vec<Status>,
    problems: Vec<String>,
}

impl Listing<'_> {
    fn add_path(&mut self, path: &str) -> Result<()> {
        let mut matches = self.file_systems.glob(path)?;
        let found_any = !matches.is_empty();
        matches.retain(|status| !status.location.is_hidden());
        if matches.is_empty() {
            let uri = self.file_systems.locate(path)?.uri();
            let uri = uri.display();
            if found_any {
                bail!("Input path {uri} is hidden: names that start with _ or . are never read");
            } else if is_pattern(path) {
                bail!("Input Pattern {uri} matches 0 files");
            }
            bail!("Input path does not exist: {uri}");
        }
        self.add_all(matches);
        Ok(())
    }

    fn add_all(&mut self, entries: Vec<Status>) {
        for entry in entries {
            let added = self.add(entry);
            self.note(added);
        }
    }

    fn add(&mut self, entry: Status) -> Result<()> {
        let location = &entry.location;
        match entry.kind {
            FileKind::File => self.files.push(entry),
            FileKind::Other(what) => {
                bail!("Input path {location} is {what}; only files and folders can be read")
            }
            FileKind::Folder if !self.input.recursive && !self.open_folders.is_empty() => ensure!(
                self.input.ignore_subfolders,
                "Not a file: {}; to read folders inside the input, add -D {}=true; \
                 to pass them over, add -D {}=true",
                location.uri().display(),
                property::INPUT_RECURSIVE,
                property::IGNORE_SUBFOLDERS
            ),
            FileKind::Folder => {
                ensure!(
                    entry.identity.is_none() || !self.open_folders.contains(&entry.identity),
                    "Input path {location} is a link to a folder that holds it"
                );
                let file_system = self.file_systems.get(location)?;
                let entries = file_system.list(location, &|entry| !entry.is_hidden())?;
                self.open_folders.push(entry.identity);
                self.add_all(entries);
                self.open_folders.pop();
            }
        }
        Ok(())
    }

    fn note(&mut self, result: Result<()>) {
        self.problems.extend(result.err().map(|error| format!("{error:#}")));
    }
}
