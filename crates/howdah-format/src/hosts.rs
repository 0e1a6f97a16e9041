//! Finds the machines that store most of a split.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use howdah_fs::{Block, FileSystems, Location};

use crate::{FileRange, Split, SplitSource};

/// Enough for every part of an erasure-coded block.
const MAX_HOSTS: usize = 15;

/// Looks up the hosts of splits. It asks once about a file whose splits come in a row.
pub struct HostFinder<'a> {
    file_systems: &'a FileSystems,
    last_file: Option<Location>,
    blocks: Vec<Block>,
}

impl<'a> HostFinder<'a> {
    /// A finder that has asked nothing yet.
    pub fn new(file_systems: &'a FileSystems) -> Self {
        Self { file_systems, last_file: None, blocks: Vec::new() }
    }

    /// The machines that store most of `split`, the best first.
    pub fn hosts(&mut self, split: &Split) -> Result<Vec<String>> {
        let SplitSource::Files(ranges) = &split.source else { return Ok(Vec::new()) };
        let mut shares = Shares::default();
        for FileRange { file, start, len, .. } in ranges.iter().filter(|range| range.len > 0) {
            if self.last_file.as_ref() != Some(file) {
                self.blocks = self.file_systems.get(file)?.blocks(file)?;
                self.last_file = Some(file.clone());
            }
            shares.add(&self.blocks, *start, start + len);
        }
        Ok(shares.greatest())
    }
}

/// How many of a split's bytes each machine stores.
#[derive(Default)]
struct Shares(BTreeMap<String, u64>);

impl Shares {
    fn add(&mut self, blocks: &[Block], start: u64, end: u64) {
        let first = blocks.partition_point(|block| block.bytes.end <= start);
        for block in blocks[first..].iter().take_while(|block| block.bytes.start < end) {
            let shared = block.bytes.end.min(end).saturating_sub(block.bytes.start.max(start));
            for host in &block.hosts {
                *self.0.entry(host.clone()).or_default() += shared;
            }
        }
    }

    /// The scheduler takes all of a split's hosts for equals, so one with a sliver is left out.
    fn greatest(self) -> Vec<String> {
        let most = self.0.values().copied().max().unwrap_or(0);
        let mut hosts: Vec<_> = self.0.into_iter().filter(|&(_, bytes)| bytes > most / 2).collect();
        hosts.sort_by_key(|&(_, bytes)| Reverse(bytes));
        hosts.into_iter().take(MAX_HOSTS).map(|(host, _)| host).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_are_those_with_most_bytes() {
        let block = |bytes, hosts: [&str; 2]| Block { bytes, hosts: hosts.map(Into::into).into() };
        let blocks = [block(0..100, ["a", "b"]), block(100..200, ["c", "b"])];
        let hosts = |start, end| {
            let mut shares = Shares::default();
            shares.add(&blocks, start, end);
            shares.greatest().concat()
        };
        assert_eq!(hosts(0, 100), "ab");
        assert_eq!(hosts(100, 200), "bc");
        assert_eq!(hosts(0, 110), "ba");
        assert_eq!(hosts(50, 150), "b");
        assert_eq!(hosts(200, 300), "");
    }
}
