//! What the imports give and take.

use berth_abi::Hook;
use berth_abi::frame::Tag;
use berth_engine::Settings;
use berth_objects::protobuf::{encode_node, encode_pod};
use serde_json::{Value, json};

use crate::rig::{Rig, dumped, node, number, pod, rigs_with};

/// A guest whose `reserve` runs `code`.
fn running(code: &str, configure: impl Fn(&mut Settings)) -> [Rig; 2] {
    rigs_with(&format!(r#"(func (export "reserve") (result i32) {code} (i32.const 0))"#), configure)
}

fn said(code: &str) -> Vec<String> {
    let [interpreted, compiled] = running(code, |_| {}).map(|rig| rig.call(Hook::Reserve).said());
    assert_eq!(interpreted, compiled);
    interpreted
}

#[test]
fn the_pod_and_nodes_come_as_protobuf() {
    let said = said(
        "(call $dump (call $currentPod (call $buffer)))
        (call $dump (call $node `n3` (call $buffer)))
        (call $number (call $node `n4` (call $buffer)))
        (call $dump (call $nodeList (call $buffer)))",
    );
    assert_eq!(said[..3], [dumped(&encode_pod(&pod("web"))), dumped(&encode_node(&node(3))), number(0)]);
    let mut list = b"\x0a\x06\x0a\0\x12\0\x1a\0".to_vec();
    for item in (1..=3).map(|number| encode_node(&node(number))) {
        assert!(item.len() < 128, "its length must fit one byte");
        list.extend([0x12, item.len() as u8].into_iter().chain(item));
    }
    assert_eq!(said[3], dumped(&list));
}

#[test]
fn a_getter_gives_the_length_and_writes_all_or_nothing() {
    let code = "(memory.fill (i32.const 0) (i32.const 46) (i32.const 8))
        (call $show (call $config (i32.const 0) (i32.const 4)))
        (call $show (i32.add (i32.const 1) (call $config (i32.const 0) (i32.const 5))))";
    for rig in running(code, |settings| settings.config = "hello".into()) {
        assert_eq!(rig.call(Hook::Reserve).said(), [".....", "hello."]);
    }
}

#[test]
fn json_getters_are_never_empty() {
    let said = said(
        "(call $show (call $filtered (call $buffer))) (call $show (call $statuses (call $buffer)))
        (call $show (call $scores (call $buffer))) (call $show (call $images `n4` (call $buffer)))
        (call $show (call $images `n3` (call $buffer))) (call $show (call $images `n1` (call $buffer)))",
    );
    assert_eq!(said[..5], ["[]", "{}", "{}", "null", "{}"]);
    let states: Value = serde_json::from_str(&said[5]).unwrap();
    assert_eq!(states, json!({"app:1": {"Size": 123, "NumNodes": 2, "Nodes": null}}));
}

#[test]
fn lines_at_or_above_the_severity_are_logged_with_their_pairs() {
    let code = "(call $log (i32.const 0) `quiet`) (call $log (call $severity) `careful\n`)
        (call $logs (i32.const 2) `failed` `err\\0a \"b\"\\0empty\\0\\0last\\0x\\0`) (call $logs (i32.const 3) `fatal` ``)";
    for rig in running(code, |settings| settings.log_severity = 1) {
        let expected = ["warn|careful", r#"error|failed err="a \"b\"" empty="" last="x""#, "error|fatal"];
        assert_eq!(rig.call(Hook::Reserve).records(Tag::Log), expected);
    }
}

#[test]
fn events_get_a_valid_type_and_their_note_is_plain_text() {
    let code = r#"
        (call $eventf `{"RegardingReference":{"Kind":"Pod","Name":"web"},"Eventtype":"PreScore","Reason":"R","Action":"Skip","Note":""}`)
        (call $eventf `{"RegardingReference":{"Kind":"Node","Name":"n1"},"Eventtype":"Warning","Reason":"Hot","Note":"99%s"}`)"#;
    for rig in running(code, |_| {}) {
        assert_eq!(rig.call(Hook::Reserve).records(Tag::Event), ["Normal|R|Skip", "Warning|Hot|Node n1: 99%s"]);
    }
}

#[test]
fn only_waiting_pods_are_found_and_rejected() {
    // Of another pod, a guest gets no spec.
    let held = encode_pod(&serde_json::json!({"metadata": pod("held")["metadata"]}));
    let code = format!(
        "(call $waiting `uid-held` (call $buffer)) (call $dump (i32.const {}))
        (call $waiting `uid-web` (call $buffer)) (call $dump (i32.const 8))
        (call $reject `uid-held` (call $buffer)) (call $reject `uid-held` (call $buffer)) (call $dump (i32.const 8))
        (call $reject `uid-web` (call $buffer)) (call $dump (i32.const 8))",
        held.len()
    );
    for mut rig in running(&code, |_| {}) {
        let waiting = rig.add_pod("held");
        rig.snapshot.assume(waiting, "n1", 0);
        rig.snapshot.set_waiting(waiting, true);
        let answer = rig.call(Hook::Reserve);
        assert_eq!(answer.said(), [&held[..], &[0; 8], &1_u64.to_le_bytes(), &[0; 8]].map(dumped));
        assert_eq!(answer.records(Tag::Reject), ["uid-held|removed"]);
    }
}

#[test]
fn wasi_gives_the_arguments_and_an_empty_environment() {
    let code = "(drop (call $argsSizes (i32.const 0) (i32.const 4))) (call $dump (i32.const 8))
        (drop (call $args (i32.const 0) (i32.const 8))) (call $dump (i32.const 18))
        (drop (call $environSizes (i32.const 0) (i32.const 4))) (call $dump (i32.const 8))
        (call $number (call $environ (i32.const 0) (i32.const 0)))";
    for rig in running(code, |settings| settings.args = vec!["test".into(), "mode".into()]) {
        let expected = [&b"\x02\0\0\0\x0a\0\0\0"[..], b"\x08\0\0\0\x0d\0\0\0test\0mode\0", &[0; 8], &[0; 4]];
        assert_eq!(rig.call(Hook::Reserve).said(), expected.map(dumped));
    }
}

#[test]
fn time_and_randomness_are_the_same_in_every_instance() {
    let now = "(drop (call $clock (i32.const 0) (i64.const 0) (i32.const 0))) (call $dump (i32.const 8))";
    let random = "(drop (call $random (i32.const 0) (i32.const 11))) (call $dump (i32.const 11))";
    let resolution = "(drop (call $resolution (i32.const 1) (i32.const 0))) (call $dump (i32.const 8))";
    let said = said(&[now, now, resolution, random, random].concat());
    let nanos = [1_640_995_200_000_000_000_u64, 1_640_995_200_001_000_000, 1_000_000];
    assert_eq!(said[..3], nanos.map(|nanos| dumped(&nanos.to_le_bytes())));
    assert_ne!(said[3], said[4]);
}

#[test]
fn there_are_no_files_or_sockets() {
    let said = said(
        "(call $number (call $open (i32.const 3) (i32.const 0) `data.txt` (i32.const 0) (i64.const 2) (i64.const 2) (call $buffer)))
        (call $number (call $accept (i32.const 3) (call $buffer)))
        (call $number (call $write (i32.const 3) (i32.const 0) (call $buffer)))
        (call $number (call $poll (call $buffer) (call $buffer)))",
    );
    assert_eq!(said, [8, 8, 8, 52].map(number));
}
