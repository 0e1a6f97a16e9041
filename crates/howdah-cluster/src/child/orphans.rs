//! Ends what tasks leave running.
//!
//! A tracker and each of its children adopt the orphans beneath them. So whichever of the two
//! outlives the other becomes the parent of every stray, whatever group or session that has moved
//! to. And as only a parent can reap, no id used here can have passed to a stranger.

use std::{fs, io};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, set_child_subreaper,
    waitid, waitpid,
};

/// Makes this process the parent of the orphans beneath it.
pub(crate) fn adopt() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Whether this process has any child, living or not.
pub(crate) fn exist() -> bool {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::All, peek), Err(Errno::CHILD))
}

/// Kills and reaps this process's children but the `spared`, then theirs, until none is left.
pub(crate) fn end_all(spared: &[Pid]) {
    loop {
        let mut strays = children();
        // One that has become another user's cannot be killed, and must not be waited for.
        strays.retain(|pid| !spared.contains(pid) && kill_process(*pid, Signal::KILL).is_ok());
        if strays.is_empty() {
            return;
        }
        for stray in strays {
            let _ = retry_on_intr(|| waitpid(Some(stray), WaitOptions::empty()));
        }
    }
}

/// This process's children.
pub(crate) fn children() -> Vec<Pid> {
    if !exist() {
        return Vec::new();
    }
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = processes.filter_map(|entry| as_pid(entry.file_name().to_str()?));
    let own = Some(getpid());
    ids.filter(|pid| {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).unwrap_or_default();
        parent_in(&String::from_utf8_lossy(&stat)) == own
    })
    .collect()
}

fn parent_in(stat: &str) -> Option<Pid> {
    // The name, in brackets, may hold anything. The state and the parent follow it.
    as_pid(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?)
}

fn as_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_a_parent() {
        assert_eq!(parent_in("7 (a) S 9 (b) R 41 7 7 0"), Pid::from_raw(41));
        assert_eq!(parent_in("1 (init) S 0 1 1"), None);
        assert_eq!(parent_in(""), None);
    }
}
