//! The recipes of `docs/cookbook.md`, each taken from the page, and their limits.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use berth_tests::objects::{bound, node, pod};
use berth_tests::{ControlPlane, Value, config, dist, json, precompile, repository, run, wait_until};
use tempfile::TempDir;

use crate::support::{cluster, set, start};

/// The first YAML under this heading.
fn recipe(heading: &str) -> String {
    let page = fs::read_to_string(repository("docs/cookbook.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    section.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0.into()
}

/// Simulates the objects with a recipe's config. It gives each pod's node, or why it has none.
fn outcomes(heading: &str, objects: &[Value]) -> Vec<String> {
    let directory = TempDir::new().unwrap();
    let file = |name| directory.path().join(name);
    symlink(repository("dist"), file("dist")).unwrap();
    fs::write(file("config.yaml"), recipe(heading)).unwrap();
    fs::write(file("in.json"), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    let output = run(Command::new(dist("bin/scheduler-shim"))
        .current_dir(&directory)
        .args("simulate -o json --config config.yaml in.json --cache-dir".split(' '))
        .arg(precompile(&dist("plugins/rules.wasm"))));
    let output: Value = serde_json::from_str(&output).unwrap();
    let outcome = |pod: &Value| pod["node"].as_str().or(pod["message"].as_str()).unwrap().to_owned();
    output["pods"].as_array().unwrap().iter().map(outcome).collect()
}

fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["labels"][key] = value.into();
    object
}

#[test]
fn the_spot_ratio_holds_until_a_scale_down() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let in_slot = |name: String, slot: u32| labelled(node(&name, 4), "capacity-slot", &slot.to_string());
    let spot = (1..=7).map(|slot| in_slot(format!("spot-{slot}"), slot));
    // Three nodes in each slot, so that these hold fewer replicas than the spot nodes do.
    let on_demand = (0..9).map(|number| in_slot(format!("on-demand-{number}"), 8 + number / 3));
    api.create_all(&Vec::from_iter(spot.chain(on_demand)));
    plane.start_controllers("deployment,replicaset");
    let _shim = start(&plane, &config(&[]));
    fs::write(plane.file("web.yaml"), recipe("Keep 70% of a workload on spot nodes")).unwrap();
    run(plane.kubectl().arg("create").arg("-f").arg(plane.file("web.yaml")));

    let on_spot_at = |replicas: usize| {
        run(plane.kubectl().args(["scale", "deployment/web", &format!("--replicas={replicas}")]));
        wait_until("the replicas to settle", || api.pods().len() == replicas && bound(api) == replicas);
        api.pods().iter().filter(|pod| pod["spec"]["nodeName"].as_str().unwrap().starts_with("spot")).count()
    };
    assert_eq!(on_spot_at(30), 21);
    assert_eq!(on_spot_at(10), 1);
    assert_eq!(on_spot_at(30), 21);
}

#[test]
fn cheap_nodes_fill_first() {
    let priced = |name, cents| labelled(node(name, 2), "example.com/cents-per-hour", cents);
    let nodes = [node("unpriced", 2), priced("dear", "38.4"), priced("cheap", "9.6")];
    let pods = (1..=5).map(|number| pod(&format!("web-{number}"), 1000));
    let objects = Vec::from_iter(nodes.into_iter().chain(pods));
    assert_eq!(outcomes("Prefer cheap nodes", &objects), ["cheap", "cheap", "dear", "dear", "unpriced"]);
}

#[test]
fn teams_stay_apart_even_when_one_is_full() {
    let objects = [
        labelled(node("red", 1), "team", "red"),
        labelled(node("blue", 64), "team", "blue"),
        node("common", 8),
        pod("plain", 1000),
        labelled(pod("red-1", 1000), "team", "red"),
        labelled(pod("red-2", 1000), "team", "red"),
    ];
    let outcomes = outcomes("Keep teams apart", &objects);
    assert_eq!(outcomes[..2], ["common", "red"]);
    assert!(outcomes[2].contains("2 node(s) belonged to another team"), "{outcomes:?}");
}

#[test]
fn a_pod_needs_a_node_that_outlasts_it() {
    let expiring = json!({"example.com/expires-at": "2030-01-01T12:30:00Z"});
    // The simulation's clock starts at the newest time in its input.
    let at_noon = |name| set(pod(name, 1000), "metadata.creationTimestamp", "2030-01-01T12:00:00Z");
    let objects = [
        set(node("expiring", 64), "metadata.annotations", expiring),
        node("lasting", 1),
        set(at_noon("job"), "spec.activeDeadlineSeconds", 600),
        at_noon("web-1"),
        at_noon("web-2"),
    ];
    let outcomes = outcomes("Avoid nodes that are about to expire", &objects);
    assert_eq!(outcomes[..2], ["expiring", "lasting"]);
    assert!(outcomes[2].contains("1 node(s) would expire too soon."), "{outcomes:?}");
}

#[test]
fn packed_replicas_share_one_node() {
    let labels = json!({"app": "web"});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "default"},
        "spec": {
            "replicas": 4,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod("web", 1000)["spec"]},
        },
    });
    assert_eq!(outcomes("Pack tightly", &cluster(3, 4, [deployment])), ["n1"; 4]);
}
