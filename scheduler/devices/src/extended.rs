//! Extended resources that a device class backs, such as `example.com/gpu: 1` in a container.
//!
//! On a node that does not have the resource from a device plugin, the scheduler makes a claim for it.

use std::cmp::Reverse;
use std::collections::VecDeque;

use berth_abi::{Cluster, Container, ContainerKind, Node, Pod, ResourceClaim};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::api::{Claim, Request};
use crate::inventory::{ClaimKey, Inventory};

/// Every class backs the resource of this prefix and its name.
const IMPLICIT_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
const MAX_STEM: usize = 200;

/// A request of the pod's claim, for one resource.
#[derive(Clone)]
pub struct ExtendedRequest {
    /// The containers that get its devices.
    pub containers: Vec<String>,
    pub resource: String,
    /// The name that kube-scheduler would give the claim's request.
    pub name: String,
    class: String,
    count: i64,
}

/// The name of the class whose devices stand for the resource. Of several the newest counts, and then the first by name.
pub fn class_backing<'a>(resource: &str, inventory: &'a Inventory) -> Option<&'a String> {
    let is_backing = |name: &str, stated: Option<&str>| {
        stated == Some(resource) || resource.strip_prefix(IMPLICIT_PREFIX) == Some(name)
    };
    let classes = inventory.policies().classes.iter();
    let backing = classes.filter(|(name, class)| is_backing(name, class.extended_resource_name.as_deref()));
    // A class that states no time is in a file, and has yet to be created.
    let newest = backing.min_by_key(|(_, class)| Reverse(class.created_at.unwrap_or(Timestamp::MAX)));
    newest.map(|(name, _)| name)
}

/// How many devices of the class the pod's own claims ask for. A request counts as its first choice, and one for all
/// devices as one.
pub fn claimed_devices(pod: Pod, class: &str, inventory: &Inventory) -> usize {
    let names = pod.resource_claims().iter().filter_map(ResourceClaim::claim_name);
    let claims = names.filter_map(|name| inventory.claim(&ClaimKey::new(pod.namespace(), name)));
    let wishes = claims.flat_map(|claim| &claim.spec().requests).filter_map(Request::first_choice);
    wishes.filter(|wish| wish.device_class_name == class).map(|wish| wish.count.max(1)).fold(0, usize::saturating_add)
}

pub fn has_requests(pod: Pod, inventory: &Inventory) -> bool {
    pod.requests()
        .scalars()
        .iter()
        .any(|amount| amount.value() > 0 && class_backing(amount.name(), inventory).is_some())
}

/// Sorted by name, as in kube-scheduler's claim.
pub fn requests_of(pod: Pod, cluster: Cluster, inventory: &Inventory) -> Vec<ExtendedRequest> {
    // Before 1.35, the API server refuses a pod's status that gives a container two requests for one resource.
    let may_combine = cluster.kubernetes_minor().is_none_or(|minor| minor >= 35);
    let mut requests = Vec::new();
    for resource in pod.requests().scalars() {
        if let Some(class) = class_backing(resource.name(), inventory) {
            requests.extend(requests_for(pod, resource.name(), class, may_combine));
        }
    }
    requests.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    requests
}

/// An init container has ended before any later container starts, so it borrows their devices. What the init
/// containers lack beyond that is one request, which they use in turn.
fn requests_for(pod: Pod, resource: &str, class: &str, may_combine: bool) -> Vec<ExtendedRequest> {
    let own_request = |position: usize, container: &Container| {
        let mut amounts = container.requests().iter().enumerate();
        let (amount_position, amount) = amounts.find(|(_, amount)| amount.name() == resource && amount.value() > 0)?;
        Some(ExtendedRequest {
            containers: vec![container.name().into()],
            resource: resource.into(),
            name: format!("container-{position}-request-{amount_position}"),
            class: class.into(),
            count: amount.value(),
        })
    };

    // Going backwards, these are the requests of the later containers that keep running.
    let mut lasting = VecDeque::new();
    let mut for_init: Option<ExtendedRequest> = None;
    for (position, container) in pod.containers().iter().enumerate().rev() {
        let Some(mut request) = own_request(position, container) else { continue };
        if container.kind() != ContainerKind::Init {
            lasting.push_front(request);
            continue;
        }
        for lender in &mut lasting {
            if request.count > 0 && (may_combine || lender.count >= request.count) {
                request.count -= lender.count;
                lender.containers.push(container.name().into());
            }
        }
        if request.count > 0 {
            for_init = Some(request.shared_with(for_init));
        }
    }
    lasting.into_iter().chain(for_init).collect()
}

impl ExtendedRequest {
    /// The larger of two requests, for the containers of both.
    fn shared_with(self, later: Option<Self>) -> Self {
        let Some(later) = later else { return self };
        let containers = [&self.containers[..], &later.containers].concat();
        let larger = if later.count > self.count { later } else { self };
        Self { containers, ..larger }
    }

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
    let mut mappings = Vec::new();
    for ExtendedRequest { containers, resource, name, .. } in requests {
        let mapping = |container| json!({"containerName": container, "resourceName": resource, "requestName": name});
        mappings.extend(containers.iter().map(mapping));
    }
    json!({"resourceClaimName": key.name, "requestMappings": mappings})
}
