//! Hadoop's comparators, as functions from a key to its sort key.

use anyhow::Result;
use howdah_format::Kind;
use howdah_job::{KeyField, KeyFields};

use super::encode::{MISSING, invert, push_number, push_text};
use crate::SortKey;
use crate::key_fields::FieldCutter;

/// The reverse of a kind's own order.
pub(super) struct Decreasing(pub(super) Kind);

impl SortKey for Decreasing {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match self.0 {
            // One of these keys may be a prefix of another, so its end needs a mark.
            Kind::Text | Kind::Bytes | Kind::Custom(_) => push_text(key, out),
            _ => out.extend_from_slice(key),
        }
        invert(&mut out[start..]);
        Ok(())
    }
}

/// `KeyFieldBasedComparator`.
pub(super) struct ByFields {
    cutter: FieldCutter,
    specs: Vec<KeyField>,
}

impl ByFields {
    pub(super) fn new(fields: &KeyFields) -> Self {
        Self { cutter: FieldCutter::new(&fields.separator), specs: fields.fields.clone() }
    }
}

impl SortKey for ByFields {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let mut lacks_a_field = false;
        for spec in &self.specs {
            let start = out.len();
            match self.cutter.select(key, spec) {
                Some(part) if spec.numeric => push_number(part, out),
                Some(part) => push_text(part, out),
                None => {
                    lacks_a_field = true;
                    out.push(MISSING);
                }
            }
            if spec.reverse {
                invert(&mut out[start..]);
            }
        }
        // Hadoop gives such keys no order among themselves. `sort` falls back on the whole key,
        // which keeps equal ones together.
        if lacks_a_field {
            push_text(key, out);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Ordering;

    use proptest::collection::vec;
    use proptest::option;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn encoded(order: &dyn SortKey, key: &str) -> Vec<u8> {
        let mut out = Vec::new();
        order.encode(key.as_bytes(), &mut out).unwrap();
        out
    }

    fn plain_part<'a>(key: &'a str, separator: &str, spec: &KeyField) -> Option<&'a str> {
        let fields: Vec<&str> = key.split(separator).collect();
        let offset = |number: usize| -> usize {
            fields[..number - 1].iter().map(|field| field.len() + separator.len()).sum()
        };
        fields.get(spec.start_field - 1)?;
        let start = offset(spec.start_field) + spec.start_byte - 1;
        let end = match spec.end_field.filter(|&number| number <= fields.len()) {
            Some(number) => offset(number) + spec.end_byte.unwrap_or(fields[number - 1].len()),
            None => key.len(),
        };
        (start < key.len()).then(|| &key[start..end.clamp(start, key.len())])
    }

    /// A number's signed digits, padded on both sides of the point to a fixed width.
    fn plain_number(text: &str) -> Vec<i32> {
        let digits = |text: &str| text.chars().take_while(char::is_ascii_digit).collect::<String>();
        let text = text.trim_start_matches([' ', '\t']);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let whole = digits(text);
        let fraction = text[whole.len()..].strip_prefix('.').map(digits).unwrap_or_default();
        let padded = format!("{whole:0>1500}{fraction:0<1500}");
        padded.bytes().map(|digit| sign * i32::from(digit - b'0')).collect()
    }

    fn plain_compare(a: &str, b: &str, separator: &str, specs: &[KeyField]) -> Ordering {
        let by_spec = |spec: &KeyField| {
            let (a, b) = (plain_part(a, separator, spec), plain_part(b, separator, spec));
            let order = match spec.numeric {
                true => a.map(plain_number).cmp(&b.map(plain_number)),
                false => a.cmp(&b),
            };
            if spec.reverse { order.reverse() } else { order }
        };
        let lacking = specs.iter().any(|spec| plain_part(a, separator, spec).is_none());
        let last_resort = if lacking { a.cmp(b) } else { Ordering::Equal };
        specs.iter().map(by_spec).find(|order| order.is_ne()).unwrap_or(last_resort)
    }

    fn key() -> impl Strategy<Value = String> {
        let short = ["0", "1", "9", "-", "+", ".", " ", ":", ":", "x", "\0", "\x01", "\x02"];
        let long = (122..128usize).prop_map(|digits| "9".repeat(digits));
        let piece = prop_oneof![12 => select(short.to_vec()).prop_map(String::from), 1 => long];
        vec(piece, 0..8).prop_map(|pieces| pieces.concat())
    }

    prop_compose! {
        fn spec()(
            start_field in 1..4usize,
            start_byte in prop_oneof![Just(1), 1..4usize],
            end_field in option::of(1..4usize),
            end_byte in option::weighted(0.3, 1..4usize),
            (numeric, reverse) in any::<(bool, bool)>(),
        ) -> KeyField {
            KeyField { start_field, start_byte, end_field, end_byte, numeric, reverse }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn sort_keys_agree_with_a_plain_comparator(
            mut keys in vec(key(), 30),
            separator in select(vec![":", "::"]),
            specs in vec(spec(), 1..4),
        ) {
            let order = ByFields::new(&KeyFields { separator: separator.into(), fields: specs.clone() });
            keys.sort_by_key(|key| encoded(&order, key));
            for pair in keys.windows(2) {
                let ours = encoded(&order, &pair[0]).cmp(&encoded(&order, &pair[1]));
                prop_assert_eq!(ours, plain_compare(&pair[0], &pair[1], separator, &specs));
            }
        }

        #[test]
        fn decreasing_reverses_text(a in key(), b in key()) {
            let order = Decreasing(Kind::Text);
            prop_assert_eq!(encoded(&order, &a).cmp(&encoded(&order, &b)), b.cmp(&a));
        }
    }

    #[test]
    fn a_thirteen_digit_number_fits_in_eight_bytes() {
        let (end_field, end_byte) = (Some(2), None);
        let (numeric, reverse) = (true, true);
        let spec =
            KeyField { start_field: 2, start_byte: 1, end_field, end_byte, numeric, reverse };
        let order = ByFields::new(&KeyFields { separator: "\t".into(), fields: vec![spec] });
        assert_eq!(encoded(&order, "a long first field\t1700000000000").len(), 8);
    }
}
