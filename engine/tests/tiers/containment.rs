//! A plugin that misbehaves fails alone.

use std::time::Duration;

use berth_abi::frame::{Call, MAX_OUTPUT};
use berth_abi::{Hook, NodeId};
use berth_engine::{Fault, Settings};
use berth_snapshot::Snapshot;

use crate::support::*;

const TIMEOUT: Duration = Duration::from_millis(20);

fn impatient() -> Settings {
    let mut settings = settings();
    settings.timeout = Some(TIMEOUT);
    settings
}

/// The second call shows that the plugin outlives the first.
fn assert_fails(items: &str, body: &str, settings: Settings, is_expected: impl Fn(&Fault) -> bool) {
    for tier in TIERS {
        let plugin = try_load(&guest(items, body), tier, settings.clone()).unwrap();
        for cycle in 1..3 {
            let outcome = filter(&plugin, cycle);
            assert!(outcome.as_ref().is_err_and(&is_expected), "{tier:?}, {body}: {outcome:?}");
        }
    }
}

fn assert_stopped(items: &str, body: &str) {
    assert_fails(items, body, impatient(), |fault| *fault == Fault::Timeout(TIMEOUT));
}

fn assert_answers(items: &str, body: &str, expected: i64) {
    for tier in TIERS {
        assert_eq!(filter(&load(&guest(items, body), tier), 1).unwrap().values[0], expected, "{tier:?}");
    }
}

#[test]
fn an_endless_loop_is_stopped() {
    assert_stopped("", "(loop (br 0))");
    assert_stopped("", "(i32.const 0) (loop (param i32) (br_table 0 0 (i32.const 1) (local.get $frame)))");
}

#[test]
fn an_endless_loop_through_calls_is_stopped() {
    let items = "(table funcref (elem $leaf)) (func $leaf) (func $middle (call_indirect (i32.const 0)))";
    assert_stopped(items, "(loop (call $middle) (br 0))");
}

#[test]
fn endless_bulk_operations_are_stopped() {
    let fill = "(memory.fill (i32.const 0) (i32.const 1) (i32.const 0x400000))";
    let copy = "(memory.copy (i32.const 1) (i32.const 0) (i32.const 0x300000))";
    assert_stopped("", &format!("(drop (memory.grow (i32.const 63))) (loop {fill} {copy} (br 0))"));
    assert_stopped(
        "(table 100000 funcref)",
        "(loop (table.fill (i32.const 0) (ref.null func) (i32.const 100000)) (br 0))",
    );
}

#[test]
fn exponential_recursion_with_no_loop_is_stopped() {
    let items = "(func $split (param i32) (if (local.get 0) (then
        (call $split (i32.sub (local.get 0) (i32.const 1))) (call $split (i32.sub (local.get 0) (i32.const 1))))))";
    assert_stopped(items, "(call $split (i32.const 100))");
}

#[test]
fn an_endless_start_fails_the_load() {
    for items in ["(func $spin (loop (br 0))) (start $spin)", r#"(func (export "_initialize") (loop (br 0)))"#] {
        for tier in TIERS {
            let fault = try_load(&guest(items, ""), tier, impatient()).err();
            assert!(matches!(fault, Some(Fault::Timeout(_))), "{tier:?}: {fault:?}");
        }
    }
}

#[test]
fn the_start_function_runs_before_initialize_and_each_runs_once() {
    let step = |digit| {
        format!("(global.set $trace (i64.add (i64.mul (global.get $trace) (i64.const 10)) (i64.const {digit})))")
    };
    let items = format!(
        r#"(global $trace (mut i64) (i64.const 0)) (func $start {}) (start $start) (func (export "_initialize") {})"#,
        step(1),
        step(2)
    );
    assert_answers(&items, "(call $answer (local.get $frame) (global.get $trace))", 12);
}

#[test]
fn endless_recursion_traps() {
    // The addition keeps it from becoming a loop.
    let items = "(func $down (param i64) (result i64)
        (i64.store (i32.const 0) (i64.add (call $down (local.get 0)) (i64.load (i32.const 0)))) (local.get 0))";
    let is_exhausted = |fault: &Fault| matches!(fault, Fault::Trap(text) if text.contains("stack"));
    assert_fails(items, "(drop (call $down (i64.const 1)))", settings(), is_exhausted);
}

#[test]
fn the_stack_may_end_in_a_large_frame_or_a_bulk_operation() {
    // Values that are live across the call make a frame of several pages.
    let loads = String::from_iter((0..1000).map(|n| format!("(v128.load (i32.const {}))", n * 16)));
    let large = format!("(func $down (i32.const 0) {loads} (call $down) {} v128.store)", "i8x16.sub ".repeat(999));
    let bulk = r#"(data $text "text") (func $down (memory.init $text (i32.const 0) (i32.const 0) (i32.const 4))
        (call $down) (i32.store (i32.const 0) (i32.const 0)))"#;
    for items in [&large, bulk] {
        assert_fails(items, "(call $down)", settings(), |fault| matches!(fault, Fault::Trap(_)));
    }
}

#[test]
fn memory_grows_to_the_limit_and_no_further() {
    let grow = "(loop (br_if 0 (i32.ne (memory.grow (i32.const 1)) (i32.const -1))))
        (i32.store8 (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 1)) (i32.const 1))";
    let size = "(call $answer (local.get $frame) (i64.extend_i32_u (memory.size)))";
    assert_answers("", &format!("{grow} (drop (memory.grow (i32.const -1))) {size}"), 64);
    assert_fails("", &format!("{grow} unreachable"), settings(), |fault| *fault == Fault::OutOfMemory(4 << 20));
}

#[test]
fn a_refusal_of_memory_is_not_blamed_for_a_later_trap() {
    let body = "(if (i64.eq (i64.load offset=8 (local.get $frame)) (i64.const 2)) (then unreachable))
        (drop (memory.grow (i32.const 1000)))";
    for tier in TIERS {
        let plugin = load(&guest("", body), tier);
        filter(&plugin, 1).unwrap();
        assert!(matches!(filter(&plugin, 2), Err(Fault::Trap(_))), "{tier:?}");
    }
}

#[test]
fn a_limit_below_the_initial_memory_fails_the_load() {
    for tier in TIERS {
        let mut settings = settings();
        settings.memory_limit = 1000;
        assert!(matches!(try_load(&guest("", ""), tier, settings), Err(Fault::OutOfMemory(_))));
    }
}

#[test]
fn the_default_and_the_largest_heaps_can_be_used_to_their_end() {
    let body = "(loop (br_if 0 (i32.ne (memory.grow (i32.const 1)) (i32.const -1))))
        (local.set $i (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 8)))
        (i64.store (local.get $i) (i64.add (i64.load (local.get $i)) (i64.extend_i32_u (memory.size))))
        (call $answer (local.get $frame) (i64.load (local.get $i)))";
    for (limit, pages) in [(Settings::new("test").memory_limit, 2048), (usize::MAX, 16_384)] {
        for tier in TIERS {
            let mut settings = settings();
            settings.memory_limit = limit;
            assert_eq!(filter(&try_load(&guest("", body), tier, settings).unwrap(), 1).unwrap().values[0], pages);
        }
    }
}

#[test]
fn tables_do_not_grow() {
    let body = "(call $answer (local.get $frame) (i64.extend_i32_s (table.grow (ref.null func) (i32.const 1))))";
    assert_answers("(table 1 funcref)", body, -1);
}

#[test]
fn nonsense_traps() {
    for body in [
        "unreachable",
        "(call $answer (local.get $frame) (i64.div_u (i64.const 1) (i64.load offset=24 (local.get $frame))))",
        "(call_indirect (i32.const 0))",
        "(call_indirect (local.get $frame))",
        "(call $answer (local.get $frame) (i64.load (i32.const -4)))",
        "(call $answer (local.get $frame) (i64.load offset=0xffffffff (i32.const -1)))",
        "(i32.store offset=0xffffffff (i32.const -1) (i32.const 1))",
        "(memory.fill (i32.const 0) (i32.const 1) (i32.const -1))",
        "(memory.copy (i32.const 0) (i32.const -8) (i32.const 16))",
    ] {
        assert_fails("(table 1 funcref)", body, settings(), |fault| matches!(fault, Fault::Trap(_)));
    }
}

#[test]
fn an_output_length_past_the_buffer_is_a_fault() {
    let claim = |len: i64| format!("(i32.store offset=80 (local.get $frame) (i32.const {len}))");
    for len in [MAX_OUTPUT as i64 + 1, -1] {
        assert_fails("", &claim(len), settings(), |fault| matches!(fault, Fault::Protocol(_)));
    }
    assert_fails("", &(claim(-1) + "unreachable"), settings(), |fault| matches!(fault, Fault::Trap(_)));
    for tier in TIERS {
        assert_eq!(filter(&load(&guest("", &claim(MAX_OUTPUT as i64)), tier), 1).unwrap().output.len(), MAX_OUTPUT);
    }
}

#[test]
fn pointers_that_the_guest_overwrites_are_not_followed() {
    let body = "(call $answer (local.get $frame) (i64.extend_i32_u (i32.load offset=56 (local.get $frame))))
        (memory.fill (local.get $frame) (i32.const 0xff) (i32.const 80))
        (i32.store offset=80 (local.get $frame) (i32.const 4))";
    for tier in TIERS {
        let (lease, snapshot) = (load(&guest("", body), tier).lease().unwrap(), Snapshot::new().unwrap());
        for cycle in 1..3 {
            let call = Call { nodes: &[NodeId::default(); 3], ..Call::new(Hook::Filter, cycle) };
            let reply = ask(&lease, &snapshot, &call).unwrap();
            assert_eq!((reply.values[0], reply.results, reply.output), (3, vec![0; 3], vec![0; 4]));
        }
    }
}

#[test]
fn a_trap_carries_the_panic_message() {
    let items = r#"(data $record "\11\00\00\00\01\00\00\00\04\00\00\00oops")"#;
    let body = "(memory.init $record (i32.load offset=72 (local.get $frame)) (i32.const 0) (i32.const 16))
        (i32.store offset=80 (local.get $frame) (i32.const 16)) unreachable";
    assert_fails(items, body, settings(), |fault| *fault == Fault::Panic("oops".into()));
}
