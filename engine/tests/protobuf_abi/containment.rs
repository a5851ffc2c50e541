//! A guest that misbehaves fails alone.

use std::time::Duration;

use berth_abi::Hook;
use berth_abi::frame::{MAX_OUTPUT, Tag};
use berth_engine::{Fault, Settings};

use crate::hooks::scorer;
use crate::rig::{Rig, number, rigs, rigs_with};

const TIMEOUT: Duration = Duration::from_millis(50);
const LIMIT: usize = 4 << 20;

/// A guest whose `filter` runs `code`, and whose `reserve` is sound.
fn filtering(code: &str, configure: impl Fn(&mut Settings)) -> [Rig; 2] {
    let guest = format!(
        r#"(func $filter (export "filter") (result i32) (local $i i32) {code} (i32.const 0))
        (func (export "reserve") (result i32) (i32.const 0))"#
    );
    rigs_with(&guest, |settings| {
        settings.memory_limit = LIMIT;
        configure(settings);
    })
}

/// The fault of a Filter call, after which the instance is gone and the plugin still serves.
fn fault(mut rig: Rig) -> Fault {
    let fault = rig.try_call(Hook::Filter).unwrap_err();
    assert_eq!(rig.try_call(Hook::Reserve).unwrap_err(), Fault::Lost);
    rig.lease = rig.plugin.lease().unwrap();
    // On a busy machine even a sound call can miss a short timeout.
    let next = rig.try_call(Hook::Reserve);
    assert!(matches!(next, Ok(_) | Err(Fault::Timeout(TIMEOUT))), "{next:?}");
    fault
}

fn repeat(times: u32, code: &str) -> String {
    format!(
        "(loop $again {code} (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const {times}))))"
    )
}

#[test]
fn endless_loops_and_floods_stop_at_the_deadline() {
    for code in [
        "",
        "(drop (call $nodeList (call $buffer)))",
        "(call $say (i32.const 0) (i32.const 65536))",
        "(call $eventf `{}`)",
        "(call $print (i32.const 0) (i32.const 65536))",
        "(call $nodeNames (i32.const 0) (i32.const 65536))",
    ] {
        for rig in filtering(&format!("(loop $again {code} (br $again))"), |settings| settings.timeout = Some(TIMEOUT))
        {
            assert_eq!(fault(rig), Fault::Timeout(TIMEOUT), "{code}");
        }
    }
}

#[test]
fn one_deadline_covers_all_nodes() {
    // Each call is too short for the interpreter to look at the clock.
    let work = repeat(
        2000,
        "(i32.store (i32.const 0) (i32.div_u (i32.load (i32.const 0)) (i32.or (local.get $i) (i32.const 1))))",
    );
    for mut rig in filtering(&work, |settings| settings.timeout = Some(TIMEOUT)) {
        rig.nodes = rig.nodes.repeat(100_000);
        assert_eq!(fault(rig), Fault::Timeout(TIMEOUT));
    }
}

#[test]
fn recursion_traps_and_memory_stops_at_its_limit() {
    for rig in filtering("(i32.store (i32.const 0) (call $filter))", |_| {}) {
        assert!(matches!(fault(rig), Fault::Trap(_)));
    }
    let grow = "(loop $again (br_if $again (i32.gt_s (memory.grow (i32.const 1)) (i32.const 0))))
        (call $print `out of memory`) unreachable";
    for rig in filtering(grow, |_| {}) {
        assert_eq!(fault(rig), Fault::OutOfMemory(LIMIT));
    }
}

#[test]
fn a_trap_shows_the_end_of_what_that_export_printed() {
    let code = "(if (i32.eq (call $digit) (i32.const 1)) (then (call $print `earlier`) (return (i32.const 0))))
        (call $print `panic: `) (call $print `oh no\n`) unreachable";
    for rig in filtering(code, |_| {}) {
        assert_eq!(fault(rig), Fault::Panic("panic: oh no".into()));
    }
    for rig in filtering(&(repeat(2000, "(call $print `noise `)") + "(call $print `the end`) unreachable"), |_| {}) {
        let text = fault(rig).to_string();
        assert!(text.len() <= 4096 && text.ends_with("noise the end"), "{text}");
    }
}

#[test]
fn chatter_past_the_limit_is_dropped_and_the_verdicts_stay() {
    let chatter = repeat(5000, r#"(call $say `a line that says very little`) (call $eventf `{"Reason":"Again"}`)"#);
    let code = chatter + "(call $reason (i32.const 65536) (i32.const 2000000)) (return (i32.const 2))";
    for rig in filtering(&code, |_| {}) {
        let answer = rig.call(Hook::Filter);
        assert!((MAX_OUTPUT / 4..MAX_OUTPUT / 3).contains(&answer.0.output.len()));
        assert_eq!(answer.verdicts(), vec![format!("Unschedulable: {}", "\0".repeat(4096)); 3]);
    }
}

#[test]
fn a_flood_of_distinct_reasons_loses_only_their_text() {
    let code = "(i32.store (i32.const 0) (i32.and (i32.const 0x3f3f3f3f) (i32.add (i32.load (i32.const 0)) (i32.const 0xc0c0c0c1))))
        (call $reason (i32.const 0) (i32.const 4096)) (return (i32.const 2))";
    for mut rig in filtering(code, |_| {}) {
        rig.nodes = rig.nodes.repeat(200);
        let answer = rig.call(Hook::Filter);
        assert!(answer.0.output.len() < MAX_OUTPUT && answer.records(Tag::Reason).len() > 100);
        assert_eq!(answer.0.results.last(), Some(&2));
    }
}

#[test]
fn a_wild_pointer_fails_the_call() {
    let (wild, edge) = ("(i32.const -16) (i32.const 4096)", format!("(i32.const {}) (i32.const 64)", LIMIT - 1));
    for code in [
        format!("(drop (call $currentPod {wild}))"),
        format!("(drop (call $nodeName {edge}))"),
        // Where the compiled tier's poll page is.
        "(drop (call $nodeList (i32.const 0x40000000) (i32.const -1)))".into(),
        format!("(drop (call $node {wild} (call $buffer)))"),
        format!("(drop (call $images `n1` {wild}))"),
        "(call $nominate (i32.const 1) (i32.const -1))".into(),
        format!("(call $eventf {wild})"),
        format!("(call $reject `uid` {edge})"),
        format!("(call $waiting `uid` {wild})"),
        format!("(drop (call $random {edge}))"),
        format!("(drop (call $argsSizes {wild}))"),
        format!("(call $print {wild})"),
    ] {
        for rig in filtering(&code, |_| {}) {
            assert!(fault(rig).to_string().contains("outside its memory"), "{code}");
        }
    }
}

#[test]
fn a_wild_log_line_or_reason_is_forgiven_and_huge_wasi_requests_are_refused() {
    let code = "(call $say (i32.const -16) (i32.const 99)) (call $reason (i32.const -16) (i32.const 99))
        (call $number (call $random (i32.const 0) (i32.const -1)))
        (call $number (call $write (i32.const 1) (i32.const 0) (i32.const -1) (i32.const 0)))
        (return (i32.const 1))";
    for rig in filtering(code, |_| {}) {
        let answer = rig.call(Hook::Filter);
        assert_eq!(answer.said(), [number(28), number(28)]);
        assert_eq!(answer.status(), "Error: its reason is outside its memory");
    }
}

#[test]
fn an_unknown_status_is_an_error_and_never_another_code() {
    for status in [7, 256, 258, i32::MIN] {
        for rig in filtering(&format!("(return (i32.const {status}))"), |_| {}) {
            assert_eq!(rig.call(Hook::Filter).status(), format!("Error: it returned the unknown status code {status}"));
        }
    }
}

#[test]
fn nonsense_results_name_their_cause() {
    let names = |fill: &str, len: u32| {
        format!(
            r#"(func (export "prefilter") (result i32) (local $i i32)
              (drop (memory.grow (i32.const 40))) {fill} (call $nodeNames (i32.const 65536) (i32.const {len})) (i32.const 0))"#
        )
    };
    let short_names =
        repeat(100_000, "(i32.store16 offset=65536 (i32.shl (local.get $i) (i32.const 1)) (i32.const 97))");
    for (guest, hook, cause) in [
        (scorer(r#"{"n1":1,"n2":2}"#), Hook::Score, "leave out the node n3"),
        (scorer(r#"{"n1":"high"}"#), Hook::Score, "a list of scores that cannot be read"),
        (names("", 2 << 20), Hook::PreFilter, "more than 1024 KiB"),
        (names(&short_names, 200_000), Hook::PreFilter, "more than 1024 KiB"),
        (names("(call $eventf `[[`)", 0), Hook::PreFilter, "an event that cannot be read"),
        (names("(call $exit (i32.const 0))", 0), Hook::PreFilter, "exited with status 0"),
    ] {
        for rig in rigs(&guest) {
            let fault = rig.try_call(hook).unwrap_err();
            assert!(fault.to_string().contains(cause), "{fault}");
        }
    }
}
