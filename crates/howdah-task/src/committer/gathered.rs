//! Moves the files of all tasks into one folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use howdah_fs::{FileKind, FileSystem, Location, Status};

/// The output folder while it is put together.
pub(super) struct Gathered<'a> {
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

impl<'a> Gathered<'a> {
    /// Goes on from what `root` holds, which is nothing unless a crash came between.
    pub fn resume(file_system: &'a dyn FileSystem, root: Location, sync: bool) -> Result<Self> {
        let mut gathered = Self { file_system, root, sync, names: BTreeMap::new() };
        let mut places = vec![PathBuf::new()];
        while let Some(place) = places.pop() {
            for entry in file_system.list(&gathered.root.join(&place), &|_| true)? {
                let name = place.join(entry.location.name());
                let is_folder = entry.kind == FileKind::Folder && !entry.is_link;
                gathered.claim(&name, "a task", is_folder)?;
                places.extend(is_folder.then_some(name));
            }
        }
        Ok(gathered)
    }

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
    pub fn take_all(&mut self, folder: &Location, place: &Path, writer: &str) -> Result<()> {
        for Status { location, kind, is_link, version, .. } in
            self.file_system.list(folder, &|_| true)?
        {
            let name = place.join(location.name());
            let target = self.root.join(&name);
            // A link moves as a link: emptying the folder behind it would take the user's files.
            let is_folder = kind == FileKind::Folder && !is_link;
            let is_new = self.claim(&name, writer, is_folder)?;
            if is_folder {
                if is_new {
                    self.file_system.mkdir(&target)?;
                }
                self.take_all(&location, &name, writer)?;
                continue;
            }
            if self.sync && kind == FileKind::File && !is_link && version.len > 0 {
                // Side files come from code that may not have synced them. The folder's sync
                // covers an empty file.
                self.file_system.sync(&location)?;
            }
            self.file_system.rename(&location, &target)?;
        }
        Ok(())
    }

    pub fn sync_folders(&self) -> Result<()> {
        if !self.sync {
            return Ok(());
        }
        for (name, _) in self.names.iter().filter(|(_, claim)| claim.is_folder) {
            self.file_system.sync(&self.root.join(name))?;
        }
        self.file_system.sync(&self.root)
    }
}
