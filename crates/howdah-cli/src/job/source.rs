//! Whoever knows about jobs: a JobTracker, or this machine's history.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use howdah_cluster::client;
use howdah_cluster::net::{ClusterFile, Peer};
use howdah_cluster::wire::TrackerListing;
use howdah_job::{JobId, UsageError};
use howdah_runtime::history::{self, JobState, JobSummary};
use howdah_scheduler::AttemptSummary;

const POLL: Duration = Duration::from_millis(100);

pub(super) enum Source {
    History,
    Cluster(ClusterFile, Peer),
}

impl Source {
    pub fn open(cluster: Option<&Path>) -> Result<Self> {
        let Some(path) = cluster else { return Ok(Self::History) };
        let file = ClusterFile::load(path)?;
        let peer = Peer::new(&file.endpoint, &file.secret)?;
        Ok(Self::Cluster(file, peer))
    }

    pub fn jobs(&self) -> Result<Vec<JobSummary>> {
        match self {
            Self::History => history::list(),
            Self::Cluster(_, peer) => peer.get("/v1/jobs"),
        }
    }

    pub fn job(&self, job: JobId) -> Result<JobSummary> {
        match self {
            Self::History => history::find(job)?.with_context(|| {
                format!(
                    "{job} is not in this machine's history; for a cluster's job, give --cluster"
                )
            }),
            Self::Cluster(_, peer) => peer.get(&format!("/v1/jobs/{job}")),
        }
    }

    pub fn attempts(&self, job: JobId) -> Result<Vec<AttemptSummary>> {
        match self {
            Self::History => self.job(job).and_then(|_| history::attempts(job)),
            Self::Cluster(_, peer) => peer.get(&format!("/v1/jobs/{job}/attempts")),
        }
    }

    pub fn kill(&self, job: JobId) -> Result<()> {
        match self {
            Self::History => history::kill(job),
            Self::Cluster(_, peer) => peer.post(&format!("/v1/jobs/{job}/kill"), &()),
        }
    }

    pub fn trackers(&self) -> Result<Vec<TrackerListing>> {
        match self {
            Self::History => bail!(UsageError(
                "only a cluster has trackers: give --cluster FILE, or set HOWDAH_CLUSTER".into()
            )),
            Self::Cluster(_, peer) => peer.get("/v1/trackers"),
        }
    }

    /// The job once it has ended, or as it stands when `patience` runs out.
    pub fn wait(&self, job: JobId, patience: Option<Duration>) -> Result<JobSummary> {
        let start = Instant::now();
        loop {
            let summary = self.job(job)?;
            let given_up = patience.is_some_and(|patience| start.elapsed() >= patience);
            if summary.state != JobState::Running || given_up {
                return Ok(summary);
            }
            thread::sleep(POLL);
        }
    }

    /// The job once it has ended. A cluster's job is logged meanwhile, as its client logs it.
    pub fn follow(&self, job: JobId) -> Result<JobSummary> {
        let Self::Cluster(file, _) = self else { return self.wait(job, None) };
        let followed = client::follow(file, job);
        // The summary of a job that has ended tells of its failure. Any other error is our own.
        match (self.job(job), followed) {
            (Ok(summary), _) if summary.state != JobState::Running => Ok(summary),
            (_, Err(error)) => Err(error),
            (_, Ok(_)) => self.wait(job, None),
        }
    }
}
