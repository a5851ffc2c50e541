//! Imports, start-up and the declaration.

use std::io::Read;

use berth_abi::{Events, Hook};
use berth_engine::{Fault, Plugin, Settings, Tier};
use berth_module::Module;

use crate::rig::{TIERS, load, rigs};

const FILTER: &str = r#"(func (export "filter") (result i32) (i32.const 0))"#;

#[test]
fn an_import_that_cannot_be_linked_is_refused_by_name() {
    for (import, cause) in [
        (r#""env" "open" (func)"#, r#""env" "open", which kube-scheduler-wasm-extension does not have"#),
        (r#""wasi_snapshot_preview1" "sock_open" (func)"#, r#""sock_open", which"#),
        (r#""k8s.io/klog" "severity" (func (result i64))"#, r#""severity" as (func (result i64)), not as"#),
        (r#""wasi_snapshot_preview1" "fd_close" (func (param i32))"#, r#""fd_close" as"#),
        (r#""k8s.io/klog" "severity" (func (result i32))) (import "k8s.io/klog" "severity" (func)"#, "not as"),
        (r#""k8s.io/api" "node" (func (param i32 i32) (result i32))"#, "v0.1.0"),
        (r#""k8s.io/api" "pod" (func (param i32 i32) (result i32))"#, "v0.1.0"),
    ] {
        let module = wat::parse_str(format!("(module (import {import}) (memory 1) {FILTER})")).unwrap();
        let fault = Plugin::load(Module::parse(module).unwrap(), Settings::new("test"), None).err().unwrap();
        assert!(fault.to_string().contains(cause), "{fault}");
    }
}

#[test]
fn a_guest_that_exits_with_zero_from_start_keeps_working() {
    let guest = r#"(global $status (mut i32) (i32.const 0))
        (func (export "_start") (global.set $status (i32.const 2)) (call $exit (i32.const 0)) unreachable)
        (func (export "filter") (result i32) (global.get $status))"#;
    for rig in rigs(guest) {
        assert_eq!(rig.call(Hook::Filter).0.results, [2; 3]);
    }
}

#[test]
fn a_guest_that_fails_to_start_is_refused_in_its_own_words() {
    for (function, expected) in [
        (r#"(export "_start") (call $exit (i32.const 3))"#, Fault::Exit(3)),
        (r#"(export "_start") (call $print `bad config`) unreachable"#, Fault::Panic("bad config".into())),
        (r#"(export "_initialize") (call $print `no`) (call $exit (i32.const 2))"#, Fault::Panic("no".into())),
        (r#"(export "enqueue") (call $print `no events`) unreachable"#, Fault::Panic("no events".into())),
    ] {
        for tier in TIERS {
            assert_eq!(load(tier, &format!("{FILTER} (func {function})"), |_| {}).err().unwrap(), expected);
        }
    }
}

#[test]
fn start_up_is_logged_once_escaped_and_cut_short() {
    let log = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).init();
    let lines = "(call $show (call $config (call $buffer)))".repeat(100);
    let guest = format!(r#"{FILTER} (func (export "_start") {lines})"#);
    let plugin = load(Tier::Interpreted, &guest, |settings| settings.config = "two\nlines".into()).unwrap();
    let _leases = [plugin.lease().unwrap(), plugin.lease().unwrap()];
    let mut text = String::new();
    log.as_file().read_to_string(&mut text).unwrap();
    assert_eq!((text.matches(r#""two\nlines""#).count(), text.matches("is dropped").count()), (32, 1));
}

#[test]
fn cluster_events_become_events_and_watched_kinds() {
    let defaults = "PersistentVolume PersistentVolumeClaim StorageClass CSINode";
    let every = format!("{defaults} CSIDriver CSIStorageCapacity");
    let added = Events::POD_PENDING | Events::POD_PLACED;
    let node_updates = Events::NODE_ALLOCATABLE | Events::NODE_LABELS | Events::NODE_TAINTS | Events::NODE_STATUS;
    for (records, events, kinds) in [
        (&[][..], Events::all(), defaults),
        (&[1, 1, 2, 2, 0], Events::NODE_ADDED, "PersistentVolume"),
        (&[1, 8 | 2, 0, 2], Events::NODE_LABELS | Events::NODE_DELETED | Events::POD_REMOVED, ""),
        (&[1, 60], node_updates | Events::NODE_ANNOTATIONS, ""),
        (&[0, 60], added | Events::POD_CHANGED | Events::POD_REMOVED, ""),
        (&[10, 1], added | Events::NODE_ADDED, &every),
        (&[4, 63, 5, 63, 6, 0, 99, 63], Events::empty(), "ResourceClaim"),
    ] {
        let store = |(at, value)| format!("(i32.store (i32.const {}) (i32.const {value}))", at * 4);
        let (stores, len) = (String::from_iter(records.iter().enumerate().map(store)), records.len() * 4);
        let guest = format!(
            r#"{FILTER} (func (export "enqueue") {stores} (call $clusterEvents (i32.const 0) (i32.const {len})))"#
        );
        for rig in rigs(&guest) {
            let declaration = rig.plugin.declaration();
            let read = Vec::from_iter(declaration.reads.iter().map(|read| read.kind.as_str())).join(" ");
            assert_eq!((declaration.events, read.as_str()), (events, kinds), "{records:?}");
        }
    }
}
