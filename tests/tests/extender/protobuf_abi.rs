//! A guest of kube-scheduler-wasm-extension's ABI, from that project's kind of config file.

use std::fs;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Shim, Value, dist, json, run};
use tempfile::TempDir;

use crate::{start_scheduler, stock_pod};

/// It accepts the nodes whose protobuf holds its four-byte config, scores `nN` with ten times N,
/// and claims to bind.
pub const GUEST: &str = r#"(module
  (import "k8s.io/api" "node" (func $node (param i32 i32 i32 i32) (result i32)))
  (import "k8s.io/scheduler" "get_config" (func $config (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "currentNodeName" (func $name (param i32 i32) (result i32)))
  (import "k8s.io/scheduler" "result.status_reason" (func $reason (param i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 512) "unmarked")
  (func (export "filter") (result i32) (local $at i32)
    (drop (call $config (i32.const 256) (i32.const 8)))
    (local.set $at
      (call $node (i32.const 0) (call $name (i32.const 0) (i32.const 256)) (i32.const 1024) (i32.const 32768)))
    (loop $next
      (if (i32.eq (i32.load offset=1020 (local.get $at)) (i32.load (i32.const 256))) (then (return (i32.const 0))))
      (br_if $next (local.tee $at (i32.sub (local.get $at) (i32.const 1)))))
    (call $reason (i32.const 512) (i32.const 8))
    (i32.const 2))
  (func (export "score") (result i64)
    (drop (call $name (i32.const 0) (i32.const 256)))
    (i64.shl (i64.mul (i64.sub (i64.load8_u (i32.const 1)) (i64.const 48)) (i64.const 10)) (i64.const 32)))
  (func (export "bind") (result i32) (i32.const 0)))"#;

const CONFIG: &str = r#"
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - plugins:
      multiPoint:
        enabled:
          - name: wasm
    pluginConfig:
      - name: wasm
        args:
          guestURL: "file://./main.wasm"
          guestConfig: MARK
          logSeverity: 0
"#;

fn files() -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("main.wasm"), wat::parse_str(GUEST).unwrap()).unwrap();
    fs::write(directory.path().join("config.json"), CONFIG).unwrap();
    directory
}

#[test]
fn a_protobuf_guest_places_pods_in_all_three_drivers() {
    let mut nodes = ["n1", "n8", "n9"].map(|name| node(name, 4));
    nodes[..2].iter_mut().for_each(|node| node["metadata"]["annotations"] = json!({"note": "MARK"}));

    let (directory, items) = (files(), [&nodes[..], &[pod("simulated", 100)]].concat());
    fs::write(directory.path().join("in.json"), json!({"kind": "List", "items": items}).to_string()).unwrap();
    let mut simulate = Command::new(dist("bin/scheduler-shim"));
    simulate.args("simulate --explain -o json --config config.json --cache-dir cache in.json".split(' '));
    let output: Value = serde_json::from_str(&run(simulate.current_dir(&directory))).unwrap();
    assert_eq!([&output["pods"][0]["node"], &output["pods"][0]["nodes"][2]["reason"]], ["n8", "unmarked"]);

    let plane = ControlPlane::start();
    let (api, kubeconfig) = (&plane.api, format!("--kubeconfig={}", plane.file("kubeconfig").display()));
    api.create_all(&nodes);
    let [ours, extender] =
        ["run", "extender"].map(|verb| Shim::spawn(files(), [verb, &kubeconfig, "--config=config.json"]));
    ours.wait_ready();
    assert_eq!(api.wait_bound(&api.create(&pod("ours", 100))), "n8");

    extender.wait_ready();
    start_scheduler(&plane, &extender, &[], |config| config);
    assert_eq!(api.wait_bound(&api.create(&stock_pod("theirs", 100, json!({})))), "n8");
    api.wait_unschedulable(
        &api.create(&stock_pod("refused", 100, json!({"kubernetes.io/hostname": "n9"}))),
        "1 unmarked",
    );
}
