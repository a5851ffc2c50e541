//! Random nodes, and what selects them.

use berth_tests::{Value, json};

use crate::dice::Dice;

pub const HOST: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const ZONES: [&str; 3] = ["eu-west-a", "eu-west-b", "eu-west-c"];
pub const NAMESPACES: [&str; 3] = ["shop", "bank", "lab"];
pub const APPS: [&str; 4] = ["web", "db", "cache", "queue"];
pub const GPU: &str = "example.com/gpu";
pub const TAINTS: [&str; 3] = ["dedicated", "spot", "slow"];
/// Each name has one size: where nodes disagree, kube-scheduler keeps whichever it saw first.
pub const IMAGES: [(&str, u64); 5] =
    [("web:latest", 40), ("db:1", 310), ("example.com:5000/cache:latest", 900), ("big:2", 2600), ("tiny:1", 5)];
pub const MIN_NODES: u64 = 6;

pub fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    (rest["metadata"]["namespace"], rest["metadata"]["name"]) = (namespace.into(), name.into());
    rest
}

/// What every cluster shares. With no controllers, a namespace cannot be deleted.
pub fn fixtures() -> Vec<Value> {
    let namespace =
        |(name, tier)| object("v1", "Namespace", None, name, json!({"metadata": {"labels": {"tier": tier}}}));
    let runtime = json!({"handler": "vm", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}});
    let namespaces = NAMESPACES.into_iter().zip(["live", "live", "test"]).map(namespace);
    namespaces.chain([object("node.k8s.io/v1", "RuntimeClass", None, "vm", runtime)]).collect()
}

pub fn node_name(dice: &Dice) -> String {
    format!("node-{}", dice.number(0..=MIN_NODES - 1))
}

pub fn node(dice: &Dice, name: &str) -> Value {
    let labels = json!({
        HOST: dice.maybe(95, name),
        ZONE: dice.maybe_one(88, &ZONES),
        "rack": dice.maybe_one(75, &["r1", "r2", "r3", "r4", ""]),
        "disk": dice.maybe_one(80, &["ssd", "hdd"]),
        "generation": dice.maybe_one(80, &["1", "2", "3", "10", "old"]),
    });
    let taint = |key| {
        let effect = dice.pick(&["NoSchedule", "PreferNoSchedule", "PreferNoSchedule", "NoExecute"]);
        json!({"key": key, "value": dice.maybe_one(70, &["x", "y"]), "effect": effect})
    };
    let room = json!({
        "cpu": dice.pick(&["2", "3900m", "8", "16", "64"]),
        "memory": dice.pick(&["4Gi", "7.5Gi", "16G", "32939804Ki", "1Ti"]),
        "pods": dice.pick(&["3", "8", "110", "110", "110", "110"]),
        "ephemeral-storage": dice.maybe_one(80, &["10Gi", "100G"]),
        "hugepages-2Mi": dice.maybe_one(50, &["0", "64Mi", "1Gi"]),
        GPU: dice.maybe_one(50, &["0", "2", "8"]),
    });
    let image = |(name, megabytes): (&str, u64)| json!({"names": [name], "sizeBytes": megabytes * 1_000_000});
    let rest = json!({
        "metadata": {"labels": labels},
        "spec": {"unschedulable": dice.chance(6), "taints": dice.some(13, TAINTS.map(taint))},
        "status": {"capacity": room, "allocatable": room, "images": dice.some(45, IMAGES.map(image))},
    });
    object("v1", "Node", None, name, rest)
}

pub fn requirement(dice: &Dice, key: &str, values: &[&str]) -> Value {
    let operator = dice.pick(&["In", "In", "In", "NotIn", "NotIn", "Exists", "Exists", "DoesNotExist"]);
    let values = operator.ends_with("In").then(|| dice.list(1..=2, || dice.pick(values).into()));
    json!({"key": key, "operator": operator, "values": values})
}

pub fn node_term(dice: &Dice) -> Value {
    let expression = || match dice.number(0..=3) {
        0 => json!({"key": "generation", "operator": dice.pick(&["Gt", "Lt"]), "values": [dice.pick(&["1", "3"])]}),
        1 => requirement(dice, "disk", &["ssd", "hdd"]),
        _ => requirement(dice, ZONE, &ZONES),
    };
    let field =
        || json!({"key": "metadata.name", "operator": dice.pick(&["In", "NotIn"]), "values": [node_name(dice)]});
    json!({"matchExpressions": dice.maybe(88, dice.list(1..=2, expression)), "matchFields": dice.maybe(20, dice.list(1..=2, field))})
}

pub fn node_affinity(dice: &Dice, percent_required: u64) -> Value {
    let preferred = || json!({"weight": dice.number(1..=100), "preference": node_term(dice)});
    json!({
        "requiredDuringSchedulingIgnoredDuringExecution":
            dice.maybe(percent_required, json!({"nodeSelectorTerms": dice.list(1..=3, || node_term(dice))})),
        "preferredDuringSchedulingIgnoredDuringExecution": dice.maybe(40, dice.list(1..=3, preferred)),
    })
}

/// The Services and controllers from which default spreading takes its selector.
pub fn selecting(dice: &Dice, namespace: &str, app: &str) -> Vec<Value> {
    let labels = json!({"app": app, "version": dice.maybe(25, "1")});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let versioned = json!([{"key": "version", "operator": "NotIn", "values": ["2"]}]);
    let set = json!({"replicas": 0, "selector": {"matchLabels": labels, "matchExpressions": dice.maybe(30, versioned)}, "template": template});
    let service = json!({"clusterIP": "None", "selector": dice.maybe(90, labels.clone())});
    let kinds = [
        ("v1", "Service", service),
        ("v1", "ReplicationController", json!({"replicas": 0, "selector": labels, "template": template})),
        ("apps/v1", "ReplicaSet", set.clone()),
        ("apps/v1", "StatefulSet", set),
    ];
    dice.some(40, kinds.map(|(version, kind, spec)| object(version, kind, Some(namespace), app, json!({"spec": spec}))))
}
