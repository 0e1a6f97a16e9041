//! Runs a slow reader, such as a decompressor, on a thread of its own.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use anyhow::{Context, Result};

const BLOCKS: usize = 4;

/// The near end of the thread, which stops within a block once this is dropped.
pub(crate) struct ReadAhead {
    current: Cursor<Vec<u8>>,
    /// An empty block marks the end.
    full: Receiver<io::Result<Vec<u8>>>,
    spent: SyncSender<Vec<u8>>,
    ended: bool,
}

impl ReadAhead {
    pub(crate) fn start(mut source: Box<dyn Read + Send>, block_bytes: usize) -> Result<Self> {
        let (send_full, full) = sync_channel(BLOCKS);
        let (spent, receive_spent) = sync_channel(BLOCKS);
        let work = move || {
            // The last block is the one that `current` starts as.
            for mut block in std::iter::repeat_n(Vec::new(), BLOCKS - 1).chain(receive_spent) {
                let filled = fill(&mut source, &mut block, block_bytes);
                let is_last = filled.is_err() || block.is_empty();
                if send_full.send(filled.map(|()| block)).is_err() || is_last {
                    break;
                }
            }
        };
        let thread = thread::Builder::new().name("read-ahead".into());
        thread.spawn(work).context("cannot start a thread to decompress the input")?;
        Ok(Self { current: Cursor::default(), full, spent, ended: false })
    }
}

/// Makes `block` the next `block_bytes` of `source`, or all that is left.
fn fill(source: &mut dyn Read, block: &mut Vec<u8>, block_bytes: usize) -> io::Result<()> {
    block.resize(block_bytes, 0);
    let mut len = 0;
    while len < block_bytes {
        match source.read(&mut block[len..]) {
            Ok(0) => break,
            Ok(count) => len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    block.truncate(len);
    Ok(())
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 && !self.ended {
            let next =
                self.full.recv().map_err(|_| io::Error::other("decompression stopped"))??;
            self.ended = next.is_empty();
            // After the last block the thread is gone, and wants no more.
            _ = self
                .spent
                .send(std::mem::replace(&mut self.current, Cursor::new(next)).into_inner());
        }
        self.current.read(buffer)
    }
}
