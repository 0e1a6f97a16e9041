//! A request's body, kept so that it can be sent again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use ring::digest::{self, Digest, SHA256};

/// More than this waits in a file, so that a part of any size costs the same memory.
const IN_MEMORY_BYTES: usize = 256 << 10;
const SEND_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(super) struct Payload {
    content: Content,
    pub len: u64,
    /// It is signed, so the server refuses a body that changed on the way.
    pub sha256: Digest,
}

#[derive(Clone)]
enum Content {
    Memory(Bytes),
    File(Arc<File>),
}

impl Payload {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let (len, sha256) = (bytes.len() as u64, digest::digest(&SHA256, &bytes));
        Self { content: Content::Memory(bytes), len, sha256 }
    }

    /// The body for one try. `on_progress` is called whenever the connection has taken more.
    pub fn body(&self, on_progress: impl Fn() + Send + 'static) -> reqwest::Body {
        let (content, len) = (self.content.clone(), self.len);
        let piece_at = move |start: u64| -> io::Result<Bytes> {
            on_progress();
            let count = (len - start).min(SEND_BYTES as u64) as usize;
            match &content {
                Content::Memory(bytes) => Ok(bytes.slice(start as usize..start as usize + count)),
                Content::File(file) => {
                    let mut piece = vec![0; count];
                    file.read_exact_at(&mut piece, start)?;
                    Ok(piece.into())
                }
            }
        };
        reqwest::Body::wrap_stream(stream::iter((0..len).step_by(SEND_BYTES)).map(piece_at))
    }
}

/// A payload that is being written. Its file has no name, so nothing is left after a crash.
pub(super) struct Spool {
    small: Vec<u8>,
    file: Option<File>,
    hasher: digest::Context,
    pub len: u64,
}

impl Default for Spool {
    fn default() -> Self {
        Self { small: Vec::new(), file: None, hasher: digest::Context::new(&SHA256), len: 0 }
    }
}

impl Spool {
    /// Adds bytes. After an error the spool is of no use.
    pub fn add(&mut self, bytes: &[u8], folder: &Path) -> io::Result<()> {
        if self.file.is_none() && self.small.len() + bytes.len() > IN_MEMORY_BYTES {
            fs::create_dir_all(folder)?;
            let file = self.file.insert(tempfile::tempfile_in(folder)?);
            file.write_all(&std::mem::take(&mut self.small))?;
        }
        match &mut self.file {
            Some(file) => file.write_all(bytes)?,
            None => self.small.extend_from_slice(bytes),
        }
        self.hasher.update(bytes);
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub fn seal(self) -> Payload {
        let in_file = self.file.map(|file| Content::File(Arc::new(file)));
        let content = in_file.unwrap_or_else(|| Content::Memory(self.small.into()));
        Payload { content, len: self.len, sha256: self.hasher.finish() }
    }
}
