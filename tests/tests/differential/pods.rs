//! Random pods: running pods, and probes.

use berth_tests::{Value, json};

use crate::cluster::{APPS, GPU, HOST, NAMESPACES, TAINTS, ZONE, ZONES, node_affinity, object, requirement};
use crate::dice::Dice;
use crate::exceptions::{RESIZED_CPU, RESIZED_MEMORY};
use crate::volumes;

fn container(dice: &Dice, name: &str) -> Value {
    let requests = json!({
        "cpu": dice.maybe_one(75, &["0", "1m", "100m", "100m", "250m", "0.5", "1", "2500m"]),
        "memory": dice.maybe_one(75, &["0", "64Mi", "100M", "0.5Gi", "1Gi", "1e9", "3Gi"]),
        "ephemeral-storage": dice.maybe_one(10, &["1Gi", "9Gi"]),
    });
    let limits = json!({
        GPU: dice.maybe_one(8, &["0", "1", "2"]),
        "hugepages-2Mi": dice.maybe(if requests["cpu"].is_null() { 0 } else { 5 }, "32Mi"),
    });
    let images = ["web", "web:latest", "db:1", "db", "example.com:5000/cache", "big:2", "tiny:1"];
    json!({"name": name, "image": dice.pick(&images), "resources": {"requests": requests, "limits": limits}})
}

fn port(dice: &Dice) -> Value {
    json!([{
        "containerPort": 80,
        "hostPort": dice.pick(&[0, 80, 80, 443]),
        "protocol": dice.maybe_one(30, &["TCP", "UDP"]),
        "hostIP": dice.maybe_one(40, &["0.0.0.0", "127.0.0.1", "127.0.0.2"]),
    }])
}

pub fn selector(dice: &Dice, app: &str) -> Value {
    match dice.number(0..=19) {
        0 => json!({}),
        1 => Value::Null,
        2..=7 => json!({"matchExpressions": dice.list(1..=2, || requirement(dice, "app", &APPS))}),
        8..=13 => json!({"matchLabels": {"app": app}}),
        _ => json!({"matchLabels": {"app": dice.pick(&APPS)}}),
    }
}

fn pod_affinity(dice: &Dice, app: &str, percent_required: u64) -> Value {
    let term = || {
        let namespaces = [
            json!({}),
            json!({"matchLabels": {"tier": dice.pick(&["live", "test", "none"])}}),
            json!({"matchExpressions": [requirement(dice, "kubernetes.io/metadata.name", &NAMESPACES)]}),
        ];
        let mut term = json!({
            "labelSelector": selector(dice, app),
            "topologyKey": dice.pick(&[HOST, HOST, ZONE, "rack"]),
            "namespaces": dice.maybe(25, dice.some(50, NAMESPACES)),
            "namespaceSelector": dice.maybe_one(35, &namespaces),
        });
        if !term["labelSelector"].is_null() {
            term[dice.pick(&["matchLabelKeys", "mismatchLabelKeys"])] = dice.maybe(25, ["version"]);
        }
        term
    };
    let preferred = || json!({"weight": dice.number(1..=100), "podAffinityTerm": term()});
    json!({
        "requiredDuringSchedulingIgnoredDuringExecution": dice.maybe(percent_required, dice.list(1..=2, term)),
        "preferredDuringSchedulingIgnoredDuringExecution": dice.maybe(15, dice.list(1..=2, preferred)),
    })
}

fn spread(dice: &Dice, app: &str) -> Vec<Value> {
    let constraint = |(key, when)| {
        let selector = selector(dice, app);
        json!({
            "topologyKey": key,
            "whenUnsatisfiable": when,
            "maxSkew": dice.pick(&[1, 1, 1, 2, 4]),
            "minDomains": dice.maybe(if when == "DoNotSchedule" { 35 } else { 0 }, dice.number(1..=6)),
            "matchLabelKeys": dice.maybe(if selector.is_null() { 0 } else { 30 }, ["version"]),
            "labelSelector": selector,
            "nodeAffinityPolicy": dice.maybe_one(50, &["Honor", "Ignore"]),
            "nodeTaintsPolicy": dice.maybe_one(50, &["Honor", "Ignore"]),
        })
    };
    let pairs = [HOST, ZONE, "rack"].map(|key| [(key, "DoNotSchedule"), (key, "ScheduleAnyway")]);
    dice.some(28, pairs.into_iter().flatten()).into_iter().map(constraint).collect()
}

fn toleration(dice: &Dice) -> Value {
    let effect = dice.maybe_one(50, &["NoSchedule", "PreferNoSchedule", "NoExecute"]);
    match dice.number(0..=6) {
        0 => json!({"operator": "Exists", "effect": effect}),
        1 => json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": effect}),
        2 | 3 => json!({"key": dice.pick(&TAINTS), "operator": "Exists", "effect": effect}),
        _ => json!({"key": dice.pick(&TAINTS), "value": dice.maybe_one(70, &["x", "y"]), "effect": effect}),
    }
}

pub fn pod(dice: &Dice, name: &str, percent_required_terms: u64) -> Value {
    let (app, namespace) = (dice.pick(&APPS), NAMESPACES[dice.pick(&[0, 0, 0, 1, 2])]);
    let init = |name| {
        let mut container = container(dice, name);
        container["restartPolicy"] = dice.maybe(50, "Always");
        container["ports"] = dice.maybe(15, port(dice));
        container
    };
    let mut containers = vec![container(dice, "app"), dice.maybe(25, container(dice, "helper"))];
    containers[0]["ports"] = dice.maybe(20, port(dice));
    let owners = [("v1", "ReplicationController"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet")].map(
        |(version, kind)| json!([{"apiVersion": version, "kind": kind, "name": app, "uid": "u", "controller": dice.chance(90)}]),
    );
    let mut spec = json!({
        "containers": containers,
        "initContainers": dice.some(12, ["first", "second", "third"].map(init)),
        "runtimeClassName": dice.maybe(10, "vm"),
        "nodeSelector": dice.maybe_one(12, &[json!({"disk": "ssd"}), json!({ZONE: dice.pick(&ZONES)})]),
        "tolerations": dice.list(0..=3, || toleration(dice)),
        "affinity": {
            "nodeAffinity": dice.maybe(60, node_affinity(dice, 30)),
            "podAffinity": dice.maybe(80, pod_affinity(dice, app, 15)),
            "podAntiAffinity": dice.maybe(80, pod_affinity(dice, app, percent_required_terms)),
        },
        "topologySpreadConstraints": dice.maybe(40, spread(dice, app)),
        "volumes": dice.maybe(40, volumes::of_pod(dice, namespace)),
    });
    // The pod's own request may not be below its containers' sum.
    if dice.chance(12) {
        let small = json!({"cpu": dice.maybe(50, "100m"), "memory": dice.maybe(50, "64Mi")});
        for list in ["containers", "initContainers"] {
            let containers = spec[list].as_array_mut().unwrap().iter_mut().filter(|it| !it.is_null());
            containers.for_each(|container| container["resources"] = json!({"requests": small}));
        }
        let own = json!({"cpu": dice.maybe_one(70, &["500m", "3"]), "memory": dice.maybe_one(70, &["1Gi", "5Gi"])});
        spec["resources"] = json!({dice.pick(&["requests", "requests", "limits"]): own});
    }
    let labels = json!({"app": dice.maybe(95, app), "version": dice.maybe_one(80, &["1", "2"])});
    let metadata = json!({"labels": labels, "ownerReferences": dice.maybe_one(50, &owners)});
    object("v1", "Pod", Some(namespace), name, json!({"metadata": metadata, "spec": spec}))
}

/// A pod on a node. It may be finished, terminating, or in the middle of a resize.
pub fn running(dice: &Dice, name: &str, node: &str) -> Value {
    let mut pod = pod(dice, name, 5);
    pod["spec"]["nodeName"] = node.into();
    pod["spec"]["terminationGracePeriodSeconds"] = dice.maybe(12, 3600);
    let held = json!({"cpu": dice.pick(&RESIZED_CPU), "memory": dice.pick(&RESIZED_MEMORY)});
    let resized = json!({"name": "app", "resources": {"requests": held}, "allocatedResources": dice.maybe(50, held)});
    let pending =
        json!({"type": "PodResizePending", "status": "True", "reason": dice.pick(&["Infeasible", "Deferred"])});
    pod["status"] = match dice.number(0..=9) {
        0 => json!({"phase": dice.pick(&["Succeeded", "Failed"])}),
        1 => json!({"phase": "Running", "containerStatuses": [resized], "conditions": [dice.maybe(50, pending)]}),
        _ => Value::Null,
    };
    pod
}
