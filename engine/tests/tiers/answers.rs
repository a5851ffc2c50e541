//! The tiers agree, and a plugin moves from one to the other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use berth_abi::frame::{self, Call, Tag};
use berth_abi::{Hook, NodeId, PodId};
use berth_aot_cache::{Cache, Cpu, Header, compiler_version};
use berth_engine::{Compilation, Fault, Lease, Plugin, Tier};
use berth_module::Module;
use berth_objects::{NodeRecord, PodRecord};
use berth_snapshot::Snapshot;

use crate::support::*;

fn node_number() -> Vec<u8> {
    std::fs::read(dist("plugins/node-number.wasm")).unwrap()
}

fn empty_cache() -> (tempfile::TempDir, Cache) {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let cache = Cache::open(Some(&directory.path().join("cache"))).unwrap();
    (directory, cache)
}

/// Nodes `node-0` to `node-99`, and pods `web-0` to `web-9`.
struct Numbered {
    snapshot: Snapshot,
    nodes: Vec<NodeId>,
    pods: Vec<PodId>,
}

impl Numbered {
    fn new() -> Self {
        let mut snapshot = Snapshot::new().unwrap();
        let named = |name: String| format!(r#"{{"metadata": {{"name": "{name}"}}}}"#);
        let nodes = Vec::from_iter((0..100).map(|n| {
            snapshot.set_node(&NodeRecord::parse(&named(format!("node-{n}"))).unwrap()).unwrap();
            snapshot.cluster().node(&format!("node-{n}")).unwrap().id()
        }));
        let pods = (0..10).map(|n| snapshot.add_pod(&PodRecord::parse(&named(format!("web-{n}"))).unwrap()).unwrap());
        Self { pods: pods.collect(), nodes, snapshot }
    }

    fn call(&self, lease: &Lease, hook: Hook, cycle: usize) -> Vec<i32> {
        let call = Call { pod: self.pods[cycle % 10], nodes: &self.nodes, ..Call::new(hook, cycle as u64) };
        let reply = ask(lease, &self.snapshot, &call).unwrap();
        assert_eq!(reply.status, 0);
        reply.results
    }

    /// The scores depend on the state that PreScore left.
    fn finish(&self, lease: &Lease, cycle: usize) {
        let expected = Vec::from_iter((0..100).map(|node| if node % 10 == cycle % 10 { 100 } else { 0 }));
        assert_eq!(self.call(lease, Hook::Score, cycle), expected, "{:?}", lease.tier());
        self.call(lease, Hook::Release, cycle);
    }

    fn cycle(&self, plugin: &Plugin, cycle: usize) -> Tier {
        let mut lease = plugin.lease().unwrap();
        self.call(&lease, Hook::PreScore, cycle);
        lease.share();
        self.finish(&lease, cycle);
        lease.tier()
    }

    /// Runs `switch` once three threads are making calls, until each has made some compiled.
    fn switch_under_load<T>(&self, plugin: &Plugin, switch: impl FnOnce() -> T) {
        let (next, started) = (AtomicUsize::new(2), std::sync::Barrier::new(4));
        let give_up = Instant::now() + Duration::from_secs(600);
        let waiting = plugin.lease().unwrap();
        self.call(&waiting, Hook::PreScore, 1);
        let _kept = std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let cycle = || self.cycle(plugin, next.fetch_add(1, Ordering::Relaxed));
                    started.wait();
                    while cycle() == Tier::Interpreted {
                        assert!(Instant::now() < give_up, "it never switched");
                        // The compiler runs at the lowest priority.
                        std::thread::sleep(Duration::from_millis(5));
                    }
                    assert!((0..100).all(|_| cycle() == Tier::Compiled));
                });
            }
            started.wait();
            switch()
        });
        assert_eq!(waiting.tier(), Tier::Interpreted);
        self.finish(&waiting, 1);
    }
}

/// Scores as `node-number` does, and is quick to compile.
fn small_node_number() -> Vec<u8> {
    let items = r#"(func $digit (param $snapshot i32) (param $node i32) (result i32) (local $name i32)
        (local.set $name (i32.add (local.get $snapshot)
            (i32.load offset=80 (i32.add (local.get $snapshot) (local.get $node)))))
        (i32.sub (i32.load8_u offset=23 (i32.add (local.get $name) (i32.load (local.get $name)))) (i32.const 48)))"#;
    let body = "(block (loop
        (br_if 1 (i32.eq (local.get $i) (i32.shl (i32.load offset=56 (local.get $frame)) (i32.const 2))))
        (i32.store (i32.add (i32.load offset=60 (local.get $frame)) (local.get $i))
            (i32.mul (i32.const 100) (i32.eq (i32.rem_u (i32.load offset=8 (local.get $frame)) (i32.const 10))
                (call $digit (local.get $snapshot)
                    (i32.load (i32.add (i32.load offset=52 (local.get $frame)) (local.get $i)))))))
        (local.set $i (i32.add (local.get $i) (i32.const 4)))
        (br 0)))";
    guest(items, body)
}

#[test]
fn an_sdk_plugin_scores_alike() {
    let cluster = Numbered::new();
    for tier in TIERS {
        let plugin = load(&node_number(), tier);
        assert!((0..20).all(|cycle| cluster.cycle(&plugin, cycle) == tier));
    }
}

#[test]
fn a_switch_under_load_changes_no_answer_and_spares_cycles_in_progress() {
    let (wasm, (_directory, cache)) = (node_number(), empty_cache());
    let plugin = load(&wasm, Tier::Interpreted);
    assert_eq!(plugin.switch_to_compiled(&cache), Ok(false));
    compile(&wasm, &shared_cache());
    Numbered::new().switch_under_load(&plugin, || assert_eq!(plugin.switch_to_compiled(&shared_cache()), Ok(true)));
}

#[test]
fn a_background_compilation_switches_the_plugin_under_load() {
    let (_directory, cache) = empty_cache();
    let plugin = Arc::new(load(&small_node_number(), Tier::Interpreted));
    Numbered::new().switch_under_load(&plugin, || Compilation::start(&plugin, &dist("bin/aot"), &cache));
    assert_eq!(cache.entries().unwrap().remove(0).header.unwrap().name, "test");
}

#[test]
fn without_aot_the_plugin_keeps_serving_interpreted() {
    let (directory, cache) = empty_cache();
    let plugin = Arc::new(load(&small_node_number(), Tier::Interpreted));
    let _compilation = Compilation::start(&plugin, &directory.path().join("no-aot"), &cache);
    let cluster = Numbered::new();
    assert!((0..50).all(|cycle| cluster.cycle(&plugin, cycle) == Tier::Interpreted));
}

#[test]
fn a_damaged_or_unloadable_artifact_is_a_miss() {
    let (wasm, (_directory, cache)) = (small_node_number(), empty_cache());
    let tier = || Plugin::load(Module::parse(wasm.clone()).unwrap(), settings(), Some(&cache)).unwrap().tier();
    compile(&wasm, &cache);
    assert_eq!(tier(), Tier::Compiled);

    let path = cache.entries().unwrap().remove(0).path;
    let mut bytes = std::fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    assert_eq!(tier(), Tier::Interpreted);

    let (module, cpu) = (berth_module::digest(&wasm), Cpu::PORTABLE.name().into());
    cache.put(&Header { module, name: "test".into(), compiler: compiler_version(), cpu }, b"not code").unwrap();
    assert_eq!(tier(), Tier::Interpreted);
}

#[test]
fn nans_have_the_same_bits() {
    // The operands come from the frame, so that nothing is folded: `now` is a NaN with a payload.
    let (nan, zero) = ("(f64.load offset=24 (local.get $frame))", "(f64.load offset=32 (local.get $frame))");
    for value in [
        format!("(i64.reinterpret_f64 (f64.div {zero} {zero}))"),
        format!("(i64.reinterpret_f64 (f64.add {nan} {zero}))"),
        format!("(i64.reinterpret_f64 (f64.min {zero} {nan}))"),
        format!("(i64.reinterpret_f64 (f64.nearest {nan}))"),
        format!("(i64.extend_i32_u (i32.reinterpret_f32 (f32.demote_f64 {nan})))"),
        format!("(i64x2.extract_lane 1 (f64x2.mul (f64x2.splat {nan}) (f64x2.splat {zero})))"),
    ] {
        let wasm = guest("", &format!("(call $answer (local.get $frame) {value})"));
        let call = Call { now: 0xfff4_0000_dead_beef_u64 as i64, ..Call::new(Hook::Filter, 1) };
        let [interpreted, compiled] = TIERS
            .map(|tier| ask(&load(&wasm, tier).lease().unwrap(), &Snapshot::new().unwrap(), &call).unwrap().values[0]);
        assert_eq!(interpreted, compiled, "{value}: {interpreted:x} and {compiled:x}");
    }
}

#[test]
fn work_that_spans_many_fuel_slices_gives_the_same_answer() {
    let items = r#"(data $text "0123456789abcdef")"#;
    let body = "(drop (memory.grow (i32.const 31)))
        (loop
            (memory.fill (local.get $i) (local.get $i) (i32.const 1000000))
            (memory.init $text (local.get $i) (i32.const 0) (i32.const 16))
            (memory.copy (i32.const 1000) (i32.const 0) (i32.const 1000000))
            (v128.store8_lane 3 (local.get $i) (v128.load (i32.const 2000)))
            (f32.store offset=1 (local.get $i) (f32.const 1.5))
            (local.set $sum (i64.add (i64.rotl (local.get $sum) (i64.const 7)) (i64.load offset=1000 (local.get $i))))
            (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 300))))
        (call $answer (local.get $frame) (local.get $sum))";
    let [interpreted, compiled] = TIERS.map(|tier| filter(&load(&guest(items, body), tier), 1).unwrap());
    assert_ne!(interpreted.values[0], 0);
    assert_eq!(interpreted, compiled);
}

#[test]
fn input_reaches_the_guest_and_output_comes_back() {
    let echo = "(memory.copy (i32.load offset=72 (local.get $frame)) (i32.load offset=64 (local.get $frame))
            (i32.load offset=68 (local.get $frame)))
        (i32.store offset=80 (local.get $frame) (i32.load offset=68 (local.get $frame)))
        (i32.store offset=84 (local.get $frame) (i32.const 0x102))";
    let mut input = Vec::new();
    frame::put_record(&mut input, Tag::Note, &[b"key", &[7; 100_000]]);
    for tier in TIERS {
        let call = Call { input: &input, ..Call::new(Hook::PreFilter, 1) };
        let reply = ask(&load(&guest("", echo), tier).lease().unwrap(), &Snapshot::new().unwrap(), &call).unwrap();
        assert!(reply.output == input && reply.status == frame::verdict(2, 1));
    }
}

#[test]
fn a_refused_config_fails_the_load_with_the_guests_reason() {
    for tier in TIERS {
        let mut settings = settings();
        settings.config = r#"{"unknown": 1}"#.into();
        let fault = try_load(&node_number(), tier, settings).err();
        assert!(matches!(&fault, Some(Fault::Config(reason)) if !reason.is_empty()), "{fault:?}");
    }
}
