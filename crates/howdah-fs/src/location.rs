//! The full name of a file or folder, on any file system.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use howdah_job::UsageError;
use serde::{Deserialize, Serialize};

/// An absolute path on some file system. Its names are bytes, and nothing in them is an escape.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// `scheme://authority`, or nothing for this machine.
    origin: Option<String>,
    // Not a `PathBuf`, which serializes only if it is UTF-8.
    path: OsString,
}

impl Location {
    /// Reads a path, `file:/path` or `scheme://authority/path`. Any other `:` is part of a name.
    ///
    /// A relative path starts at the current folder. As in Hadoop, `..` cancels the name before it.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self> {
        let (base, rest) = Self::split_base(text.as_ref())?;
        Ok(base.join(rest))
    }

    /// The folder that `text` starts from, and the rest of the text.
    pub(crate) fn split_base(text: &OsStr) -> Result<(Self, &OsStr)> {
        ensure!(!text.is_empty(), UsageError("a path cannot be empty".into()));
        let bytes = text.as_bytes();
        let root = |origin| Self { origin, path: "/".into() };
        let (base, rest) = match split_origin(bytes) {
            Some(("file://" | "file://localhost", path)) => (root(None), path),
            Some((origin, path)) => (root(Some(origin.to_owned())), path),
            None if bytes.starts_with(b"file:/") => (root(None), &bytes["file:".len()..]),
            None if bytes.starts_with(b"/") => (root(None), bytes),
            None => {
                let current = std::env::current_dir().context("cannot find the current folder")?;
                (root(None).join(current), bytes)
            }
        };
        Ok((base, OsStr::from_bytes(rest)))
    }

    /// The location of `names`, one or several joined by `/`, below this one.
    #[must_use]
    pub fn join(&self, names: impl AsRef<Path>) -> Self {
        let mut path = PathBuf::from(&self.path);
        for component in names.as_ref().components() {
            match component {
                Component::Normal(name) => path.push(name),
                Component::ParentDir => _ = path.pop(),
                Component::Prefix(_) | Component::RootDir | Component::CurDir => {}
            }
        }
        Self { origin: self.origin.clone(), path: path.into() }
    }

    /// The folder that holds this location, unless it is the root.
    pub fn parent(&self) -> Option<Self> {
        Some(Self { origin: self.origin.clone(), path: self.path().parent()?.into() })
    }

    /// The last name. The root's is empty.
    pub fn name(&self) -> &OsStr {
        self.path().file_name().unwrap_or_default()
    }

    /// Whether the last name starts with `_` or `.`, which keeps it out of a job's input.
    pub fn is_hidden(&self) -> bool {
        matches!(self.name().as_bytes().first(), Some(b'_' | b'.'))
    }

    /// The location as Hadoop prints it, such as `file:/data/a b.txt`.
    pub fn uri(&self) -> OsString {
        let mut uri = OsString::from(self.origin.as_deref().unwrap_or("file:"));
        uri.push(&self.path);
        uri
    }

    /// The path, if the location is on this machine.
    pub fn as_local(&self) -> Option<&Path> {
        self.origin.is_none().then(|| self.path())
    }

    /// Whether `other` is this location or lies below it, going by the names alone.
    pub fn holds(&self, other: &Self) -> bool {
        self.origin == other.origin && other.path().starts_with(self.path())
    }

    /// The path within its file system.
    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin.as_deref().unwrap_or_default(), self.path.display())
    }
}

/// Cuts `scheme://authority/path` before its path.
fn split_origin(text: &[u8]) -> Option<(&str, &[u8])> {
    let in_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
    let scheme_len = text.iter().take_while(in_scheme).count();
    let rest = text[scheme_len..].strip_prefix(b"://").filter(|_| scheme_len > 0)?;
    let authority_len = rest.iter().take_while(|&&byte| byte != b'/').count();
    let (origin, path) = text.split_at(scheme_len + "://".len() + authority_len);
    Some((str::from_utf8(origin).ok()?, path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_local_path_agree() {
        for text in ["/a/b", "file:/a/b", "file:///a/b/", "file://localhost/a//./c/../b"] {
            let location = Location::parse(text).unwrap();
            assert_eq!(location.uri(), "file:/a/b");
            assert_eq!(location.to_string(), "/a/b");
        }
    }

    #[test]
    fn odd_names_are_taken_as_given() {
        let name = OsStr::from_bytes(b"12:30 a%20b\xff");
        let location = Location::parse(name).unwrap();
        assert_eq!(location.as_local().unwrap(), std::env::current_dir().unwrap().join(name));
        assert_eq!(location.name(), name);
    }

    #[test]
    fn a_uri_keeps_its_origin() {
        let parent = Location::parse("hdfs://name:8020/a/b").unwrap().parent().unwrap();
        assert_eq!(parent.uri(), "hdfs://name:8020/a");
        assert_eq!(parent.as_local(), None);
        assert_eq!(parent.parent().unwrap().parent(), None);
    }
}
