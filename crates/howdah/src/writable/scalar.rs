//! Numbers, truth values and nothing.

use std::borrow::Cow;

use anyhow::{Context as _, Result};
use howdah_format::{Kind, Scalar};

use super::{Encoding, Slot, Writable, decode_all, take};

/// The types that Hadoop has.
macro_rules! scalar {
    ($($type:ty),*) => {$(
        impl Writable for $type {
            const WIDTH: Option<usize> = Some(size_of::<Self>());

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&Scalar::encode(*self));
            }

            #[inline]
            fn decode(input: &mut &[u8]) -> Result<Self> {
                let bytes = take::<{ size_of::<Self>() }>(input)?;
                Ok(Scalar::decode(bytes).expect("the width is the type's"))
            }

            fn write_text(&self, out: &mut Vec<u8>) {
                Self::KIND.write_text(&Scalar::encode(*self), out);
            }

            #[inline]
            fn encoding() -> Encoding {
                Encoding(Self::KIND)
            }

            fn reads(stored: Encoding) -> bool {
                match stored.0 {
                    Kind::VInt => Self::KIND == Kind::Int,
                    Kind::VLong => Self::KIND == Kind::Long,
                    kind => Self::KIND == kind,
                }
            }

            #[inline]
            fn overwrite(&self, bytes: Slot<'_>) {
                bytes.0.copy_from_slice(&Scalar::encode(*self));
            }
        }
    )*};
}

scalar!(bool, i8, i16, i32, i64, f32, f64);

/// The integers that Hadoop lacks. Like its own, they hash as their low 32 bits.
macro_rules! integer {
    ($type:ty { $($more:item)* }) => {
        impl Writable for $type {
            const WIDTH: Option<usize> = Some(size_of::<Self>());

            #[inline]
            fn encode(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&(self ^ Self::MIN).to_be_bytes());
            }

            #[inline]
            fn decode(input: &mut &[u8]) -> Result<Self> {
                Ok(Self::from_be_bytes(*take(input)?) ^ Self::MIN)
            }

            fn write_text(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
            }

            #[inline]
            fn encoding() -> Encoding {
                Encoding::custom::<Self>(|bytes| {
                    decode_all::<Self>(bytes).expect("the width is the type's") as i32
                })
            }

            #[inline]
            fn overwrite(&self, bytes: Slot<'_>) {
                bytes.0.copy_from_slice(&(self ^ Self::MIN).to_be_bytes());
            }

            $($more)*
        }
    };
}

integer!(u8 {});
integer!(u16 {});
integer!(u32 {});
integer!(u128 {});
integer!(i128 {});
integer!(u64 {
    // A line's offset is a long.
    fn reads(stored: Encoding) -> bool {
        i64::reads(stored) || stored.0 == Self::encoding().0
    }

    #[inline]
    fn decode_whole<'a>(bytes: &'a [u8], stored: &Encoding) -> Result<Cow<'a, Self>> {
        Ok(Cow::Owned(match stored.0 {
            Kind::Long | Kind::VLong => decode_all::<i64>(bytes)?.try_into().context("a long is negative")?,
            _ => decode_all::<Self>(bytes)?,
        }))
    }
});

/// Hadoop's `NullWritable`. Text output leaves it out, and as an input type it ignores anything.
impl Writable for () {
    const WIDTH: Option<usize> = Some(0);

    #[inline]
    fn encode(&self, _: &mut Vec<u8>) {}

    #[inline]
    fn decode(_: &mut &[u8]) -> Result<Self> {
        Ok(())
    }

    fn write_text(&self, _: &mut Vec<u8>) {}

    #[inline]
    fn encoding() -> Encoding {
        Encoding(Kind::Null)
    }

    fn reads(_: Encoding) -> bool {
        true
    }

    #[inline]
    fn decode_whole<'a>(_: &'a [u8], _: &Encoding) -> Result<Cow<'a, Self>> {
        Ok(Cow::Owned(()))
    }
}
