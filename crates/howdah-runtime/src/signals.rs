//! Turns SIGINT, SIGTERM and SIGHUP into calls while any job runs.
//!
//! A handler cannot be taken out safely, so it stays. Between jobs it does what the signal did
//! before the first one: nothing, the program's own handler, or the end of the process.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use howdah_job::JobId;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::lock;
use crate::machine::word_after;

type Listener = Box<dyn Fn(&'static str) + Send>;

struct Listeners {
    by_job: BTreeMap<JobId, Listener>,
    /// Read by the handlers, once they are installed.
    is_idle: Option<Arc<AtomicBool>>,
}

static LISTENERS: Mutex<Listeners> =
    Mutex::new(Listeners { by_job: BTreeMap::new(), is_idle: None });

/// Keeps a job's listener in place until it is dropped.
pub struct Listening(JobId);

/// Has `listener` called, on another thread, with the name of each signal.
pub fn listen(
    job: JobId,
    listener: impl Fn(&'static str) + Send + 'static,
) -> io::Result<Listening> {
    let mut listeners = lock(&LISTENERS);
    match &listeners.is_idle {
        Some(is_idle) => is_idle.store(false, SeqCst),
        None => listeners.is_idle = Some(install()?),
    }
    listeners.by_job.insert(job, Box::new(listener));
    Ok(Listening(job))
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut listeners = lock(&LISTENERS);
        listeners.by_job.remove(&self.0);
        if let Some(is_idle) = &listeners.is_idle {
            is_idle.store(listeners.by_job.is_empty(), SeqCst);
        }
    }
}

/// SIGINT, SIGTERM and SIGHUP, but a job started by nohup is meant to outlive its terminal.
pub fn that_end_a_job() -> Vec<i32> {
    let mut wanted = vec![SIGINT, SIGTERM];
    wanted.extend((!signal_sets()("SigIgn:", SIGHUP)).then_some(SIGHUP));
    wanted
}

/// Tells whether a signal is in one of this process's sets, as they are now.
fn signal_sets() -> impl Fn(&str, i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    move |set, signal| {
        let mask = word_after(set, &status).and_then(|hex| u64::from_str_radix(hex, 16).ok());
        mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
    }
}

fn install() -> io::Result<Arc<AtomicBool>> {
    let (wanted, is_in) = (that_end_a_job(), signal_sets());
    let is_idle = Arc::new(AtomicBool::new(false));
    let mut signals = Signals::new(&wanted)?;
    for signal in wanted {
        if !is_in("SigIgn:", signal) && !is_in("SigCgt:", signal) {
            signal_hook::flag::register_conditional_default(signal, is_idle.clone())?;
        }
    }
    thread::Builder::new().name("signals".to_owned()).spawn(move || {
        for signal in &mut signals {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            lock(&LISTENERS).by_job.values().for_each(|listener| listener(name));
        }
    })?;
    Ok(is_idle)
}
