//! What a job writes.

use super::reader::{Parsed, Reader};
use crate::{UsageError, property};

/// The output folder and the form of its files.
#[derive(Clone, Debug)]
pub struct OutputSettings {
    /// A path or URI, as the user gave it. A job cannot run without one.
    pub dir: Option<String>,
    /// How records become files.
    pub format: OutputFormatClass,
    /// What stands between key and value in text; never empty.
    pub separator: Vec<u8>,
    /// How the files are compressed, if at all.
    pub codec: Option<Codec>,
    /// Whether a task that writes no record leaves no file.
    pub lazy: bool,
    /// Whether the folder gets a `_SUCCESS` file.
    pub success_marker: bool,
    /// Whether files are synced before they are published.
    pub sync: bool,
}

/// The built-in output formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormatClass {
    /// Key, separator, value and LF.
    Text,
}

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// `.gz`.
    Gzip,
}

impl OutputSettings {
    pub(super) fn read(reader: &mut Reader) -> Parsed<Self> {
        let formats = [("TextOutputFormat", OutputFormatClass::Text)];
        Ok(Self {
            dir: reader.text(property::OUTPUT_DIR),
            format: reader
                .class(property::OUTPUT_FORMAT, &formats)?
                .unwrap_or(OutputFormatClass::Text),
            separator: reader.separator(property::OUTPUT_SEPARATOR),
            codec: codec(reader)?,
            lazy: reader.flag(property::OUTPUT_LAZY)?.unwrap_or(false),
            success_marker: reader.flag(property::SUCCESS_MARKER)?.unwrap_or(true),
            sync: reader.flag(property::OUTPUT_SYNC)?.unwrap_or(true),
        })
    }
}

fn codec(reader: &mut Reader) -> Parsed<Option<Codec>> {
    let (compress, codec) = (property::OUTPUT_COMPRESS, property::OUTPUT_CODEC);
    if reader.flag(compress)? != Some(true) {
        reader.unused(codec, &format!("without -D {compress}=true"));
        return Ok(None);
    }
    let named = reader.class(codec, &[("GzipCodec", Codec::Gzip)])?;
    named.map(Some).ok_or_else(|| {
        UsageError(format!(
            "Hadoop's default codec, deflate, is not supported; add -D {codec}=GzipCodec"
        ))
    })
}
