//! Keeping a guest's state in step with cycles and dry runs.

use berth_abi::frame::{Call, Tag};
use berth_abi::{Hook, PodId};

use crate::rig::{Rig, number, rigs};

/// Reports how often it was reset, and the pods that it believes were added.
const COUNTER: &str = r#"
    (global $resets (mut i32) (i32.const 0))
    (global $added (mut i32) (i32.const 0))
    (func $add (param $by i32) (result i32)
      (if (i32.eqz (call $targetPod (call $buffer))) (then unreachable))
      (if (i32.eqz (call $currentPod (call $buffer))) (then unreachable))
      (call $say `changed`)
      (global.set $added (i32.add (global.get $added) (i32.mul (local.get $by) (call $digit))))
      (i32.const 0))
    (func (export "prefilter") (result i32)
      (global.set $resets (i32.add (global.get $resets) (i32.const 1)))
      (global.set $added (i32.const 0))
      (call $say `reset`) (call $eventf `{}`) (call $nodeNames `n1\0`) (i32.const 5))
    (func (export "addpod") (result i32) (call $add (i32.const 1)))
    (func (export "score") (result i64) (call $pair (global.get $added) (i32.const 0)))
    (func (export "unreserve") (call $number (global.get $resets)))"#;
const REMOVE: &str = r#"(func (export "removepod") (result i32) (call $add (i32.const -1)))"#;

fn assert_resets(rig: &Rig, expected: u32) {
    let answer = rig.call(Hook::Unreserve);
    assert_eq!(answer.said(), [number(expected)]);
    assert_eq!((answer.status().as_str(), answer.records(Tag::Event).len()), ("Success", 0));
}

fn added(rig: &Rig, cycle: u64) -> i32 {
    rig.send(Call { cycle, ..rig.frame(Hook::Score) }).unwrap().0.results[0]
}

fn fork(rig: &Rig, source_cycle: u64, cycle: u64) {
    rig.send(Call { source_cycle, cycle, ..rig.frame(Hook::Fork) }).unwrap();
}

/// Adds or removes a pod on a view of `n<node>`, which is gone afterwards.
fn change(rig: &mut Rig, hook: Hook, cycle: u64, other_pod: PodId, node: usize) {
    let nodes = &[rig.snapshot.view(rig.nodes[node - 1], &[], &[])];
    assert_eq!(rig.send(Call { cycle, other_pod, nodes, ..rig.frame(hook) }).unwrap().status(), "Success");
    rig.snapshot.drop_views();
}

fn release(rig: &Rig, cycle: u64) {
    assert_eq!(rig.send(Call::new(Hook::Release, cycle)).unwrap().0.output, b"");
}

#[test]
fn prefilter_runs_once_for_each_cycle_and_pod_whether_or_not_the_host_asks() {
    for mut rig in rigs(COUNTER) {
        assert_resets(&rig, 1);
        assert_resets(&rig, 1);
        release(&rig, 1);
        rig.cycle = 2;
        assert_eq!(rig.call(Hook::PreFilter).said(), ["reset"]);
        assert_resets(&rig, 2);
        rig.cycle = 3;
        assert_resets(&rig, 3);
        rig.pod = rig.add_pod("other");
        assert_resets(&rig, 4);
    }
}

#[test]
fn a_dry_run_is_undone_at_its_release_and_the_cycle_goes_on() {
    for mut rig in rigs(&[COUNTER, REMOVE].concat()) {
        let (first, second) = (rig.add_pod("first"), rig.add_pod("second"));
        rig.call(Hook::PreFilter);
        fork(&rig, 1, 2);
        change(&mut rig, Hook::RemovePod, 2, first, 3);
        change(&mut rig, Hook::RemovePod, 2, second, 3);
        change(&mut rig, Hook::AddPod, 2, first, 3);
        fork(&rig, 2, 3);
        change(&mut rig, Hook::AddPod, 3, first, 1);
        assert_eq!(added(&rig, 3), -2);
        release(&rig, 3);
        assert_eq!(added(&rig, 2), -3);
        release(&rig, 2);
        assert_eq!(added(&rig, 1), 0);
        assert_resets(&rig, 1);
    }
}

#[test]
fn a_dry_run_that_cannot_be_undone_is_reset_instead() {
    for mut rig in rigs(COUNTER) {
        let other = rig.add_pod("other");
        fork(&rig, 1, 2);
        change(&mut rig, Hook::AddPod, 2, other, 1);
        fork(&rig, 2, 3);
        change(&mut rig, Hook::AddPod, 3, other, 2);
        assert_eq!(added(&rig, 3), 3);
        release(&rig, 3);
        assert_eq!(added(&rig, 2), 1);
        release(&rig, 2);
        assert_eq!(added(&rig, 1), 0);
    }
}

#[test]
fn a_guest_that_loses_its_nodes_by_listing_them_is_reset_between_nodes() {
    // As the guest SDK does, it fails after `nodeList` until the next `prefilter`.
    let guest = r#"
        (global $listed (mut i32) (i32.const 0))
        (global $base (mut i32) (i32.const 0))
        (func (export "prefilter") (result i32)
          (global.set $listed (i32.const 0)) (global.set $base (i32.const 0)) (i32.const 0))
        (func (export "prescore") (result i32)
          (call $say `prescore`) (global.set $base (call $filtered (call $buffer))) (i32.const 0))
        (func (export "score") (result i64)
          (if (global.get $listed) (then (return (i64.const 1))))
          (global.set $listed (call $nodeList (call $buffer)))
          (call $trace `score `)
          (call $pair (i32.add (global.get $base) (call $digit)) (i32.const 0)))"#;
    for rig in rigs(guest) {
        assert_eq!(rig.call(Hook::PreScore).said(), ["prescore"]);
        let (answer, base) = (rig.call(Hook::Score), r#"["n1","n2","n3"]"#.len() as i32);
        assert_eq!(answer.0.results, [base + 1, base + 2, base + 3]);
        assert_eq!(answer.said(), ["score n1", "score n2", "score n3"]);
    }
}
