//! The compiled `topology` plugin.

use berth_tests::objects::{bound, node, pod};
use berth_tests::{Value, config, json, repository, simulate, wait_until};
use xxhash_rust::xxh64::xxh64;

use crate::support::*;

#[test]
fn every_reference_case_passes() {
    let file: Value = serde_json::from_slice(&std::fs::read(repository("tests/cases/topology.json")).unwrap()).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let settings: Value =
            ["strategy", "weights"].into_iter().filter_map(|key| Some((key, case.get(key)?.clone()))).collect();
        let config = config(&[("topology", &TOPOLOGY, json!({"guestConfig": settings}))]);
        let pending = case["reservedPods"].as_array().cloned().unwrap_or_default();
        let mut ways = vec![Vec::from_iter(pending.iter().map(|pod| on("worker", pod.clone()))), pending];
        ways.dedup();
        for reserved in ways {
            let objects = [&case["node"], &case["topology"]].into_iter().chain(&reserved).chain([&case["pod"]]);
            let mut pods = simulate(&config, &Vec::from_iter(objects.filter(|object| !object.is_null()).cloned()));
            let (name, expected, last) = (&case["name"], &case["expected"], pods.pop().unwrap());
            assert!(pods.iter().all(|earlier| earlier["node"] == "worker"), "{name}: {pods:?}");
            let verdict = &last["nodes"][0];
            if case["kind"] == "score" {
                assert_eq!(verdict["scores"]["topology"], expected["score"], "{name}: {last}");
            } else if expected["verdict"] == "pass" {
                assert_eq!(last["node"], "worker", "{name}: {last}");
            } else {
                let reason = format!("cannot align {}", expected["unaligned"].as_str().unwrap().replace('-', " "));
                assert_eq!([&verdict["plugin"], &verdict["reason"]], ["topology", &reason], "{name}");
            }
        }
    }
}

/// A Guaranteed pod of 2 CPUs.
fn guaranteed(name: &str) -> Value {
    let mut pod = pod(name, 0);
    pod["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "2", "memory": "1Gi"}});
    pod
}

/// The report of an agent that has seen these pods, and has so many CPUs left in each zone.
fn report(cpus: [u32; 2], pods: &[String]) -> Value {
    let mut hashes = Vec::from_iter(pods.iter().map(|name| xxh64(name.as_bytes(), xxh64(b"default", 0))));
    hashes.sort_unstable();
    let fingerprint = xxh64(&Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)), 0);
    let zone = |id: usize| {
        let resources =
            json!([{"name": "cpu", "available": cpus[id].to_string()}, {"name": "memory", "available": "64Gi"}]);
        json!({"name": format!("node-{id}"), "type": "Node", "resources": resources})
    };
    json!({
        "apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": "worker"},
        "attributes": [
            {"name": "topologyManagerPolicy", "value": "single-numa-node"},
            {"name": "nodeTopologyPodsFingerprint", "value": format!("pfp0v001{fingerprint:016x}")},
        ],
        "zones": [zone(0), zone(1)],
    })
}

#[test]
fn a_burst_overcommits_no_zone_across_a_restart_and_room_returns_with_each_report() {
    let plane = plane_with_crds();
    let api = &plane.api;
    // Were the clock to release these pods, it would do so at once.
    let config =
        config(&[("topology", &TOPOLOGY, json!({"guestConfig": {"chargeTimeoutSeconds": 0}, "timeout": "60s"}))]);
    api.create(&node("worker", 100));
    api.create(&report([8, 8], &[]));
    let settles_at = |shim: &berth_tests::Shim, placed: usize| {
        let count = || (bound(api), shim.metric("scheduler_pending_pods", &["unschedulable"]) as usize);
        wait_until(&format!("{placed} pods to be bound"), || {
            let (bound, unschedulable) = count();
            assert!(bound <= placed, "{bound} pods are bound");
            (bound, unschedulable) == (placed, 20 - placed)
        });
        wait_idle(shim);
        let pods = api.list("/api/v1/pods?fieldSelector=spec.nodeName%3Dworker");
        assert_eq!(pods.len(), placed);
        Vec::from_iter(pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()))
    };
    let publish = |report: Value| api.patch(&report, "", &report);

    // The kubelet may put every pod in one zone, so only one zone's worth is safe.
    let mut shim = start(&plane, &config);
    api.create_all(&Vec::from_iter((0..20).map(|at| guaranteed(&format!("burst-{at}")))));
    let first = settles_at(&shim, 4);
    assert!(shim.stop().success());
    let shim = start(&plane, &config);
    assert_eq!(settles_at(&shim, 4), first);

    publish(report([4, 8], &first[..2]));
    settles_at(&shim, 6);
    publish(report([0, 8], &first));
    let all = settles_at(&shim, 8);
    remove(&plane, &all[0]);
    api.create(&guaranteed("burst-20"));
    publish(report([2, 0], &all[1..]));
    settles_at(&shim, 8);
}
