//! Writes an object in parts, several of which are sent while the next is written.

use std::collections::VecDeque;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::objects::{IfTaken, MAX_PARTS, UploadName, part_bytes};
use super::payload::Spool;
use super::{Background, S3, TAKEN, io_error};
use crate::{FileWriter, Location, PartWriter, Upload, Uploads};

const PARTS_IN_FLIGHT: usize = 3;

pub(super) struct Writer {
    s3: S3,
    file: Location,
    /// A plain file has none until its first part is full, since a small one takes one request.
    upload: Option<Upload>,
    spool: Spool,
    /// Each gives its receipt.
    in_flight: VecDeque<Background<String>>,
    parts_started: usize,
    has_failed: bool,
}

impl Writer {
    pub fn new(s3: &S3, file: Location, upload: Option<Upload>) -> Self {
        let (s3, spool, in_flight) = (s3.clone(), Spool::default(), VecDeque::new());
        Self { s3, file, upload, spool, in_flight, parts_started: 0, has_failed: false }
    }

    fn add(&mut self, bytes: &[u8]) -> Result<usize> {
        let first_bytes = self.s3.client.config.part_bytes;
        if self.spool.len == part_bytes(first_bytes, self.parts_started) {
            self.send_part()?;
        }
        let room = part_bytes(first_bytes, self.parts_started) - self.spool.len;
        let count = room.min(bytes.len() as u64) as usize;
        let folder = &self.s3.client.config.spool_folder;
        self.spool.add(&bytes[..count], folder).with_context(|| {
            format!("cannot keep a part in {} (fs.s3a.buffer.dir)", folder.display())
        })?;
        Ok(count)
    }

    fn send_part(&mut self) -> Result<()> {
        let index = self.parts_started;
        ensure!(index < MAX_PARTS, "S3 takes no more than {MAX_PARTS} parts");
        self.await_parts(PARTS_IN_FLIGHT - 1)?;
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(self.s3.begin(&self.file)?),
        };
        let part = std::mem::take(&mut self.spool).seal();
        upload.bytes += part.len;
        let (key, id) = (self.s3.key(&self.file)?, upload.id.clone());
        let client = self.s3.client.clone();
        let sent =
            async move { client.put_part(UploadName { key: &key, id: &id }, index, part).await };
        self.in_flight.push_back(self.s3.start(sent));
        self.parts_started += 1;
        Ok(())
    }

    /// Waits until no more than `left` parts are on their way.
    fn await_parts(&mut self, left: usize) -> Result<()> {
        while self.in_flight.len() > left
            && let (Some(upload), Some(part)) = (&mut self.upload, self.in_flight.pop_front())
        {
            upload.parts.push(self.s3.wait(part.result())?);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.has_failed, "an earlier write failed");
        Ok(())
    }

    fn send_rest(&mut self) -> Result<&Upload> {
        self.check()?;
        if self.spool.len > 0 || self.parts_started == 0 {
            self.send_part()?;
        }
        self.await_parts(0)?;
        Ok(self.upload.as_ref().expect("a part was sent"))
    }

    fn store(&mut self) -> Result<()> {
        self.check()?;
        let s3 = self.s3.clone();
        if self.upload.is_none() {
            let whole = std::mem::take(&mut self.spool).seal();
            ensure!(s3.wait(s3.client.put_new(&s3.key(&self.file)?, whole))?, TAKEN);
        } else {
            s3.complete_upload(self.send_rest()?, IfTaken::Leave)?;
            self.upload = None;
        }
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let added = self.check().and_then(|()| self.add(bytes));
        self.has_failed = added.is_err();
        added.map_err(io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Writer {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.store().with_context(|| format!("cannot write {}", self.file))
    }
}

impl PartWriter for Writer {
    fn finish(mut self: Box<Self>) -> Result<Upload> {
        let upload = self.send_rest().cloned();
        let upload = upload.with_context(|| format!("cannot write {}", self.file))?;
        self.upload = None;
        Ok(upload)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.in_flight.clear();
        if let Some(upload) = &self.upload {
            _ = self.s3.abort(upload);
        }
    }
}
