//! `extender`, called by a real kube-scheduler and directly.

mod direct;
mod protobuf_abi;
mod retries;
mod scheduler;
mod threads;

use std::fs;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Shim, Value, config, dist, json, precompile, run};

/// The gatekeeper, without the hooks that an extender cannot serve.
fn gatekeeper() -> Value {
    let plugin = dist("test-plugins/gatekeeper.wasm");
    precompile(&plugin);
    let mut config = config(&[("gatekeeper", &plugin, json!({"timeout": "60s"}))]);
    config["profiles"][0]["plugins"]["permit"] = json!({"disabled": [{"name": "gatekeeper"}]});
    config
}

fn labelled_node(name: &str, labels: Value) -> Value {
    let mut node = node(name, 4);
    node["metadata"]["labels"] = labels;
    node
}

/// A pod of kube-scheduler's.
fn stock_pod(name: &str, millicores: u32, node_selector: Value) -> Value {
    let mut pod = pod(name, millicores);
    pod["spec"]["schedulerName"] = "default-scheduler".into();
    pod["spec"]["nodeSelector"] = node_selector;
    pod
}

/// It keeps the nodes labelled `gate=NAME` shut.
fn gate(name: &str, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": {"reason": reason}})
}

/// Starts kube-scheduler from what the extender prints for itself, after `edit`.
fn start_scheduler(plane: &ControlPlane, shim: &Shim, flags: &[&str], edit: impl Fn(String) -> String) {
    let mut print = Command::new(dist("bin/scheduler-shim"));
    print.current_dir(&shim.directory).args(["extender", "--print-scheduler-config", "--config=config.json"]);
    print.args(["--listen", &shim.address, "--cache-dir=cache"]).args(flags);
    fs::write(plane.file("printed.yaml"), edit(run(&mut print))).unwrap();
    // With asynchronous preemption, kube-scheduler can miss the instant deletions of a cluster without kubelets.
    run(Command::new(berth_tests::repository("scripts/control-plane"))
        .arg("scheduler")
        .args([plane.file(""), plane.file("printed.yaml")])
        .arg("--feature-gates=SchedulerAsyncPreemption=false"));
}
