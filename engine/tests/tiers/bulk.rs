//! Long operations on memory are done in chunks, which must not change their effect.

use berth_abi::Hook;
use berth_abi::frame::Call;
use berth_snapshot::Snapshot;

use crate::support::*;

const HEAP: usize = 1 << 20;
/// The length above which an operation is split.
const CHUNK: usize = 256 << 10;

/// Bytes that repeat at no power of two.
fn pattern(len: usize) -> Vec<u8> {
    (0..len).map(|at| b'a' + (at % 23) as u8).collect()
}

fn checksum(memory: &[u8]) -> i64 {
    let words = memory.as_chunks().0.iter().map(|word| i64::from_le_bytes(*word));
    words.fold(0, |sum, word| sum.wrapping_mul(31).wrapping_add(word))
}

#[test]
fn long_copies_fills_and_inits_have_their_whole_effect() {
    let segment = pattern(HEAP);
    let items = format!(r#"(data $segment "{}")"#, str::from_utf8(&segment).unwrap());
    // The operands come in the call's cycle, source cycle and time.
    let operands = "(i32.load offset=8 (local.get $frame)) (i32.load offset=16 (local.get $frame))
        (i32.load offset=24 (local.get $frame))";
    let body = format!(
        "(drop (memory.grow (i32.const 15)))
        (if (i32.eq (i32.load offset=32 (local.get $frame)) (i32.const 0)) (then (memory.init $segment {operands})))
        (if (i32.eq (i32.load offset=32 (local.get $frame)) (i32.const 1)) (then (memory.copy {operands})))
        (if (i32.eq (i32.load offset=32 (local.get $frame)) (i32.const 2)) (then (memory.fill {operands})))
        (loop
            (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) (i64.load (local.get $i))))
            (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 8))) (i32.const {HEAP}))))
        (call $answer (local.get $frame) (local.get $sum))"
    );
    let wasm = guest(&items, &body);
    let snapshot = Snapshot::new().unwrap();
    for tier in TIERS {
        let lease = load(&wasm, tier).lease().unwrap();
        let mut expected = vec![0; HEAP];
        for len in [CHUNK, CHUNK + 1, 2 * CHUNK, 3 * CHUNK - 7] {
            for (target, source) in [(3, 1000), (1000, 3), (77, 77), (HEAP - len, 1)] {
                for (operation, name) in (0..).zip(["init", "copy", "fill"]) {
                    match name {
                        "init" => expected[target..][..len].copy_from_slice(&segment[source..][..len]),
                        "copy" => expected.copy_within(source..source + len, target),
                        _ => expected[target..][..len].fill(source as u8),
                    }
                    let call = Call {
                        source_cycle: source as u64,
                        now: len as i64,
                        queued_at: operation,
                        ..Call::new(Hook::Filter, target as u64)
                    };
                    let sum = ask(&lease, &snapshot, &call).unwrap().values[0];
                    assert_eq!(sum, checksum(&expected), "{tier:?}: {name} {target} {source} {len}");
                }
            }
        }
    }
}
