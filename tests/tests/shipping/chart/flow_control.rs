//! How the API server's Priority and Fairness classifies the release's requests.

use berth_tests::{Api, ControlPlane, Value, wait_until};

use super::helm::{NAMESPACE, account_token, items, object, text};

fn flow_control_object(plane: &ControlPlane, kind: &str, name: &str) -> Value {
    plane.api.get(&object("flowcontrol.apiserver.k8s.io/v1", kind, None, name))
}

/// The UIDs of the FlowSchema and the priority level that a request was given, whatever its outcome.
fn classification(api: &Api, method: &str, path: &str) -> [String; 2] {
    let response = api.open(method, path, &[], b"").unwrap();
    ["X-Kubernetes-PF-FlowSchema-UID", "X-Kubernetes-PF-PriorityLevel-UID"]
        .map(|header| response.headers()[header].to_str().unwrap().to_owned())
}

pub fn assert_requests_have_kube_schedulers_priority(plane: &ControlPlane) {
    let mut account = plane.api.clone();
    account.token = account_token(plane, "berth");
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/berth");
    for (method, path, schema, level) in [
        ("GET", lease.as_str(), "berth-leader-election", "leader-election"),
        ("PUT", lease.as_str(), "berth-leader-election", "leader-election"),
        ("POST", "/api/v1/namespaces/default/pods/absent/binding", "berth", "workload-high"),
        ("GET", "/api/v1/nodes", "berth", "workload-high"),
    ] {
        wait_until(&format!("{schema} to be in force"), || {
            let schema = flow_control_object(plane, "FlowSchema", schema);
            items(&schema["status"]["conditions"]).any(|it| it["type"] == "Dangling" && it["status"] == "False")
        });
        let expected = [("FlowSchema", schema), ("PriorityLevelConfiguration", level)]
            .map(|(kind, name)| text(&flow_control_object(plane, kind, name)["metadata"]["uid"]).to_owned());
        assert_eq!(classification(&account, method, path), expected, "{method} {path}");
    }
}

/// No request of a scheduler that has been running fell through to the schema of all service accounts.
pub fn assert_no_request_had_low_priority(plane: &ControlPlane) {
    let (_, metrics) = plane.api.raw("GET", "/metrics", &[], b"").unwrap();
    let metrics = String::from_utf8(metrics).unwrap();
    let was_used = |schema: &str| {
        metrics.contains(&format!("apiserver_flowcontrol_dispatched_requests_total{{flow_schema=\"{schema}\""))
    };
    assert!(was_used("berth") && was_used("berth-leader-election"));
    assert!(!was_used("service-accounts"));
}
