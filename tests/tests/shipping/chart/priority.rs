//! The replicas' priority.

use std::fs;

use berth_tests::{Value, json, wait_until};
use tempfile::TempDir;

use super::helm::{NAMESPACE, install, replica_spec, start_plane_with};

#[test]
fn replicas_get_a_system_priority_even_where_that_needs_a_quota() {
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["system-cluster-critical"]});
    let limits = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": [scope]}],
    });
    let admission = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ResourceQuota", "configuration": limits}],
    });
    let directory = TempDir::new().unwrap();
    let file = directory.path().join("admission.json");
    fs::write(&file, admission.to_string()).unwrap();
    let plane = start_plane_with(&[&format!("--admission-control-config-file={}", file.display())]);
    plane.start_controllers("resourcequota");

    install(&plane, &json!({}));
    let pod = json!({"metadata": {"name": "berth"}, "spec": replica_spec(&plane)});
    let admit_in = |namespace: &str| -> Value {
        let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
        let headers = [("Content-Type", "application/json")];
        serde_json::from_slice(&plane.api.raw("POST", &path, &headers, pod.to_string().as_bytes()).unwrap().1).unwrap()
    };
    wait_until("the pod to be admitted", || admit_in(NAMESPACE)["spec"]["priority"] == 2_000_000_000);
    assert!(admit_in("default").to_string().contains("insufficient quota"));

    for (values, class) in [
        (json!({"priorityClassName": "own"}), json!("own")),
        (json!({"systemPriority": false}), Value::Null),
        (json!({"mode": "shadow"}), Value::Null),
    ] {
        install(&plane, &values);
        assert_eq!(replica_spec(&plane)["priorityClassName"], class);
        assert!(plane.api.list("/api/v1/resourcequotas").is_empty());
    }
}
