//! Bound pods that are odd, yet that a real API server accepts.

use berth_tests::objects::{node, pod};
use berth_tests::{Api, ControlPlane};

use crate::*;

fn many(item: impl Fn(String) -> Value) -> Value {
    (0..20_001).map(|number| item(format!("n{number}"))).collect()
}

/// Where to put a value in a pod, and the value.
fn oddities() -> Vec<(&'static [&'static str], Value)> {
    let selector = json!({"matchExpressions": [{"key": "k", "operator": "In", "values": many(Value::from)}]});
    let terms = json!([{"topologyKey": "zone", "labelSelector": selector}]);
    let anti_affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    let init = |field: &str, value: Value| json!([{"name": "init", "image": "i", field: value}]);
    let negative = json!({"name": "app", "resources": {"requests": {"cpu": "-1"}}});
    vec![
        (&["metadata", "labels"], Value::from_iter((0..20_001).map(|number| (number.to_string(), "")))),
        (&["spec", "affinity"], anti_affinity),
        (&["spec", "initContainers"], init("args", json!(["<".repeat(1_450_000)]))),
        (&["spec", "initContainers"], init("resources", json!({"requests": {"memory": "1e4294967296"}}))),
        (&["status", "phase"], json!("Hibernating")),
        (&["status", "startTime"], json!("9999-12-31T23:59:59Z")),
        (&["status", "containerStatuses"], json!([negative])),
    ]
}

/// Creates a pod of three CPUs on the node of its own name, and gives it as the API server sends it.
fn create_bound(api: &Api, name: &str, path: &[&str], value: Value) -> Vec<u8> {
    let mut manifest = pod(name, 3000);
    manifest["spec"]["nodeName"] = name.into();
    *path.iter().fold(&mut manifest, |object, key| &mut object[key]) = value;
    api.create(&manifest);
    if path[0] == "status" {
        api.patch(&manifest, "/status", &json!({"status": manifest["status"]}));
    }
    let (status, sent) = api.raw("GET", &Api::path(&manifest), &[], &[]).unwrap();
    assert_eq!(status, 200);
    sent
}

#[test]
fn each_counts_against_its_node() {
    let control_plane = ControlPlane::start();
    for (number, (path, value)) in oddities().into_iter().enumerate() {
        let name = format!("odd-{number}");
        let desk = Desk::new()
            .with("odd.json", create_bound(&control_plane.api, &name, path, value))
            .with_objects("rest.json", &[node(&name, 4), pod("large", 2000), pod("small", 1000)]);
        assert_eq!(desk.placed("odd.json rest.json"), format!("large=- small={name}"), "{path:?}");
    }
}
