//! A job's private folder for spills and working folders.
//!
//! The job holds a lock on a file in it, and the file names the job's staged output. The system
//! drops the lock however the process ends, so a later job can tell what `kill -9` left behind.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, DirEntry, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use howdah_job::JobId;

use crate::log;

const PREFIX: &str = "howdah-";
const OWNER_FILE: &str = "owner";
const PRIVATE: u32 = 0o700;

/// The folder, which is removed when this is dropped.
pub(crate) struct Scratch {
    path: PathBuf,
    owner: Option<File>,
}

impl Scratch {
    /// Makes the folder, and first clears away this user's abandoned ones beside it.
    pub fn create(local_dir: Option<&Path>, job: JobId, staging: Option<&Path>) -> Result<Self> {
        let parent = local_dir.map_or_else(default_parent, Path::to_owned);
        Self::create_in(&parent, job, staging).with_context(|| {
            format!(
                "cannot make a scratch folder in {}; name another place with \
                 -D mapreduce.cluster.local.dir=DIR",
                parent.display()
            )
        })
    }

    fn create_in(parent: &Path, job: JobId, staging: Option<&Path>) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            // What cannot be cleared now does no harm to this job.
            let _ = clear_if_abandoned(&entry);
        }
        let path = path::absolute(parent)?.join(format!("{PREFIX}{job}"));
        DirBuilder::new().mode(PRIVATE).create(&path)?;
        let mut scratch = Self { path, owner: None };
        let owner = scratch.owner.insert(File::create_new(scratch.path.join(OWNER_FILE))?);
        // Where there are no locks, the file stays empty and the folder is never taken as abandoned.
        if owner.lock().is_ok() {
            let staging = staging.map_or(&[][..], |path| path.as_os_str().as_bytes());
            owner.write_all(&[staging, b"\0"].concat())?;
        }
        Ok(scratch)
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // NFS cannot remove a folder that holds an open file.
        self.owner = None;
        if let Err(error) = remove_tree(&self.path) {
            log::warn(format_args!("cannot remove {}: {error}", self.path.display()));
        }
    }
}

/// The system's folder for temporary files, unless spilling there would only fill memory.
fn default_parent() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    let avoid_tmp = env::var_os("TMPDIR").is_none()
        && is_in_memory("/tmp")
        && rustix::fs::access(on_disk, rustix::fs::Access::WRITE_OK).is_ok();
    if avoid_tmp { on_disk.to_owned() } else { env::temp_dir() }
}

fn is_in_memory(path: &str) -> bool {
    const TMPFS_MAGIC: i128 = 0x0102_1994;
    rustix::fs::statfs(path).is_ok_and(|file_system| i128::from(file_system.f_type) == TMPFS_MAGIC)
}

fn clear_if_abandoned(entry: &DirEntry) -> io::Result<()> {
    let name = entry.file_name();
    let job = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    let Some(job) = job.filter(|job| job.parse::<JobId>().is_ok()) else { return Ok(()) };
    let folder = entry.metadata()?;
    if !folder.is_dir() || folder.uid() != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    let mut owner = File::options().read(true).write(true).open(entry.path().join(OWNER_FILE))?;
    owner.try_lock()?;
    let mut record = Vec::new();
    owner.read_to_end(&mut record)?;
    // An owner that has yet to write its record has yet to take the lock.
    let Some(staging) = record.strip_suffix(b"\0") else { return Ok(()) };
    let staging = Path::new(OsStr::from_bytes(staging));
    if staging.file_name().is_some_and(|name| name.to_string_lossy().contains(job)) {
        remove_tree(staging)?;
    }
    drop(owner);
    remove_tree(&entry.path())
}

/// Removes a folder if it is there, even one in which a task or an archive left read-only folders.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut folders = vec![path.to_owned()];
            while let Some(folder) = folders.pop() {
                if folder.symlink_metadata()?.is_dir() {
                    fs::set_permissions(&folder, Permissions::from_mode(PRIVATE))?;
                    folders.extend(fs::read_dir(folder)?.flatten().map(|entry| entry.path()));
                }
            }
            fs::remove_dir_all(path)
        }
        result => result,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(number: u32) -> JobId {
        JobId { tracker: 7, number }
    }

    /// Leaves a job's scratch folder as `kill -9` would.
    fn abandon(parent: &Path, job: JobId, staging: &Path) -> PathBuf {
        fs::create_dir(staging).unwrap();
        let mut scratch = Scratch::create(Some(parent), job, Some(staging)).unwrap();
        scratch.owner = None;
        let path = scratch.path.clone();
        std::mem::forget(scratch);
        path
    }

    #[test]
    fn the_folder_is_private_and_goes_with_all_it_holds() {
        let parent = tempfile::tempdir().unwrap();
        let scratch = Scratch::create(Some(parent.path()), job(1), None).unwrap();
        assert_eq!(scratch.path().metadata().unwrap().mode() & 0o777, PRIVATE);
        let read_only = scratch.path().join("unpacked");
        fs::create_dir_all(read_only.join("inner")).unwrap();
        fs::set_permissions(&read_only, Permissions::from_mode(0o500)).unwrap();
        drop(scratch);
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_later_job_clears_a_dead_jobs_folders_and_spares_a_live_ones() {
        let parent = tempfile::tempdir().unwrap();
        let live = Scratch::create(Some(parent.path()), job(1), None).unwrap();
        let staging = parent.path().join(format!(".out.{}", job(2)));
        let dead = abandon(parent.path(), job(2), &staging);
        let _later = Scratch::create(Some(parent.path()), job(3), None).unwrap();
        assert!(live.path().exists());
        assert!(!dead.exists() && !staging.exists());
    }

    #[test]
    fn a_folder_that_is_not_named_for_the_dead_job_is_spared() {
        let parent = tempfile::tempdir().unwrap();
        let precious = parent.path().join("precious");
        let dead = abandon(parent.path(), job(1), &precious);
        let _later = Scratch::create(Some(parent.path()), job(2), None).unwrap();
        assert!(!dead.exists() && precious.exists());
    }
}
