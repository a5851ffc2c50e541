//! What each export's result becomes.

use berth_abi::Hook;
use berth_abi::frame::{Call, Tag, verdict};
use berth_objects::protobuf::encode_pod;

use crate::rig::{dumped, pod, rigs};

#[test]
fn prefilter_limits_the_nodes_with_its_last_list() {
    let guest = r#"(func (export "prefilter") (result i32)
        (call $nodeNames `n2\0`) (call $nodeNames `n1\0\0n3\0unterminated`) (i32.const 0))"#;
    for rig in rigs(guest) {
        let answer = rig.call(Hook::PreFilter);
        assert_eq!(answer.status(), "Success");
        assert_eq!(answer.records(Tag::NodeName), ["n1", "n3"]);
    }
}

#[test]
fn filter_gives_a_verdict_per_node_and_each_reason_once() {
    let guest = r#"(func (export "filter") (result i32)
        (call $reason `too small`) (i32.mul (i32.const 2) (i32.and (call $digit) (i32.const 1))))"#;
    for rig in rigs(guest) {
        let answer = rig.call(Hook::Filter);
        assert_eq!(answer.verdicts(), ["Unschedulable: too small", "Success", "Unschedulable: too small"]);
        assert_eq!((answer.status().as_str(), answer.records(Tag::Reason).len()), ("Success", 1));
    }
}

#[test]
fn a_reason_does_not_carry_over_to_the_next_node_and_pending_is_unresolvable() {
    let guest = r#"(func (export "filter") (result i32)
        (if (i32.eq (call $digit) (i32.const 1)) (then (call $reason `first`) (return (i32.const 2))))
        (i32.const 6))"#;
    for rig in rigs(guest) {
        let unresolvable = "UnschedulableAndUnresolvable";
        assert_eq!(rig.call(Hook::Filter).verdicts(), ["Unschedulable: first", unresolvable, unresolvable]);
    }
}

#[test]
fn an_error_on_one_node_ends_the_call() {
    let guest = r#"
        (func $status (result i32) (call $trace `at `) (call $reason `broken`) (i32.eq (call $digit) (i32.const 2)))
        (export "filter" (func $status))
        (func (export "score") (result i64) (call $pair (i32.const 5) (i32.mul (i32.const 2) (call $status))))"#;
    for rig in rigs(guest) {
        for answer in [rig.call(Hook::Filter), rig.call(Hook::Score)] {
            assert_eq!(answer.status(), "Error: broken");
            assert_eq!(answer.said(), ["at n1", "at n2"]);
        }
    }
}

#[test]
fn addpod_and_removepod_see_the_target_pod_and_the_viewed_node() {
    let guest = r#"
        (func $target (call $dump (call $targetPod (call $buffer))))
        (func (export "addpod") (result i32) (call $trace `add `) (call $target) (i32.const 0))
        (func (export "removepod") (result i32) (call $trace `remove `) (call $target) (call $reason `no`) (i32.const 1))
        (func (export "filter") (result i32) (call $target) (i32.const 0))"#;
    for mut rig in rigs(guest) {
        let other_pod = rig.add_pod("other");
        let nodes = &[rig.snapshot.view(rig.nodes[2], &[other_pod], &[])];
        let call = |hook| rig.send(Call { other_pod, nodes, ..rig.frame(hook) }).unwrap();
        let other = &*dumped(&encode_pod(&pod("other")));
        assert_eq!(call(Hook::AddPod).said(), ["add n3", other]);
        assert_eq!(call(Hook::RemovePod).said(), ["remove n3", other]);
        assert_eq!(call(Hook::RemovePod).status(), "Error: no");
        assert_eq!(call(Hook::Filter).said(), [""]);
    }
}

fn post_filter(node: &str, mode: i32, status: i32) -> String {
    format!(
        r#"(func (export "filter") (result i32) (i32.const 0))
        (func (export "postfilter") (result i64)
          (call $show (call $statuses (call $buffer)))
          (call $nominate `{node}`) (call $pair (i32.const {mode}) (i32.const {status})))"#
    )
}

#[test]
fn postfilter_sees_each_code_and_nominates_a_node() {
    for rig in rigs(&post_filter("n2", 1, 0)) {
        let answer = rig.send_results(rig.frame(Hook::PostFilter), &[verdict(2, 7), 3, 2]).unwrap();
        assert_eq!(answer.said(), [r#"{"n1":2,"n2":3,"n3":2}"#]);
        assert_eq!(answer.status(), "Success");
        assert_eq!(answer.records(Tag::Nominate), ["n2"]);
    }
}

#[test]
fn a_postfilter_that_nominates_nothing_leaves_the_pod_to_later_plugins() {
    for (node, mode, status, expected) in
        [("", 1, 0, "Unschedulable"), ("n2", 0, 0, "Unschedulable"), ("n2", 1, 1, "Error")]
    {
        for rig in rigs(&post_filter(node, mode, status)) {
            let answer = rig.call(Hook::PostFilter);
            assert_eq!((answer.status().as_str(), answer.records(Tag::Nominate).len()), (expected, 0));
        }
    }
}

/// Scores 10, 0 and -10, and then normalizes to `json`.
pub fn scorer(json: &str) -> String {
    format!(
        r#"(func (export "prescore") (result i32) (call $show (call $filtered (call $buffer))) (i32.const 5))
        (func (export "score") (result i64)
          (call $pair (i32.sub (i32.const 20) (i32.mul (call $digit) (i32.const 10))) (i32.const 0)))
        (func (export "normalizescore") (result i32)
          (call $show (call $scores (call $buffer))) (call $normalized `{json}`) (i32.const 0))"#
    )
}

#[test]
fn prescore_sees_the_feasible_nodes_and_normalized_scores_are_matched_by_name() {
    for mut rig in rigs(&scorer(r#"{"n1":100,"n2":50,"n3":99999999999}"#)) {
        rig.nodes = vec![rig.nodes[2], rig.nodes[0]];
        let answer = rig.call(Hook::PreScore);
        assert_eq!(answer.said(), [r#"["n3","n1"]"#]);
        assert_eq!(answer.status(), "Skip");
        let answer = rig.call(Hook::Score);
        let raw: serde_json::Value = serde_json::from_str(&answer.said()[0]).unwrap();
        assert_eq!(raw, serde_json::json!({"n1": 10, "n3": -10}));
        assert_eq!(answer.0.results, [i32::MAX, 100]);
    }
}

#[test]
fn no_normalized_scores_keeps_the_raw_ones() {
    for rig in ["", "null", "{}"].into_iter().flat_map(|json| rigs(&scorer(json))) {
        assert_eq!(rig.call(Hook::Score).0.results, [10, 0, -10]);
    }
}

#[test]
fn the_later_hooks_get_the_chosen_node_even_once_it_is_deleted() {
    let guest = r#"
        (func (export "reserve") (result i32) (call $trace `reserve `) (call $reason `full`) (i32.const 2))
        (func (export "unreserve") (call $trace `unreserve `))
        (func (export "permit") (result i64)
          (call $trace `permit `) (call $reason `soon`) (call $pair (i32.const 4) (i32.const -1)))
        (func (export "prebind") (result i32) (call $trace `prebind `) (i32.const 0))
        (func (export "bind") (result i32) (call $trace `bind `) (i32.const 5))
        (func (export "postbind") (call $trace `postbind `))"#;
    for mut rig in rigs(guest) {
        rig.snapshot.remove_node("n2");
        for (hook, status, timeout) in [
            (Hook::Reserve, "Unschedulable: full", 0),
            (Hook::Unreserve, "Success", 0),
            (Hook::Permit, "Wait: soon", u32::MAX.into()),
            (Hook::PreBind, "Success", 0),
            (Hook::Bind, "Skip", 0),
            (Hook::PostBind, "Success", 0),
        ] {
            assert!(rig.plugin.declaration().hooks.contains(hook));
            let answer = rig.call(hook);
            assert_eq!(answer.said(), [format!("{} n2", hook.name().to_lowercase())]);
            assert_eq!((answer.status().as_str(), answer.0.values[0]), (status, timeout));
        }
    }
}
