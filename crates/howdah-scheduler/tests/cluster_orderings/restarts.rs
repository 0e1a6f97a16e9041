//! A JobTracker that dies and starts again.

use howdah_job::{AttemptId, Counter};
use howdah_scheduler::{AttemptStatus, Event, JobFailure, Notice, Order, Step, TrackerId};

use crate::stage::{JOB, Stage, spec};

#[test]
fn finished_and_running_maps_are_kept_and_one_that_ended_meanwhile_is_heard() {
    let mut stage = Stage::running(&[3], spec(3, 1));
    let [before, meanwhile, after] = stage.on(0);
    stage.succeed(before);
    stage.restart();
    stage.succeed(meanwhile);
    stage.succeed(after);
    let heard = stage.orders(0).into_iter().flat_map(|order| match order {
        Order::MapsCompleted(_, maps) => maps,
        order => panic!("{order:?}"),
    });
    let expected = [before, before, meanwhile, after].map(|map| Some((map, TrackerId(0))));
    assert_eq!(heard.map(|map| map.output).collect::<Vec<_>>(), expected);
    assert_eq!([Counter::LaunchedMaps, Counter::BytesRead].map(|it| stage.count(it)), [3, 3]);
}

#[test]
fn a_launch_that_never_arrived_is_made_again_under_a_new_number() {
    let mut stage = Stage::new(&[1]);
    stage.nodes[0].is_silent = true;
    stage.submit(spec(1, 0));
    stage.restart();
    stage.nodes[0].is_silent = false;
    stage.call(0);
    assert_eq!(stage.on::<1>(0)[0].number, 1);
}

#[test]
fn a_grant_reaches_its_attempt_once_whether_or_not_it_did_before() {
    for is_lost in [false, true] {
        let mut stage = Stage::running(&[1], spec(1, 0));
        let [map] = stage.on(0);
        stage.nodes[0].is_silent = true;
        stage.report(map, AttemptStatus::CommitPending);
        let heartbeat = stage.nodes[0].line.heartbeat(0);
        stage.nodes[0].is_silent = is_lost;
        stage.send(Event::Heartbeat(heartbeat));
        stage.restart();
        stage.nodes[0].is_silent = false;
        stage.wait(1);
        assert_eq!(stage.orders(0), [Order::Commit(map)]);
    }
}

#[test]
fn a_heartbeat_from_before_the_restart_changes_nothing() {
    let mut stage = Stage::new(&[1]);
    let late = stage.nodes[0].line.heartbeat(1);
    stage.submit(spec(2, 0));
    stage.restart();
    stage.send(Event::Heartbeat(late));
    assert_eq!((stage.on::<1>(0)[0].number, stage.count(Counter::LaunchedMaps)), (0, 1));
}

#[test]
fn a_tracker_that_never_comes_back_expires_and_one_given_up_before_is_emptied() {
    let mut stage = Stage::running(&[1, 1], spec(1, 0));
    let [first] = stage.on(0);
    stage.restart();
    stage.lose(0);
    assert_eq!(stage.on(1), [AttemptId { number: 1, ..first }]);
    stage.restart();
    stage.nodes[0].is_silent = false;
    stage.nodes[0].line.drain();
    stage.report(first, AttemptStatus::CommitPending);
    assert_eq!(stage.orders(0), [Order::Kill(first)]);
    stage.report(first, AttemptStatus::Killed);
    assert_eq!(stage.orders(0), [Order::Retire]);
}

#[test]
fn a_step_and_a_kill_that_were_under_way_are_asked_for_again() {
    let mut stage = Stage::running(&[1], spec(1, 0));
    stage.nodes[0].is_silent = true;
    stage.send(Event::Kill(JOB));
    stage.restart();
    stage.nodes[0].is_silent = false;
    stage.call(0);
    let [map] = stage.on(0);
    assert_eq!(stage.orders(0), [Order::Kill(map)]);
    stage.report(map, AttemptStatus::Killed);
    stage.notices.clear();
    stage.restart();
    assert_eq!(stage.notices, [Notice::Perform(Step::Abort)]);
    assert_eq!(stage.end(Step::Abort), Err(JobFailure::Killed));
}

#[test]
fn the_files_of_a_job_that_ended_unheard_are_purged() {
    let mut stage = Stage::running(&[1, 1], spec(2, 0));
    stage.succeed(stage.on::<1>(0)[0]);
    stage.nodes[0].is_silent = true;
    stage.succeed(stage.on::<1>(1)[0]);
    assert_eq!(stage.end(Step::Commit), Ok(()));
    stage.journal.clear();
    stage.restart();
    stage.nodes[0].is_silent = false;
    stage.call(0);
    assert_eq!(stage.orders(0), [Order::PurgeJob(JOB)]);
}
