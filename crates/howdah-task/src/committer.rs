//! Builds a job's output beside its place, and publishes it in one step.
//!
//! ```text
//! .howdah-JOB-CHECKSUM/attempt_…/   an attempt writes here,
//!                      task_…/      renames it to this when it wins,
//!                      gathered/    and the job moves all tasks' files here
//! OUTPUT/                           and renames that to this.
//! ```

use std::collections::BTreeMap;
use std::io::Write;
use std::iter::successors;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use howdah_fs::{FileKind, FileSystem, FileSystems, Location, Status};
use howdah_job::{AttemptId, JobId, Settings, UsageError};

use crate::SideFile;

const SUCCESS_MARKER: &str = "_SUCCESS";

/// Gives a job all of its output or none. Clones share it.
#[derive(Clone)]
pub struct Committer {
    file_systems: FileSystems,
    output: Location,
    staging: Location,
    success_marker: bool,
    sync: bool,
    overwrite: bool,
    /// The folders above the output that setup had to make, the deepest first.
    made_parents: Arc<OnceLock<Vec<Location>>>,
}

impl Committer {
    /// Works out where the job's output goes, without touching it.
    pub fn new(settings: &Settings, file_systems: &FileSystems, job: JobId) -> Result<Self> {
        let missing = || UsageError("the job has no output folder".into());
        let output = Location::parse(settings.output.dir.as_ref().ok_or_else(missing)?)?;
        let parent = output.parent().with_context(|| already_exists(&output))?;
        // Two clients may make up the same id. The output's name itself may be too long to add.
        let checksum = crc32fast::hash(output.name().as_bytes());
        Ok(Self {
            file_systems: file_systems.clone(),
            staging: parent.join(format!(".howdah-{job}-{checksum:08x}")),
            output,
            success_marker: settings.output.success_marker,
            sync: settings.output.sync,
            overwrite: settings.output.overwrite,
            made_parents: Arc::default(),
        })
    }

    /// The output folder.
    pub fn output(&self) -> &Location {
        &self.output
    }

    /// The hidden folder in which the output is built. Its name holds the job id.
    pub fn staging(&self) -> &Location {
        &self.staging
    }

    /// Refuses an output that exists, even an empty folder, unless it is to be overwritten.
    pub fn check_output(&self) -> Result<()> {
        let is_free = self.file_system()?.status(&self.output)?.is_none();
        ensure!(is_free || self.overwrite, already_exists(&self.output));
        Ok(())
    }

    /// Makes the staging folder, and the missing folders above the output.
    pub fn setup_job(&self) -> Result<()> {
        let file_system = self.file_system()?;
        let mut missing = Vec::new();
        for parent in successors(self.output.parent(), Location::parent) {
            match file_system.status(&parent)? {
                None => missing.push(parent),
                Some(found) if found.kind == FileKind::Folder => break,
                Some(_) => bail!("cannot write to {}: {parent} is not a folder", self.output),
            }
        }
        self.made_parents.get_or_init(|| missing);
        let made = file_system.mkdirs(&self.staging);
        made.with_context(|| format!("cannot write to {}", self.output))
    }

    pub(crate) fn make_attempt_dir(&self, attempt: AttemptId) -> Result<Location> {
        let folder = self.attempt_dir(attempt);
        // Making its parents too would let a late attempt bring back an aborted job's staging.
        self.file_system()?.mkdir(&folder)?;
        Ok(folder)
    }

    /// Makes an attempt's files its task's. If an earlier attempt did that, its files stand.
    pub fn commit_task(&self, attempt: AttemptId) -> Result<()> {
        let file_system = self.file_system()?;
        let task_dir = self.staging.join(attempt.task.to_string());
        match file_system.publish(&self.attempt_dir(attempt), &task_dir) {
            Err(_) if file_system.status(&task_dir)?.is_some() => self.abort_task(attempt),
            moved => moved,
        }
    }

    /// Removes an attempt's files.
    pub fn abort_task(&self, attempt: AttemptId) -> Result<()> {
        self.file_system()?.remove(&self.attempt_dir(attempt))
    }

    /// Publishes the committed tasks' files and the published `side_files` as the output folder.
    /// After an error, call [`abort_job`](Self::abort_job).
    pub fn commit_job(&self, side_files: &[SideFile]) -> Result<()> {
        let file_system = self.file_system()?;
        let root = self.staging.join("gathered");
        file_system.mkdir(&root)?;
        let mut gathered = Gathered { file_system, root, sync: self.sync, names: BTreeMap::new() };

        let is_task = |entry: &Location| entry.name().as_bytes().starts_with(b"task_");
        for task in file_system.list(&self.staging, &is_task)? {
            gathered.take_all(
                &task.location,
                Path::new(""),
                &task.location.name().to_string_lossy(),
            )?;
        }
        for file in side_files.iter().filter(|file| file.published) {
            gathered.write(&file.name, &file.bytes)?;
        }
        if self.success_marker {
            gathered.write(SUCCESS_MARKER, b"")?;
        }
        gathered.sync_folders()?;
        if self.overwrite {
            file_system.replace(&gathered.root, &self.output)?;
        } else {
            file_system.publish(&gathered.root, &self.output)?;
        }

        // The output is whole and in its place, so nothing from here on may fail the job.
        if self.sync {
            let changed = self.made_parents.get().map_or(0, Vec::len) + 1;
            for parent in successors(self.output.parent(), Location::parent).take(changed) {
                let _ = file_system.sync(&parent);
            }
        }
        // A replaced output goes with this, so it comes after the new one's name is on disk.
        let _ = file_system.remove(&self.staging);
        Ok(())
    }

    /// Removes all that the job has written, and the folders that setup made.
    pub fn abort_job(&self) -> Result<()> {
        let file_system = self.file_system()?;
        file_system.remove(&self.staging)?;
        for parent in self.made_parents.get().into_iter().flatten() {
            // A folder that someone else has come to use stays.
            let _ = file_system.remove_empty(parent);
        }
        Ok(())
    }

    fn attempt_dir(&self, attempt: AttemptId) -> Location {
        self.staging.join(attempt.to_string())
    }

    fn file_system(&self) -> Result<&dyn FileSystem> {
        self.file_systems.get(&self.output)
    }
}

fn already_exists(output: &Location) -> String {
    let uri = output.uri();
    format!("Output directory {} already exists; name another, or add --overwrite", uri.display())
}

/// The output folder while it is put together.
struct Gathered<'a> {
    file_system: &'a dyn FileSystem,
    root: Location,
    sync: bool,
    names: BTreeMap<PathBuf, Claim>,
}

/// Who first used a name in the output.
struct Claim {
    writer: String,
    is_folder: bool,
}

impl Gathered<'_> {
    /// Takes `name` for `writer` and says whether it is new. Only folders can share a name.
    fn claim(&mut self, name: &Path, writer: &str, is_folder: bool) -> Result<bool> {
        let Some(first) = self.names.get(name) else {
            self.names.insert(name.into(), Claim { writer: writer.into(), is_folder });
            return Ok(true);
        };
        ensure!(
            first.is_folder && is_folder,
            "{} and {writer} both wrote {} to the output; give each task's files names of their \
             own, for example with the number in mapreduce.task.partition",
            first.writer,
            name.display()
        );
        Ok(false)
    }

    /// Moves what `folder` holds to `place` below the root.
    fn take_all(&mut self, folder: &Location, place: &Path, writer: &str) -> Result<()> {
        for Status { location, kind, .. } in self.file_system.list(folder, &|_| true)? {
            let name = place.join(location.name());
            let target = self.root.join(&name);
            // A link moves as a link: emptying the folder behind it would take the user's files.
            let is_link = location.as_local().is_some_and(Path::is_symlink);
            let is_folder = kind == FileKind::Folder && !is_link;
            let is_new = self.claim(&name, writer, is_folder)?;
            if is_folder {
                if is_new {
                    self.file_system.mkdir(&target)?;
                }
                self.take_all(&location, &name, writer)?;
                continue;
            }
            if self.sync && kind == FileKind::File && !is_link {
                // Side files come from code that may not have synced them.
                self.file_system.sync(&location)?;
            }
            self.file_system.rename(&location, &target)?;
        }
        Ok(())
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let location = self.root.join(name);
        ensure!(location.name() == name, "a published side file cannot be called {name:?}");
        self.claim(Path::new(name), "the job", false)?;
        // The folder's sync covers an empty file.
        let mut file = self.file_system.create(&location, self.sync && !bytes.is_empty())?;
        file.write_all(bytes).with_context(|| format!("cannot write {location}"))?;
        file.finish()
    }

    fn sync_folders(&self) -> Result<()> {
        if !self.sync {
            return Ok(());
        }
        for (name, _) in self.names.iter().filter(|(_, claim)| claim.is_folder) {
            self.file_system.sync(&self.root.join(name))?;
        }
        self.file_system.sync(&self.root)
    }
}
