//! The web pages and the metrics, for a JobTracker or for one machine's history.
//!
//! Pages are made whole on the server, and their templates escape all text. The one script only
//! refreshes them.

mod findings;
mod job_page;
mod login;
mod metrics;
mod pages;
mod partitions;
mod routes;
mod timeline;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use askama::Template;
use howdah_job::{JobId, UsageError};
use howdah_runtime::history::{JobDetail, JobSummary};

pub(crate) use self::login::login_link;
use self::pages::Frame;
pub(crate) use self::routes::router;
use crate::net::{ClusterFile, Listener, Secret};
use crate::wire::TrackerListing;

/// Whoever knows about jobs. Its calls may block.
pub trait Source: Send + Sync {
    /// Each job, the oldest first.
    fn jobs(&self) -> Result<Vec<JobSummary>>;
    /// One job, if it is known.
    fn detail(&self, job: JobId) -> Result<Option<JobDetail>>;
    /// Whether it has trackers.
    fn is_cluster(&self) -> bool;
    /// A cluster's trackers.
    fn trackers(&self) -> Result<Vec<TrackerListing>>;
    /// Asks a job to end, without waiting for it.
    fn kill(&self, job: JobId) -> Result<()>;
}

/// A job's page as one file, which needs no server.
pub fn report(job: &JobDetail) -> Result<String> {
    Ok(job_page::JobPage::new(Frame::of_file(), job).render()?)
}

/// Serves the pages on loopback under a new secret, for ever. `announce` gets the log-in link.
pub fn serve(
    source: Arc<dyn Source>,
    listen: &str,
    announce: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let listener = Listener::bind(listen, None, || {
        bail!(UsageError(
            "the pages are served on loopback alone; from elsewhere, use ssh -L".into()
        ))
    })?;
    let door = ClusterFile { endpoint: listener.endpoint(), secret: Secret::generate() };
    let runtime = tokio::runtime::Runtime::new().context("cannot start the server's threads")?;
    announce(&login_link(&door))?;
    // The source is dropped here, and not on a thread of the runtime.
    runtime.block_on(listener.serve(router(source.clone(), &door)))
}
