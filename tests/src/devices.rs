//! Small manifests of Dynamic Resource Allocation.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Api;

pub const DRIVER: &str = "gpu.example.com";
pub const CLAIMS: &str = "/apis/resource.k8s.io/v1/resourceclaims";

fn object(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

pub fn selectors(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

pub fn class(name: &str, expression: &str) -> Value {
    object("DeviceClass", json!({"name": name}), json!({"selectors": selectors(expression)}))
}

/// The class `gpu`, which has all the driver's devices.
pub fn gpu_class() -> Value {
    class("gpu", &format!("device.driver == '{DRIVER}'"))
}

/// The first half of a node's devices is on NUMA node 0.
pub fn gpus(count: usize) -> Vec<Value> {
    let gpu = |index: usize| {
        let attributes = json!({"model": {"string": "a100"}, "numa": {"int": index * 2 / count}});
        json!({"name": format!("gpu-{index}"), "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}})
    };
    (0..count).map(gpu).collect()
}

/// A node's whole pool, which has the node's name.
pub fn slice(node: &str, devices: Vec<Value>) -> Value {
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices});
    object("ResourceSlice", json!({"name": node}), spec)
}

/// A claim in `default` with one request, `gpu`, for so many of the class `gpu`.
pub fn claim(name: &str, count: u32) -> Value {
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "gpu", "count": count}});
    object("ResourceClaim", json!({"name": name, "namespace": "default"}), json!({"devices": {"requests": [request]}}))
}

/// The request of a [`claim`].
pub fn request_of(claim: &mut Value) -> &mut Value {
    &mut claim["spec"]["devices"]["requests"][0]["exactly"]
}

pub fn template(claim: &Value) -> Value {
    object("ResourceClaimTemplate", claim["metadata"].clone(), json!({"spec": claim["spec"]}))
}

/// A small pod that uses these claims.
pub fn pod_with(name: &str, claims: &[&str]) -> Value {
    let mut pod = crate::objects::pod(name, 10);
    let entry = |claim: &&str| json!({"name": claim, "resourceClaimName": claim});
    pod["spec"]["resourceClaims"] = claims.iter().map(entry).collect();
    pod
}

/// The status of a claim that has one of a node's devices.
pub fn allocated(node: &str, device: &str) -> Value {
    let result = json!({"request": "gpu", "driver": DRIVER, "pool": node, "device": device});
    let field = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    json!({"allocation": {"devices": {"results": [result]}, "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [field]}]}}})
}

/// Each as `pool/device`.
pub fn devices_of(claim: &Value) -> Vec<String> {
    let results = claim["status"]["allocation"]["devices"]["results"].as_array().into_iter().flatten();
    results.map(|it| format!("{}/{}", it["pool"].as_str().unwrap(), it["device"].as_str().unwrap())).collect()
}

/// Gives the number of devices that are allocated.
#[track_caller]
pub fn assert_no_device_given_twice(api: &Api) -> usize {
    let mut given = BTreeSet::new();
    for device in api.list(CLAIMS).iter().flat_map(devices_of) {
        assert!(given.insert(device.clone()), "{device} is in two claims");
    }
    given.len()
}
