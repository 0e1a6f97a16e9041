//! Why a request failed, and when to try it again.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use reqwest::StatusCode;

use super::config::Config;

/// Outlasts a server's restart. With the wait for a silent server it is still under a minute.
const RETRY_WINDOW: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The server said no.
#[derive(Debug, thiserror::Error)]
#[error("{server} answered {status}{detail}")]
pub(super) struct Refusal {
    pub server: String,
    pub status: StatusCode,
    /// Such as `NoSuchBucket`. Empty if the answer had no body, as that to a HEAD never has.
    pub code: String,
    pub detail: String,
}

impl Refusal {
    fn may_pass(&self) -> bool {
        const CODES: [&str; 5] = [
            "ConditionalRequestConflict",
            "InternalError",
            "OperationAborted",
            "RequestTimeout",
            "SlowDown",
        ];
        // A 200 is a copy or a completion that failed late, which S3 says to repeat.
        matches!(self.status.as_u16(), 200 | 408 | 429 | 500 | 502..=504)
            || CODES.contains(&&*self.code)
    }
}

/// The server said nothing, or broke off. It holds the server's address.
#[derive(Debug, thiserror::Error)]
#[error("no answer from {0}")]
pub(super) struct NoAnswer(pub String);

/// Whether `error` is a refusal with this status.
pub(super) fn has_status(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == status)
}

/// Whether `error` says that a key or upload is missing, as far as it can be told from a bucket.
pub(super) fn is_missing(error: &anyhow::Error) -> bool {
    let lacks_key = |it: &Refusal| it.status == StatusCode::NOT_FOUND && it.code != "NoSuchBucket";
    error.downcast_ref().is_some_and(lacks_key)
}

/// Repeats requests. An outage is timed across all of them, so that the steps which follow a
/// failure do not each wait out the same dead server.
#[derive(Default)]
pub(super) struct Retrier {
    /// The first and the latest of the requests that have gone unanswered since the last answer.
    outage: Mutex<Option<(Instant, Instant)>>,
}

impl Retrier {
    pub async fn run<T, F>(&self, config: &Config, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (mut tries, mut pause, mut first_failure) = (0, config.first_pause, None);
        loop {
            let result = request().await;
            let is_unanswered = result.as_ref().is_err_and(anyhow::Error::is::<NoAnswer>);
            let outage = self.note(is_unanswered);
            let Err(error) = result else { return result };
            if !is_unanswered && !error.downcast_ref().is_some_and(Refusal::may_pass) {
                return Err(error);
            }
            tries += 1;
            let waited = outage.max(first_failure.get_or_insert_with(Instant::now).elapsed());
            // As in Hadoop, `retry.limit` does not count the requests to slow down.
            let is_throttled = has_status(&error, StatusCode::TOO_MANY_REQUESTS)
                || error.downcast_ref().is_some_and(|it: &Refusal| it.code == "SlowDown");
            let retries = config.retries.filter(|_| !is_throttled);
            if retries.map_or(waited >= RETRY_WINDOW, |retries| tries > retries) {
                return Err(error.context(format!("gave up after {} s", waited.as_secs())));
            }
            // Tasks that failed together should not come back together.
            let spread = RandomState::new().hash_one(tries) as f64 / u64::MAX as f64;
            tokio::time::sleep(pause.mul_f64(0.5 + spread)).await;
            pause = (pause * 2).min(LONGEST_PAUSE.max(config.first_pause));
        }
    }

    /// Records how a request ended, and returns how long the server has been away.
    fn note(&self, is_unanswered: bool) -> Duration {
        let mut outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let going_on = outage.filter(|&(_, latest)| now - latest < RETRY_WINDOW);
        *outage = is_unanswered.then(|| (going_on.map_or(now, |(first, _)| first), now));
        outage.map_or(Duration::ZERO, |(first, _)| now - first)
    }
}
