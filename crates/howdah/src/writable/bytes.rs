//! Byte strings that Hadoop stores as `BytesWritable`.

use std::borrow::Cow;

use anyhow::Result;
use howdah_format::Kind;

use super::{Encoding, Whole, Writable};

/// Hadoop's `BytesWritable`, of any length. Its text form is hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Writable for Bytes {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.as_slice().encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        <[u8]>::decode(input).map(Self)
    }

    fn write_text(&self, out: &mut Vec<u8>) {
        Kind::Bytes.write_text(&self.0, out);
    }

    fn encoding() -> Encoding {
        Encoding(Kind::Bytes)
    }

    #[inline]
    fn encode_whole(&self, out: Whole<'_>) {
        self.0.as_slice().encode_whole(out);
    }

    #[inline]
    fn decode_whole<'a>(bytes: &'a [u8], _: &Encoding) -> Result<Cow<'a, Self>> {
        Ok(Cow::Owned(Self(bytes.to_vec())))
    }
}
