//! Extended resources that a device class backs, such as `example.com/gpu: 1` in a container.
//!
//! On a node that does not have the resource from a device plugin, the scheduler makes a claim for it.

use berth_abi::{Node, Pod, ResourceClaim};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::{Claim, Request};
use crate::inventory::{ClaimKey, Inventory};

/// Every class backs the resource of this prefix and its name.
const IMPLICIT_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
const MAX_STEM: usize = 200;

/// One container's request of one resource.
#[derive(Clone)]
pub struct ExtendedRequest {
    container: String,
    pub resource: String,
    /// The name that kube-scheduler would give the claim's request.
    pub name: String,
    class: String,
    count: i64,
}

/// The name of the class whose devices stand for the resource.
pub fn class_backing<'a>(resource: &str, inventory: &'a Inventory) -> Option<&'a String> {
    let is_backing = |name: &str, stated: Option<&str>| {
        stated == Some(resource) || resource.strip_prefix(IMPLICIT_PREFIX) == Some(name)
    };
    let mut classes = inventory.policies().classes.iter();
    classes.find(|(name, class)| is_backing(name, class.extended_resource_name.as_deref())).map(|(name, _)| name)
}

/// How many devices of the class the pod's own claims ask for. A request counts as its first choice, and one for all
/// devices as one.
pub fn claimed_devices(pod: Pod, class: &str, inventory: &Inventory) -> usize {
    let names = pod.resource_claims().iter().filter_map(ResourceClaim::claim_name);
    let claims = names.filter_map(|name| inventory.claim(&ClaimKey::new(pod.namespace(), name)));
    let wishes = claims.flat_map(|claim| &claim.spec().requests).filter_map(Request::first_choice);
    wishes.filter(|wish| wish.device_class_name == class).map(|wish| wish.count.max(1)).fold(0, usize::saturating_add)
}

pub fn requests_of(pod: Pod, inventory: &Inventory) -> Vec<ExtendedRequest> {
    let mut requests = Vec::new();
    if pod.requests().scalars().is_empty() {
        return requests;
    }
    for (container_position, container) in pod.containers().iter().enumerate() {
        for (position, amount) in container.requests().iter().enumerate().filter(|(_, amount)| amount.value() > 0) {
            if let Some(class) = class_backing(amount.name(), inventory) {
                requests.push(ExtendedRequest {
                    container: container.name().into(),
                    resource: amount.name().into(),
                    name: format!("container-{container_position}-request-{position}"),
                    class: class.clone(),
                    count: amount.value(),
                });
            }
        }
    }
    requests
}

impl ExtendedRequest {
    pub fn needs_claim_on(&self, node: Node) -> bool {
        !node.allocatable().scalars().iter().any(|amount| amount.name() == self.resource && amount.value() > 0)
    }
}

/// The name follows from the pod, so that a claim is found again after a lost reply or a failover.
pub fn key_of(pod: Pod) -> ClaimKey {
    let stem = pod.name()[..pod.name().floor_char_boundary(MAX_STEM)].trim_end_matches(['.', '-']);
    let suffix = hex::encode(&Sha256::digest(pod.uid())[..4]);
    ClaimKey::new(pod.namespace(), &format!("{stem}-extended-resources-{suffix}"))
}

pub fn claim_for(pod: Pod, requests: &[&ExtendedRequest]) -> anyhow::Result<Claim> {
    let request = |it: &&ExtendedRequest| json!({"name": it.name, "exactly": {"deviceClassName": it.class, "allocationMode": "ExactCount", "count": it.count}});
    let key = key_of(pod);
    let claim = json!({
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {
            "namespace": key.namespace,
            "name": key.name,
            "annotations": {"resource.kubernetes.io/extended-resource-claim": "true"},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": pod.name(), "uid": pod.uid(), "controller": true}],
        },
        "spec": {"devices": {"requests": Vec::from_iter(requests.iter().map(request))}},
    });
    Claim::parse(&claim.to_string())
}

/// The pod's `status.extendedResourceClaimStatus`, from which the kubelet learns of the claim.
pub fn pod_status(key: &ClaimKey, requests: &[&ExtendedRequest]) -> Value {
    let mapping = |it: &&ExtendedRequest| json!({"containerName": it.container, "resourceName": it.resource, "requestName": it.name});
    json!({"resourceClaimName": key.name, "requestMappings": Vec::from_iter(requests.iter().map(mapping))})
}
