//! Copies that appear whole or not at all, and never harm their source.

use std::fmt::Display;
use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use howdah_fs::{Change, FileKind, FileWriter, Status};
use jiff::Timestamp;

use super::content::open;
use super::item::{EXISTS, IS_FOLDER, Item, NOT_FOLDER, Place};
use super::shell::{Shell, pour};

/// How to copy.
#[derive(Clone, Copy, Default)]
pub struct Copier {
    /// A file at the target is replaced.
    pub overwrite: bool,
    /// Times, permissions and, where allowed, owners are kept.
    pub preserve: bool,
    /// The source is about to be removed, so the copy must reach the disk first.
    pub moving: bool,
}

impl Copier {
    /// Copies a file or a tree. A tree is merged into a folder that is at `target` already.
    pub fn copy(self, shell: &Shell, source: &Item<'_>, target: &Place<'_>) -> Result<()> {
        let present = target.status()?;
        refuse_overlap(source, target, present.as_ref())?;
        if let Some(present) = present.filter(|_| source.is_folder()) {
            ensure!(!self.moving, "{target}: {EXISTS}");
            ensure!(present.kind == FileKind::Folder, "{target}: {NOT_FOLDER}");
            let holds_source = target.fs.resolve(&target.location)?;
            let holds_source = holds_source.holds(&source.path.fs.resolve(&source.path.location)?);
            ensure!(!holds_source, "{} to {target}: is a parent of the source", source.path);
            for entry in source.all_entries()? {
                let target = target.child(entry.path.location.name());
                let copied =
                    refuse_special(&entry).and_then(|()| self.copy(shell, &entry, &target));
                shell.survive(copied)?;
            }
            return self.keep_attributes(source, target);
        }
        self.stage(target, |staged| self.build(source, staged))
    }

    /// Makes a file at `target` of what `fill` writes.
    pub fn write(
        self,
        target: &Place<'_>,
        fill: impl FnOnce(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        self.stage(target, |staged| Sink::fill(staged, self.create(staged)?, fill))
    }

    /// Has `build` work under a hidden name beside `target`, then renames the result.
    fn stage(self, target: &Place<'_>, build: impl FnOnce(&Place<'_>) -> Result<()>) -> Result<()> {
        let (fs, present) = (target.fs, target.status()?);
        let mut target = target.clone();
        if let Some(present) = &present {
            match present.kind {
                _ if !self.overwrite => bail!("{target}: {EXISTS}"),
                FileKind::Folder => bail!("{target}: {IS_FOLDER}"),
                FileKind::Other(what) => bail!("{target}: Is {what}, which cannot be replaced"),
                FileKind::File => target.location = fs.resolve(&target.location)?,
            }
        }
        let folder = target.real_parent()?;
        let name = format!("._COPYING_{}-{}", std::process::id(), Timestamp::now().as_nanosecond());
        let staged = Place { location: folder.join(name), ..target.clone() };
        build(&staged)
            .and_then(|()| match present {
                Some(_) => fs.rename(&staged.location, &target.location),
                None => fs.publish(&staged.location, &target.location),
            })
            .inspect_err(|_| _ = fs.remove(&staged.location))?;
        if self.moving { fs.sync(&folder) } else { Ok(()) }
    }

    fn create(self, place: &Place<'_>) -> Result<Box<dyn FileWriter>> {
        place.fs.create(&place.location, self.moving || self.overwrite)
    }

    fn build(self, source: &Item<'_>, staged: &Place<'_>) -> Result<()> {
        if source.is_folder() {
            // A link in the tree may lead to where the copy is growing.
            refuse_overlap(source, staged, None)?;
            staged.fs.mkdir(&staged.location)?;
            for entry in source.all_entries()? {
                refuse_special(&entry)?;
                self.build(&entry, &staged.child(entry.path.location.name()))?;
            }
            if self.moving {
                staged.fs.sync(&staged.location)?;
            }
        } else {
            Sink::fill(staged, self.create(staged)?, |sink| sink.add_file(source).map(drop))?;
        }
        self.keep_attributes(source, staged)
    }

    fn keep_attributes(self, source: &Item<'_>, copy: &Place<'_>) -> Result<()> {
        if !self.preserve {
            return Ok(());
        }
        let attributes = source.path.fs.attributes(&source.path.location)?;
        let change = |change| copy.fs.change(&copy.location, change);
        // As with `cp -p`, a user who may not give files away keeps them.
        _ = change(Change::Group(&attributes.group));
        _ = change(Change::Owner(&attributes.owner));
        change(Change::Modified(source.status.version.modified_nanos))?;
        change(Change::Accessed(attributes.accessed_nanos))?;
        change(Change::Permissions(attributes.permissions))
    }
}

/// Refuses a target that is the source or lies within it, under whatever name.
pub fn refuse_overlap(
    source: &Item<'_>,
    target: &Place<'_>,
    present: Option<&Status>,
) -> Result<()> {
    let from = &source.path;
    ensure!(!present.is_some_and(|it| source.is(it)), "{from} to {target}: are identical");
    if source.is_folder() {
        let real = match present {
            Some(_) => target.fs.resolve(&target.location)?,
            None => target.real_parent()?,
        };
        let inside = from.fs.resolve(&from.location)?.holds(&real);
        ensure!(!inside, "{from} to {target}: is a subdirectory of itself");
    }
    Ok(())
}

/// Refuses a pipe or a device met in a folder, which might never end.
pub fn refuse_special(item: &Item<'_>) -> Result<()> {
    match item.status.kind {
        FileKind::Other(what) => bail!("{}: Is {what}", item.path),
        _ => Ok(()),
    }
}

/// A file that is being written, and whose errors name it.
pub struct Sink<'a> {
    name: String,
    writer: &'a mut dyn Write,
}

impl Sink<'_> {
    /// Has `fill` write to `writer`, then completes the file.
    pub fn fill(
        place: &Place<'_>,
        mut writer: Box<dyn FileWriter>,
        fill: impl FnOnce(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        fill(&mut Sink { name: place.to_string(), writer: &mut writer })?;
        writer.finish()
    }

    /// Adds bytes.
    pub fn add(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).with_context(|| format!("{}: cannot write", self.name))
    }

    /// Adds all of a stream, and returns its length.
    pub fn add_stream(&mut self, source: impl Read, name: impl Display) -> Result<u64> {
        pour(source, name, |bytes| self.add(bytes))
    }

    /// Adds all of a file, and returns its length.
    pub fn add_file(&mut self, source: &Item<'_>) -> Result<u64> {
        self.add_stream(open(source, 0)?, &source.path)
    }
}
