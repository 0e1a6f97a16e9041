//! The pieces that sort keys are made of.
//!
//! No piece is a prefix of another of its sort, so pieces can follow one another, and inverting
//! a piece's bytes reverses its order.

/// Stands for a field that a key lacks. It sorts before every text and every number.
pub(super) const MISSING: u8 = 0;

const END_OF_TEXT: u8 = 1;
/// Comes before each byte of a text that could be taken for one of the marks.
const ESCAPE: u8 = 2;

const ZERO: u8 = 0x80;
/// The first byte of a number with no whole digits. Each whole digit adds one.
const BELOW_ONE: u8 = 0x81;
/// The first byte of a number whose count of whole digits follows in four bytes.
const HUGE: u8 = 0xfe;

/// Appends a piece that sorts as the bytes of `text` do.
pub(super) fn push_text(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr3(MISSING, END_OF_TEXT, ESCAPE, text) {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(&[ESCAPE, text[at]]);
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(END_OF_TEXT);
}

/// Appends a piece that sorts as the decimal number that `text` starts with, or as 0 without one.
///
/// The piece is the count of whole digits and then two digits to a byte, inverted if negative.
pub(super) fn push_number(text: &[u8], out: &mut Vec<u8>) {
    let (negative, unsigned) = match skip(text, |byte| matches!(byte, b' ' | b'\t')) {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    };
    let (whole, rest) = split_digits(skip(unsigned, |byte| byte == b'0'));
    let mut fraction = rest.strip_prefix(b".").map_or(&[][..], |rest| split_digits(rest).0);
    while let [shorter @ .., b'0'] = fraction {
        fraction = shorter;
    }
    if whole.is_empty() && fraction.is_empty() {
        return out.push(ZERO);
    }

    let start = out.len();
    if whole.len() < usize::from(HUGE - BELOW_ONE) {
        out.push(BELOW_ONE + whole.len() as u8);
    } else {
        out.push(HUGE);
        out.extend_from_slice(&(whole.len() as u32).to_be_bytes());
    }
    // Digits count from 1, so that a half byte of 0 can end them.
    let mut halves = whole.iter().chain(fraction).map(|digit| digit - b'0' + 1);
    loop {
        let (high, low) = (halves.next().unwrap_or(0), halves.next().unwrap_or(0));
        out.push(high << 4 | low);
        if low == 0 {
            break;
        }
    }
    if negative {
        invert(&mut out[start..]);
    }
}

/// Reverses the order of a piece.
pub(super) fn invert(piece: &mut [u8]) {
    piece.iter_mut().for_each(|byte| *byte = !*byte);
}

fn skip(text: &[u8], skipped: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| skipped(byte)).count()..]
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}
