//! Streams a file to its DataNodes, and gets round one that has just died.
//!
//! For ten minutes after a DataNode dies, the NameNode goes on choosing it for new blocks. The
//! client library survives a death in the middle of a block, but cannot ask for a new block
//! without that node. So each block's first bytes are sent alone, and if they fail the file is
//! closed before them and opened again, which makes the NameNode choose anew.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hdfs_native::file::FileWriter as Stream;
use hdfs_native::{HdfsError, WriteOptions};

use super::fault::FaultKind;
use super::path;
use super::session::Session;
use crate::{FileWriter, Location};

/// Each write is copied, and the library queues at most 200 packets of this size.
const PACKET_BYTES: usize = 64 << 10;
/// How often one block is begun.
const MAX_TRIES: u32 = 12;
/// The NameNode closes a file at a DataNode's next heartbeat, and a dead one may be asked first.
const RECOVERY_LIMIT: Duration = Duration::from_secs(45);
/// Asking again starts the recovery again, so it must have time to end.
const RECOVERY_REPEAT: Duration = Duration::from_secs(4);

pub(super) struct Writer {
    session: Arc<Session>,
    location: Location,
    path: String,
    /// None after a failure, when it is not known what the file holds.
    file: Option<Stream>,
    len: u64,
    block_bytes: u64,
    /// How many copies the finished file is to have.
    replication: u32,
    /// How many are being written. The NameNode makes the rest afterwards.
    copies: u32,
    is_new: bool,
}

impl Writer {
    pub fn create(session: Arc<Session>, location: &Location) -> Result<Self> {
        let path = path(location)?;
        let file = session.call(async |it| it.create(path, &session.config.new_file).await)?;
        Self::new(session, location, file, true)
    }

    pub fn append(session: Arc<Session>, location: &Location) -> Result<Self> {
        let path = path(location)?;
        let file = session.call(async |client| client.append(path).await)?;
        Self::new(session, location, file, false)
    }

    fn new(
        session: Arc<Session>,
        location: &Location,
        file: Stream,
        is_new: bool,
    ) -> Result<Self> {
        let path = path(location)?.to_owned();
        let status = session.ask(async |client| client.get_file_info(&path).await)?;
        let replication = status.replication.unwrap_or(1).max(1);
        Ok(Self {
            session,
            location: location.clone(),
            path,
            file: Some(file),
            len: status.length as u64,
            block_bytes: status.blocksize.unwrap_or(u64::MAX).max(1),
            replication,
            copies: replication,
            is_new,
        })
    }

    fn take_file(&mut self) -> Result<Stream> {
        self.file.take().context("an earlier write to it failed")
    }

    fn send(&mut self, bytes: Bytes) -> Result<()> {
        let (mut file, count) = (self.take_file()?, bytes.len() as u64);
        if self.len.is_multiple_of(self.block_bytes) {
            file = self.begin_block(file, &bytes)?;
        } else {
            self.session.wait(file.write_bytes(bytes))?;
        }
        self.len += count;
        self.file = Some(file);
        Ok(())
    }

    fn begin_block(&mut self, mut file: Stream, bytes: &Bytes) -> Result<Stream> {
        let mut tries = 1..MAX_TRIES;
        loop {
            let Err(fault) = self.session.wait(send_and_confirm(&mut file, bytes.clone())) else {
                return Ok(file);
            };
            ensure!(fault.kind == FaultKind::Transfer, fault);
            ensure!(tries.next().is_some(), "no DataNode takes a new block: {fault}");
            // Dropped any later, it would end the renewal of the next one's lease.
            drop(file);
            file = self.reopen().context(fault)?;
        }
    }

    /// Drops the block that failed. The next has one copy fewer, since on a small cluster every
    /// choice of more would hold the dead node.
    fn reopen(&mut self) -> Result<Stream> {
        self.copies = (self.copies - 1).max(1);
        let (session, path, copies) = (&self.session, &self.path, self.copies);
        if self.is_new && self.len == 0 {
            let options = session.config.new_file.clone();
            let options = WriteOptions { overwrite: true, replication: Some(copies), ..options };
            return Ok(session.call(async |client| client.create(path, options).await)?);
        }
        self.close_by_force()?;
        let status = session.ask(async |client| client.get_file_info(path).await)?;
        ensure!(status.length as u64 == self.len, "a DataNode was lost in the middle of a block");
        session.ask(async |client| client.set_replication(path, copies).await)?;
        Ok(session.call(async |client| client.append(path).await)?)
    }

    /// The library has the DataNodes sync every block, whether or not that was asked for.
    fn close(&mut self) -> Result<()> {
        let mut file = self.take_file()?;
        self.session.wait(file.close())?;
        if self.copies < self.replication {
            self.session.ask(async |it| it.set_replication(&self.path, self.replication).await)?;
        }
        Ok(())
    }

    fn close_by_force(&self) -> Result<()> {
        let start = Instant::now();
        while !self.session.ask(async |client| client.recover_lease(&self.path).await)? {
            ensure!(start.elapsed() < RECOVERY_LIMIT, "the NameNode cannot recover the file");
            std::thread::sleep(RECOVERY_REPEAT);
        }
        Ok(())
    }
}

async fn send_and_confirm(file: &mut Stream, bytes: Bytes) -> hdfs_native::Result<()> {
    file.write_bytes(bytes).await?;
    match file.hsync().await {
        // An erasure-coded file cannot be synced, and its writer does without dead nodes.
        Err(HdfsError::OperationFailed(_)) => Ok(()),
        synced => synced,
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.block_bytes - self.len % self.block_bytes;
        let count = bytes.len().min(PACKET_BYTES).min(room as usize);
        if count > 0 {
            let sent = self.send(Bytes::copy_from_slice(&bytes[..count]));
            sent.map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Writer {
    fn finish(mut self: Box<Self>) -> Result<()> {
        self.close().with_context(|| format!("cannot finish {}", self.location))
    }
}
