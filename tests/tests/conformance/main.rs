//! One plugin, written with each SDK, must log and decide the same in both tiers and under its SDK's harness.
//!
//! Each case in `tests/cases/conformance` is a cluster, and a transcript of what must happen on it.

mod harnesses;

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use berth_tests::{Value, dist, precompile, repository};
use tempfile::TempDir;

const CASES: [&str; 17] = [
    "cycle",
    "views",
    "permit",
    "preemption",
    "no-victims",
    "group",
    "sharing",
    "devices",
    "skips",
    "notes",
    "unreserve",
    "refusals",
    "post-filter",
    "per-node",
    "per-group",
    "score-only",
    "held-group",
];

fn case_file(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/cases/conformance/{name}"))).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Tier {
    Interpreted,
    Compiled,
}

/// Gives the log and the pods. To stay interpreted, the shim gets an empty cache and no `aot`.
fn simulate(plugin: &str, tier: Tier, case: &str) -> (Vec<Value>, Vec<Value>) {
    let directory = TempDir::new_in(repository("dist")).unwrap();
    let file = |name| directory.path().join(name);
    fs::hard_link(dist("bin/scheduler-shim"), file("scheduler-shim")).unwrap();
    fs::copy(repository("tests/cases/conformance/config.yaml"), file("config.yaml")).unwrap();
    symlink(dist(plugin), file("conformance.wasm")).unwrap();
    let output = Command::new(file("scheduler-shim"))
        .current_dir(&directory)
        .env("PATH", "")
        .args("simulate -o json --log-format json --log info --config config.yaml --cache-dir".split(' '))
        .arg(if tier == Tier::Compiled { precompile(&dist(plugin)) } else { file("cache") })
        .arg(repository(&format!("tests/cases/conformance/{case}.yaml")))
        .output()
        .unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{case}: {log}");
    assert_eq!(log.contains("stays interpreted"), tier == Tier::Interpreted, "{log}");
    let pods = serde_json::from_slice::<Value>(&output.stdout).unwrap()["pods"].take();
    (log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(), serde_json::from_value(pods).unwrap())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn outcome(pod: &Value) -> String {
    let devices = pod["devices"].as_array().into_iter().flatten().map(|it| format!(" {}", text(&it["device"])));
    let result = pod["node"].as_str().unwrap_or_else(|| text(&pod["message"]));
    format!("{} => {result}{}\n", text(&pod["name"]), String::from_iter(devices))
}

/// What the plugin logged, pod by pod, and then what became of each pod.
fn transcript(log: &[Value], pods: &[Value]) -> String {
    let lines = log.iter().filter(|line| line["target"] == "plugin");
    let mut lines =
        Vec::from_iter(lines.map(|it| (text(&it["pod"]).trim_start_matches("default/"), text(&it["message"]))));
    lines.sort_by_key(|(pod, _)| *pod);
    lines.iter().map(|(pod, message)| format!("{pod}: {message}\n")).chain(pods.iter().map(outcome)).collect()
}

fn conforms(plugin: &str, tier: Tier, source_file: &str) {
    for case in CASES {
        let (log, pods) = simulate(plugin, tier, case);
        assert_eq!(transcript(&log, &pods), case_file(&format!("{case}.txt")), "{case}");
    }

    let (log, pods) = simulate(plugin, tier, "panic");
    let tells =
        |it: &Value| text(&it["message"]).contains(source_file) && text(&it["message"]).contains("out of its depth");
    assert!(log.iter().any(tells), "{log:?}");
    assert!(tells(&pods[0]), "{}", pods[0]);
    assert_eq!(pods[1]["node"], "n1");
}

#[test]
fn rust_conforms_interpreted() {
    conforms("test-plugins/conformance.wasm", Tier::Interpreted, "lib.rs:");
}

#[test]
fn rust_conforms_compiled() {
    conforms("test-plugins/conformance.wasm", Tier::Compiled, "lib.rs:");
}

#[test]
fn go_conforms_interpreted() {
    conforms("test-plugins/conformance-go.wasm", Tier::Interpreted, "main.go:");
}

#[test]
fn go_conforms_compiled() {
    conforms("test-plugins/conformance-go.wasm", Tier::Compiled, "main.go:");
}
