//! In `simulate`, a rule sees a new pod as the real API server would store it.

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Value, json};

use crate::rules::only;
use crate::support::{Simulation, set};

fn pods() -> Vec<Value> {
    let http = json!({"httpGet": {"port": 80}});
    let busy = json!({
        "name": "busy",
        "image": "registry.example.com:5000/busy",
        "ports": [{"containerPort": 80}],
        "livenessProbe": http,
        "readinessProbe": {"grpc": {"port": 81}, "periodSeconds": 5},
        "lifecycle": {"preStop": http},
        "env": [
            {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        ],
        "resources": {
            "limits": {"cpu": 1.5, "memory": "1.5Gi", "ephemeral-storage": "2048000"},
            "requests": {"cpu": "1000m", "memory": "1024Mi"},
        },
    });
    let labels = json!({"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]});
    let volumes = json!([
        {"name": "bare"},
        {"name": "host", "hostPath": {"path": "/data"}},
        {"name": "settings", "configMap": {"name": "settings"}},
        {"name": "secret", "secret": {"secretName": "secret"}},
        {"name": "labels", "downwardAPI": labels},
        {"name": "mixed", "projected": {"sources": [{"downwardAPI": labels}, {"serviceAccountToken": {"path": "token"}}]}},
    ]);
    let digest = format!("app@sha256:{}", "0".repeat(64));
    let bare = |images: &[&str]| {
        let container = |(number, image)| json!({"name": format!("c{number}"), "image": image});
        Value::from_iter(images.iter().enumerate().map(container))
    };
    vec![
        set(pod("bare", 0), "spec.containers", bare(&["app", "app:latest", "app:1", &digest])),
        set(set(pod("busy", 0), "spec.containers", json!([busy])), "spec.volumes", volumes),
        set(
            set(pod("tokenless", 100), "spec.automountServiceAccountToken", false),
            "spec.initContainers",
            bare(&["app"]),
        ),
    ]
}

#[test]
fn a_new_pod_has_the_api_servers_defaults() {
    let plane = ControlPlane::start_with(&["--enable-admission-plugins=ServiceAccount"]);
    for pod in pods() {
        let mut stored = plane.api.create(&pod);
        // The test cluster has no kubelets, so it turns the default of 30 into 0.
        assert_eq!(stored["spec"]["terminationGracePeriodSeconds"], 0);
        stored["spec"]["terminationGracePeriodSeconds"] = 30.into();
        let token = stored["spec"]["volumes"].as_array().and_then(|volumes| volumes.last()?["name"].as_str());
        let spec =
            stored["spec"].to_string().replace(token.unwrap_or("kube-api-access-xxxxx"), "kube-api-access-xxxxx");
        let rule = format!(
            "dyn(pod.spec) == dyn({spec}) && dyn(pod.status) == dyn({}) && pod.metadata.generation == {} \
             && pod.metadata.uid != '' && timestamp(pod.metadata.creationTimestamp) <= now",
            stored["status"], stored["metadata"]["generation"],
        );
        let name = pod["metadata"]["name"].as_str().unwrap();
        let run = Simulation::new(
            &only(&rule),
            &[set(node("a", 4), "status.allocatable.ephemeral-storage", "1Gi"), pod.clone()],
        );
        assert_eq!(run.pod(name)["node"], "a", "{}, with {rule}", run.pod(name));
    }
}
