//! Moves bytes through a command's three pipes on one thread, until the command exits.
//!
//! Nothing here blocks but `poll`, so a command can never deadlock on a full pipe.

use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use howdah_format::RecordSink;
use howdah_job::Progress;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};

use super::process::{Pipes, Process};
use super::stderr::Stderr;
use super::stdin::Feed;
use super::stdout::Decoder;

/// How long a silent command can keep an attempt from seeing that it was cancelled.
const CANCEL_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long the children of a command that has exited may leave its output silent.
const GRACE: Duration = Duration::from_secs(1);

/// How a command's run ended.
pub(super) struct Ending {
    pub(super) status: ExitStatus,
    /// Whether processes that could still have added to the output had to be killed.
    pub(super) left_writers: bool,
    /// What became of the last record. A command that fails may well break off inside one.
    pub(super) last_record: Result<()>,
}

/// A command's pipes, and what lies at our end of each.
pub(super) struct Pump<'a, 'input, 'task> {
    pub(super) pipes: Pipes,
    pub(super) feed: Feed<'input>,
    pub(super) decoder: Decoder,
    pub(super) output: &'a mut dyn RecordSink,
    pub(super) stderr: &'a mut Stderr<'task>,
}

impl Pump<'_, '_, '_> {
    /// Runs until the command has exited and all that it wrote is passed on.
    pub(super) fn run(mut self, process: Process, progress: &Progress) -> Result<Ending> {
        while !self.turn(Some(process.exit_signal()), progress)? {}
        self.pipes.stdin = None;

        let mut last_output = Instant::now();
        while self.has_writers()? && last_output.elapsed() < GRACE {
            let ticks = progress.ticks();
            self.turn(None, progress)?;
            if progress.ticks() != ticks {
                last_output = Instant::now();
            }
        }
        let left_writers = self.has_writers()?;
        let status = process.end().context("cannot learn how the command ended")?;

        self.drain(waiting_bytes(&self.pipes.stdout)?, Self::read_stdout)?;
        self.drain(waiting_bytes(&self.pipes.stderr)?, Self::read_stderr)?;
        self.stderr.finish();
        let last_record = self.decoder.finish(self.output);
        Ok(Ending { status, left_writers, last_record })
    }

    /// Waits until something can be done, does it, and tells whether `exit_signal` has fired.
    fn turn(&mut self, exit_signal: Option<BorrowedFd<'_>>, progress: &Progress) -> Result<bool> {
        if self.feed.pending().is_empty() {
            self.pipes.stdin = None;
        }
        let began = Instant::now();
        let [stdin, stdout, stderr, exited] = wait([
            (self.pipes.stdin.as_ref().map(AsFd::as_fd), PollFlags::OUT),
            (self.pipes.stdout.as_ref().map(AsFd::as_fd), PollFlags::IN),
            (self.pipes.stderr.as_ref().map(AsFd::as_fd), PollFlags::IN),
            (exit_signal, PollFlags::IN),
        ])?;
        progress.notes().facts.command_micros += began.elapsed().as_micros() as u64;
        let mut moved = 0;
        if stdin {
            moved += self.write_stdin()?;
        }
        if stdout {
            moved += self.read_stdout()?;
        }
        if stderr {
            self.read_stderr()?;
        }
        if moved > 0 { progress.tick() } else { progress.check() }?;
        Ok(exited)
    }

    /// Reads `bytes` that are known to wait. Reading on to the end could take for ever, since a
    /// process that has left the group survives the kill.
    fn drain(&mut self, mut bytes: usize, read: fn(&mut Self) -> Result<usize>) -> Result<()> {
        while bytes > 0 {
            match read(self)? {
                0 => break,
                count => bytes = bytes.saturating_sub(count),
            }
        }
        Ok(())
    }

    fn write_stdin(&mut self) -> Result<usize> {
        let written = transfer(&mut self.pipes.stdin, |pipe| pipe.write(self.feed.pending()))
            .context("cannot write to the command")?;
        self.feed.advance(written)?;
        Ok(written)
    }

    fn read_stdout(&mut self) -> Result<usize> {
        let read = transfer(&mut self.pipes.stdout, |pipe| self.decoder.fill_from(pipe))
            .context("cannot read the command's output")?;
        self.decoder.drain_into(self.output)?;
        Ok(read)
    }

    fn read_stderr(&mut self) -> Result<usize> {
        transfer(&mut self.pipes.stderr, |pipe| self.stderr.fill_from(pipe))
            .context("cannot read the command's standard error")
    }

    /// Whether any process still has the command's standard output open.
    fn has_writers(&self) -> io::Result<bool> {
        let Some(stdout) = &self.pipes.stdout else { return Ok(false) };
        let mut fds = [PollFd::new(stdout, PollFlags::IN)];
        retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())))?;
        Ok(!fds[0].revents().contains(PollFlags::HUP))
    }
}

/// Does one read or write and gives its size. Closes the pipe if the other end is closed.
fn transfer<P>(
    pipe: &mut Option<P>,
    operation: impl FnOnce(&mut P) -> io::Result<usize>,
) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    match operation(open) {
        Ok(bytes @ 1..) => return Ok(bytes),
        Ok(0) => *pipe = None,
        // A command may stop reading. Its exit status alone says whether it succeeded.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => *pipe = None,
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error),
    }
    Ok(0)
}

/// Waits at most [`CANCEL_CHECK`] for any of the descriptors, and tells which are ready.
fn wait<const N: usize>(wanted: [(Option<BorrowedFd<'_>>, PollFlags); N]) -> io::Result<[bool; N]> {
    let open =
        wanted.iter().filter_map(|&(fd, events)| Some(PollFd::from_borrowed_fd(fd?, events)));
    let mut fds: Vec<PollFd<'_>> = open.collect();
    retry_on_intr(|| poll(&mut fds, Some(&CANCEL_CHECK)))?;
    let mut ready = fds.iter().map(|fd| !fd.revents().is_empty());
    Ok(wanted.map(|(fd, _)| fd.is_some() && ready.next() == Some(true)))
}

fn waiting_bytes(pipe: &Option<io::PipeReader>) -> io::Result<usize> {
    Ok(pipe.as_ref().map_or(Ok(0), ioctl_fionread)? as usize)
}
