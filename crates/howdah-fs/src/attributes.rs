//! Owners, permissions and times, which only `howdah fs` asks about.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{Access, AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use uzers::{Groups, Users, UsersCache};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

thread_local! {
    static NAMES: UsersCache = UsersCache::new();
}

/// What is known of a file or folder beyond its [`Status`](crate::Status).
#[derive(Clone, Debug)]
pub struct Attributes {
    /// The owner's name, or number if it has none.
    pub owner: String,
    /// The group's name, or number if it has none.
    pub group: String,
    /// The nine permission bits and the sticky bit.
    pub permissions: u32,
    /// How many copies are stored.
    pub replication: u16,
    /// The time of the last read, in nanoseconds since 1970.
    pub accessed_nanos: i64,
    /// Whether this user may read it.
    pub readable: bool,
    /// Whether this user may write to it.
    pub writable: bool,
}

/// A new value for one attribute.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// A user's name or number.
    Owner(&'a str),
    /// A group's name or number.
    Group(&'a str),
    /// The nine permission bits and the sticky bit.
    Permissions(u32),
    /// The time of the last write, in nanoseconds since 1970.
    Modified(i64),
    /// The time of the last read, in nanoseconds since 1970.
    Accessed(i64),
    /// How many copies of a file are stored.
    Replication(u16),
}

pub(crate) fn read_local(path: &Path) -> Result<Attributes> {
    let metadata = fs::metadata(path).or_else(|_| fs::symlink_metadata(path))?;
    let (uid, gid) = (metadata.uid(), metadata.gid());
    let user = NAMES.with(|names| names.get_user_by_uid(uid));
    let group = NAMES.with(|names| names.get_group_by_gid(gid));
    let accessed = metadata.atime().saturating_mul(NANOS_PER_SECOND);
    Ok(Attributes {
        owner: user.map_or(uid.to_string(), |user| user.name().display().to_string()),
        group: group.map_or(gid.to_string(), |group| group.name().display().to_string()),
        permissions: metadata.mode() & 0o1777,
        replication: 1,
        accessed_nanos: accessed.saturating_add(metadata.atime_nsec()),
        readable: rustix::fs::access(path, Access::READ_OK).is_ok(),
        writable: rustix::fs::access(path, Access::WRITE_OK).is_ok(),
    })
}

pub(crate) fn change_local(path: &Path, change: Change<'_>) -> Result<()> {
    let kept = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };
    let at = |nanos: i64| Timespec {
        tv_sec: nanos.div_euclid(NANOS_PER_SECOND),
        tv_nsec: nanos.rem_euclid(NANOS_PER_SECOND) as _,
    };
    let set_times = |last_access, last_modification| {
        let times = Timestamps { last_access, last_modification };
        rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())
    };
    match change {
        Change::Owner(name) => {
            let uid = uzers::get_user_by_name(name).map(|user| user.uid()).or(name.parse().ok());
            chown(path, Some(uid.with_context(|| format!("there is no user {name}"))?), None)?;
        }
        Change::Group(name) => {
            let gid = uzers::get_group_by_name(name).map(|it| it.gid()).or(name.parse().ok());
            chown(path, None, Some(gid.with_context(|| format!("there is no group {name}"))?))?;
        }
        Change::Permissions(bits) => {
            // A shared folder relies on its set-group-id bit, which Hadoop's modes cannot name.
            let metadata = fs::metadata(path)?;
            let shared = if metadata.is_dir() { metadata.mode() & 0o2000 } else { 0 };
            fs::set_permissions(path, Permissions::from_mode(bits | shared))?;
        }
        Change::Modified(nanos) => set_times(kept, at(nanos))?,
        Change::Accessed(nanos) => set_times(at(nanos), kept)?,
        Change::Replication(_) => {}
    }
    Ok(())
}

/// The name of the user that this process runs as, or the number if it has none.
pub fn login_name() -> String {
    let name = uzers::get_effective_username().and_then(|name| name.into_string().ok());
    name.unwrap_or_else(|| uzers::get_effective_uid().to_string())
}
