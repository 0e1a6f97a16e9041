//! Who gets which slot.

use howdah_job::{Counter, JobId, Priority, TaskKind};
use howdah_scheduler::{AttemptStatus, Fair, Fifo, JobSpec, Order, Policy, Step};

use crate::stage::{JOB, Stage, spec};

fn shares(policy: Box<dyn Policy>, jobs: &[(&str, Priority)]) -> Vec<(u32, usize)> {
    let mut stage = Stage::with_policy(&[], policy);
    for (number, &(user, priority)) in (1..).zip(jobs) {
        let id = JobId { number, ..JOB };
        stage.submit(JobSpec { id, user: user.to_owned(), priority, ..spec(6, 0) });
    }
    stage.join(8);
    stage.shares()
}

#[test]
fn slots_go_by_priority_and_then_by_the_policy() {
    let mut jobs = [("ann", Priority::Normal), ("ann", Priority::Normal), ("bo", Priority::Normal)];
    assert_eq!(shares(Box::new(Fair), &jobs), [(1, 2), (2, 2), (3, 4)]);
    assert_eq!(shares(Box::new(Fifo), &jobs), [(1, 6), (2, 2)]);
    jobs[1].1 = Priority::High;
    assert_eq!(shares(Box::new(Fair), &jobs), [(2, 6), (3, 2)]);
    assert_eq!(shares(Box::new(Fifo), &jobs), [(1, 2), (2, 6)]);
}

#[test]
fn a_light_load_is_spread() {
    let stage = Stage::running(&[4, 4, 4], spec(3, 0));
    assert!(stage.nodes.iter().all(|node| node.running.len() == 1));
}

#[test]
fn a_map_waits_for_its_host_then_for_its_rack_and_then_runs_anywhere() {
    let split_hosts = vec![vec!["h3".to_owned()]; 3];
    let mut stage = Stage::running(&[1, 0, 1, 1], JobSpec { split_hosts, ..spec(3, 0) });
    let busy = |stage: &Stage| [3, 2, 0].map(|n| stage.nodes[n].running.len());
    stage.wait(1);
    assert_eq!(busy(&stage), [1, 0, 0]);
    stage.wait(1);
    assert_eq!(busy(&stage), [1, 1, 0]);
    stage.wait(1);
    assert_eq!(busy(&stage), [1, 1, 1]);
    assert_eq!([Counter::DataLocalMaps, Counter::RackLocalMaps].map(|it| stage.count(it)), [1, 1]);
}

#[test]
fn a_far_slot_goes_to_a_job_with_input_there_however_long_the_cluster_was_full() {
    let on = |number, host: &str, priority| JobSpec {
        id: JobId { number, ..JOB },
        split_hosts: vec![vec![host.to_owned()]; 2],
        priority,
        ..spec(2, 0)
    };
    let mut stage = Stage::running(&[1, 1], on(1, "h0", Priority::High));
    stage.submit(on(2, "h1", Priority::Low));
    stage.wait(60);
    stage.succeed(stage.on::<1>(1)[0]);
    assert_eq!(stage.shares(), [(1, 1), (2, 1)]);
}

#[test]
fn a_full_name_finds_the_tracker_with_the_short_one() {
    let split_hosts = vec![vec!["H2.example.org".to_owned()]];
    let stage = Stage::running(&[1, 1, 1], JobSpec { split_hosts, ..spec(1, 0) });
    assert_eq!((stage.nodes[2].running.len(), stage.count(Counter::DataLocalMaps)), (1, 1));
}

#[test]
fn maps_do_not_wait_for_hosts_that_have_no_tracker() {
    let split_hosts = vec![vec!["store".to_owned()]];
    assert_eq!(Stage::running(&[1], JobSpec { split_hosts, ..spec(1, 0) }).shares(), [(1, 1)]);
}

#[test]
fn retries_go_round_the_trackers_even_when_the_job_has_blacklisted_all() {
    let mut stage = Stage::running(&[1, 1], JobSpec { max_tracker_failures: 1, ..spec(1, 0) });
    for n in [0, 1, 0, 1] {
        let [map] = stage.on(n);
        stage.fail(map);
    }
    assert!(stage.end(Step::Abort).is_err());
}

#[test]
fn a_blacklisted_tracker_gets_work_again_when_it_is_the_last() {
    let mut stage = Stage::running(&[1, 1], JobSpec { max_tracker_failures: 1, ..spec(3, 0) });
    stage.fail(stage.on::<1>(0)[0]);
    stage.wait(5);
    assert_eq!(stage.on(0), []);
    stage.lose(1);
    assert_eq!(stage.nodes[0].running.len(), 1);
}

#[test]
fn early_reduces_take_half_the_slots_and_hear_of_maps_as_they_finish() {
    let mut stage = Stage::running(&[4], spec(2, 4));
    let [first, second] = stage.on(0);
    stage.succeed(first);
    stage.wait(1);
    assert_eq!(stage.count(Counter::LaunchedReduces), 2);
    stage.succeed(second);
    assert_eq!(stage.count(Counter::LaunchedReduces), 4);
    let orders = stage.orders(0);
    assert!(
        matches!(&orders[..], [Order::MapsCompleted(_, a), Order::MapsCompleted(_, b)] if a.len() + b.len() == 2)
    );
}

#[test]
fn a_reduce_gives_way_to_a_retry_that_can_run_nowhere_else() {
    let mut stage = Stage::running(&[1, 1], spec(2, 1));
    stage.succeed(stage.on::<1>(0)[0]);
    let [reduce] = stage.on(0);
    stage.fail(stage.on::<1>(1)[0]);
    stage.wait(2);
    assert_eq!(stage.orders(0).last(), Some(&Order::Kill(reduce)));
    stage.report(reduce, AttemptStatus::Killed);
    assert_eq!(stage.on::<1>(0)[0].task.kind, TaskKind::Map);
    assert_eq!(stage.count(Counter::FailedReduces), 0);
}

#[test]
fn only_a_straggler_gets_a_backup_and_only_one_of_the_two_may_commit() {
    let mut stage = Stage::running(&[1, 1, 1, 1], JobSpec { speculate_maps: true, ..spec(3, 0) });
    let [[quick], [steady], [slow]] = [0, 1, 2].map(|n| stage.on(n));
    stage.wait(10);
    stage.report(steady, AttemptStatus::Running { fraction: 0.7, shuffled: false });
    stage.report(slow, AttemptStatus::Running { fraction: 0.1, shuffled: false });
    stage.succeed(quick);
    stage.wait(2);
    let ([backup], []) = (stage.on(0), stage.on(3));
    assert_eq!(backup.task, slow.task);
    stage.succeed(steady);

    stage.nodes[2].is_silent = true;
    stage.report(slow, AttemptStatus::CommitPending);
    stage.report(backup, AttemptStatus::CommitPending);
    stage.nodes[2].is_silent = false;
    stage.call(2);
    assert_eq!(stage.orders(0), [Order::Commit(backup)]);
    assert_eq!(stage.orders(2), [Order::Kill(slow)]);
    stage.succeed(backup);
    stage.succeed(slow);
    assert_eq!(stage.count(Counter::BytesRead), 3);
    assert_eq!(stage.end(Step::Commit), Ok(()));
}
