//! Expired deadlines leave nothing behind. `BERTH_SOAK=N` makes it N times 10,000 of them.
//!
//! It measures the process, so it has one to itself.

#[allow(dead_code)]
#[path = "tiers/support.rs"]
mod support;

use std::time::Duration;

use berth_abi::Hook;
use berth_abi::frame::Call;
use berth_engine::Fault;
use berth_snapshot::Snapshot;
use support::*;

/// Mappings, open files and resident KiB.
fn usage() -> (usize, usize, usize) {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/self/{file}")).unwrap();
    let status = read("status");
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    (
        read("maps").lines().count(),
        std::fs::read_dir("/proc/self/fd").unwrap().count(),
        resident.unwrap().parse().unwrap(),
    )
}

#[test]
fn expired_deadlines_leak_nothing() {
    let rounds = std::env::var("BERTH_SOAK").map_or(300, |scale| scale.parse::<u64>().unwrap() * 5000);
    let (snapshot, timeout) = (Snapshot::new().unwrap(), Duration::from_millis(1));
    // Each instance dirties a page, so a leaked one would show.
    let wasm = guest("", "(loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 65536)) (br 0))");
    for tier in TIERS {
        let mut settings = settings();
        settings.timeout = Some(timeout);
        let plugin = try_load(&wasm, tier, settings).unwrap();
        let expire = |count| {
            for cycle in 0..count {
                let outcome = ask(&plugin.lease().unwrap(), &snapshot, &Call::new(Hook::Filter, cycle));
                assert_eq!(outcome, Err(Fault::Timeout(timeout)));
            }
            usage()
        };
        let (before, after) = (expire(50), expire(rounds));
        println!("{tier:?}, {rounds} deadlines: mappings, files and resident KiB went from {before:?} to {after:?}");
        // The allocator may still settle by a mapping or two.
        assert!(after.0 <= before.0 + 4 && after.1 == before.1 && after.2 <= before.2 + 1024);
    }
}
