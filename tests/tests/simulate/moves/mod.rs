//! `--consolidate` and `--make-room`.

mod consolidation;
mod exhaustive;
mod making_room;
mod pins;
mod plugins;

use berth_tests::objects::{owned, pod, set};
use berth_tests::{Value, json};

use crate::{Desk, items};

/// A pod of the ReplicaSet that has the pod's name, up to any dash.
fn running(name: &str, millicores: u32, node: &str) -> Value {
    let app = name.split('-').next().unwrap();
    let pod = set(owned("ReplicaSet", app, pod(name, millicores)), "metadata.labels", json!({"app": app}));
    set(set(pod, "spec.nodeName", node), "status.phase", "Running")
}

/// As [`running`], with no controller, so that its node stays.
fn anchor(millicores: u32, node: &str) -> Value {
    set(pod(&format!("anchor-{node}"), millicores), "spec.nodeName", node)
}

#[track_caller]
fn plan(objects: &[Value], args: &str) -> Value {
    Desk::new().with_objects("in.json", objects).json(&format!("in.json {args}"))
}

/// Each move, as `name>node`.
fn moves(report: &Value) -> String {
    let step = |it: &Value| format!("{}>{}", it["name"].as_str().unwrap(), it["to"].as_str().unwrap());
    Vec::from_iter(items(&report["moves"]).iter().map(step)).join(" ")
}

#[track_caller]
fn why_kept<'a>(report: &'a Value, node: &str) -> &'a str {
    let kept = items(&report["summary"]["nodesKept"]).iter().find(|kept| kept["name"] == node);
    kept.unwrap_or_else(|| panic!("{node} is not kept: {report}"))["reason"].as_str().unwrap()
}
