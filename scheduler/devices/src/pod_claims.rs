//! One pod's claims, for the length of one attempt.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use berth_abi::device_request::DeviceRequestRecord;
use berth_abi::{Cluster, Node, Pod, ResourceClaim};
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::allocator::{self, Alternative, Candidates, Choices, ClassLimits, Demand, Offer, Refusal};
use crate::api::{Allocation, Claim, Consumer, Readiness, can_skip_operations};
use crate::claim_status::ClaimStatus;
use crate::extended::{self, ExtendedRequest};
use crate::footprint::{Footprint, Footprints, Shortage};
use crate::inventory::{ClaimKey, Inventory};
use crate::preference::{has_alternatives, preference};
use crate::write::ClaimWrite;

const NOT_AVAILABLE: &str = "resourceclaim not available on the node";
/// As the API server limits one claim.
const MAX_CONSUMERS: usize = 256;
/// Devices tried in one attempt, on all nodes together. Each further node adds to it.
const TRIES: u32 = 4_000_000;
const TRIES_PER_NODE: u32 = 2_000;

/// A claim that has its devices already.
struct Allocated {
    key: ClaimKey,
    claim: Arc<Claim>,
    allocation: Arc<Allocation>,
    /// Its devices have failed to get ready, or have taken too long.
    has_failed: bool,
    /// Another of our pods is about to use it.
    is_held: bool,
}

impl Allocated {
    fn is_available_on(&self, node: Node) -> bool {
        !self.has_failed && self.allocation.node_selector.as_ref().is_none_or(|selector| selector.selects(node))
    }
}

pub struct PodClaims {
    consumer: Consumer,
    allocated: Vec<Allocated>,
    demands: Vec<Demand>,
    extended_requests: Vec<ExtendedRequest>,
    /// For a node that has none of those resources itself.
    extended_demand: Option<Demand>,
    /// The claim for extended resources that an earlier attempt has left.
    leftover: Option<Allocated>,
    limits: ClassLimits,
    tries_left: Cell<u32>,
    /// `None` unless some device in the cluster takes of its node's CPU or memory.
    footprints: Option<Footprints>,
    has_alternatives: bool,
    /// By the revision of each node that has passed, so that scoring need not search again.
    preferences: RefCell<FxHashMap<u64, usize>>,
}

/// One claim's part in placing the pod on its node.
#[derive(Clone)]
pub struct Reservation {
    pub key: ClaimKey,
    pub allocation: Arc<Allocation>,
    /// `None` if the claim is reserved for the pod already.
    pub write: Option<ClaimWrite>,
    /// The pod's `status.extendedResourceClaimStatus`, if this is the claim for its extended resources.
    pub pod_status: Option<Value>,
}

fn find<'a>(
    pod: Pod,
    reference: &ResourceClaim,
    inventory: &'a Inventory,
) -> Result<(ClaimKey, &'a Arc<Claim>), String> {
    let pod_name = || format!("{}/{}", pod.namespace(), pod.name());
    let name =
        reference.claim_name().ok_or_else(|| format!("pod \"{}\": ResourceClaim not created yet", pod_name()))?;
    let key = ClaimKey::new(pod.namespace(), name);
    let claim = inventory.claim(&key).ok_or_else(|| format!("could not find ResourceClaim \"{key}\""))?;
    if claim.is_being_deleted() {
        return Err(format!("resourceclaim {name:?} is being deleted"));
    }
    let is_of_its_group = pod.scheduling_group().is_some_and(|group| claim.is_owned_by_pod_group(group));
    if reference.is_generated() && !claim.is_owned_by(pod.uid()) && !is_of_its_group {
        return Err(format!("ResourceClaim {key} was not created for pod {} (pod is not owner)", pod_name()));
    }
    Ok((key, claim))
}

impl PodClaims {
    /// The claims whose changes matter to a pending pod.
    pub fn keys_of(pod: Pod) -> Vec<ClaimKey> {
        let names = pod.resource_claims().iter().filter_map(ResourceClaim::claim_name);
        let mut keys: Vec<ClaimKey> = names.map(|name| ClaimKey::new(pod.namespace(), name)).collect();
        if !pod.requests().scalars().is_empty() {
            keys.push(extended::key_of(pod));
        }
        keys
    }

    /// Whether the pod has claims, or asks for a resource that a class backs.
    pub fn are_needed(pod: Pod, inventory: &Inventory) -> bool {
        !pod.resource_claims().is_empty() || extended::has_requests(pod, inventory)
    }

    /// Why the pod cannot be tried yet, if one of its claims is missing.
    pub fn check_existence(pod: Pod, inventory: &Inventory) -> Result<(), String> {
        pod.resource_claims().iter().try_for_each(|reference| find(pod, reference, inventory).map(|_| ()))
    }

    /// Devices that were allocated before `ready_by` should be ready by now. `json` is the whole pod, if it has no node.
    pub fn new(
        pod: Pod,
        json: Option<&str>,
        cluster: Cluster,
        inventory: &Inventory,
        ready_by: jiff::Timestamp,
    ) -> Result<Self, Refusal> {
        let mut claims = Self {
            consumer: Consumer { resource: "pods".into(), name: pod.name().into(), uid: pod.uid().into() },
            allocated: Vec::new(),
            demands: Vec::new(),
            extended_requests: extended::requests_of(pod, cluster, inventory),
            extended_demand: None,
            leftover: None,
            limits: ClassLimits::new(),
            tries_left: Cell::new(TRIES),
            footprints: None,
            has_alternatives: false,
            preferences: RefCell::default(),
        };
        if inventory.has_node_resources() {
            claims.footprints = Some(Footprints::new(pod, json.unwrap_or("{}"), claims.extended_requests.clone())?);
        }
        for reference in pod.resource_claims() {
            let (key, claim) = find(pod, reference, inventory).map_err(Refusal::unschedulable)?;
            let is_repeat =
                claims.allocated.iter().any(|it| it.key == key) || claims.demands.iter().any(|it| it.key == key);
            if !is_repeat {
                claims.add(key, claim, inventory, ready_by)?;
            }
        }
        if !claims.extended_requests.is_empty() {
            claims.extended_demand = Some(extended_demand(pod, &Vec::from_iter(&claims.extended_requests), inventory)?);
            claims.leftover = leftover(pod, inventory)?;
        }
        Ok(claims)
    }

    fn add(
        &mut self,
        key: ClaimKey,
        claim: &Arc<Claim>,
        inventory: &Inventory,
        ready_by: jiff::Timestamp,
    ) -> Result<(), Refusal> {
        check_settled(&key, inventory)?;
        self.has_alternatives |= has_alternatives(claim.spec());
        let entry = inventory.entry(&key);
        let Some(allocation) = entry.and_then(|entry| entry.allocation()) else {
            self.demands.push(Demand::new(key, Arc::clone(claim), inventory)?);
            return Ok(());
        };
        if claim.reserved_for().len() >= MAX_CONSUMERS && !claim.is_reserved_for(&self.consumer.uid) {
            return Err(Refusal::unschedulable("resourceclaim in use"));
        }
        let has_failed = match claim.readiness() {
            Readiness::Ready => false,
            Readiness::Waiting => allocation.allocation_timestamp.is_some_and(|time| time < ready_by),
            Readiness::Failed(_) => true,
        };
        let is_held = entry.is_some_and(|entry| entry.is_held());
        let has_other_pod = is_held || claim.reserved_for().iter().any(|other| other.uid != self.consumer.uid);
        if has_other_pod && self.footprints.is_some() && ClaimStatus::of(allocation, inventory)?.is_for_one_pod() {
            let reason = format!("node allocatable resource claim {} is already used by another pod", key.name);
            return Err(Refusal::unschedulable(reason));
        }
        self.allocated.push(Allocated {
            key,
            claim: Arc::clone(claim),
            allocation: Arc::clone(allocation),
            has_failed,
            is_held,
        });
        Ok(())
    }

    /// Whether the pod must wait for a write that undoes an earlier attempt.
    pub fn are_being_deallocated(pod: Pod, inventory: &Inventory) -> bool {
        Self::keys_of(pod).iter().any(|key| check_settled(key, inventory).is_err())
    }

    /// The unallocated claims may get at most so many devices of the class together.
    pub fn limit(&mut self, class: &str, most: usize) {
        let is_asked_for =
            |demand: &Demand| demand.requests.iter().flatten().any(|it| it.wish().device_class_name == class);
        if self.all_demands().any(is_asked_for) {
            let limit = self.limits.entry(class.into()).or_insert(most);
            *limit = most.min(*limit);
        }
    }

    /// Equal for two pods whose claims get the same verdict and the same preference on every node.
    pub fn signature(&self) -> Vec<u8> {
        let specs: Vec<_> = self.all_demands().map(|demand| demand.claim.spec()).collect();
        let skips = |it: &Allocated| it.allocation.skips_node_operations().then(|| it.key.to_string());
        let allocated: Vec<_> =
            self.allocated.iter().map(|it| (&it.allocation.node_selector, it.has_failed, skips(it))).collect();
        let resources: Vec<_> = self.extended_requests.iter().map(|request| &request.resource).collect();
        let footprint = self.footprints.as_ref().map(|footprints| {
            let demanded = self.all_demands().map(|demand| &demand.key);
            let claims = self.allocated.iter().map(|it| &it.key).chain(demanded);
            let devices = Vec::from_iter(self.allocated.iter().map(|it| &it.allocation.devices.results));
            (footprints.signature(claims), devices)
        });
        let verdicts = (specs, allocated, resources, self.leftover.is_some(), &self.limits, footprint);
        serde_json::to_vec(&(verdicts, self.settled_preference())).unwrap_or_default()
    }

    /// Whether a claim has a `firstAvailable` list, so that the pod may prefer some nodes.
    pub fn has_alternatives(&self) -> bool {
        self.has_alternatives
    }

    /// The part of every node's preference that comes from the claims that have their devices.
    fn settled_preference(&self) -> usize {
        self.allocated.iter().map(|it| preference(it.claim.spec(), &it.allocation)).sum()
    }

    /// Whether a rejection may say more about this pod than about its equals.
    pub fn has_allocations(&self) -> bool {
        !self.allocated.is_empty() || self.leftover.is_some()
    }

    fn all_demands(&self) -> impl Iterator<Item = &Demand> {
        self.demands.iter().chain(&self.extended_demand)
    }

    /// What plugins are told of the requests. Which devices each accepts is worked out only `with_devices`.
    pub fn describe(&self, inventory: &Inventory, with_devices: bool) -> Vec<DeviceRequestRecord> {
        let mut records = Vec::new();
        for demand in self.all_demands() {
            let is_extended = self.extended_demand.as_ref().is_some_and(|extended| extended.key == demand.key);
            for alternative in demand.requests.iter().flatten() {
                let wish = alternative.wish();
                let extended = self.extended_requests.iter().find(|it| is_extended && it.name == alternative.name);
                records.push(DeviceRequestRecord {
                    claim: demand.key.name.clone(),
                    name: alternative.name.clone(),
                    class: wish.device_class_name.clone(),
                    extended_resource: extended.map(|request| request.resource.clone()).unwrap_or_default(),
                    count: alternative.count().map_or(0, |count| count.try_into().unwrap_or(u32::MAX)),
                    capacity: wish.capacity_requests().iter().map(|(name, amount)| (name.clone(), amount.0)).collect(),
                    accepted: if with_devices { accepted(alternative, inventory) } else { Vec::new() },
                });
            }
        }
        records
    }

    /// Runs `work` on the node's candidates for the claims that need devices there.
    fn on_node<T>(
        &self,
        pod: Pod,
        node: Node,
        inventory: &Inventory,
        work: impl FnOnce(Candidates, &[&ExtendedRequest]) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.leftover.is_some() {
            return Err(Refusal::unschedulable("cannot schedule extended resource claim"));
        }
        let extended: Vec<_> = self.extended_requests.iter().filter(|request| request.needs_claim_on(node)).collect();
        let for_this_node;
        let mut demands: Vec<&Demand> = self.demands.iter().collect();
        if extended.len() == self.extended_requests.len() {
            demands.extend(&self.extended_demand);
        } else if !extended.is_empty() {
            for_this_node = extended_demand(pod, &extended, inventory)?;
            demands.push(&for_this_node);
        }
        let outcome = Candidates::new(&demands, inventory, node).and_then(|found| work(found, &extended));
        // As in kube-scheduler, a faulty claim is an error even on a node that another claim rules out.
        let is_faulty = matches!(outcome, Err(Refusal::Error(_)));
        if !is_faulty && !self.allocated.iter().all(|claim| claim.is_available_on(node)) {
            return Err(Refusal::unschedulable(NOT_AVAILABLE));
        }
        let skipping = self.allocated.iter().find(|claim| claim.allocation.skips_node_operations());
        if let Some(Allocated { key, .. }) = skipping.filter(|_| !is_faulty && !can_skip_operations(node)) {
            return Err(Refusal::unschedulable(format!(
                "resource claim {key} allocation requires DRAOptionalNodeOperations feature on the node"
            )));
        }
        outcome
    }

    /// `Ok` if the node has the devices, with what it lacks of the CPU or memory that they take.
    pub fn check(&self, pod: Pod, node: Node, inventory: &Inventory) -> Result<Option<Shortage>, Refusal> {
        let mut tries_left = self.tries_left.get().saturating_add(TRIES_PER_NODE);
        let outcome = self.on_node(pod, node, inventory, |candidates, _| {
            let picks = allocator::search(&candidates, &self.limits, &mut tries_left)?;
            if !self.has_alternatives && self.footprints.is_none() {
                return Ok(None);
            }
            let allocations = allocator::allocations(&candidates, &picks, node.name(), jiff::Timestamp::MIN);
            let made = candidates.demands.iter().zip(&allocations);
            let preferences = made.clone().map(|(demand, allocation)| preference(demand.claim.spec(), allocation));
            self.preferences.borrow_mut().insert(node.revision(), preferences.sum());

            let settled = self.allocated.iter().map(|it| (&it.key, &*it.allocation));
            let all = settled.chain(made.map(|(demand, allocation)| (&demand.key, allocation)));
            Ok(self.footprint_with(all, inventory)?.and_then(|footprint| footprint.shortage_on(node, pod)))
        });
        self.tries_left.set(tries_left);
        outcome
    }

    /// Higher for a node that meets earlier alternatives.
    pub fn preference(&self, pod: Pod, node: Node, inventory: &Inventory) -> usize {
        let known = || self.preferences.borrow().get(&node.revision()).copied();
        // The node's verdict may be the one that an equal pod has got.
        let of_demands = known().or_else(|| self.check(pod, node, inventory).ok().and_then(|_| known()));
        self.settled_preference() + of_demands.unwrap_or(0)
    }

    /// What the pod takes of its node with these devices. `None` if they add nothing.
    pub fn footprint(
        &self,
        reservations: &[Reservation],
        inventory: &Inventory,
    ) -> Result<Option<Rc<Footprint>>, Refusal> {
        self.footprint_with(reservations.iter().map(|it| (&it.key, &*it.allocation)), inventory)
    }

    fn footprint_with<'a>(
        &self,
        allocations: impl Iterator<Item = (&'a ClaimKey, &'a Allocation)>,
        inventory: &Inventory,
    ) -> Result<Option<Rc<Footprint>>, Refusal> {
        self.footprints.as_ref().map_or(Ok(None), |footprints| footprints.with(allocations, inventory))
    }

    pub fn offers(&self, pod: Pod, node: Node, inventory: &Inventory) -> Result<Vec<Offer>, Refusal> {
        self.on_node(pod, node, inventory, |candidates, _| Ok(candidates.offers()))
    }

    /// Allocates what is missing. Nothing is held until the caller tells the inventory.
    pub fn reserve(
        &self,
        pod: Pod,
        node: Node,
        inventory: &Inventory,
        choices: &Choices,
        now: jiff::Timestamp,
    ) -> Result<Vec<Reservation>, Refusal> {
        let mut reservations: Vec<Reservation> = self.allocated.iter().map(|claim| self.share(claim)).collect();
        self.on_node(pod, node, inventory, |mut candidates, extended| {
            candidates.narrow(choices);
            let picks = allocator::search(&candidates, &self.limits, &mut TRIES.clone())?;
            let allocations = allocator::allocations(&candidates, &picks, node.name(), now);
            for (position, (demand, allocation)) in candidates.demands.iter().zip(allocations).enumerate() {
                let is_ours = position == self.demands.len();
                let allocation = Arc::new(allocation);
                let write = ClaimWrite { is_ours, ..self.write(&demand.key, &demand.claim, &allocation, true) };
                let pod_status = is_ours.then(|| extended::pod_status(&demand.key, extended));
                reservations.push(Reservation { key: demand.key.clone(), allocation, write: Some(write), pod_status });
            }
            Ok(())
        })?;
        Ok(reservations)
    }

    fn share(&self, allocated: &Allocated) -> Reservation {
        let Allocated { key, claim, allocation, .. } = allocated;
        let owns_allocation = claim.allocation().is_none();
        let write =
            (!claim.is_reserved_for(&self.consumer.uid)).then(|| self.write(key, claim, allocation, owns_allocation));
        Reservation { key: key.clone(), allocation: Arc::clone(allocation), write, pod_status: None }
    }

    fn write(
        &self,
        key: &ClaimKey,
        claim: &Arc<Claim>,
        allocation: &Arc<Allocation>,
        owns_allocation: bool,
    ) -> ClaimWrite {
        ClaimWrite {
            key: key.clone(),
            claim: Arc::clone(claim),
            is_ours: false,
            consumer: self.consumer.clone(),
            allocation: Arc::clone(allocation),
            owns_allocation,
            is_undoing: false,
        }
    }

    /// For a pod that fits nowhere: a write that frees an allocation which only stands in its way.
    /// `rejected` are the nodes that its claims have ruled out.
    pub fn deallocation<'n>(&self, rejected: impl Iterator<Item = Node<'n>> + Clone) -> Option<ClaimWrite> {
        let is_unused =
            |it: &&Allocated| !it.is_held && it.claim.reserved_for().iter().all(|other| other.uid == self.consumer.uid);
        let is_in_the_way = |it: &&Allocated| rejected.clone().any(|node| !it.is_available_on(node));
        // A claim that is reserved for a pending pod is left from an attempt that an earlier leader never finished.
        let is_abandoned = |it: &&Allocated| !it.claim.reserved_for().is_empty();
        let own = self.allocated.iter().filter(is_unused).find(|it| is_abandoned(it) || is_in_the_way(it));
        let freed = self.leftover.as_ref().or(own)?;
        let write = ClaimWrite::releasing(freed.key.clone(), Arc::clone(&freed.claim), &self.consumer.uid);
        Some(ClaimWrite { is_ours: self.leftover.is_some(), ..write })
    }
}

impl Reservation {
    /// Whether the drivers have prepared its devices.
    pub fn readiness(&self, inventory: &Inventory) -> Readiness {
        if !self.allocation.has_binding_conditions() {
            return Readiness::Ready;
        }
        inventory.claim(&self.key).map_or(Readiness::Waiting, |claim| claim.readiness())
    }
}

fn check_settled(key: &ClaimKey, inventory: &Inventory) -> Result<(), Refusal> {
    if inventory.entry(key).is_some_and(|entry| entry.is_in_flux()) {
        return Err(Refusal::unschedulable(format!("resource claim {key} is in the process of being deallocated")));
    }
    Ok(())
}

fn extended_demand(pod: Pod, requests: &[&ExtendedRequest], inventory: &Inventory) -> Result<Demand, Refusal> {
    let claim = extended::claim_for(pod, requests).map_err(|error| Refusal::Error(error.to_string()))?;
    Demand::new(extended::key_of(pod), claim.into(), inventory)
}

fn leftover(pod: Pod, inventory: &Inventory) -> Result<Option<Allocated>, Refusal> {
    let key = extended::key_of(pod);
    check_settled(&key, inventory)?;
    let Some(claim) = inventory.claim(&key) else { return Ok(None) };
    if !claim.is_owned_by(pod.uid()) || claim.is_being_deleted() {
        return Err(Refusal::unschedulable(format!(
            "resource claim {key} has the name that this pod's own claim needs"
        )));
    }
    let allocation = claim.allocation().cloned().unwrap_or_default();
    Ok(Some(Allocated { key, claim: Arc::clone(claim), allocation, has_failed: true, is_held: false }))
}

/// A bit for each device of the cluster, by its index.
fn accepted(alternative: &Alternative, inventory: &Inventory) -> Vec<u8> {
    let wish = alternative.wish();
    let terms = serde_json::to_vec(&(&alternative.class.selectors, &wish.selectors, &wish.tolerations));
    let numbering = inventory.indexes().numbering();
    inventory.acceptance().get_or_find(terms.unwrap_or_default(), numbering, || find_accepted(alternative, inventory))
}

fn find_accepted(alternative: &Alternative, inventory: &Inventory) -> Vec<u8> {
    let mut bits = Vec::new();
    let numbering = inventory.indexes().numbering();
    for listed in inventory.pools().flat_map(|pool| &pool.devices) {
        if alternative.tolerates(listed) && alternative.selects(listed, numbering) == Ok(true) {
            let index = listed.index as usize;
            bits.resize(bits.len().max(index / 8 + 1), 0);
            bits[index / 8] |= 1 << (index % 8);
        }
    }
    bits
}
