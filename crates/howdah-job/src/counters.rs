//! Named counts, in groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Counts by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    groups: BTreeMap<String, BTreeMap<String, i64>>,
}
