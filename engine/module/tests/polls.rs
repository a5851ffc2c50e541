//! Where the rewrite puts polls in compiled code: enough of them, and no more.

use berth_module::{MAX_HEAP, Module, Tier};
use wasmparser::{Operator, Parser, Payload};

/// How many polls a function with this body is given.
fn polls(body: &str) -> usize {
    let text = format!(
        r#"(module (@custom "berth" "abi 1\nhook Filter\n") (memory 1)
            (func (export "berth_call") (param $x i32) {body}) (func $other))"#
    );
    let module = Module::parse(wat::parse_str(text).unwrap()).unwrap();
    let prepared = module.prepare(Tier::Compiled).unwrap();
    let first_function = Parser::new(0).parse_all(&prepared).find_map(|payload| match payload.unwrap() {
        Payload::CodeSectionEntry(body) => Some(body),
        _ => None,
    });
    let is_poll =
        |operator: &Operator| matches!(operator, Operator::I32Load { memarg } if memarg.offset == MAX_HEAP as u64);
    first_function.unwrap().get_operators_reader().unwrap().into_iter().map(Result::unwrap).filter(is_poll).count()
}

fn work(instructions: usize) -> String {
    "local.get $x drop ".repeat(instructions / 2)
}

#[test]
fn a_short_leaf_has_none_and_a_short_loop_has_one() {
    assert_eq!(polls(&work(1000)), 0);
    assert_eq!(polls(&format!("(loop {} (br_if 0 (local.get $x)))", work(1000))), 1);
}

#[test]
fn long_code_has_them_throughout() {
    assert_eq!(polls(&work(10_500)), 10);
    assert_eq!(polls(&"(call $other)".repeat(80)), 11);
}

#[test]
fn the_longest_path_counts_and_not_the_sum_of_paths() {
    let half = work(600);
    assert_eq!(polls(&format!("(if (local.get $x) (then {half}) (else {half}))")), 0);
    assert_eq!(polls(&format!("(if (local.get $x) (then {half})) {half}")), 1);
    // Each of these has a path that skips the loop's poll.
    assert_eq!(polls(&format!("{half} (if (local.get $x) (then (loop))) {half}")), 2);
    assert_eq!(polls(&format!("{half} (block (br_if 0 (local.get $x)) (loop)) {half}")), 2);
    assert_eq!(polls(&format!("{half} (block (block (br_table 1 0 (local.get $x))) (loop)) {half}")), 2);
}

#[test]
fn a_call_has_one_before_it_and_one_before_every_exit() {
    for exit in ["", "return", "(br 0)", "(br_if 0 (local.get $x)) unreachable", "(br_table 0 0 (local.get $x))"] {
        assert_eq!(polls(&format!("(call $other) {exit}")), 2, "{exit}");
    }
}
