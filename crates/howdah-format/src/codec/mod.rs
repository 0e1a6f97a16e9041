//! Compression, for whole files and for the small streams inside other formats.
//!
//! Every reader accepts streams that were joined end to end, and refuses one that is cut short or
//! has junk after it.

mod bzip2_blocks;
mod bzip2_split;
mod framing;
mod packer;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, ErrorKind, Read, Write};

use anyhow::Result;
use bzip2::bufread::MultiBzDecoder;
use bzip2::write::BzEncoder;
pub(crate) use bzip2_split::Bzip2Split;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use framing::{FramedReader, FramedWriter, Raw};
use howdah_fs::Location;
use howdah_job::{Codec, TaskMemory};
pub use packer::Packer;

/// Outside a task, this allows the window that the `zstd` command allows: 128 MiB.
const DEFAULT_MEMORY_BYTES: usize = 256 << 20;
/// zstd's largest window on every platform is 1 GiB.
const MAX_WINDOW_LOG: u32 = 30;
/// What each of bzip2's nine levels adds to the memory that compressing takes.
const BZIP2_LEVEL_BYTES: usize = 800_000;
const MORE_MEMORY: &str = "raise --memory or lower --slots";

type Stored = Box<dyn BufRead + Send>;

/// A file, or a compressor in front of one.
pub(crate) trait ByteSink: Write + Send {
    /// Completes the file and returns its size.
    fn finish(self: Box<Self>) -> Result<u64>;
}

/// The codec that a file's name calls for, if any.
pub fn for_file(file: &Location) -> Option<Codec> {
    let name = file.name().as_encoded_bytes();
    let extension = &name[memchr::memrchr(b'.', name)?..];
    Codec::ALL.into_iter().find(|it| extension.eq_ignore_ascii_case(it.extension().as_bytes()))
}

/// Decompresses a whole file. The caller names the file in the errors.
pub fn decoder(codec: Codec, stored: Box<dyn BufRead + Send>) -> Result<Box<dyn Read + Send>> {
    decoder_within(codec, stored, TaskMemory::new(DEFAULT_MEMORY_BYTES))
}

/// As [`decoder`]. Data that needs more than `memory` can spare gives [`ErrorKind::OutOfMemory`].
pub(crate) fn decoder_within(
    codec: Codec,
    stored: Stored,
    memory: TaskMemory,
) -> Result<Box<dyn Read + Send>> {
    Ok(match codec {
        Codec::Deflate => Box::new(MultiZlibDecoder(ZlibDecoder::new(stored))),
        Codec::Gzip => Box::new(MultiGzDecoder::new(stored)),
        Codec::Bzip2 => Box::new(MultiBzDecoder::new(stored)),
        Codec::Zstd => {
            let window_log = (memory.bytes() / 2).ilog2().min(MAX_WINDOW_LOG);
            let mut decoder = zstd::Decoder::with_buffer(stored)?;
            decoder.window_log_max(window_log)?;
            Box::new(ZstdDecoder { decoder, window_log })
        }
        Codec::Snappy => Box::new(FramedReader::new(Raw::snappy(), stored, memory)),
        Codec::Lz4 => Box::new(FramedReader::new(Raw::Lz4, stored, memory)),
    })
}

/// Compresses a whole file, at Hadoop's default levels.
pub(crate) fn encoder(
    codec: Codec,
    stored: Box<dyn ByteSink>,
    memory: TaskMemory,
) -> Result<Box<dyn ByteSink>> {
    Ok(match codec {
        Codec::Deflate => Box::new(ZlibEncoder::new(stored, flate2::Compression::default())),
        Codec::Gzip => Box::new(GzEncoder::new(stored, flate2::Compression::default())),
        Codec::Bzip2 => {
            let level = (memory.bytes() / 4 / BZIP2_LEVEL_BYTES).clamp(1, 9);
            Box::new(BzEncoder::new(stored, bzip2::Compression::new(level as u32)))
        }
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(stored, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            Box::new(encoder)
        }
        Codec::Snappy => Box::new(FramedWriter::new(Raw::snappy(), stored)),
        Codec::Lz4 => Box::new(FramedWriter::new(Raw::Lz4, stored)),
    })
}

macro_rules! byte_sinks {
    ($($encoder:ty),*) => {$(
        impl ByteSink for $encoder {
            fn finish(self: Box<Self>) -> Result<u64> {
                <$encoder>::finish(*self)?.finish()
            }
        }
    )*};
}

byte_sinks!(
    ZlibEncoder<Box<dyn ByteSink>>,
    GzEncoder<Box<dyn ByteSink>>,
    BzEncoder<Box<dyn ByteSink>>,
    zstd::Encoder<'static, Box<dyn ByteSink>>
);

fn corrupt(what: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.to_string())
}

/// Reads zlib streams until the input ends, as Hadoop does.
struct MultiZlibDecoder(ZlibDecoder<Stored>);

impl Read for MultiZlibDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(buffer)?;
            if count > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            let stored = self.0.reset(Box::new(io::empty()));
            self.0.reset(stored);
        }
    }
}

/// Tells a window that is too large from damage.
struct ZstdDecoder {
    decoder: zstd::Decoder<'static, Stored>,
    window_log: u32,
}

impl Read for ZstdDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            // The crate passes on only the text of zstd's errors.
            if !error.to_string().contains("too much memory") {
                return error;
            }
            let limit = 1u64 << self.window_log;
            let message = format!(
                "the zstd data needs a window of more than {limit} bytes; \
                 {MORE_MEMORY} (no window may exceed 1 GiB)"
            );
            io::Error::new(ErrorKind::OutOfMemory, message)
        })
    }
}
