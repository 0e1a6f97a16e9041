//! The folder in which a JobTracker keeps its state: private, and used by one at a time.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

const PRIVATE: u32 = 0o700;
const STICKY: u32 = 0o1000;
/// A JobTracker that has just been killed may hold its lock for a moment more.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct StateDir {
    path: PathBuf,
    _lock: File,
}

impl StateDir {
    /// Makes the folder if need be. The system drops the lock however this process ends.
    pub fn lock(path: &Path) -> Result<Self> {
        Self::try_lock(path)
            .with_context(|| format!("cannot use the state folder {}", path.display()))
    }

    fn try_lock(path: &Path) -> Result<Self> {
        let path = path::absolute(path)?;
        path.parent().map(fs::create_dir_all).transpose()?;
        DirBuilder::new().recursive(true).mode(PRIVATE).create(&path)?;
        let is_shared = fs::metadata(&path)?.permissions().mode() & STICKY != 0;
        ensure!(!is_shared, "it is shared with other users; name a folder inside it");
        fs::set_permissions(&path, Permissions::from_mode(PRIVATE))?;

        let lock = File::options().append(true).create(true).open(path.join("jobtracker.lock"))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    thread::sleep(Duration::from_millis(20));
                }
                Err(TryLockError::WouldBlock) => bail!("another JobTracker is using it"),
                Err(TryLockError::Error(error)) => return Err(error).context("cannot lock it"),
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal.sqlite")
    }

    pub fn staging(&self) -> PathBuf {
        self.path.join("staging")
    }

    pub fn cluster_file(&self) -> PathBuf {
        self.path.join("cluster.json")
    }
}
