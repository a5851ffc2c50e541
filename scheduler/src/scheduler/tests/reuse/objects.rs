//! Generated nodes and workloads, with every feature that a default plugin signs for.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::scheduler::tests::manifests::{self, with};

const HOST: &str = "kubernetes.io/hostname";
const ZONE: &str = "topology.kubernetes.io/zone";

fn one_in(chances: u32, random: &mut Rng) -> bool {
    random.u32(..chances) == 0
}

pub fn node_name(number: usize) -> String {
    format!("node-{number}")
}

pub fn node(number: usize, random: &mut Rng) -> Value {
    let name = node_name(number);
    let mut node = manifests::node(&name, 0);
    node["metadata"]["labels"] = json!({HOST: name, "rack": format!("rack-{}", random.u32(..4))});
    if !one_in(10, random) {
        node["metadata"]["labels"][ZONE] = format!("zone-{}", random.u32(..3)).into();
    }
    if one_in(4, random) {
        let effect = random.choice(["NoSchedule", "PreferNoSchedule", "PreferNoSchedule"]);
        node["spec"]["taints"] = json!([{"key": "spot", "effect": effect}]);
    }
    node["spec"]["unschedulable"] = one_in(15, random).into();
    resize(&mut node, random);
    pull_images(&mut node, random);
    node
}

pub fn resize(node: &mut Value, random: &mut Rng) {
    node["status"]["allocatable"]["cpu"] = (4 << random.u32(..3)).to_string().into();
    node["status"]["allocatable"]["example.com/gpu"] = random.u32(..4).to_string().into();
}

pub fn pull_images(node: &mut Value, random: &mut Rng) {
    let pulled = (0..3).filter(|_| random.bool());
    let image = |number: u64| json!({"names": [format!("image-{number}:1")], "sizeBytes": (300 + number * 200) << 20});
    node["status"]["images"] = pulled.map(image).collect();
}

fn selector(app: usize) -> Value {
    json!({"matchLabels": {"app": format!("app-{app}")}})
}

/// It has the app's pods spread by default.
pub fn service(app: usize) -> Value {
    let spec = json!({"selector": selector(app)["matchLabels"]});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "service", "namespace": "default"}, "spec": spec})
}

pub fn budget(app: usize, random: &mut Rng) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": format!("app-{app}"), "namespace": "default"},
        "spec": {"selector": selector(app)},
        "status": {"disruptionsAllowed": random.u32(..3)},
    })
}

fn pod_affinity(app: usize, random: &mut Rng) -> Value {
    let other = if random.bool() { app } else { random.usize(..=app) };
    let term = json!({"topologyKey": random.choice([HOST, HOST, ZONE, "rack"]), "labelSelector": selector(other)});
    if random.bool() {
        return json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    }
    json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": random.u32(1..100), "podAffinityTerm": term}]})
}

fn node_affinity(random: &mut Rng) -> Value {
    let mut term = |operator| json!({"matchExpressions": [{"key": "rack", "operator": operator, "values": [format!("rack-{}", random.u32(..4))]}]});
    json!({
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term("NotIn")]},
        "preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 10, "preference": term("In")},
            {"weight": 35, "preference": term("In")},
        ],
    })
}

fn spread(app: usize, key: &str, random: &mut Rng) -> Value {
    json!({
        "topologyKey": key,
        "maxSkew": random.u32(1..4),
        "whenUnsatisfiable": random.choice(["DoNotSchedule", "ScheduleAnyway"]),
        "nodeTaintsPolicy": random.choice(["Honor", "Ignore"]),
        "nodeAffinityPolicy": random.choice(["Honor", "Ignore"]),
        "labelSelector": selector(app),
    })
}

/// What an app's replicas have in common. Apps often differ in one thing only.
pub fn template(app: usize, random: &mut Rng) -> Value {
    let mut pod = with(manifests::pod("", random.i64(1..3)), "spec.priority", random.i32(0..2));
    pod["metadata"]["labels"] = selector(app)["matchLabels"].clone();
    if one_in(3, random) {
        pod["metadata"]["labels"]["shuns"] = format!("rack-{}", random.u32(..4)).into();
    }
    let container = &mut pod["spec"]["containers"][0];
    container["image"] = format!("image-{}:1", random.u32(..2)).into();
    if one_in(6, random) {
        container["ports"] = json!([{"containerPort": 80, "hostPort": random.u32(80..82)}]);
    }
    if one_in(6, random) {
        container["resources"]["requests"]["example.com/gpu"] = "1".into();
    }
    let spec = &mut pod["spec"];
    if one_in(3, random) {
        spec["tolerations"] = json!([{"key": "spot", "operator": "Exists"}]);
    }
    if one_in(6, random) {
        spec["nodeSelector"] = json!({ZONE: format!("zone-{}", random.u32(..3))});
    }
    if one_in(4, random) {
        spec["affinity"]["nodeAffinity"] = node_affinity(random);
    }
    for kind in ["podAffinity", "podAntiAffinity"] {
        if one_in(4, random) {
            spec["affinity"][kind] = pod_affinity(app, random);
        }
    }
    let keys: Vec<&str> = [ZONE, HOST].into_iter().filter(|_| one_in(4, random)).collect();
    spec["topologySpreadConstraints"] = keys.into_iter().map(|key| spread(app, key, random)).collect();
    pod
}

pub fn replica(template: &Value, number: usize) -> Value {
    let name = format!("pod-{number}");
    with(with(template.clone(), "metadata.uid", &*name), "metadata.name", name)
}
