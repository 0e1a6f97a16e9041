//! Where a file's blocks are. The client library keeps that to itself, so WebHDFS is asked.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, Url};
use serde::Deserialize;

use super::config::Config;
use crate::Block;

/// Locations are only a hint, and not worth a long wait.
const CONNECT_LIMIT: Duration = Duration::from_secs(2);
const SILENCE_LIMIT: Duration = Duration::from_secs(4);
const REQUEST_LIMIT: Duration = Duration::from_secs(20);

pub(super) struct Web {
    client: Client,
    /// The NameNode that answered last. A standby refuses.
    active: AtomicUsize,
}

impl Web {
    pub fn new(config: &Config) -> Result<Self> {
        let mut builder = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            .read_timeout(SILENCE_LIMIT)
            .timeout(REQUEST_LIMIT);
        if config.name_nodes.iter().all(|node| node.web.scheme() == "http") {
            // The machine need not have any certificates then.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { client: builder.build()?, active: AtomicUsize::new(0) })
    }

    pub async fn blocks(&self, config: &Config, path: &str) -> Result<Vec<Block>> {
        let (first, count) = (self.active.load(Relaxed), config.name_nodes.len());
        let mut problems = Vec::new();
        for index in (first..first + count).map(|turn| turn % count) {
            let root = &config.name_nodes[index].web;
            match self.request(url(root, path, &config.user)?).await {
                Ok(blocks) => {
                    self.active.store(index, Relaxed);
                    return Ok(blocks);
                }
                Err(error) => problems.push(format!("WebHDFS at {root}: {}", error.root_cause())),
            }
        }
        bail!(problems.join("; "))
    }

    async fn request(&self, url: Url) -> Result<Vec<Block>> {
        let response = self.client.get(url).send().await?;
        ensure!(response.status().is_success(), "{}", response.status());
        let reply: Reply = response.json().await?;
        let blocks = reply.file.context("it names no blocks")?.located_blocks.into_iter();
        let block = |found: LocatedBlock| Block {
            bytes: found.start_offset..found.start_offset.saturating_add(found.block.num_bytes),
            hosts: found.locations.into_iter().map(|node| node.host_name).collect(),
        };
        Ok(blocks.map(block).collect())
    }
}

/// Every version of Hadoop has this operation, and only later ones `GETFILEBLOCKLOCATIONS`.
fn url(root: &Url, path: &str, user: &str) -> Result<Url> {
    let mut url = root.clone();
    let names = ["webhdfs", "v1"].into_iter().chain(path.split('/').skip(1));
    url.path_segments_mut().map_err(|()| anyhow!("{root} has no paths"))?.clear().extend(names);
    url.query_pairs_mut().append_pair("op", "GET_BLOCK_LOCATIONS").append_pair("user.name", user);
    Ok(url)
}

#[derive(Deserialize)]
struct Reply {
    #[serde(rename = "LocatedBlocks")]
    file: Option<LocatedBlocks>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LocatedBlocks {
    located_blocks: Vec<LocatedBlock>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LocatedBlock {
    start_offset: u64,
    block: Extent,
    locations: Vec<DataNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extent {
    num_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DataNode {
    host_name: String,
}
