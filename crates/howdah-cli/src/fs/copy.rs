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
            let mut is_whole = true;
            for entry in marker_last(source)? {
                let target = target.child(entry.path.location.name());
                ensure!(is_whole || !is_marker(&entry), "{target}: Left out, as a copy failed");
                let copied =
                    refuse_special(&entry).and_then(|()| self.copy(shell, &entry, &target));
                is_whole &= shell.survive(copied)?.is_some();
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
        self.stage(target, |staged| self.create(staged, fill))
    }

    /// Has `build` work under a hidden name beside `target`, then renames the result. An object
    /// appears whole by itself, and renaming it would copy it.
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
        if target.is_object() {
            return build(&target);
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

    fn create(
        self,
        place: &Place<'_>,
        fill: impl FnOnce(&mut Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        let Place { fs, location, .. } = place;
        // Unlike a new file, an upload takes the place of what is there.
        let Some(uploads) = fs.uploads().filter(|_| self.overwrite) else {
            return Sink::fill(place, fs.create(location, self.moving || self.overwrite)?, fill);
        };
        let mut writer = uploads.writer(uploads.begin(location)?);
        fill(&mut Sink { name: place.to_string(), writer: &mut writer })?;
        let upload = writer.finish()?;
        uploads.complete(&upload).inspect_err(|_| _ = uploads.abort(&upload))
    }

    fn build(self, source: &Item<'_>, staged: &Place<'_>) -> Result<()> {
        if source.is_folder() {
            // A link in the tree may lead to where the copy is growing.
            refuse_overlap(source, staged, None)?;
            staged.fs.mkdir(&staged.location)?;
            for entry in marker_last(source)? {
                refuse_special(&entry)?;
                self.build(&entry, &staged.child(entry.path.location.name()))?;
            }
            if self.moving {
                staged.fs.sync(&staged.location)?;
            }
        } else {
            self.create(staged, |sink| sink.add_file(source).map(drop))?;
        }
        self.keep_attributes(source, staged)
    }

    fn keep_attributes(self, source: &Item<'_>, copy: &Place<'_>) -> Result<()> {
        if !self.preserve || copy.is_object() {
            return Ok(());
        }
        let change = |change: Change<'_>| copy.fs.change(&copy.location, change);
        change(Change::Modified(source.status.version.modified_nanos))?;
        if source.path.is_object() {
            return Ok(());
        }
        let attributes = source.path.fs.attributes(&source.path.location)?;
        change(Change::Accessed(attributes.accessed_nanos))?;
        // As with `cp -p`, a user who may not give files away keeps them.
        _ = change(Change::Group(&attributes.group));
        _ = change(Change::Owner(&attributes.owner));
        change(Change::Permissions(attributes.permissions))
    }
}

/// A folder's entries, in an order in which a copy that breaks off does not look whole.
fn marker_last<'a>(folder: &Item<'a>) -> Result<Vec<Item<'a>>> {
    let mut entries = folder.all_entries()?;
    entries.sort_by_key(is_marker);
    Ok(entries)
}

fn is_marker(item: &Item<'_>) -> bool {
    item.path.location.name() == "_SUCCESS"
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
