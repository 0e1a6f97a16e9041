//! Trackers and map output that go away.

use howdah_job::{AttemptId, Counter, FailureLimits, TaskKind};
use howdah_scheduler::{AttemptStatus, Event, JobFailure, JobSpec, Notice, Order, Step};

use crate::stage::{JOB, Stage, spec};

const SHUFFLED: AttemptStatus = AttemptStatus::Running { fraction: 0.4, shuffled: true };

/// A job whose map has finished on tracker 1, and whose reduce runs on tracker 0.
fn shuffling(spec: JobSpec) -> (Stage, AttemptId, AttemptId) {
    let mut stage = Stage::new(&[1, 1]);
    stage.submit(JobSpec { split_hosts: vec![vec!["h1".to_owned()]], ..spec });
    let [map] = stage.on(1);
    stage.succeed(map);
    let [reduce] = stage.on(0);
    stage.orders(0);
    (stage, map, reduce)
}

#[test]
fn a_lost_map_takes_the_only_slot_from_its_reduce_and_counts_once() {
    let (mut stage, map, reduce) = shuffling(spec(1, 1));
    stage.lose(1);
    stage.wait(2);
    assert_eq!(stage.orders(0), [Order::Kill(reduce)]);
    stage.report(reduce, AttemptStatus::Killed);
    stage.wait(3);
    assert_eq!(stage.on(0), [AttemptId { number: 1, ..map }]);
    stage.succeed(stage.on::<1>(0)[0]);
    stage.succeed(stage.on::<1>(0)[0]);
    assert_eq!(stage.count(Counter::BytesRead), 2);
    assert_eq!(stage.end(Step::Commit), Ok(()));
}

#[test]
fn a_lost_map_that_was_fetched_runs_again_only_if_the_reduce_must() {
    for reduce_fails in [false, true] {
        let (mut stage, map, reduce) = shuffling(spec(1, 1));
        stage.report(reduce, SHUFFLED);
        stage.join(1);
        stage.lose(1);
        stage.wait(5);
        assert_eq!((stage.count(Counter::LaunchedMaps), stage.orders(0)), (1, vec![]));
        if reduce_fails {
            stage.fail(reduce);
            stage.wait(3);
            assert_eq!(stage.on::<1>(0)[0].task, map.task);
        } else {
            stage.succeed(reduce);
            assert_eq!(stage.end(Step::Commit), Ok(()));
        }
    }
}

#[test]
fn a_lost_map_that_then_fails_is_not_tolerated() {
    let map_limits = FailureLimits { max_attempts: 1, tolerated_percent: 100 };
    let (mut stage, _, reduce) = shuffling(JobSpec { map_limits, ..spec(1, 1) });
    stage.join(1);
    stage.lose(1);
    stage.wait(3);
    stage.fail(stage.on::<1>(2)[0]);
    stage.report(reduce, AttemptStatus::Killed);
    assert!(matches!(stage.end(Step::Abort), Err(JobFailure::Task(_))));
}

#[test]
fn a_repeated_complaint_counts_once_and_a_late_one_not_at_all() {
    let (mut stage, map, reduce) = shuffling(spec(1, 1));
    stage.join(1);
    stage.nodes[0].line.report_fetch_failure(reduce, map, false);
    stage.wait(3);
    assert_eq!(stage.count(Counter::LaunchedMaps), 1);
    stage.nodes[0].line.report_fetch_failure(reduce, map, false);
    stage.call(0);
    stage.succeed(stage.on::<1>(2)[0]);
    stage.nodes[0].line.report_fetch_failure(reduce, map, true);
    stage.wait(3);
    assert_eq!(stage.count(Counter::LaunchedMaps), 2);
}

#[test]
fn a_map_whose_output_is_always_corrupt_fails_the_job() {
    let (mut stage, mut map, reduce) =
        shuffling(JobSpec { max_tracker_failures: 99, ..spec(1, 1) });
    stage.join(1);
    stage.nodes[0].line.drain();
    for _ in 0..9 {
        stage.nodes[0].line.report_fetch_failure(reduce, map, true);
        stage.call(0);
        map = *stage.nodes[1..].iter().find_map(|node| node.running.first()).unwrap();
        assert_eq!(map.task.kind, TaskKind::Map);
        stage.succeed(map);
    }
    stage.nodes[0].line.report_fetch_failure(reduce, map, true);
    stage.call(0);
    stage.report(reduce, AttemptStatus::Killed);
    assert!(matches!(stage.end(Step::Abort), Err(JobFailure::Task(last)) if last.attempt == map));
}

#[test]
fn a_tracker_that_comes_back_after_its_expiry_is_reset_and_not_believed() {
    let mut stage = Stage::running(&[1, 1], spec(1, 0));
    let [first] = stage.on(0);
    stage.report(first, AttemptStatus::CommitPending);
    stage.lose(0);
    assert!(stage.notices.contains(&Notice::Discard(first)));
    stage.nodes[0].is_silent = false;
    stage.succeed(first);
    assert_eq!(stage.orders(0), [Order::Commit(first), Order::Reset]);
    assert_eq!((stage.count(Counter::BytesRead), stage.on::<1>(1)[0].number), (0, 1));
}

#[test]
fn a_killed_job_whose_tracker_is_dead_ends_at_the_expiry() {
    let mut stage = Stage::running(&[1], spec(1, 1));
    stage.nodes[0].is_silent = true;
    stage.send(Event::Kill(JOB));
    stage.lose(0);
    assert_eq!(stage.end(Step::Abort), Err(JobFailure::Killed));
}

#[test]
fn a_draining_tracker_retires_once_its_map_output_is_fetched() {
    let (mut stage, _, reduce) = shuffling(spec(1, 1));
    stage.nodes[1].line.drain();
    stage.wait(5);
    assert_eq!(stage.orders(1), []);
    stage.report(reduce, SHUFFLED);
    stage.wait(1);
    assert_eq!((stage.orders(1), stage.count(Counter::LaunchedMaps)), (vec![Order::Retire], 1));
}

#[test]
fn the_last_tracker_does_not_wait_for_reduces_that_cannot_start() {
    let mut stage = Stage::running(&[1], spec(2, 1));
    stage.nodes[0].line.drain();
    stage.succeed(stage.on::<1>(0)[0]);
    assert_eq!((stage.orders(0), stage.on(0)), (vec![Order::Retire], []));
}
