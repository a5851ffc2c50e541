//! What a guest sees of the snapshot, and that it cannot change it.

use berth_abi::frame::Call;
use berth_abi::{Hook, Kind, StoreId};
use berth_engine::{Fault, Lease};
use berth_objects::{Document, NodeRecord};
use berth_snapshot::{SEGMENT, Snapshot};

use crate::support::*;

const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
const SERVICE: Kind = Kind::new("v1", "Service", "services");
/// The root's first field.
const GENERATION: &str = "(i32.add (local.get $snapshot) (i32.const 4096))";

/// Counts the words equal to `now` in the first `queued_at` bytes of the snapshot.
fn scanner(reads: &str) -> Vec<u8> {
    let body = "(loop
        (local.set $sum (i64.add (local.get $sum) (i64.extend_i32_u (i64.eq
            (i64.load (i32.add (local.get $snapshot) (local.get $i))) (i64.load offset=24 (local.get $frame))))))
        (br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 16))) (i32.load offset=32 (local.get $frame)))))
        (call $answer (local.get $frame) (local.get $sum))";
    guest_reading(reads, "", body)
}

/// Those of the letters of which the guest can find a long run.
fn seen(lease: &Lease, snapshot: &Snapshot, store: StoreId, letters: &str) -> String {
    let queued_at = (snapshot.segments() * SEGMENT) as i64;
    let is_seen = |letter: &char| {
        let call = Call { now: i64::from_le_bytes([*letter as u8; 8]), queued_at, store, ..Call::new(Hook::Filter, 1) };
        ask(lease, snapshot, &call).unwrap().values[0] > 0
    };
    letters.chars().filter(is_seen).collect()
}

fn document(letter: &str, len: usize) -> Document {
    Document::parse(&format!("{:?}", letter.repeat(len))).unwrap()
}

fn node(letter: &str) -> NodeRecord {
    NodeRecord::parse(&format!(r#"{{"metadata": {{"name": "n", "labels": {{"k": "{}"}}}}}}"#, letter.repeat(63)))
        .unwrap()
}

#[test]
fn a_write_to_the_snapshot_traps_and_nobody_sees_it() {
    let reader = guest("", &format!("(call $answer (local.get $frame) (i64.load {GENERATION}))"));
    let snapshot = Snapshot::new().unwrap();
    let (generation, call) = (snapshot.cluster().node_generation(), Call::new(Hook::Filter, 1));
    let readers = TIERS.map(|tier| load(&reader, tier).lease().unwrap());
    let below = "(i32.sub (local.get $snapshot) (i32.const 4))";
    for write in [
        format!("(i64.store {GENERATION} (i64.const -1))"),
        format!("(i32.store8 {GENERATION} (i32.const -1))"),
        format!("(f64.store {GENERATION} (f64.const 1.5))"),
        format!("(v128.store {GENERATION} (v128.const i64x2 -1 -1))"),
        format!("(v128.store16_lane 1 {GENERATION} (v128.const i64x2 -1 -1))"),
        format!("(memory.fill {GENERATION} (i32.const 255) (i32.const 8))"),
        format!("(memory.copy {GENERATION} (local.get $frame) (i32.const 8))"),
        format!("(memory.init $text {GENERATION} (i32.const 0) (i32.const 8))"),
        format!("(i64.store {below} (i64.const -1))"),
        format!("(i32.store offset=4100 {below} (i32.const -1))"),
        format!("(memory.fill {below} (i32.const 255) (i32.const 100000))"),
    ] {
        for tier in TIERS {
            let writer = load(&guest(r#"(data $text "scribble")"#, &write), tier);
            let outcome = ask(&writer.lease().unwrap(), &snapshot, &call);
            assert_eq!(outcome, Err(Fault::Trap("out of bounds memory access".into())), "{tier:?}, {write}");
            assert_eq!(snapshot.cluster().node_generation(), generation);
            assert!(readers.iter().all(|lease| ask(lease, &snapshot, &call).unwrap().values[0] == generation as i64));
        }
    }
}

#[test]
fn a_data_segment_aimed_at_the_snapshot_fails_the_load() {
    let locator = guest("", "(call $answer (local.get $frame) (i64.extend_i32_u (local.get $snapshot)))");
    for tier in TIERS {
        let address = filter(&load(&locator, tier), 1).unwrap().values[0] + 4096;
        let fault =
            try_load(&guest(&format!(r#"(data (i32.const {address}) "scribble")"#), ""), tier, settings()).err();
        assert!(fault.as_ref().is_some_and(|fault| fault.to_string().contains("out of bounds")), "{tier:?}: {fault:?}");
    }
}

#[test]
fn a_guest_sees_only_its_declared_kinds_and_its_own_store() {
    let mut snapshot = Snapshot::new().unwrap();
    let mut record = node("L");
    (record.document, record.protobuf) = (Some(document("N", 64)), Some(vec![b'P'; 64]));
    snapshot.set_node(&record).unwrap();
    snapshot.set_object(CONFIG_MAP, "default", "a", &document("C", 64)).unwrap();
    snapshot.set_object(SERVICE, "default", "a", &document("S", 64)).unwrap();
    let (mine, theirs) = (snapshot.store("mine"), snapshot.store("theirs"));
    snapshot.write_store(mine, "key", Some(&[b'M'; 64])).unwrap();
    snapshot.write_store(theirs, "key", Some(&[b'T'; 64])).unwrap();
    for tier in TIERS {
        for (reads, expected) in [("", "LM"), (r"read v1 ConfigMap configmaps\nread v1 Node nodes", "LNCM")] {
            assert_eq!(seen(&load(&scanner(reads), tier).lease().unwrap(), &snapshot, mine, "LNPCSMT"), expected);
        }
    }
}

#[test]
fn the_store_is_the_one_that_the_call_names() {
    let mut snapshot = Snapshot::new().unwrap();
    let (first, second) = (snapshot.store("first"), snapshot.store("second"));
    snapshot.write_store(first, "key", Some(&[b'A'; 64])).unwrap();
    snapshot.write_store(second, "key", Some(&[b'B'; 64])).unwrap();
    for tier in TIERS {
        let lease = load(&scanner(""), tier).lease().unwrap();
        assert_eq!(seen(&lease, &snapshot, StoreId::default(), "AB"), "");
        assert_eq!(seen(&lease, &snapshot, first, "AB"), "A");
        assert_eq!(seen(&lease, &snapshot, second, "AB"), "B");
    }
}

#[test]
fn updates_and_growth_reach_a_running_instance() {
    for tier in TIERS {
        let lease = load(&scanner("read v1 ConfigMap configmaps"), tier).lease().unwrap();
        let mut snapshot = Snapshot::new().unwrap();
        let seen = |snapshot: &Snapshot| seen(&lease, snapshot, StoreId::default(), "ABCSD");
        snapshot.set_node(&node("A")).unwrap();
        assert_eq!(seen(&snapshot), "A");
        snapshot.set_node(&node("B")).unwrap();
        assert_eq!(seen(&snapshot), "B");
        snapshot.set_object(CONFIG_MAP, "default", "a", &document("C", 3 * SEGMENT)).unwrap();
        snapshot.set_object(SERVICE, "default", "a", &document("S", 5 * SEGMENT)).unwrap();
        assert_eq!(seen(&snapshot), "BC");
        snapshot.set_object(CONFIG_MAP, "default", "b", &document("D", SEGMENT)).unwrap();
        assert_eq!(seen(&snapshot), "BCD");
    }
}

#[test]
fn nothing_of_one_snapshot_shows_through_the_next() {
    let (mut large, mut small) = (Snapshot::new().unwrap(), Snapshot::new().unwrap());
    large.set_object(CONFIG_MAP, "default", "a", &document("C", 3 * SEGMENT)).unwrap();
    small.set_node(&node("A")).unwrap();
    let everything = Call {
        now: i64::from_le_bytes([b'C'; 8]),
        queued_at: (large.segments() * SEGMENT) as i64,
        ..Call::new(Hook::Filter, 1)
    };
    for tier in TIERS {
        let lease = load(&scanner("read v1 ConfigMap configmaps"), tier).lease().unwrap();
        assert_eq!(seen(&lease, &large, StoreId::default(), "AC"), "C");
        assert_eq!(seen(&lease, &small, StoreId::default(), "AC"), "A");
        assert_eq!(ask(&lease, &small, &everything).unwrap().values[0], 0);
        assert_eq!(seen(&lease, &large, StoreId::default(), "AC"), "C");
    }
}
