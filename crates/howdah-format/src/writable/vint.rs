//! Hadoop's integers of variable length: one byte, or a byte for sign and size and then the rest.

use anyhow::{Context, Result};

use super::{array, take};

/// The longest encoding.
pub(crate) const MAX_BYTES: usize = 9;

#[inline]
pub(crate) fn write(value: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&value) {
        return out.push(value as u8);
    }
    let (magnitude, base) = if value < 0 { (!value, -120) } else { (value, -112) };
    let zeros = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - zeros) as i8) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[zeros..]);
}

#[inline]
pub(crate) fn read(input: &mut &[u8]) -> Result<i64> {
    let first = i8::from_be_bytes(array(input)?);
    let (len, sign) = match first {
        -112.. => return Ok(first.into()),
        -120.. => (-112 - first, 0),
        _ => (-120 - first, -1),
    };
    Ok(sign ^ take(input, len as usize)?.iter().fold(0, |high, &low| high << 8 | i64::from(low)))
}

/// Reads a length or a count, which Java holds in an `int`.
#[inline]
pub(crate) fn read_length(input: &mut &[u8]) -> Result<usize> {
    let len = read(input)?;
    let valid = (0..=i32::MAX.into()).contains(&len).then_some(len as usize);
    valid.with_context(|| format!("{len} is no valid length"))
}
