//! The nodes and pods, shaped as a cloud's node pool and Deployments would make them.

use berth_tests::{Api, Value, json};

/// Selects the backlog.
pub const BACKLOG: &str = "backlog";
pub const REPLICAS: usize = 100;
const IMAGES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Constraints {
    None,
    SpreadAndAntiAffinity,
}

pub fn create(api: &Api, nodes: usize, bound_pods: usize) {
    eprintln!("creating {nodes} nodes and {bound_pods} bound pods");
    api.create_all(&Vec::from_iter((0..nodes).map(node)));
    for first in (0..bound_pods).step_by(5000) {
        let numbers = first..bound_pods.min(first + 5000);
        api.create_all(&Vec::from_iter(numbers.map(|number| bound_pod(number, nodes))));
    }
}

fn image(number: usize) -> String {
    format!("example.com/team/service-{}:1.4.2", number % IMAGES)
}

pub fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let room = json!({"cpu": "32", "memory": "128Gi", "ephemeral-storage": "200Gi", "pods": "110"});
    let image = |slot: usize| json!({"names": [image(number + slot * 7)], "sizeBytes": (100 + (number + slot * 7) % IMAGES * 20) << 20});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {
            "kubernetes.io/hostname": name,
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": "standard-32",
            "topology.kubernetes.io/region": "west",
            "topology.kubernetes.io/zone": format!("west-{}", number % 3),
            "example.com/pool": format!("pool-{}", number % 8),
        }},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "images": Vec::from_iter((0..10).map(image)),
        },
    })
}

pub fn pod(name: String, app: usize, constraints: Constraints) -> Value {
    let labels = json!({"app": format!("app-{app}")});
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"containers": [{
            "name": "app",
            "image": image(app),
            "ports": [{"containerPort": 8080}],
            "resources": {"requests": {"cpu": "250m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}},
        }]},
    });
    if constraints == Constraints::SpreadAndAntiAffinity {
        let selector = json!({"matchLabels": labels});
        pod["spec"]["topologySpreadConstraints"] = json!([{
            "maxSkew": 2, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector,
        }]);
        let terms = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}]);
        pod["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    }
    pod
}

fn bound_pod(number: usize, nodes: usize) -> Value {
    let mut pod = pod(format!("bound-{number}"), number / REPLICAS, Constraints::SpreadAndAntiAffinity);
    pod["spec"]["nodeName"] = format!("node-{}", number % nodes).into();
    pod
}

/// Each hundred scales up one of the apps that the bound pods belong to.
pub fn pending_pod(number: usize, scheduler: &str, constraints: Constraints) -> Value {
    let mut pod = pod(format!("pending-{number}"), number / REPLICAS, constraints);
    pod["metadata"]["labels"][BACKLOG] = "true".into();
    pod["spec"]["schedulerName"] = scheduler.into();
    pod
}
