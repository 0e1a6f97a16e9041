//! An attempt's uploads, from their beginning to the task's manifest.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use howdah_fs::{FileKind, FileWriter, Location, PartWriter};
use howdah_job::{AttemptId, Progress};

use super::notes::Noted;
use super::{OPEN, Uploading};
use crate::TaskContext;

const COPY_BYTES: usize = 256 << 10;

/// The attempts of this process that have not yet committed or aborted.
#[derive(Clone, Default)]
pub(in crate::committer) struct Drafts(Arc<Mutex<HashMap<AttemptId, Arc<Draft>>>>);

/// What one attempt has written.
pub(super) struct Draft {
    attempt: AttemptId,
    progress: Progress,
    /// A folder on this machine, so that what commands put there is stored only once.
    side_folder: Mutex<Option<Location>>,
    /// One that has no parts is not finished.
    files: Mutex<Vec<Noted>>,
}

impl Drafts {
    pub(super) fn of(&self, task: &TaskContext) -> Arc<Draft> {
        self.open(task.attempt(), task.progress())
    }

    pub(super) fn open(&self, attempt: AttemptId, progress: &Progress) -> Arc<Draft> {
        let new = || {
            let (side_folder, files) = Default::default();
            Arc::new(Draft { attempt, progress: progress.clone(), side_folder, files })
        };
        lock(&self.0).entry(attempt).or_insert_with(new).clone()
    }
}

impl Draft {
    fn remove_side_folder(&self) {
        if let Some(folder) = lock(&self.side_folder).take() {
            // What stays behind goes with the job's folder.
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}

impl Uploading<'_> {
    pub(super) fn make_side_folder(&self, task: &TaskContext) -> Result<Location> {
        let folder = Location::parse(task.work_dir()?.with_added_extension("output"))?;
        self.job.file_systems.get(&folder)?.mkdir(&folder)?;
        *lock(&self.job.drafts.of(task).side_folder) = Some(folder.clone());
        Ok(folder)
    }

    pub(super) fn add_file(
        &self,
        draft: &Arc<Draft>,
        file: &Location,
    ) -> Result<Box<dyn FileWriter>> {
        let mut files = lock(&draft.files);
        let index = files.len();
        files.push(self.begin(&draft.attempt.to_string(), index, file)?);
        let parts = self.uploads.writer(files[index].upload.clone());
        Ok(Box::new(DraftFile { parts, draft: draft.clone(), index }))
    }

    pub(super) fn commit_draft(&self, attempt: AttemptId) -> Result<()> {
        let draft = lock(&self.job.drafts.0).get(&attempt).cloned();
        let draft = draft.with_context(|| format!("{attempt} has nothing to commit"))?;
        self.upload_side_folder(&draft)?;
        if let Some(file) = lock(&draft.files).iter().find(|file| file.upload.parts.is_empty()) {
            bail!("{} was not written to its end", file.upload.file);
        }
        // From here on they may be the task's files even after an error, so no abort may find them.
        lock(&self.job.drafts.0).remove(&attempt);
        let files = take(&mut *lock(&draft.files));
        if files.is_empty() {
            return Ok(());
        }
        let manifest = self.job.committed(attempt.task);
        let has_won =
            self.store(&manifest, &files)? || self.load(&manifest)?.as_ref() == Some(&files);
        if !self.has(OPEN)? {
            self.withdraw(&files)?;
            self.file_system.remove(&manifest)?;
            bail!("cannot commit to {}: the job is over", self.job.output);
        }
        if !has_won {
            // What stays is aborted when the job ends.
            let _ = self.withdraw(&files);
        }
        Ok(())
    }

    pub(super) fn abort_draft(&self, attempt: AttemptId) -> Result<()> {
        let Some(draft) = lock(&self.job.drafts.0).remove(&attempt) else { return Ok(()) };
        draft.remove_side_folder();
        let files = lock(&draft.files).clone();
        self.withdraw(&files)
    }

    fn upload_side_folder(&self, draft: &Arc<Draft>) -> Result<()> {
        let Some(folder) = lock(&draft.side_folder).clone() else { return Ok(()) };
        for source in self.files_below(&folder)? {
            let file = self.job.output.join(source.path().strip_prefix(folder.path())?);
            let upload = || {
                let mut reader = BufReader::with_capacity(COPY_BYTES, File::open(source.path())?);
                let mut writer = self.add_file(draft, &file)?;
                loop {
                    draft.progress.tick()?;
                    let block = reader.fill_buf()?;
                    if block.is_empty() {
                        return writer.finish();
                    }
                    let written = writer.write(block)?;
                    reader.consume(written);
                }
            };
            upload().with_context(|| format!("cannot upload {source} as {file}"))?;
        }
        draft.remove_side_folder();
        Ok(())
    }

    /// A store has no links, so they are followed.
    fn files_below(&self, top: &Location) -> Result<Vec<Location>> {
        let file_system = self.job.file_systems.get(top)?;
        let (mut files, mut folders) = (Vec::new(), vec![top.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in file_system.list(&folder, &|_| true)? {
                match entry.kind {
                    FileKind::File => files.push(entry.location),
                    FileKind::Folder => folders.push(entry.location),
                    FileKind::Other(what) => {
                        bail!("cannot upload {}: it is {what}", entry.location)
                    }
                }
            }
        }
        Ok(files)
    }
}

/// A file that joins its draft when it is finished.
struct DraftFile {
    parts: Box<dyn PartWriter>,
    draft: Arc<Draft>,
    index: usize,
}

impl Write for DraftFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.parts.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.parts.flush()
    }
}

impl FileWriter for DraftFile {
    fn finish(self: Box<Self>) -> Result<()> {
        let upload = self.parts.finish()?;
        let mut files = lock(&self.draft.files);
        ensure!(self.index < files.len(), "the attempt is over");
        files[self.index].upload = upload;
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
