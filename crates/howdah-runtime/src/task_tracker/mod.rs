//! The TaskTracker: it obeys the JobTracker's orders, and reports on the attempts in its slots.
//!
//! One thread owns its state and sleeps on one channel, which brings both answers and the slots'
//! news. It sends a heartbeat as soon as anything has changed.

mod attempt;
mod held_job;
mod slot;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::Result;
use howdah_job::{AttemptId, JobId, MemoryPlan, MemoryPool, Progress};
use howdah_scheduler::{
    Answer, AttemptReport, AttemptStatus, Correspondence, Launch, Order, TrackerId,
};
use howdah_sort::MapOutput;

use self::attempt::{Attempt, LOOK_INTERVAL};
use self::held_job::HeldJob;
use self::slot::{Equipment, Slot};
use crate::runner::Localizer;
use crate::transport::Transport;

/// A running tracker. Dropping it stops the tracker and frees all that it holds.
pub(crate) struct TaskTracker {
    inbox: Sender<Input>,
    thread: Option<JoinHandle<()>>,
}

enum Input {
    Answer(Answer),
    CommitPending(AttemptId, Sender<()>),
    Ended(AttemptId, Result<Option<MapOutput>>),
    Stop,
}

struct State {
    transport: Box<dyn Transport>,
    correspondence: Correspondence,
    inbox: Sender<Input>,
    idle: Vec<Slot>,
    busy: HashMap<AttemptId, (Attempt, Slot)>,
    jobs: HashMap<JobId, Arc<HeldJob>>,
}

impl TaskTracker {
    pub fn start(
        id: TrackerId,
        plan: MemoryPlan,
        transport: Box<dyn Transport>,
        localizer: Arc<dyn Localizer>,
    ) -> io::Result<Self> {
        let (inbox, inputs) = mpsc::channel();
        let store = MemoryPool::new(plan.store_bytes);
        let equipment = Equipment { memory: plan.task, store, localizer, tracker: inbox.clone() };
        let slots = (0..plan.slots).map(|number| Slot::start(number, equipment.clone()));
        let state = State {
            transport,
            correspondence: Correspondence::new(id),
            inbox: inbox.clone(),
            idle: slots.collect::<io::Result<_>>()?,
            busy: HashMap::new(),
            jobs: HashMap::new(),
        };
        let builder = thread::Builder::new().name("tasktracker".to_owned());
        Ok(Self { inbox, thread: Some(builder.spawn(move || state.serve(&inputs))?) })
    }

    /// False only if the tracker has crashed.
    pub fn is_alive(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }
}

impl Drop for TaskTracker {
    fn drop(&mut self) {
        let _ = self.inbox.send(Input::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    fn serve(mut self, inputs: &Receiver<Input>) {
        let mut next_look = Instant::now() + LOOK_INTERVAL;
        loop {
            self.send_heartbeat();
            let first = inputs.recv_timeout(next_look.saturating_duration_since(Instant::now()));
            for input in first.into_iter().chain(inputs.try_iter()) {
                match input {
                    Input::Answer(answer) => self.obey(answer),
                    Input::CommitPending(id, permit) => self.ask_to_commit(id, permit),
                    Input::Ended(id, result) => self.finish(id, result),
                    Input::Stop => return self.stop(),
                }
            }
            if Instant::now() >= next_look {
                self.look();
                next_look = Instant::now() + LOOK_INTERVAL;
            }
        }
    }

    fn send_heartbeat(&mut self) {
        let heartbeat = self.correspondence.heartbeat(self.idle.len() as u32);
        let inbox = self.inbox.clone();
        let reply = move |answer| drop(inbox.send(Input::Answer(answer)));
        self.transport.send(heartbeat, Box::new(reply));
    }

    fn obey(&mut self, answer: Answer) {
        for order in self.correspondence.receive(answer) {
            match order {
                Order::Launch(launch) => self.launch(launch),
                Order::Kill(id) => self.with_attempt(id, Attempt::kill),
                Order::Commit(id) => self.with_attempt(id, Attempt::commit),
                Order::MapsCompleted(job, maps) => self.job(job).add_completions(maps),
                Order::PurgeJob(job) => drop(self.jobs.remove(&job)),
            }
        }
    }

    fn launch(&mut self, launch: Launch) {
        let slot = self.idle.pop().expect("the JobTracker fills only slots that were offered");
        let progress = Progress::default();
        slot.assign(self.job(launch.attempt.task.job).clone(), launch, progress.clone());
        self.busy.insert(launch.attempt, (Attempt::new(progress, launch.timeout), slot));
    }

    fn ask_to_commit(&mut self, id: AttemptId, permit: Sender<()>) {
        if let Some((attempt, _)) = self.busy.get_mut(&id)
            && attempt.ask_to_commit(permit)
        {
            self.correspondence.report(report(id, attempt, AttemptStatus::CommitPending));
        }
    }

    fn finish(&mut self, id: AttemptId, result: Result<Option<MapOutput>>) {
        let Some((attempt, slot)) = self.busy.remove(&id) else { return };
        self.idle.push(slot);
        let status = attempt.final_status(&result);
        if let (AttemptStatus::Succeeded(_), Ok(Some(output))) = (&status, result) {
            self.job(id.task.job).keep_output(id, output);
        }
        self.correspondence.report(report(id, &attempt, status));
    }

    fn look(&mut self) {
        self.busy.retain(|&id, (attempt, _)| {
            let Some(status) = attempt.look() else { return true };
            // A thread cannot be killed, so a stuck attempt takes its slot with it.
            let is_stuck = matches!(status, AttemptStatus::Failed(_));
            self.correspondence.report(report(id, attempt, status));
            !is_stuck
        });
    }

    fn stop(mut self) {
        self.busy.values_mut().for_each(|(attempt, _)| attempt.kill());
        self.idle.into_iter().for_each(Slot::close);
    }

    /// An order may cross the report that its attempt has ended.
    fn with_attempt(&mut self, id: AttemptId, act: fn(&mut Attempt)) {
        if let Some((attempt, _)) = self.busy.get_mut(&id) {
            act(attempt);
        }
    }

    fn job(&mut self, id: JobId) -> &Arc<HeldJob> {
        self.jobs.entry(id).or_default()
    }
}

fn report(id: AttemptId, attempt: &Attempt, status: AttemptStatus) -> AttemptReport {
    AttemptReport { attempt: id, status, warnings: attempt.take_warnings() }
}
