//! What a pod takes of its node, once its devices' CPU and memory are added to its containers'.
//!
//! The pod's status states that part, for every scheduler and the kubelet. So a footprint is worked out by reading the
//! pod as it would be with that status.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use berth_abi::{Node, Pod};
use berth_objects::PodRecord;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::allocator::Refusal;
use crate::api::Allocation;
use crate::claim_status::ClaimStatus;
use crate::extended::{self, ExtendedRequest};
use crate::inventory::{ClaimKey, Inventory};

/// The field of a pod's status.
pub const CLAIM_STATUSES: &str = "nodeAllocatableResourceClaimStatuses";

const UNREFERENCED: &str = "node-allocatable resource claim not referenced by any container within the pod";

pub struct Footprint {
    statuses: Value,
    /// Only its requests are the pod's.
    record: PodRecord,
}

/// What a node lacks for a footprint.
pub struct Shortage {
    /// A line for each resource.
    pub reason: String,
    /// The node would lack it with no other pod.
    pub exceeds_node: bool,
}

/// With `cpu` in millicores.
fn amounts(record: &PodRecord) -> impl Iterator<Item = (&str, i64)> {
    let detail = record.detail();
    let scalars = detail.scalar_requests.iter().map(|amount| (amount.name.as_str(), amount.value));
    ["cpu", "memory", "ephemeral-storage"].into_iter().zip(detail.requests).chain(scalars)
}

impl Footprint {
    /// The value of [`CLAIM_STATUSES`].
    pub fn statuses(&self) -> &Value {
        &self.statuses
    }

    /// The pod's record, with the requests of this footprint.
    pub fn apply_to(&self, record: &PodRecord) -> PodRecord {
        let mut record = record.clone();
        record.copy_requests(&self.record);
        record
    }

    /// The amounts of the resources that a device can take. An extended resource is not among those.
    fn amounts(&self) -> impl Iterator<Item = (&str, i64)> {
        amounts(&self.record).filter(|(name, amount)| *amount > 0 && !name.contains('/'))
    }

    /// By how much the footprint exceeds the requests that the snapshot has for the pod.
    pub fn excess_over(&self, pod: Pod) -> impl Iterator<Item = (&str, i64)> {
        self.amounts().map(move |(name, amount)| (name, amount.saturating_sub(pod.requests().get(name)).max(0)))
    }

    /// The pod may be assumed on the node already.
    pub fn shortage_on(&self, node: Node, pod: Pod) -> Option<Shortage> {
        let is_assumed = pod.node().is_some_and(|own| own.id() == node.id());
        let mut lines = Vec::new();
        let mut exceeds_node = false;
        for (name, amount) in self.amounts() {
            let allocatable = node.allocatable().get(name);
            let counted = if is_assumed { pod.requests().get(name) } else { 0 };
            let of_others = node.requested().get(name).saturating_sub(counted);
            if amount > allocatable.saturating_sub(of_others) {
                lines.push(format!("Insufficient {name}"));
                exceeds_node |= amount > allocatable;
            }
        }
        (!lines.is_empty()).then(|| Shortage { reason: lines.join("\n"), exceeds_node })
    }
}

/// Works out one pod's footprints.
pub struct Footprints {
    /// The parts of the pod's `spec` that its requests follow from.
    spec: Value,
    /// The containers that use each claim, by the claim's name.
    users: BTreeMap<String, Vec<String>>,
    extended_claim: ClaimKey,
    extended_requests: Vec<ExtendedRequest>,
    /// By the statuses, which most nodes have in common.
    known: RefCell<FxHashMap<String, Result<Rc<Footprint>, Refusal>>>,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Footprints {
    /// `json` is the whole pod, whose typed fields do not tell which containers use a claim.
    pub fn new(pod: Pod, json: &str, extended_requests: Vec<ExtendedRequest>) -> Result<Self, Refusal> {
        let manifest: Value = serde_json::from_str(json).map_err(|error| Refusal::Error(error.to_string()))?;
        let written = &manifest["spec"];
        let mut spec = json!({"resources": written["resources"], "overhead": written["overhead"]});
        let mut users = BTreeMap::<String, Vec<String>>::new();
        for list in ["initContainers", "containers"] {
            let outline =
                |it: &Value| without_nulls(json!({"resources": it["resources"], "restartPolicy": it["restartPolicy"]}));
            spec[list] = items(&written[list]).iter().map(outline).collect();
            for container in items(&written[list]) {
                let name = container["name"].as_str().unwrap_or_default();
                for claim in claims_of(container, pod) {
                    users.entry(claim.into()).or_default().push(name.into());
                }
            }
        }
        // A container may name several requests of one claim.
        users.values_mut().for_each(Vec::dedup);
        Ok(Self {
            spec: without_nulls(spec),
            users,
            extended_claim: extended::key_of(pod),
            extended_requests,
            known: RefCell::default(),
        })
    }

    /// Equal for two pods that have the same footprint if these claims get the same devices.
    pub fn signature<'a>(&self, claims: impl Iterator<Item = &'a ClaimKey>) -> Value {
        json!([self.spec, Vec::from_iter(claims.map(|claim| self.users_of(claim).len()))])
    }

    fn users_of(&self, claim: &ClaimKey) -> Vec<&str> {
        self.users.get(&claim.name).into_iter().flatten().map(String::as_str).collect()
    }

    fn extended_users(&self, status: &ClaimStatus) -> Vec<&str> {
        let requests = self.extended_requests.iter().filter(|request| status.has_request(&request.name));
        let users = BTreeSet::from_iter(requests.flat_map(|request| &request.containers));
        users.into_iter().map(String::as_str).collect()
    }

    /// `None` if no device takes anything of its node.
    pub fn with<'a>(
        &self,
        allocations: impl Iterator<Item = (&'a ClaimKey, &'a Allocation)>,
        inventory: &Inventory,
    ) -> Result<Option<Rc<Footprint>>, Refusal> {
        let mut statuses = Vec::new();
        for (claim, allocation) in allocations {
            let status = ClaimStatus::of(allocation, inventory)?;
            if status.is_empty() {
                continue;
            }
            let mut users = self.users_of(claim);
            if users.is_empty() && status.needs_reference() {
                return Err(Refusal::unschedulable(UNREFERENCED));
            }
            if *claim == self.extended_claim {
                users = self.extended_users(&status);
            }
            statuses.push(status.to_json(&claim.name, &users));
        }
        if statuses.is_empty() {
            return Ok(None);
        }
        let statuses = Value::from(statuses);
        let mut known = self.known.borrow_mut();
        known.entry(statuses.to_string()).or_insert_with(|| self.work_out(statuses)).clone().map(Some)
    }

    fn work_out(&self, statuses: Value) -> Result<Rc<Footprint>, Refusal> {
        let read = |spec: &Value| {
            let pod = json!({"metadata": {"name": "pod"}, "spec": spec, "status": {CLAIM_STATUSES: statuses}});
            PodRecord::parse(&pod.to_string()).map_err(|error| Refusal::Error(error.to_string()))
        };
        let record = read(&self.spec)?;

        // Pod-level requests replace the sum of the containers and the devices, and so must cover it.
        let mut spec = self.spec.clone();
        spec["resources"] = json!({});
        let sum = read(&spec)?;
        let is_covered = |(name, needed): &(&str, i64)| amounts(&record).any(|it| it.0 == *name && it.1 >= *needed);
        if let Some((name, _)) = amounts(&sum).find(|amount| !is_covered(amount)) {
            return Err(Refusal::unschedulable(format!(
                "pod level request for {name} is insufficient to cover the aggregated container and node-allocatable DRA requests"
            )));
        }
        Ok(Rc::new(Footprint { statuses, record }))
    }
}

/// The names of the ResourceClaims that a container uses.
fn claims_of<'a>(container: &'a Value, pod: Pod<'a>) -> impl Iterator<Item = &'a str> {
    let references = items(&container["resources"]["claims"]).iter();
    references.filter_map(move |used| pod.resource_claims().iter().find(|it| used["name"] == it.name())?.claim_name())
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
