//! Finds the key with the most values, from the records at which a reduce reports its progress.

use howdah_format::Kind;
use howdah_job::LargestGroup;

/// How much of a key is kept to show.
const KEY_CHARS: usize = 100;

/// Two looks with no new group between them have seen one group, and all records between.
pub(crate) struct GroupWatch {
    kind: Kind,
    /// The number of the group at the last look, and of the first record that was seen of it.
    seen: (u64, u64),
    largest: Option<LargestGroup>,
}

impl GroupWatch {
    pub(crate) fn new(kind: Kind) -> Self {
        Self { kind, seen: (0, 0), largest: None }
    }

    /// Looks at a record, given how many groups and records there have been with it.
    #[cold]
    pub(crate) fn look(&mut self, key: &[u8], groups: u64, records: u64) {
        if groups != self.seen.0 {
            self.seen = (groups, records);
            return;
        }
        let records = records - self.seen.1 + 1;
        if self.largest.as_ref().is_none_or(|largest| records > largest.records) {
            self.largest = Some(LargestGroup { key: self.shown(key), records });
        }
    }

    pub(crate) fn finish(self) -> Option<LargestGroup> {
        self.largest
    }

    fn shown(&self, key: &[u8]) -> String {
        let is_plain = matches!(self.kind, Kind::Text | Kind::Bytes);
        let key = if is_plain { &key[..key.len().min(4 * KEY_CHARS)] } else { key };
        let mut text = Vec::new();
        self.kind.write_text(key, &mut text);
        String::from_utf8_lossy(&text).chars().take(KEY_CHARS).collect()
    }
}
