//! Parts of a key, picked as by `sort -k`.

/// The parts of a key that a comparator or partitioner looks at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyFields {
    /// What stands between a key's fields; never empty.
    pub separator: Vec<u8>,
    /// The parts, most significant first.
    pub fields: Vec<KeyField>,
}

/// One `-k`. Fields and bytes count from 1, and both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyField {
    /// The field in which the part starts.
    pub start_field: usize,
    /// Its first byte, counted from the start of that field.
    pub start_byte: usize,
    /// The field in which it ends; `None` for the end of the key.
    pub end_field: Option<usize>,
    /// Its last byte, counted from the start of that field; `None` for the end of the field.
    pub end_byte: Option<usize>,
    /// Whether it compares as a number. A bare `-n` is already applied.
    pub numeric: bool,
    /// Whether it sorts downwards. A bare `-r` is already applied.
    pub reverse: bool,
}

impl KeyField {
    pub(super) const WHOLE_KEY: Self = Self {
        start_field: 1,
        start_byte: 1,
        end_field: None,
        end_byte: None,
        numeric: false,
        reverse: false,
    };

    /// Reads options such as `-r -k2.3,2.4n -k 3`. Bare flags apply to each `-k` that has none of
    /// its own, or to the whole key if there is no `-k`.
    pub fn parse_all(options: &str) -> Result<Vec<Self>, String> {
        let mut bare = Self::WHOLE_KEY;
        let mut fields = Vec::new();
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            let wrong = || {
                format!(
                    "at {word:?}, give -n, -r or -kFIELD[.BYTE][,FIELD[.BYTE]][n][r], \
                     counting from 1 and ending no earlier than the start"
                )
            };
            let letters =
                word.strip_prefix('-').filter(|rest| !rest.is_empty()).ok_or_else(wrong)?;
            let after_flags = letters.trim_start_matches(FLAGS);
            bare.add_flags(&letters[..letters.len() - after_flags.len()]);
            let spec = match after_flags {
                "" => continue,
                "k" => words.next(),
                joined => joined.strip_prefix('k'),
            };
            fields.push(spec.and_then(Self::parse).ok_or_else(wrong)?);
        }
        if fields.is_empty() && bare != Self::WHOLE_KEY {
            fields.push(bare);
        }
        for field in fields.iter_mut().filter(|field| !field.numeric && !field.reverse) {
            (field.numeric, field.reverse) = (bare.numeric, bare.reverse);
        }
        Ok(fields)
    }

    fn parse(spec: &str) -> Option<Self> {
        let mut key = Self::WHOLE_KEY;
        let (start, end) = spec.split_once(',').unwrap_or((spec, "0"));
        let (start_field, start_byte) = key.position(start)?;
        let (end_field, end_byte) = key.position(end)?;
        key.start_field = start_field;
        key.start_byte = start_byte.unwrap_or(1);
        // At the end, 0 means that there is no limit.
        key.end_field = Some(end_field).filter(|&field| field > 0);
        key.end_byte = end_byte.filter(|&byte| byte > 0 && end_field > 0);
        let end = (key.end_field.unwrap_or(usize::MAX), key.end_byte.unwrap_or(usize::MAX));
        let start = (key.start_field, key.start_byte);
        (start.0 > 0 && start.1 > 0 && start <= end).then_some(key)
    }

    /// Reads `FIELD[.BYTE]`, and takes on the flags after it.
    fn position(&mut self, text: &str) -> Option<(usize, Option<usize>)> {
        let numbers = text.trim_end_matches(FLAGS);
        self.add_flags(&text[numbers.len()..]);
        let number = |digits: &str| digits.parse::<u32>().ok().map(|number| number as usize);
        Some(match numbers.split_once('.') {
            Some((field, byte)) => (number(field)?, Some(number(byte)?)),
            None => (number(numbers)?, None),
        })
    }

    fn add_flags(&mut self, flags: &str) {
        self.numeric |= flags.contains('n');
        self.reverse |= flags.contains('r');
    }
}

const FLAGS: [char; 2] = ['n', 'r'];

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: KeyField = KeyField::WHOLE_KEY;

    #[test]
    fn bare_flags_reach_only_fields_without_their_own() {
        let bytes = KeyField {
            start_field: 2,
            start_byte: 3,
            end_field: Some(2),
            end_byte: Some(4),
            numeric: true,
            reverse: false,
        };
        let rest = KeyField { start_field: 3, reverse: true, ..WHOLE };
        assert_eq!(KeyField::parse_all("-k2.3,2.4n -r -k 3").unwrap(), [bytes, rest]);
        assert_eq!(KeyField::parse_all("-k2.3n,2.4 -rk3,0").unwrap(), [bytes, rest]);
    }

    #[test]
    fn flags_alone_apply_to_the_whole_key() {
        for options in ["-rn", "-nr", "-n -r"] {
            let expected = KeyField { numeric: true, reverse: true, ..WHOLE };
            assert_eq!(KeyField::parse_all(options).unwrap(), [expected]);
        }
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        for options in ["k1,1", "-k", "-k0", "-k1.0", "-k3,2", "-k1,1f", "-k1,2,3", "-t,", "-"] {
            assert!(KeyField::parse_all(options).unwrap_err().contains(options), "{options}");
        }
    }
}
