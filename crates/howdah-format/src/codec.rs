//! Compression formats. A new one implements [`StreamCodec`] and joins the two look-ups.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, bail};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use howdah_fs::Location;
use howdah_job::Codec;

/// A way to compress a whole file.
pub(crate) trait StreamCodec: Sync {
    /// The name, for messages.
    fn name(&self) -> &'static str;

    /// The end of its files' names, with the dot.
    fn extension(&self) -> &'static str;

    /// Decompresses. Input that is cut short or has anything after its end is an error.
    fn decoder(&self, stored: Box<dyn BufRead + Send>) -> Box<dyn Read + Send>;

    fn encoder(&self, stored: Box<dyn ByteSink>) -> Box<dyn ByteSink>;
}

/// A file, or a compressor in front of one.
pub(crate) trait ByteSink: Write + Send {
    /// Completes the file and returns its size.
    fn finish(self: Box<Self>) -> Result<u64>;
}

/// The codec that a setting names.
pub(crate) fn for_setting(codec: Codec) -> &'static dyn StreamCodec {
    match codec {
        Codec::Gzip => &Gzip,
    }
}

/// The codec that a file's name calls for, if any.
pub(crate) fn for_file(file: &Location) -> Result<Option<&'static dyn StreamCodec>> {
    let name = file.name().as_encoded_bytes();
    let dot = memchr::memrchr(b'.', name).unwrap_or(name.len());
    match &name[dot..].to_ascii_lowercase()[..] {
        b".gz" => Ok(Some(&Gzip)),
        // Hadoop decompresses these, so reading them as they are would give another answer.
        b".bz2" | b".deflate" | b".lz4" | b".snappy" | b".zst" => {
            bail!("cannot read {file}: only gzip is supported; decompress the file first")
        }
        _ => Ok(None),
    }
}

struct Gzip;

impl StreamCodec for Gzip {
    fn name(&self) -> &'static str {
        "gzip"
    }

    fn extension(&self) -> &'static str {
        ".gz"
    }

    fn decoder(&self, stored: Box<dyn BufRead + Send>) -> Box<dyn Read + Send> {
        Box::new(MultiGzDecoder::new(stored))
    }

    fn encoder(&self, stored: Box<dyn ByteSink>) -> Box<dyn ByteSink> {
        Box::new(GzEncoder::new(stored, Compression::default()))
    }
}

impl ByteSink for GzEncoder<Box<dyn ByteSink>> {
    fn finish(self: Box<Self>) -> Result<u64> {
        GzEncoder::finish(*self)?.finish()
    }
}
