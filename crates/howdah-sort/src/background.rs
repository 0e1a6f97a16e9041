//! Work on another thread that never outlives its owner.

use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow};
use howdah_job::panic_message;

pub(crate) struct Background<T> {
    /// `None` only once joined.
    thread: Option<JoinHandle<Result<T>>>,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn start(
        name: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let thread = thread::Builder::new().name(name.into()).spawn(work);
        Ok(Self { thread: Some(thread.with_context(|| format!("cannot start a {name} thread"))?) })
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the result. A panic, as in a user's combiner, becomes an error.
    pub(crate) fn join(mut self) -> Result<T> {
        let thread = self.thread.take().expect("a thread is joined once");
        thread.join().unwrap_or_else(|panic| Err(anyhow!("panicked: {}", panic_message(&*panic))))
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        // The attempt has failed already; its memory and files must be free before the next starts.
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
