//! `scheduler-shim bench`. Only the shape of its output is checked, never a speed.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use berth_tests::{Value, dist, json};
use tempfile::TempDir;

fn node(name: &str) -> Value {
    let allocatable = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": allocatable}})
}

fn pod(name: &str, node: Option<&str>, phase: &str) -> Value {
    let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "example.com/web:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec, "status": {"phase": phase}})
}

/// Runs `shim bench` with an empty cache and `PATH`.
fn bench(shim: &Path, plugin: Option<&Path>, format: &str, objects: &[Value]) -> Output {
    let directory = TempDir::new().unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    fs::write(directory.path().join("dump.json"), list.to_string()).unwrap();
    let mut command = Command::new(shim);
    command.current_dir(&directory).env("PATH", "").args(["bench", "--cache-dir", "cache", "-o", format, "dump.json"]);
    command.args(plugin.iter().flat_map(|plugin| [Path::new("--plugin"), plugin])).output().unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

#[test]
fn it_compiles_first_and_times_each_hook_in_both_tiers_for_the_pending_pods() {
    let objects = [
        node("n1"),
        node("n2"),
        node("n3"),
        pod("old", Some("n1"), "Running"),
        pod("a-1", None, "Pending"),
        pod("a-2", None, "Pending"),
    ];
    let output = bench(&dist("bin/scheduler-shim"), Some(&dist("plugins/node-number.wasm")), "json", &objects);
    assert!(output.status.success(), "{}", text(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&report["nodes"], &report["pods"]), (&json!(3), &json!(2)));
    assert_eq!(report["results"].as_array().unwrap().len(), 2);
    for (at, tier) in ["compiled", "interpreted"].into_iter().enumerate() {
        let result = &report["results"][at];
        assert_eq!(
            [&result["plugin"], &result["tier"], &result["message"]],
            [&json!("node-number"), &json!(tier), &Value::Null]
        );
        let [pre_score, score] = &result["hooks"].as_array().unwrap()[..] else { panic!("{result}") };
        assert_eq!([&pre_score["hook"], &pre_score["nanosPerNode"]], [&json!("PreScore"), &Value::Null]);
        assert_eq!(score["hook"], "Score");
        assert!(score["calls"].as_u64().unwrap() >= 3);
        let [per_call, per_node] = ["nanosPerCall", "nanosPerNode"].map(|field| score[field].as_f64().unwrap());
        assert!(per_call > 0.0 && (per_call - 3.0 * per_node).abs() < 1.0, "{score}");
    }
}

#[test]
fn without_aot_or_pending_pods_it_interprets_the_running_ones_and_says_what_is_missing() {
    // A link, because a program that has just been copied may still be open for writing.
    let alone = TempDir::new_in(dist("bin")).unwrap();
    let shim = alone.path().join("scheduler-shim");
    fs::hard_link(dist("bin/scheduler-shim"), &shim).unwrap();
    let objects = [node("n1"), pod("web-1", Some("n1"), "Running"), pod("job-1", Some("n1"), "Succeeded")];
    let output = bench(&shim, Some(&dist("plugins/node-number.wasm")), "table", &objects);
    let table = text(&output.stdout);
    assert!(output.status.success(), "{}", text(&output.stderr));
    let rows = Vec::from_iter(
        table.lines().skip(1).take(3).map(|row| Vec::from_iter(row.split_whitespace().take(3)).join(" ")),
    );
    assert_eq!(rows, ["node-number interpreted PreScore", "node-number interpreted Score", ""]);
    assert!(table.contains("for 1 pod(s) on 1 node(s)"), "{table}");
    assert!(table.contains("node-number, compiled: this tier is missing"), "{table}");
}

#[test]
fn every_declared_hook_is_timed_and_a_trap_is_a_failure() {
    let hooks = "PreEnqueue QueueSort PreFilter Filter AddPod RemovePod PreScore Score Reserve Unreserve Permit PreBind Bind PostBind";
    let declaration: String = hooks.split(' ').map(|hook| format!("hook {hook}\\n")).collect();
    let directory = TempDir::new().unwrap();
    let run = |body: &str| {
        let module = format!(
            r#"(module (@custom "berth" "abi 1\n{declaration}") (memory 1) (func (export "berth_call") (param i32) {body}))"#
        );
        let plugin = directory.path().join("all.wasm");
        fs::write(&plugin, wat::parse_str(module).unwrap()).unwrap();
        let objects = [node("n1"), pod("old", Some("n1"), "Running"), pod("new", None, "Pending")];
        let output = bench(&dist("bin/scheduler-shim"), Some(&plugin), "json", &objects);
        let report =
            serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
        (output.status.code(), report["results"][0].clone())
    };

    let (status, result) = run("");
    let timed = Vec::from_iter(result["hooks"].as_array().unwrap().iter().map(|hook| hook["hook"].as_str().unwrap()));
    assert_eq!((status, timed.join(" ").as_str()), (Some(0), hooks));

    let (status, result) = run("(if (i32.eq (i32.load (local.get 0)) (i32.const 6)) (then unreachable))");
    assert_eq!(status, Some(1));
    assert!(result["message"].as_str().unwrap().starts_with("Filter failed: it trapped"), "{result}");
}

#[test]
fn nothing_to_time_is_bad_input() {
    let (shim, plugin) = (dist("bin/scheduler-shim"), dist("plugins/node-number.wasm"));
    for (plugin, message) in [(None, "no WebAssembly plugin"), (Some(&*plugin), "one unfinished pod")] {
        let output = bench(&shim, plugin, "table", &[node("n1")]);
        assert_eq!(output.status.code(), Some(2));
        assert!(text(&output.stderr).contains(message), "{}", text(&output.stderr));
    }
}
