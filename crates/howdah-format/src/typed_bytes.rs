//! Streaming's typed bytes: each value is a code of one byte, then a payload.

use std::cmp::Ordering;

use anyhow::{Result, bail, ensure};

use crate::write_java_double;

/// A length of four bytes, then any bytes.
pub const BYTES: u8 = 0;
/// An `i8`.
pub const BYTE: u8 = 1;
/// One byte, true unless it is 0.
pub const BOOL: u8 = 2;
/// An `i32`.
pub const INT: u8 = 3;
/// An `i64`.
pub const LONG: u8 = 4;
/// An `f32`.
pub const FLOAT: u8 = 5;
/// An `f64`.
pub const DOUBLE: u8 = 6;
/// As [`BYTES`], but UTF-8.
pub const STRING: u8 = 7;
/// A count of four bytes, then that many values.
pub const VECTOR: u8 = 8;
/// Values, then the byte 255.
pub const LIST: u8 = 9;
/// A count of four bytes, then that many keys, each with its value.
pub const MAP: u8 = 10;
/// As [`BYTES`], holding the name of a Writable's class and then its serialized form.
pub const WRITABLE: u8 = 50;
const LAST_APPLICATION_CODE: u8 = 200;
const LIST_END: u8 = 255;

/// How deep vectors, lists and maps may lie inside each other.
pub const MAX_DEPTH: usize = 256;

/// The length of the value that `bytes` start with, or `None` if they end inside it.
pub fn scan(bytes: &[u8]) -> Result<Option<usize>> {
    Scanner::default().scan(bytes)
}

/// Finds the ends of values that arrive in pieces, without looking at any piece twice.
#[derive(Debug, Default)]
pub struct Scanner {
    /// The bytes of the value that are accounted for. They need not have arrived.
    passed: usize,
    /// The containers that are open there, with the values that each lacks; `None` for a list.
    open: Vec<Option<usize>>,
}

impl Scanner {
    /// As [`scan`]. After `None`, call it again with the same bytes and more.
    pub fn scan(&mut self, bytes: &[u8]) -> Result<Option<usize>> {
        while self.passed == 0 || !self.open.is_empty() {
            let Some(head) = Head::read(bytes.get(self.passed..).unwrap_or_default())? else {
                return Ok(None);
            };
            if head.code == LIST_END {
                ensure!(self.open.pop() == Some(None), "the byte 255 ends a list, but not here");
            } else if let Some(Some(lacking)) = self.open.last_mut() {
                *lacking -= 1;
            }
            self.passed += head.len + head.payload;
            if matches!(head.code, VECTOR | LIST | MAP) {
                ensure!(self.open.len() < MAX_DEPTH, "values are nested over {MAX_DEPTH} deep");
                self.open.push((head.code != LIST).then_some(head.members));
            }
            while self.open.last() == Some(&Some(0)) {
                self.open.pop();
            }
        }
        Ok((self.passed <= bytes.len()).then(|| std::mem::take(&mut self.passed)))
    }

    /// The least length that the unfinished value can have.
    pub fn least_len(&self) -> usize {
        // No value is shorter than two bytes.
        self.passed + 2 * self.open.iter().flatten().sum::<usize>()
    }
}

/// A code, and the length or count after it if it has one.
struct Head {
    code: u8,
    len: usize,
    /// The bytes that follow.
    payload: usize,
    /// The values that follow.
    members: usize,
}

impl Head {
    #[inline]
    fn read(bytes: &[u8]) -> Result<Option<Self>> {
        let Some((&code, rest)) = bytes.split_first() else { return Ok(None) };
        let fixed = |payload| Ok(Some(Self { code, len: 1, payload, members: 0 }));
        let (bytes_each, members_each) = match code {
            LIST | LIST_END => return fixed(0),
            BYTE | BOOL => return fixed(1),
            INT | FLOAT => return fixed(4),
            LONG | DOUBLE => return fixed(8),
            BYTES | STRING | WRITABLE..=LAST_APPLICATION_CODE => (1, 0),
            VECTOR => (0, 1),
            MAP => (0, 2),
            _ => bail!("{code} is not a code of typed bytes"),
        };
        let Some(count) = rest.first_chunk().copied().map(i32::from_be_bytes) else {
            return Ok(None);
        };
        let Ok(count) = usize::try_from(count) else {
            bail!("a value with code {code} has the negative length {count}");
        };
        Ok(Some(Self { code, len: 5, payload: count * bytes_each, members: count * members_each }))
    }
}

/// Appends the text that Java prints for a value. Bytes that are not one whole value, which only
/// a damaged file can hold, are printed in hexadecimal.
pub fn write_text(bytes: &[u8], out: &mut Vec<u8>) {
    let (start, mut rest) = (out.len(), bytes);
    if write_value(&mut rest, 0, out).is_none() || !rest.is_empty() {
        out.truncate(start);
        write_hex(bytes, out);
    }
}

/// Takes one value off `rest` and prints it.
fn write_value(rest: &mut &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let head = Head::read(rest).ok()??;
    let payload = &rest.split_off(..head.len + head.payload)?[head.len..];
    match head.code {
        STRING => out.extend_from_slice(payload),
        BOOL => out.extend_from_slice(if payload == [0] { b"false" } else { b"true" }),
        BYTE | INT | LONG => {
            out.extend_from_slice(itoa::Buffer::new().format(integer(payload)).as_bytes());
        }
        FLOAT => write_java_double(f32::from_bits(integer(payload) as u32), out),
        DOUBLE => write_java_double(f64::from_bits(integer(payload) as u64), out),
        LIST_END => return None,
        VECTOR | LIST | MAP if depth == MAX_DEPTH => return None,
        VECTOR | LIST => write_sequence(&head, rest, depth + 1, out)?,
        MAP => write_map(head.members / 2, rest, depth + 1, out)?,
        _ => write_hex(payload, out),
    }
    Some(())
}

fn write_sequence(head: &Head, rest: &mut &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    out.push(b'[');
    for index in 0.. {
        if head.code == LIST && rest.first() == Some(&LIST_END) {
            rest.split_off_first();
            break;
        }
        if head.code == VECTOR && index == head.members {
            break;
        }
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        write_value(rest, depth, out)?;
    }
    out.push(b']');
    Some(())
}

/// Java reads a map into a `TreeMap`, so it prints the entries in the order of their keys.
fn write_map(len: usize, rest: &mut &[u8], depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let (mut text, mut entries) = (Vec::new(), Vec::new());
    for _ in 0..len {
        let (start, before) = (text.len(), *rest);
        write_value(rest, depth, &mut text)?;
        let key = &before[..before.len() - rest.len()];
        text.push(b'=');
        write_value(rest, depth, &mut text)?;
        entries.push((key, start..text.len()));
    }
    entries.sort_by(|(a, _), (b, _)| a[0].cmp(&b[0]).then_with(|| compare(a[0], &a[1..], &b[1..])));
    out.push(b'{');
    for (index, (_, entry)) in entries.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        out.extend_from_slice(&text[entry]);
    }
    out.push(b'}');
    Some(())
}

/// Orders what follows the `code` of two whole values.
fn compare(code: u8, a: &[u8], b: &[u8]) -> Ordering {
    let float = |bytes| f32::from_bits(integer(bytes) as u32);
    let double = |bytes| f64::from_bits(integer(bytes) as u64);
    match code {
        BYTE | BOOL | INT | LONG => integer(a).cmp(&integer(b)),
        FLOAT => float(a).total_cmp(&float(b)),
        DOUBLE => double(a).total_cmp(&double(b)),
        VECTOR | LIST | MAP => Ordering::Equal,
        _ => a[4..].cmp(&b[4..]),
    }
}

/// A signed big-endian number of one to eight bytes.
fn integer(bytes: &[u8]) -> i64 {
    let sign = i64::from(bytes[0] as i8 >> 7);
    bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte))
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const VALUES: [(&[u8], &str); 10] = [
        (b"\0\0\0\0\x02\x00\xaf", "00af"),
        (b"\x01\xfe", "-2"),
        (b"\x02\x01", "true"),
        (b"\x04\0\0\x01\0\0\0\0\0", "1099511627776"),
        (b"\x05\xbd\xcc\xcc\xcd", "-0.1"),
        (b"\x06\x40\x04\0\0\0\0\0\0", "2.5"),
        (b"\x08\0\0\0\x02\x08\0\0\0\0\x07\0\0\0\x03two", "[[], two]"),
        (b"\x08\0\0\0\x01\x09\x01\x01\x09\xff\xff", "[[1, []]]"),
        (b"\x0a\0\0\0\x02\x07\0\0\0\x01b\x01\x01\x07\0\0\0\x02ab\x02\0", "{ab=false, b=1}"),
        (b"\x64\0\0\0\x01\x80", "80"),
    ];

    fn text(bytes: &[u8]) -> String {
        let mut out = Vec::new();
        write_text(bytes, &mut out);
        String::from_utf8_lossy(&out).into()
    }

    #[test]
    fn values_print_as_in_java() {
        VALUES.iter().for_each(|(bytes, printed)| assert_eq!(text(bytes), *printed));
    }

    #[test]
    fn a_value_is_whole_at_its_last_byte() {
        let mut scanner = Scanner::default();
        for (bytes, _) in VALUES {
            for len in 0..bytes.len() {
                assert_eq!(scanner.scan(&bytes[..len]).unwrap(), None);
                assert!(scanner.least_len() <= bytes.len());
            }
            assert_eq!(scanner.scan(&[bytes, b"more"].concat()).unwrap(), Some(bytes.len()));
        }
    }

    #[test]
    fn malformed_values_are_refused() {
        let deep = [[LIST; MAX_DEPTH + 1], [LIST_END; MAX_DEPTH + 1]].concat();
        for bytes in [&b"\x0b"[..], b"\xff", b"\x07\xff\0\0\0", b"\x08\0\0\0\x01\xff", &deep] {
            assert!(scan(bytes).is_err());
            assert_eq!(text(bytes).len(), 2 * bytes.len());
        }
        assert_eq!(scan(&deep[1..]).unwrap(), Some(2 * MAX_DEPTH));
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..Config::default()
        })]
        #[test]
        fn the_scanner_and_the_printer_agree(
            bytes in vec(prop_oneof![6 => Just(0), 6 => 1..11_u8, 1 => Just(LIST_END)], 0..40)
        ) {
            let mut rest = &bytes[..];
            let printed = write_value(&mut rest, 0, &mut Vec::new());
            prop_assert_eq!(scan(&bytes).ok().flatten(), printed.map(|()| bytes.len() - rest.len()));
        }
    }
}
