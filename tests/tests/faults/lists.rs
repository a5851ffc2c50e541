//! `simulate --kubeconfig` and `explain` read a cluster's lists alike.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, dist, json, run};

use crate::proxy::Proxy;
use crate::{config, pod_on, pods};

/// The JSON output of `scheduler-shim`, run in the control plane's directory.
fn shim(plane: &ControlPlane, kubeconfig: &Path, args: &str) -> Value {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(plane.file("")).args(args.split(' ')).args(["-o", "json", "--kubeconfig"]).arg(kubeconfig);
    serde_json::from_str(&run(&mut command)).unwrap()
}

#[test]
fn simulate_and_explain_read_a_page_of_500_large_pods() {
    let plane = ControlPlane::start();
    let large_pod = |number| {
        let mut pod = pod_on(&format!("large-{number}"), "only");
        pod["metadata"]["annotations"] = json!({"blob": "x".repeat(140_000)});
        pod
    };
    plane.api.create_all(&Vec::from_iter((0..500).map(large_pod)));
    // The pending pod is on the second page, and lacks room only if every pod of the first is counted.
    plane.api.create(&pod("pending", 1000));
    let mut node = node("only", 500);
    node["status"]["allocatable"]["pods"] = "1000".into();
    plane.api.create(&node);

    let explained = shim(&plane, &plane.file("kubeconfig"), "explain pending");
    assert!(explained["message"].as_str().unwrap().contains("1 Insufficient cpu"), "{explained}");
    let simulated = shim(&plane, &plane.file("kubeconfig"), "simulate");
    assert_eq!(simulated["pods"][0]["message"], explained["message"], "{simulated}");
}

#[test]
fn simulate_and_explain_keep_each_page_to_the_rate() {
    const QPS: f64 = 5.0;
    let plane = ControlPlane::start();
    plane.api.create(&node("only", 100));
    plane.api.create_all(&pods("pod", 95));
    let mut config = config();
    config["clientConnection"] = json!({"qps": QPS, "burst": 1});
    fs::write(plane.file("config.json"), config.to_string()).unwrap();

    for command in ["explain pod-0", "simulate"] {
        let proxy = Proxy::start(&plane);
        let started = Instant::now();
        shim(&plane, &proxy.kubeconfig, &format!("{command} --config config.json"));
        // The proxy makes pages of ten.
        assert_eq!(proxy.seen("GET /api/v1/pods?limit=").len(), 10, "{command}");
        let pages = proxy.seen("GET ?limit=");
        let seconds = (*pages.last().unwrap() - started).as_secs_f64();
        // A slow machine only makes this take longer, which passes.
        assert!(seconds >= (pages.len() - 1) as f64 / QPS, "{command}: {} pages in {seconds} s", pages.len());
    }
}
