//! Compressed spill files. Each block, with its header and checksum, is cut into frames:
//!
//! ```text
//! frame: | stored length: u32 | plain length: u32 | a complete stream of the codec |
//! ```
//!
//! No frame spans two blocks, so a reader's buffer need only hold the largest block, as it must
//! without compression. Frames are small, so a huge record costs no second copy.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use howdah_format::codec::Packer;
use howdah_job::Codec;

/// What is set aside for the codec's tables and for a frame on its way in and one on its way out.
pub(crate) const PACKING_BYTES: usize = 1 << 20;
const FRAME_BYTES: usize = 64 << 10;
pub(super) const HEADER_BYTES: usize = 8;

/// The codecs by the number that stands for them between processes.
const CODECS: [Option<Codec>; 7] = {
    use Codec::*;
    [None, Some(Deflate), Some(Gzip), Some(Bzip2), Some(Zstd), Some(Snappy), Some(Lz4)]
};

pub(super) fn codec_number(codec: Option<Codec>) -> u8 {
    CODECS.iter().position(|&it| it == codec).expect("every codec has a number") as u8
}

pub(super) fn numbered_codec(number: u64) -> Result<Option<Codec>> {
    CODECS.get(number as usize).copied().context("the codec is unknown")
}

/// The stored and the plain length in a frame's header, if a frame can have them.
pub(super) fn frame_lengths(header: [[u8; 4]; 2]) -> Option<(usize, usize)> {
    let [stored, plain] = header.map(|len| u32::from_le_bytes(len) as usize);
    (stored <= 2 * FRAME_BYTES && plain <= FRAME_BYTES).then_some((stored, plain))
}

/// Writes the frames of one file.
pub(super) struct FrameWriter {
    packer: Packer,
    unwritten: Vec<u8>,
}

impl FrameWriter {
    pub(super) fn new(codec: Codec) -> Self {
        Self { packer: Packer::new(codec), unwritten: Vec::new() }
    }

    /// Writes a part of one block, and returns what it takes in the file.
    pub(super) fn write(&mut self, file: &mut File, part: &[u8]) -> Result<u64> {
        let mut stored_bytes = 0;
        for plain in part.chunks(FRAME_BYTES) {
            let start = self.unwritten.len();
            self.unwritten.extend([0; 4]);
            self.unwritten.extend((plain.len() as u32).to_le_bytes());
            self.packer.compress(plain, &mut self.unwritten)?;
            let frame = &mut self.unwritten[start..];
            let len = (frame.len() - HEADER_BYTES) as u32;
            frame[..4].copy_from_slice(&len.to_le_bytes());
            stored_bytes += frame.len() as u64;
            if self.unwritten.len() >= FRAME_BYTES {
                self.flush(file)?;
            }
        }
        Ok(stored_bytes)
    }

    pub(super) fn flush(&mut self, file: &mut File) -> Result<()> {
        file.write_all(&self.unwritten)?;
        self.unwritten.clear();
        Ok(())
    }
}

/// Reads frames for all the cursors of one merge. It holds no memory until it is used.
#[derive(Default)]
pub(crate) struct FrameReader {
    packer: Option<Packer>,
    stored: Vec<u8>,
    plain: Vec<u8>,
}

impl FrameReader {
    /// Takes as many frames off the start of `range` as `buffer` holds, and returns their length.
    /// All of a job's files have the same codec.
    pub(super) fn read(
        &mut self,
        codec: Codec,
        file: &File,
        range: &mut Range<u64>,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let packer = self.packer.get_or_insert_with(|| Packer::new(codec));
        let mut filled = 0;
        while !range.is_empty() {
            let mut header = [[0; 4]; 2];
            file.read_exact_at(header.as_flattened_mut(), range.start)?;
            let body = range.start + HEADER_BYTES as u64;
            let (stored_len, plain_len) = frame_lengths(header)
                .filter(|&(stored_len, _)| body + stored_len as u64 <= range.end)
                .context("a frame's header is corrupt")?;
            let end = body + stored_len as u64;
            let Some(room) = buffer[filled..].get_mut(..plain_len) else { break };
            self.stored.resize(stored_len, 0);
            file.read_exact_at(&mut self.stored, body)?;
            self.plain.clear();
            let unpacked = packer.decompress(&self.stored, plain_len, &mut self.plain);
            ensure!(unpacked.is_ok() && self.plain.len() == plain_len, "a frame is corrupt");
            room.copy_from_slice(&self.plain);
            (filled, range.start) = (filled + plain_len, end);
        }
        Ok(filled)
    }
}
