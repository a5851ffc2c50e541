//! Extended resources that a class backs, and preferring earlier alternatives.

use berth_tests::devices::*;
use berth_tests::objects::{node, pod, set};

use crate::*;

const GPU: &str = "example.com/gpu";

fn desk(objects: &[Value]) -> Desk {
    Desk::new().with_objects("in.json", objects)
}

fn backing(class: Value) -> Value {
    set(class, "spec.extendedResourceName", GPU)
}

fn container(name: &str, gpus: u32) -> Value {
    json!({"name": name, "image": "app:1", "resources": {"limits": {GPU: gpus}}})
}

fn wanting(name: &str, gpus: u32) -> Value {
    set(pod(name, 10), "spec.containers", json!([container("app", gpus)]))
}

/// A node whose devices are of these models.
fn node_with(name: &str, models: &[&str]) -> [Value; 2] {
    let device = |(at, model)| json!({"name": format!("gpu-{at}"), "attributes": {"model": {"string": model}}});
    [node(name, 4), slice(name, models.iter().enumerate().map(device).collect())]
}

fn is_model(model: &str) -> String {
    format!("device.attributes['{DRIVER}'].model == '{model}'")
}

/// What the plugin gives each node for the first pod.
fn scores(desk: &Desk, args: &str, plugin: &str) -> Value {
    let output = desk.json(&format!("--explain {args}"));
    items(&output["pods"][0]["nodes"]).iter().map(|node| node["scores"][plugin].clone()).collect()
}

#[test]
fn the_newest_class_backs_a_resource_and_the_name_breaks_ties() {
    let placed = |times: [Option<&str>; 2]| {
        let mut objects = vec![wanting("x", 1)];
        for (name, time) in ["a", "b"].into_iter().zip(times) {
            objects.extend(node_with(name, &[name]));
            objects.push(set(backing(class(name, &is_model(name))), "metadata.creationTimestamp", time));
        }
        desk(&objects).placed("in.json")
    };
    let [early, late] = [Some("2026-01-01T00:00:00Z"), Some("2026-06-01T00:00:00Z")];
    assert_eq!(placed([early, late]), "x=b");
    assert_eq!(placed([late, early]), "x=a");
    assert_eq!(placed([late, late]), "x=a");
    assert_eq!(placed([late, None]), "x=b");
}

#[test]
fn an_init_container_borrows_the_devices_of_later_containers() {
    let requests = |init: &[Value], main: u32| {
        let pod = set(wanting("x", main), "spec.initContainers", init);
        let output = desk(&[node("a", 4), slice("a", gpus(8)), backing(gpu_class()), pod]).json("in.json");
        let containers = items(&output["pods"][0]["devices"]).iter().map(|it| it["request"].as_str().unwrap());
        String::from_iter(containers.map(|request| request.split('-').nth(1).unwrap()))
    };
    let sidecar = |gpus| set(container("sidecar", gpus), "restartPolicy", "Always");
    // Each digit is a device, and the position of the container after which its request is named.
    assert_eq!(requests(&[container("init", 1)], 2), "11");
    assert_eq!(requests(&[container("init", 3)], 1), "001");
    assert_eq!(requests(&[container("first", 2), container("second", 3)], 1), "112");
    assert_eq!(requests(&[container("init", 2), sidecar(1)], 1), "12");
    assert_eq!(requests(&[sidecar(1), container("init", 2)], 1), "012");
}

/// A pod whose claim lists these models.
fn preferring(name: &str, models: &[&str]) -> [Value; 2] {
    let alternative =
        |model: &&str| json!({"name": model, "deviceClassName": "gpu", "selectors": selectors(&is_model(model))});
    let request = json!({"name": "gpu", "firstAvailable": Vec::from_iter(models.iter().map(alternative))});
    [set(claim(name, 1), "spec.devices.requests", json!([request])), pod_with(name, &[name])]
}

fn three_models() -> Vec<Value> {
    let nodes = [node_with("a", &["small"]), node_with("b", &["medium", "small"]), node_with("c", &["big", "big"])];
    [nodes.concat(), vec![gpu_class()]].concat()
}

#[test]
fn a_node_that_meets_an_earlier_alternative_scores_higher() {
    let scores_of =
        |pod: [Value; 2]| scores(&desk(&[&three_models()[..], &pod].concat()), "in.json", "DynamicResources");
    assert_eq!(scores_of(preferring("x", &["big", "medium", "small"])), json!([75, 87, 100]));
    assert_eq!(scores_of(preferring("x", &["huge", "medium", "small"])), json!([85, 100, null]));
    assert_eq!(scores_of([claim("x", 1), pod_with("x", &["x"])]), json!([null, null, null]));
}

#[test]
fn equal_pods_get_the_best_alternative_that_is_left() {
    let pods = ["p", "q", "r", "s"].map(|name| preferring(name, &["big", "medium", "small"]));
    let desk = desk(&[three_models(), pods.concat()].concat());
    assert_eq!(desk.placed("in.json"), "p=c q=c r=b s=a");
    assert_eq!(desk.placed("--explain in.json"), "p=c q=c r=b s=a");
}

#[test]
fn a_config_names_the_plugin_under_score() {
    let placed = |score: &str| {
        let mut objects = [&three_models()[..], &preferring("x", &["big", "medium", "small"])].concat();
        let busy = set(pod("busy", 3000), "spec.nodeName", "c");
        objects.push(busy);
        let config = format!("{CONFIG_HEAD}profiles: [{{schedulerName: berth, plugins: {{score: {score}}}}}]");
        desk(&objects).with("config.yaml", config).placed("--config config.yaml in.json")
    };
    assert_eq!(placed("{disabled: [{name: DynamicResources}]}"), "x=a");
    assert_eq!(placed("{}"), "x=b");
    assert_eq!(placed("{enabled: [{name: DynamicResources, weight: 20}]}"), "x=c");
}

#[test]
fn a_class_s_devices_are_scored_as_its_resource_from_1_36() {
    let scores_of = |plugin: &str, args: &str, version: &str| {
        let mut objects = vec![backing(gpu_class()), slice("a", gpus(2)), slice("b", gpus(4)), wanting("x", 1)];
        objects.push(set(claim("used", 1), "status", allocated("a", "gpu-0")));
        let mut nodes = ["a", "b", "c"].map(|name| set(node(name, 4), "status.nodeInfo.kubeletVersion", version));
        nodes[2]["status"]["allocatable"][GPU] = 10.into();
        objects.extend(nodes);
        let config = format!(
            "{CONFIG_HEAD}profiles: [{{schedulerName: berth, pluginConfig: [{{name: {plugin}, args: {args}}}]}}]"
        );
        scores(&desk(&objects).with("config.yaml", config), "--config config.yaml in.json", plugin)
    };
    let most_allocated = format!("{{scoringStrategy: {{type: MostAllocated, resources: [{{name: {GPU}}}]}}}}");
    let fit_scores = |version| scores_of("NodeResourcesFit", &most_allocated, version);
    assert_eq!(fit_scores("v1.35.4"), json!([0, 0, 10]));
    assert_eq!(fit_scores("v1.36.3"), json!([100, 25, 10]));
    // Beside unused memory, the balance falls from 75 to 50, from 100 to 87 and from 100 to 95.
    let balanced = format!("{{resources: [{{name: memory}}, {{name: {GPU}}}]}}");
    assert_eq!(scores_of("NodeResourcesBalancedAllocation", &balanced, "v1.36.3"), json!([62, 68, 72]));
}
