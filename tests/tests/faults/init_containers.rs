//! Init containers that ask for an extended resource which a class backs.

use berth_tests::devices::*;
use berth_tests::objects::{node, pod, set};
use berth_tests::{ControlPlane, Shim, Value, json};

use crate::config;

const GPU: &str = "example.com/gpu";

/// Kubernetes 1.34 lets a container have only one request for a resource, so the larger init container borrows nothing.
#[test]
fn the_api_server_accepts_the_requests_that_init_containers_borrow() {
    let plane = ControlPlane::start_with(&["--feature-gates=DRAExtendedResource=true"]);
    let api = &plane.api;
    api.create_all(&[node("one", 4), set(gpu_class(), "spec.extendedResourceName", GPU), slice("one", gpus(3))]);
    let _shim = Shim::start("run", &plane.file("kubeconfig"), &config());

    let container = |name, gpus: u32| json!({"name": name, "image": "app:1", "resources": {"limits": {GPU: gpus}}});
    let mut pod = pod("borrower", 10);
    pod["spec"]["initContainers"] = json!([container("large", 2), container("small", 1)]);
    pod["spec"]["containers"] = json!([container("app", 1)]);
    assert_eq!(api.wait_bound(&api.create(&pod)), "one");

    let status = api.get(&pod)["status"]["extendedResourceClaimStatus"].take();
    let request_for = |container: &str| -> Value {
        let mappings = status["requestMappings"].as_array().unwrap().iter();
        mappings.filter(|it| it["containerName"] == container).map(|it| it["requestName"].clone()).collect()
    };
    assert_eq!(request_for("large"), json!(["container-0-request-0"]));
    assert_eq!(request_for("small"), json!(["container-2-request-0"]));
    assert_eq!(request_for("app"), json!(["container-2-request-0"]));
}
