//! Reloads and expired deadlines under load. `BERTH_SOAK=1` runs it at full size.

use std::fs;

use berth_tests::objects::{bound, node, pod};
use berth_tests::{ControlPlane, Shim, Value, config, json, wait_until};

use crate::{gatekeeper, labelled_pod, set_config};

/// Each copy of the plugin has a deadline of its own to miss.
const COPIES: usize = 8;
const PODS: usize = 16;

#[derive(Debug)]
struct Usage {
    mebibytes: usize,
    threads: usize,
    descriptors: usize,
    mappings: usize,
    snapshot: f64,
}

fn usage(shim: &Shim) -> Usage {
    let path = |name| format!("/proc/{}/{name}", shim.pid());
    Usage {
        mebibytes: shim.metric("process_resident_memory_bytes", &[]) as usize >> 20,
        threads: fs::read_dir(path("task")).unwrap().count(),
        descriptors: fs::read_dir(path("fd")).unwrap().count(),
        mappings: fs::read_to_string(path("maps")).unwrap().lines().count(),
        snapshot: shim.metric("berth_snapshot_bytes", &["mapped"]),
    }
}

#[test]
fn reloads_and_expired_deadlines_lose_no_pod_and_leak_nothing() {
    let (reloads, deadlines) = if std::env::var_os("BERTH_SOAK").is_some() { (200, 10_000.0) } else { (12, 600.0) };
    let (plane, plugin) = (ControlPlane::start(), gatekeeper());
    let (api, names) = (&plane.api, Vec::from_iter((0..COPIES).map(|copy| format!("copy-{copy}"))));
    let version = |round: usize| -> Value {
        let args = json!({"timeout": "1ms", "onFailure": "ignore", "guestConfig": {"version": round.to_string()}});
        config(&Vec::from_iter(names.iter().map(|name| (name.as_str(), &*plugin, args.clone()))))
    };
    api.create_all(&[node("a", 4), node("b", 4)]);
    let mut shim = Shim::start("run", &plane.file("kubeconfig"), &version(0));
    let expired = |shim: &Shim| shim.metric("berth_plugin_failures_total", &[r#"cause="timeout""#]);

    let (mut round, mut warm) = (0, None);
    while round < reloads || expired(&shim) < deadlines {
        round += 1;
        assert!(round < reloads * 10, "only {} deadlines expired", expired(&shim));
        std::thread::scope(|scope| {
            scope.spawn(|| set_config(&shim, &version(round)));
            // A success between two hangs keeps the plugin from being backed off.
            for number in 0..PODS {
                let name = format!("pod-{round}-{number}");
                api.create(&if number % 2 == 0 { labelled_pod(&name, "spin") } else { pod(&name, 0) });
                std::thread::sleep(std::time::Duration::from_millis(30));
            }
        });
        wait_until("every pod to be bound", || bound(api) == PODS);
        api.call("DELETE", "/api/v1/namespaces/default/pods", None);
        if round == reloads / 4 {
            warm = Some(usage(&shim));
        }
    }

    let (warm, last) = (warm.unwrap(), usage(&shim));
    let report = format!("{round} reloads, {} deadlines, {} pods: {warm:?} to {last:?}", expired(&shim), round * PODS);
    println!("{report}");
    assert!(last.mebibytes <= warm.mebibytes + 32 && last.snapshot <= warm.snapshot, "{report}");
    assert!(last.threads <= warm.threads + 2 && last.descriptors <= warm.descriptors + 24, "{report}");
    assert!(last.mappings <= warm.mappings * 2, "{report}");
    assert_eq!(shim.metric("berth_reloads_total", &["refused"]), 0.0);
    wait_until("every instance to be returned", || shim.metric("berth_plugin_instances", &["leased"]) == 0.0);
    assert!(shim.stop().success());
}
