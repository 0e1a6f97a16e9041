//! Publishes a job's output once, however often that is begun.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use howdah_fs::{FileSystem, Location, Status};

use super::gathered::Gathered;
use super::{Committer, GATHERED};
use crate::SideFile;

const SUCCESS_MARKER: &str = "_SUCCESS";
/// A mark that the gathered folder is whole, with that folder's inode number. Overwriting trades
/// two folders, and afterwards only the number tells which is the new one.
const SEALED: &str = "sealed-";

impl Committer {
    pub(super) fn publish_on(
        &self,
        file_system: &dyn FileSystem,
        side_files: &[SideFile],
    ) -> Result<()> {
        let root = self.staging.join(GATHERED);
        let gone = || format!("cannot publish {}: its files are gone", self.output);
        let seal = self.read_mark(file_system, SEALED).with_context(gone)?;
        let is_published = match (file_system.status(&root)?, seal) {
            (None, None) => bail!(gone()),
            (None, Some(_)) => true,
            (Some(found), None) => {
                self.gather(file_system, side_files)?;
                self.seal(file_system, &found)?;
                false
            }
            (Some(found), Some(seal)) if self.overwrite => {
                self.has_traded(file_system, &found, seal)?
            }
            (Some(_), Some(_)) => {
                // Some mounts need the name claimed with an empty folder, which a crash leaves.
                let _ = file_system.remove_empty(&self.output);
                false
            }
        };
        match (is_published, self.overwrite) {
            (true, _) => {}
            (false, true) => file_system.replace(&root, &self.output)?,
            (false, false) => file_system.publish(&root, &self.output)?,
        }
        if self.sync {
            self.sync_parents(file_system);
        }
        Ok(())
    }

    fn gather(&self, file_system: &dyn FileSystem, side_files: &[SideFile]) -> Result<()> {
        let mut gathered = Gathered::resume(file_system, self.staging.join(GATHERED), self.sync)?;
        let is_task = |entry: &Location| entry.name().as_bytes().starts_with(b"task_");
        for Status { location, .. } in file_system.list(&self.staging, &is_task)? {
            gathered.take_all(&location, Path::new(""), &location.name().to_string_lossy())?;
        }
        let own = self.staging.join("job");
        if file_system.status(&own)?.is_none() {
            let draft = self.staging.join("job-draft");
            self.write_own_files(file_system, &draft, side_files)?;
            file_system.rename(&draft, &own)?;
        }
        gathered.take_all(&own, Path::new(""), "the job")?;
        gathered.sync_folders()
    }

    /// Writes the files that no task wrote.
    fn write_own_files(
        &self,
        file_system: &dyn FileSystem,
        folder: &Location,
        side_files: &[SideFile],
    ) -> Result<()> {
        file_system.remove(folder)?;
        file_system.mkdir(folder)?;
        let published = side_files.iter().filter(|file| file.published);
        let marker = self.success_marker.then_some((SUCCESS_MARKER, &[][..]));
        for (name, bytes) in published.map(|file| (&*file.name, &*file.bytes)).chain(marker) {
            let location = folder.join(name);
            ensure!(location.name() == name, "a published side file cannot be called {name:?}");
            let mut file = file_system.create(&location, self.sync && !bytes.is_empty())?;
            file.write_all(bytes).with_context(|| format!("cannot write {location}"))?;
            file.finish()?;
        }
        Ok(())
    }

    fn seal(&self, file_system: &dyn FileSystem, gathered: &Status) -> Result<()> {
        // So an empty folder that a repeat finds in the output's place was not there before.
        self.check_output()?;
        let inode = inode(gathered).unwrap_or(0);
        file_system.mkdir(&self.staging.join(format!("{SEALED}{inode}")))?;
        if self.sync && self.overwrite {
            file_system.sync(&self.staging)?;
        }
        Ok(())
    }

    /// Whether `gathered` is by now the old output.
    fn has_traded(
        &self,
        file_system: &dyn FileSystem,
        gathered: &Status,
        seal: u64,
    ) -> Result<bool> {
        if inode(gathered) == Some(seal) {
            return Ok(false);
        }
        ensure!(
            file_system.status(&self.output)?.as_ref().and_then(inode) == Some(seal),
            "a crash came while {} was being replaced, and its file system does not tell whether \
             it now holds the old output or the new",
            self.output
        );
        Ok(true)
    }
}

/// The device's number is left out, since it may change when a mount is made again.
fn inode(status: &Status) -> Option<u64> {
    status.identity.map(|(_, inode)| inode)
}
