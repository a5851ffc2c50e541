//! The cluster as Kubernetes writes it.

use serde_json::{Value, json};

use super::cluster::{Amounts, App, Cluster, Pin, Replica, Rule};
use crate::objects::{self, set};

const ZONE: &str = "topology.kubernetes.io/zone";
const RESOURCES: [&str; 4] = ["cpu", "memory", "nvidia.com/gpu", "pods"];
const UNITS: [&str; 4] = ["m", "Mi", "", ""];

fn node_name(node: usize) -> String {
    format!("node-{node:04}")
}

/// The inverse of [`node_name`].
pub(super) fn node_named(name: &Value) -> usize {
    name.as_str().unwrap()["node-".len()..].parse().unwrap()
}

/// The inverse of the names that [`Cluster::manifests`] gives. `None` for an agent.
pub(super) fn replica_named(name: &Value) -> Option<Replica> {
    let (app, number) = name.as_str()?.strip_prefix("app-")?.split_once("-v1-")?;
    Some(Replica { app: app.parse().unwrap(), number: number.parse().unwrap() })
}

fn quantities(amounts: &[i64]) -> Value {
    let present = (0..amounts.len()).filter(|it| amounts[*it] > 0);
    present.map(|it| (RESOURCES[it], format!("{}{}", amounts[it], UNITS[it]))).collect()
}

fn pod_spec(request: Amounts) -> Value {
    let mut spec = objects::pod("", 0)["spec"].take();
    spec["containers"][0]["resources"] = json!({"requests": quantities(&request[..3])});
    spec
}

fn template(name: &str, app: &App) -> Value {
    let labels = json!({"app": name});
    let selector = json!({"matchLabels": labels});
    let mut template = json!({"metadata": {"labels": labels}, "spec": pod_spec(app.request)});
    if app.pin == Some(Pin::Annotation) {
        template["metadata"]["annotations"] = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"});
    }
    match app.rule {
        Rule::None => template,
        Rule::Apart => {
            let terms = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}]);
            set(template, "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution", terms)
        }
        Rule::Spread => {
            let constraint = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
            set(template, "spec.topologySpreadConstraints", json!([constraint]))
        }
    }
}

fn controller(kind: &str, name: &str, template: &Value, replicas: usize) -> Value {
    let labels = &template["metadata"]["labels"];
    json!({
        "apiVersion": "apps/v1", "kind": kind,
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
}

fn budget(name: &str, replicas: usize) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}},
        "status": {"expectedPods": replicas, "currentHealthy": replicas, "desiredHealthy": replicas - 1, "disruptionsAllowed": 1},
    })
}

fn pod(name: &str, template: &Value, node: Option<usize>) -> Value {
    let mut pod = set(set(template.clone(), "apiVersion", "v1"), "kind", "Pod");
    pod["metadata"]["name"] = name.into();
    pod["metadata"]["namespace"] = "default".into();
    let Some(node) = node else { return pod };
    pod["status"] = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    set(pod, "spec.nodeName", node_name(node))
}

fn objects_of(position: usize, app: &App) -> Vec<Value> {
    let name = format!("app-{position}");
    let size = app.replicas.len();
    let mut template = template(&name, app);
    let mut objects = Vec::new();
    if app.pin != Some(Pin::NoController) {
        let replica_set = format!("{name}-v1");
        objects.push(controller("Deployment", &name, &template, size));
        template["metadata"]["labels"]["pod-template-hash"] = "v1".into();
        objects.push(objects::owned("Deployment", &name, controller("ReplicaSet", &replica_set, &template, size)));
        objects.extend(app.has_budget.then(|| budget(&name, size)));
        template = objects::owned("ReplicaSet", &replica_set, template);
    }
    let pods =
        app.replicas.iter().enumerate().map(|(number, node)| pod(&format!("{name}-v1-{number}"), &template, *node));
    objects.extend(pods);
    objects
}

impl Cluster {
    /// Nodes, pods, Deployments, ReplicaSets and budgets.
    pub fn manifests(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for (position, its) in self.nodes().iter().enumerate() {
            let name = node_name(position);
            let room = quantities(&its.allocatable);
            let mut node = set(objects::node(&name, 0), "status", json!({"capacity": room, "allocatable": room}));
            node["metadata"]["labels"][ZONE] = format!("zone-{}", its.zone).into();
            objects.push(node);
            if let Some(request) = self.agent() {
                let template = objects::owned("DaemonSet", "agent", json!({"spec": pod_spec(request)}));
                objects.push(pod(&format!("agent-{name}"), &template, Some(position)));
            }
        }
        let present = self.apps().iter().enumerate().filter(|(_, app)| !app.replicas.is_empty());
        objects.extend(present.flat_map(|(position, app)| objects_of(position, app)));
        objects
    }
}
