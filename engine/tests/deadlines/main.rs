//! Whatever its shape, no module runs past twice its timeout plus 50 ms.
//!
//! That is measured in the calling thread's CPU time, with the whole process on one core: see [`use_one_core`].
//! `BERTH_MODULES` sets how many modules are generated, and `BERTH_SEED` the seed of the first.

mod generator;
#[allow(dead_code)]
#[path = "../tiers/support.rs"]
mod support;

use std::sync::LazyLock;
use std::time::Duration;

use berth_abi::Hook;
use berth_abi::frame::Call;
use berth_aot_cache::Cache;
use berth_engine::{Fault, Plugin, Tier};
use berth_module::Module;
use berth_objects::PodRecord;
use berth_snapshot::Snapshot;
use rustix::process::getpid;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

use crate::support::*;

const TIMEOUT: Duration = Duration::from_millis(10);
const ALLOWED: Duration = TIMEOUT.saturating_mul(2).saturating_add(Duration::from_millis(50));

/// Each test calls this first, so the watchdog starts on the same core.
///
/// To stop a compiled guest, the watchdog needs a core, and then the kernel's lock on the process's mappings. On a busy
/// machine it, or the lock's holder, may wait long for one core while the guest spins on another. On a shared core,
/// whatever delays them delays the guest too, so the guest's CPU time shows only how late the engine is.
fn use_one_core() {
    static CORE: LazyLock<usize> = LazyLock::new(sched_getcpu);
    let mut cores = CpuSet::new();
    cores.set(*CORE);
    let (main_thread, this_thread) = (Some(getpid()), None);
    sched_setaffinity(main_thread, &cores).unwrap();
    sched_setaffinity(this_thread, &cores).unwrap();
}

fn thread_cpu_time() -> Duration {
    // This has the kernel bring its count up to date.
    std::thread::yield_now();
    let counts = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())
}

/// The CPU time of a call that must end in a timeout, with the freeing of its instance.
fn time_to_stop(plugin: &Plugin, what: &str) -> Duration {
    let mut snapshot = Snapshot::new().unwrap();
    let manifest = r#"{"metadata": {"name": "web", "namespace": "default", "uid": "web"}, "spec": {}}"#;
    let pod = snapshot.add_pod(&PodRecord::parse(manifest).unwrap()).unwrap();
    let lease = plugin.lease().unwrap();

    let before = thread_cpu_time();
    let outcome = ask(&lease, &snapshot, &Call { pod, ..Call::new(Hook::PreFilter, 1) });
    let used = thread_cpu_time() - before;
    assert!(!used.is_zero(), "the kernel does not count this thread's time");
    assert!(used <= ALLOWED, "{what} ran for {used:?}, {:?}", plugin.tier());
    assert_eq!(outcome, Err(Fault::Timeout(TIMEOUT)), "{what}, {:?}", plugin.tier());
    used
}

fn impatient(memory_limit: usize) -> berth_engine::Settings {
    let mut settings = settings();
    settings.timeout = Some(TIMEOUT);
    settings.memory_limit = memory_limit;
    settings
}

/// `body` is repeated, so that no machine is fast enough to finish.
fn assert_stops(tier: Tier, memory_limit: usize, items: &str, body: &str) {
    use_one_core();
    let wasm = guest(items, &format!("(loop {body} (br 0))"));
    let plugin = try_load(&wasm, tier, impatient(memory_limit)).unwrap();
    println!("{tier:?}: {:?}", time_to_stop(&plugin, "the module"));
}

const FLOAT: &str = "(global $float (mut f64) (f64.const 3))";

/// About 10 microseconds of straight-line code.
fn arithmetic() -> String {
    format!("global.get $float {} global.set $float", "f64.sqrt f64.const 0.3 f64.div ".repeat(1000))
}

#[test]
fn straight_line_code_after_a_recursion_is_stopped() {
    let items = format!(
        "{FLOAT} (func $down (param i32)
            (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))) {})",
        arithmetic()
    );
    for tier in TIERS {
        assert_stops(tier, 1 << 20, &items, "(call $down (i32.const 15000))");
    }
}

#[test]
fn many_calls_to_one_long_leaf_are_stopped() {
    let items = format!("{FLOAT} (func $leaf {})", arithmetic());
    for tier in TIERS {
        assert_stops(tier, 1 << 20, &items, &"(call $leaf)".repeat(10_000));
    }
}

#[test]
fn one_long_operation_on_memory_is_stopped() {
    let fill = "(drop (memory.grow (i32.const 8191))) (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x20000000))";
    for tier in TIERS {
        assert_stops(tier, 512 << 20, "", fill);
    }
}

#[test]
fn the_deepest_stack_is_unwound_in_time() {
    let items = "(func $down (param i32)
        (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1)))) (else (loop (br 0))))
        (i32.store (i32.const 0) (i32.const 0)))";
    assert_stops(Tier::Interpreted, 1 << 20, items, "(call $down (i32.const 16000))");
    assert_stops(Tier::Compiled, 1 << 20, items, "(call $down (i32.const 30000))");
}

#[test]
fn interpreted_branches_that_carry_many_values_are_stopped() {
    let wide = "i64 ".repeat(1000);
    let items = format!("(type $wide (func (param {wide}) (result {wide})))");
    let branches = "(block (type $wide) (i64.load (i32.const 0)) (br 0))".repeat(100);
    let body = format!("{} (loop (type $wide) {branches} (br 0)) unreachable", "(i64.const 1)".repeat(1000));
    assert_stops(Tier::Interpreted, 1 << 20, &items, &body);
}

/// The interpreter translates a large module's functions on their first call, unreached code included.
#[test]
fn translation_in_a_call_is_stopped() {
    let unreached = format!("(func (if (i32.load (i32.const 0)) (then {} {})))", arithmetic(), arithmetic());
    let calls = String::from_iter((0..400).map(|function| format!("(call {function})")));
    assert_stops(Tier::Interpreted, 1 << 20, &format!("{FLOAT} {}", unreached.repeat(400)), &calls);
}

#[test]
fn generated_modules_are_stopped() {
    use_one_core();
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let first = number("BERTH_SEED", 0);
    let seeds = first..first + number("BERTH_MODULES", 20);
    let directory = tempfile::tempdir().unwrap();
    let cache = Cache::open(Some(&directory.path().join("cache"))).unwrap();

    let mut longest = [(Duration::ZERO, first); TIERS.len()];
    for seed in seeds {
        let wasm = generator::module(seed);
        compile(&wasm, &cache);
        for (tier, longest) in TIERS.into_iter().zip(&mut longest) {
            let cache = (tier == Tier::Compiled).then_some(&cache);
            let module = Module::parse(wasm.clone()).unwrap();
            let plugin = Plugin::load(module, impatient(generator::HEAP), cache).unwrap();
            assert_eq!(plugin.tier(), tier, "dist/bin/aot may be stale: run make dist");
            let used = time_to_stop(&plugin, &format!("the module of seed {seed}"));
            *longest = (used, seed).max(*longest);
        }
    }
    for (tier, (used, seed)) in TIERS.into_iter().zip(longest) {
        println!("{tier:?}: the longest call took {used:?} against a timeout of {TIMEOUT:?}, with seed {seed}");
    }
}
