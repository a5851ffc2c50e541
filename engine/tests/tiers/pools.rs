//! Leases, and what a fault does to them.

use berth_abi::frame::Call;
use berth_abi::{Hook, NodeId};
use berth_engine::{Fault, Lease, PoolUse};
use berth_objects::PodRecord;
use berth_snapshot::Snapshot;

use crate::support::*;

/// Answers with how many calls its instance has had, and traps in cycle 0.
fn counter() -> Vec<u8> {
    let body = "(if (i64.eqz (i64.load offset=8 (local.get $frame))) (then unreachable))
        (global.set $calls (i64.add (global.get $calls) (i64.const 1)))
        (call $answer (local.get $frame) (global.get $calls))";
    guest("(global $calls (mut i64) (i64.const 0))", body)
}

fn count(lease: &Lease, cycle: u64) -> Result<i64, Fault> {
    Ok(ask(lease, &Snapshot::new().unwrap(), &Call::new(Hook::Filter, cycle))?.values[0])
}

#[test]
fn an_instance_is_one_cycles_own_until_it_is_shared() {
    for tier in TIERS {
        let plugin = load(&counter(), tier);
        assert_eq!(plugin.pool_use(), PoolUse { idle: 1, leased: 0 });
        let (mut first, second) = (plugin.lease().unwrap(), plugin.lease().unwrap());
        assert_eq!(plugin.pool_use(), PoolUse { idle: 0, leased: 2 });
        assert_eq!([count(&first, 1), count(&first, 1), count(&second, 2)], [Ok(1), Ok(2), Ok(1)]);
        first.share();
        assert_eq!([count(&plugin.lease().unwrap(), 3), count(&first, 1)], [Ok(3), Ok(4)]);
    }
}

#[test]
fn a_lost_instance_is_replaced_and_its_other_cycles_are_told() {
    for tier in TIERS {
        let plugin = load(&counter(), tier);
        let (mut waiting, elsewhere) = (plugin.lease().unwrap(), plugin.lease().unwrap());
        assert_eq!([count(&waiting, 1), count(&elsewhere, 2)], [Ok(1), Ok(1)]);
        waiting.share();
        assert!(matches!(count(&plugin.lease().unwrap(), 0), Err(Fault::Trap(_))));
        assert!(waiting.is_lost() && !elsewhere.is_lost());
        assert_eq!([count(&waiting, 1), count(&elsewhere, 2)], [Err(Fault::Lost), Ok(2)]);
        assert_eq!(count(&plugin.lease().unwrap(), 3), Ok(1));
    }
}

#[test]
fn a_failure_of_the_sandbox_is_reported_as_that_to_every_cycle_on_the_instance() {
    let too_large_for_the_frame = Call { input: &vec![0; 3 << 20], ..Call::new(Hook::Filter, 2) };
    for tier in TIERS {
        let plugin = load(&counter(), tier);
        let mut waiting = plugin.lease().unwrap();
        waiting.share();
        let fault = ask(&plugin.lease().unwrap(), &Snapshot::new().unwrap(), &too_large_for_the_frame).unwrap_err();
        assert!(matches!(fault, Fault::Sandbox(_)), "{fault}");
        assert_eq!(count(&waiting, 1), Err(fault));
    }
}

#[test]
fn a_guest_is_given_no_pod_for_a_stale_id() {
    let body = "(call $answer (local.get $frame) (i64.load32_u offset=40 (local.get $frame)))";
    let record = PodRecord::parse(r#"{"metadata": {"name": "p"}}"#).unwrap();
    let mut snapshot = Snapshot::new().unwrap();
    let stale = snapshot.add_pod(&record).unwrap();
    snapshot.release_pod(stale);
    let live = snapshot.add_pod(&record).unwrap();
    for tier in TIERS {
        let lease = load(&guest("", body), tier).lease().unwrap();
        let named = |pod| ask(&lease, &snapshot, &Call { pod, ..Call::new(Hook::Filter, 1) }).unwrap().values[0];
        assert_eq!([named(stale), named(live)], [0, live.offset().into()]);
    }
}

#[test]
fn an_instance_lost_while_idle_is_not_leased() {
    for tier in TIERS {
        let plugin = load(&counter(), tier);
        let mut waiting = plugin.lease().unwrap();
        waiting.share();
        assert!(count(&waiting, 0).is_err());
        assert_eq!(count(&plugin.lease().unwrap(), 1), Ok(1));
    }
}

#[test]
fn results_do_not_leak_from_one_call_to_the_next() {
    let body = "(call $answer (local.get $frame) (i64.load32_s (i32.load offset=60 (local.get $frame))))
        (i32.store (i32.load offset=60 (local.get $frame)) (i32.const 7))";
    let (snapshot, nodes) = (Snapshot::new().unwrap(), &[NodeId::default()]);
    for tier in TIERS {
        let lease = load(&guest("", body), tier).lease().unwrap();
        let mut reply = ask(&lease, &snapshot, &Call { nodes, ..Call::new(Hook::Filter, 1) }).unwrap();
        lease.call(&snapshot, &Call { nodes, ..Call::new(Hook::Score, 1) }, &mut reply).unwrap();
        assert_eq!((reply.values[0], &reply.results[..]), (0, &[7][..]));
        // PostFilter alone is given them.
        reply.results[0] = 3;
        lease.call(&snapshot, &Call { nodes, ..Call::new(Hook::PostFilter, 1) }, &mut reply).unwrap();
        assert_eq!(reply.values[0], 3);
    }
}
