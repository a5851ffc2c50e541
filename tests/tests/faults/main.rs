//! What `run` survives, on a real control plane.
//!
//! Nodes hold exactly the pods that they are given. Room that leaks leaves a pod Pending, and room
//! that is counted twice overfills a node.

mod access;
mod claims;
mod connecting;
mod devices;
mod init_containers;
mod kubeconfigs;
mod leaders;
mod lists;
mod memory;
mod network;
mod node_resources;
mod odd_objects;
mod opaque;
mod pool;
mod reports;
mod selectors;
mod untouched;
mod watches;
mod writes;

use std::path::Path;
use std::process::Command;

use berth_tests::objects::{assert_no_node_overfilled, node, pod};
use berth_tests::{Api, Shim, Value, dist, json, precompile, proxy, wait_until};
use tempfile::TempDir;

fn config() -> Value {
    quick(berth_tests::config(&[]))
}

/// With one of the test plugins.
fn config_with(plugin: &str, args: Value) -> Value {
    let file = dist(&format!("test-plugins/{plugin}.wasm"));
    precompile(&file);
    quick(berth_tests::config(&[(plugin, &file, args)]))
}

/// Short backoffs, and no election unless a test sets one up.
fn quick(mut config: Value) -> Value {
    config["podMaxBackoffSeconds"] = 1.into();
    config["leaderElection"] = json!({"leaderElect": false});
    config
}

/// A lease that expires soon after its holder stops renewing it.
fn short_lease() -> Value {
    json!({"leaseDuration": "5s", "renewDeadline": "4s", "retryPeriod": "250ms"})
}

fn leads(shim: &Shim) -> bool {
    shim.leads()
}

/// The spec of a Lease.
fn lease(api: &Api, name: &str) -> Value {
    api.call("GET", &format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}"), None)["spec"].take()
}

/// Starts `run` without waiting for it to be ready.
fn spawn(kubeconfig: &Path, config: &Value, flags: &[&str]) -> Shim {
    spawn_as(Command::new(dist("bin/scheduler-shim")), kubeconfig, config, flags)
}

fn spawn_as(command: Command, kubeconfig: &Path, config: &Value, flags: &[&str]) -> Shim {
    let directory = TempDir::new().unwrap();
    std::fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
    let args = ["run", "--config=config.json", "--kubeconfig", kubeconfig.to_str().unwrap()];
    Shim::spawn_as(command, directory, args.iter().chain(flags))
}

/// Pods of one CPU each.
fn pods(prefix: &str, count: u32) -> Vec<Value> {
    (0..count).map(|number| pod(&format!("{prefix}-{number}"), 1000)).collect()
}

fn nodes(prefix: &str, count: u32, cpus: u32) -> Vec<Value> {
    (0..count).map(|number| node(&format!("{prefix}-{number}"), cpus)).collect()
}

/// A pod of one CPU that somebody else has placed.
fn pod_on(name: &str, node: &str) -> Value {
    let mut pod = pod(name, 1000);
    pod["spec"]["nodeName"] = node.into();
    pod
}

fn cached(shim: &Shim, kind: &str) -> usize {
    shim.metric("scheduler_cache_size", &[&format!("type=\"{kind}\"")]) as usize
}

#[track_caller]
fn wait_cached(shim: &Shim, kind: &str, count: usize) {
    wait_until(&format!("the shim to hold {count} {kind}"), || cached(shim, kind) == count);
}

/// Waits until every pod is bound and the shim holds just what the cluster does, and checks that
/// no node is overfilled.
#[track_caller]
fn assert_settles(api: &Api, shim: &Shim) {
    wait_until("every pod to be bound", || api.list("/api/v1/pods?fieldSelector=spec.nodeName%3D").is_empty());
    assert_no_node_overfilled(api);
    let (pods, nodes) = (api.pods(), api.list("/api/v1/nodes"));
    for pod in &pods {
        let node = &pod["spec"]["nodeName"];
        assert!(nodes.iter().any(|it| it["metadata"]["name"] == *node), "{} is on {node}", pod["metadata"]["name"]);
    }
    wait_cached(shim, "nodes", nodes.len());
    wait_cached(shim, "pods", pods.len());
    wait_cached(shim, "assumed_pods", 0);
    wait_until("the queue to be empty", || shim.metric("scheduler_pending_pods", &[]) == 0.0);
}

/// Empties the cluster for the next part of a test.
#[track_caller]
fn clear(api: &Api, shim: &Shim) {
    api.call("DELETE", "/api/v1/namespaces/default/pods", None);
    assert_settles(api, shim);
    api.call("DELETE", "/api/v1/nodes", None);
    assert_settles(api, shim);
}
