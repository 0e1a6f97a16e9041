//! From operands to files, each with the name that Hadoop would print for it.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use howdah_fs::{FileKind, FileSystem, Location, Status, is_pattern};

use super::shell::Shell;

// Clients match these words.
pub const MISSING: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_FOLDER: &str = "Is a directory";
pub const NOT_FOLDER: &str = "Is not a directory";

/// A place that need not exist. It displays in the quotes of Hadoop's errors.
#[derive(Clone)]
pub struct Place<'a> {
    /// The file system that holds it.
    pub fs: &'a dyn FileSystem,
    /// Its full name.
    pub location: Location,
    /// Its name in the form that the user chose: relative, absolute or a URI.
    pub shown: OsString,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}'", self.shown.display())
    }
}

impl Place<'_> {
    /// What is there now.
    pub fn status(&self) -> Result<Option<Status>> {
        self.fs.status(&self.location)
    }

    /// The place of `name` in this folder.
    pub fn child(&self, name: &OsStr) -> Self {
        let folder = if self.shown == "." { OsStr::new("") } else { &self.shown };
        let shown = PathBuf::from(folder).join(name).into();
        Self { fs: self.fs, location: self.location.join(name), shown }
    }

    /// The folder that holds this place, which must exist, by its name without links.
    pub fn real_parent(&self) -> Result<Location> {
        let Some(parent) = self.location.parent() else { bail!("{self}: Is the root directory") };
        let found = self.fs.status(&parent)?;
        ensure!(found.is_some_and(|it| it.kind == FileKind::Folder), "{self}: {MISSING}");
        self.fs.resolve(&parent)
    }
}

/// A file or folder that was found.
#[derive(Clone)]
pub struct Item<'a> {
    /// Where it is.
    pub path: Place<'a>,
    /// What it is.
    pub status: Status,
    /// The identities of the folders that a walk passed on its way here.
    above: Vec<(u64, u64)>,
}

impl Item<'_> {
    /// Whether it is a folder, or a link to one.
    pub fn is_folder(&self) -> bool {
        self.status.kind == FileKind::Folder
    }

    /// Whether `other` is this very file, under whatever name.
    pub fn is(&self, other: &Status) -> bool {
        let own = &self.status;
        own.location == other.location || own.identity.is_some() && own.identity == other.identity
    }

    /// A folder's entries by name, without Hadoop's checksum files.
    pub fn entries(&self) -> Result<Vec<Self>> {
        self.list(&|entry| !is_checksum(entry))
    }

    /// All of a folder's entries, by name.
    pub fn all_entries(&self) -> Result<Vec<Self>> {
        self.list(&|_| true)
    }

    fn list(&self, keep: &dyn Fn(&Location) -> bool) -> Result<Vec<Self>> {
        let identity = self.status.identity;
        let loops = identity.is_some_and(|it| self.above.contains(&it));
        ensure!(!loops, "{}: Links back to a directory above it", self.path);
        let above: Vec<_> = self.above.iter().copied().chain(identity).collect();
        let entries = self.path.fs.list(&self.path.location, keep)?.into_iter();
        let item = |status: Status| Self {
            path: self.path.child(status.location.name()),
            status,
            above: above.clone(),
        };
        Ok(entries.map(item).collect())
    }
}

/// Hadoop keeps a `.NAME.crc` beside each local file that it writes, and never shows it.
fn is_checksum(location: &Location) -> bool {
    let name = location.name().as_bytes();
    name.starts_with(b".") && name.ends_with(b".crc")
}

impl Shell {
    /// The place that an operand names, with no character taken for a glob.
    pub fn place(&self, operand: &str) -> Result<Place<'_>> {
        let location = Location::parse(operand)?;
        Ok(Place { fs: self.file_systems.get(&location)?, location, shown: operand.into() })
    }

    /// What is at an operand, with no character taken for a glob.
    pub fn literal(&self, operand: &str) -> Result<Item<'_>> {
        let path = self.place(operand)?;
        let Some(status) = path.status()? else { bail!("{path}: {MISSING}") };
        Ok(Item { path, status, above: Vec::new() })
    }

    /// All that an operand matches.
    pub fn matches(&self, operand: &str) -> Result<Vec<Item<'_>>> {
        let mut found = self.file_systems.glob(operand)?;
        // A checksum goes where its file goes.
        if is_pattern(operand) && !matches!(self.verb, "rm" | "rmr" | "mv") {
            found.retain(|status| !is_checksum(&status.location));
        }
        let item = |status: Status| {
            let location = status.location.clone();
            let (fs, shown) = (self.file_systems.get(&location)?, spell_like(operand, &location)?);
            Ok(Item { path: Place { fs, location, shown }, status, above: Vec::new() })
        };
        found.into_iter().map(item).collect()
    }

    /// All that an operand matches, which must be something.
    pub fn existing(&self, operand: &str) -> Result<Vec<Item<'_>>> {
        let found = self.matches(operand)?;
        ensure!(!found.is_empty(), "`{operand}': {MISSING}");
        Ok(found)
    }

    /// The places that an operand matches, or else the one that it spells.
    pub fn places(&self, operand: &str) -> Result<Vec<Place<'_>>> {
        let found: Vec<_> = self.matches(operand)?.into_iter().map(|item| item.path).collect();
        Ok(if found.is_empty() { vec![self.place(operand)?] } else { found })
    }
}

/// Spells `location` as a URI, an absolute path or a relative one, whichever `operand` is.
fn spell_like(operand: &str, location: &Location) -> Result<OsString> {
    let Some(path) = location.as_local() else { return Ok(location.uri()) };
    if operand.starts_with("file:/") {
        return Ok([OsStr::new("file://"), path.as_os_str()].into_iter().collect());
    }
    if operand.starts_with('/') {
        return Ok(path.into());
    }
    let current = Location::parse(".")?;
    let shared = current.path().iter().zip(path).take_while(|(a, b)| a == b).count();
    let up = current.path().iter().skip(shared).map(|_| OsStr::new(".."));
    let relative: PathBuf = up.chain(path.iter().skip(shared)).collect();
    Ok(if relative.as_os_str().is_empty() { ".".into() } else { relative.into() })
}
