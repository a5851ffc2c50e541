//! The snapshot, and what the scheduler knows beside it. Each update tells which events it amounts to.

use std::collections::BTreeMap;
use std::rc::Rc;

use berth_abi::OwnedKind;
use berth_abi::{Cluster, Events, Kind, Node, NodeId, OwnedSelector, Pod, PodId, PodState, StoreId};
use berth_devices::api::{DeviceObject, is_pod_group};
use berth_devices::{Footprint, Inventory, RenewedClaims, TrialAllocations, claims_freed_by};
use berth_objects::{Document, NodeRecord, PodRecord};
use berth_snapshot::{Full, SEGMENT, Snapshot, StoreFull};
use rustc_hash::FxHashMap;

use super::evictions::Evictions;
use super::footprints::AssumedFootprints;
use super::group_priorities::GroupPriorities;
use super::manifest::PendingManifest;
use super::node_selection::NodeSelection;
use super::priorities::LowestPriorities;
use super::set_aside::SetAside;
use super::stores::Stores;
use crate::action::PodRef;
use crate::clock::Millis;
use crate::events::EventSet;
use crate::metrics::{Metrics, label};

pub(crate) struct Cache {
    snapshot: Snapshot,
    pods_by_uid: FxHashMap<Box<str>, PodId>,
    /// Each pod's `metadata.generation`, which the snapshot lacks.
    generations: FxHashMap<PodId, i64>,
    /// The manifest of each pod that has no node, whichever scheduler it names.
    pending: FxHashMap<PodId, PendingManifest>,
    evictions: Evictions,
    footprints: AssumedFootprints,
    group_priorities: GroupPriorities,
    node_selection: NodeSelection,
    /// Kinds that the API server does not let us read, and why.
    refused: BTreeMap<OwnedKind, String>,
    stores: Stores,
    lowest_priorities: LowestPriorities,
    inventory: Inventory,
    /// When each kind that cannot be watched was last listed.
    polled_at: BTreeMap<OwnedKind, Millis>,
}

/// What a new version of a pod has changed.
pub(crate) struct PodUpdate {
    pub pod: PodId,
    pub is_new: bool,
    /// The pod is pending, and differs from the last version in a field that plugins read.
    pub is_edited: bool,
    /// The pod is a victim, and this is the first version that shows it being deleted.
    pub has_begun_to_leave: bool,
    pub events: EventSet,
}

impl Cache {
    pub fn new(snapshot: Snapshot, node_selector: Option<OwnedSelector>) -> Self {
        Self {
            snapshot,
            pods_by_uid: FxHashMap::default(),
            generations: FxHashMap::default(),
            pending: FxHashMap::default(),
            evictions: Evictions::default(),
            footprints: AssumedFootprints::default(),
            group_priorities: GroupPriorities::default(),
            node_selection: NodeSelection::new(node_selector),
            polled_at: BTreeMap::new(),
            refused: BTreeMap::new(),
            stores: Stores::default(),
            lowest_priorities: LowestPriorities::default(),
            inventory: Inventory::default(),
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.snapshot.cluster()
    }

    /// A cycle's writes cannot be refused, so none may begin unless this holds.
    pub fn check_room(&mut self) -> Result<(), Full> {
        if self.snapshot.has_room() { Ok(()) } else { Err(Full) }
    }

    pub fn update_gauges(&self, metrics: &Metrics, now: Millis) {
        let nodes = self.cluster().nodes().filter(|node| self.is_selected(*node));
        let placed = nodes.map(|node| node.pods().len()).sum();
        let assumed = self.pending_pods().filter(|pod| self.state_of(*pod).is_placed()).count();
        for (kind, count) in [("nodes", self.selected_count()), ("pods", placed), ("assumed_pods", assumed)] {
            metrics.cache_size.get_or_create(&[("type", kind.into())]).set(count as i64);
        }
        for (kind, bytes) in [("mapped", self.snapshot.segments() * SEGMENT), ("live", self.snapshot.live_bytes())] {
            metrics.snapshot_bytes.get_or_create(&[("type", kind.into())]).set(bytes as i64);
        }
        metrics.polled_age.clear();
        for (kind, time) in &self.polled_at {
            let labels = [("group", label(kind.group())), ("resource", label(&kind.resource))];
            metrics.polled_age.get_or_create(&labels).set((now - time) as f64 / 1000.0);
        }
    }

    /// The key of every object of a kind.
    pub fn keys(&self, kind: &OwnedKind) -> Vec<String> {
        match kind.as_kind() {
            Kind::NODE => self.cluster().nodes().map(|node| node.name().into()).collect(),
            Kind::POD => self.pods_by_uid.keys().map(|uid| uid.to_string()).collect(),
            other => {
                let objects = self.cluster().objects(other);
                objects.iter().map(|object| format!("{}/{}", object.namespace(), object.name())).collect()
            }
        }
    }
}

/// Nodes and other objects.
impl Cache {
    pub fn set_node(&mut self, node: &NodeRecord) -> Result<EventSet, Full> {
        let changes = self.snapshot.set_node(node)?;
        if changes.intersects(Events::NODE_ADDED | Events::NODE_LABELS) {
            self.inventory.note_node(node.name());
            if let Some(node) = self.snapshot.cluster().node(node.name()) {
                self.node_selection.update(node);
            }
        }
        let mut events = EventSet::from(changes);
        if node.document.is_some() {
            events |= EventSet::of_kind(&Kind::NODE.into());
        }
        Ok(events)
    }

    pub fn remove_node(&mut self, name: &str) -> EventSet {
        self.inventory.note_node(name);
        if let Some(node) = self.snapshot.cluster().node(name) {
            self.node_selection.remove(node);
        }
        if self.snapshot.remove_node(name) { Events::NODE_DELETED.into() } else { EventSet::NONE }
    }

    /// Whether pods may be placed on the node.
    pub fn is_selected(&self, node: Node) -> bool {
        self.node_selection.includes(node)
    }

    /// How many nodes pods may be placed on. Messages and reports leave the other nodes out.
    pub fn selected_count(&self) -> usize {
        self.cluster().nodes().len() - self.node_selection.left_out()
    }

    pub fn selected_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.cluster().nodes().filter(|node| self.is_selected(*node)).map(|node| node.id())
    }

    /// Takes out of `nodes` those on which no pod may be placed.
    pub fn take_unselected(&self, nodes: &mut Vec<NodeId>) -> Vec<NodeId> {
        if self.node_selection.left_out() == 0 {
            return Vec::new();
        }
        nodes.extract_if(.., |node| !self.is_selected(self.cluster().node_at(*node))).collect()
    }

    pub fn set_object(
        &mut self,
        kind: &OwnedKind,
        key: &str,
        document: &Document,
        devices: Option<&DeviceObject>,
    ) -> Result<EventSet, Full> {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let mut has_changed = self.snapshot.set_object(kind.as_kind(), namespace, name, document)?;
        if let Some(object) = devices {
            has_changed |= self.inventory.set(kind.as_kind(), namespace, name, object);
        }
        if is_pod_group(&kind.api_version, &kind.kind) {
            self.rank_members(kind.as_kind(), namespace, name)?;
        }
        Ok(if has_changed { EventSet::of_kind(kind) } else { EventSet::NONE })
    }

    /// Gives a PodGroup's priority to the pods that have come before it.
    fn rank_members(&mut self, kind: Kind, namespace: &str, name: &str) -> Result<(), Full> {
        let Some(group) = self.snapshot.cluster().objects(kind).get(namespace, name) else { return Ok(()) };
        for record in self.group_priorities.set_group(&format!("{namespace}/{name}"), group.document().get("spec")) {
            if let Some((pod, ranked)) = self.pod_by_uid(record.uid()).zip(self.group_priorities.apply_to(&record)) {
                self.update_pod(pod, &ranked)?;
            }
        }
        Ok(())
    }

    pub fn remove_object(&mut self, kind: &OwnedKind, key: &str) -> EventSet {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        self.inventory.remove(kind.as_kind(), namespace, name);
        if is_pod_group(&kind.api_version, &kind.kind) {
            self.group_priorities.remove_group(key);
        }
        let was_there = self.snapshot.remove_object(kind.as_kind(), namespace, name);
        if was_there { EventSet::of_kind(kind) } else { EventSet::NONE }
    }

    /// Frees a kind's objects, and the tables that held them.
    pub fn remove_kind(&mut self, kind: &OwnedKind) {
        for object in self.snapshot.cluster().objects(kind.as_kind()).iter() {
            self.inventory.remove(kind.as_kind(), object.namespace(), object.name());
        }
        self.snapshot.remove_kind(kind.as_kind());
        self.polled_at.remove(kind);
    }

    pub fn set_kubernetes_minor(&mut self, minor: u32) {
        self.snapshot.set_kubernetes_minor(minor);
    }

    pub fn set_polled_at(&mut self, kind: &OwnedKind, time: Millis) {
        self.snapshot.set_polled_at(kind.as_kind(), time);
        self.polled_at.insert(kind.clone(), time);
    }

    pub fn refuse(&mut self, kind: &OwnedKind, reason: String) {
        self.refused.insert(kind.clone(), reason);
    }

    pub fn end_refusal(&mut self, kind: &OwnedKind) -> EventSet {
        if self.refused.remove(kind).is_some() { EventSet::of_kind(kind) } else { EventSet::NONE }
    }

    /// Why one of these kinds cannot be read.
    pub fn refusal_of(&self, kinds: &[OwnedKind]) -> Option<&str> {
        if self.refused.is_empty() {
            return None;
        }
        kinds.iter().find_map(|kind| self.refused.get(kind)).map(String::as_str)
    }

    pub fn refusals(&self) -> impl Iterator<Item = (&OwnedKind, &str)> {
        self.refused.iter().map(|(kind, reason)| (kind, reason.as_str()))
    }
}

/// Devices.
impl Cache {
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    pub fn inventory_mut(&mut self) -> &mut Inventory {
        &mut self.inventory
    }

    /// Brings the nodes' devices up to date, for plugins and for the allocator.
    pub fn publish_devices(&mut self) {
        self.inventory.publish(&mut self.snapshot);
    }
}

/// Pods.
impl Cache {
    pub fn pod_by_uid(&self, uid: &str) -> Option<PodId> {
        self.pods_by_uid.get(uid).copied()
    }

    pub fn state_of(&self, pod: PodId) -> PodState {
        self.cluster().pod_at(pod).state()
    }

    pub fn pod_ref(&self, pod: PodId) -> PodRef {
        let view = self.cluster().pod_at(pod);
        PodRef {
            namespace: view.namespace().into(),
            name: view.name().into(),
            uid: view.uid().into(),
            generation: self.generations.get(&pod).copied().unwrap_or_default(),
            scheduler: view.scheduler_name().into(),
        }
    }

    pub fn set_pod(&mut self, record: &PodRecord, now: Millis) -> Result<PodUpdate, Full> {
        let ranked = self.group_priorities.apply_to(record);
        let record = ranked.as_ref().unwrap_or(record);
        let known = self.pod_by_uid(record.uid());
        let was_terminating = known.is_some_and(|pod| self.cluster().pod_at(pod).is_terminating());
        let mut update = match known {
            Some(pod) => self.update_pod(pod, record)?,
            None => self.add_pod(record)?,
        };
        self.generations.insert(update.pod, record.generation);
        if let Some(time) = record.deletion_time {
            self.evictions.set_deletion_time(update.pod, time);
        }
        if record.preempted && self.cluster().pod_at(update.pod).is_terminating() {
            self.mark_preempted(update.pod, now);
            update.has_begun_to_leave = !was_terminating;
        }
        // A pending pod is left out, because it changes with each of our own status writes.
        if record.document.is_some() && !record.is_pending() {
            update.events |= EventSet::of_kind(&Kind::POD.into());
        }
        Ok(update)
    }

    fn add_pod(&mut self, record: &PodRecord) -> Result<PodUpdate, Full> {
        let pod = self.snapshot.add_pod(record)?;
        self.pods_by_uid.insert(record.uid().into(), pod);
        let events = match self.state_of(pod) {
            PodState::Pending => Events::POD_PENDING,
            PodState::Bound => Events::POD_PLACED,
            _ => Events::empty(),
        };
        Ok(PodUpdate { pod, is_new: true, is_edited: false, has_begun_to_leave: false, events: events.into() })
    }

    fn update_pod(&mut self, pod: PodId, record: &PodRecord) -> Result<PodUpdate, Full> {
        let with_footprint = self.footprints.apply_to(pod, record);
        let record = with_footprint.as_ref().unwrap_or(record);
        let is_edited = record.is_pending() && self.snapshot.pod_differs(pod, record);
        let events = self.snapshot.update_pod(pod, record)?;
        Ok(PodUpdate { pod, is_new: false, is_edited, has_begun_to_leave: false, events: events.into() })
    }

    /// Keeps the newest version of a pod that has no node.
    pub fn set_pending(&mut self, pod: PodId, manifest: PendingManifest) {
        self.pending.insert(pod, manifest);
    }

    pub fn pending(&self, pod: PodId) -> Option<&PendingManifest> {
        self.pending.get(&pod)
    }

    pub fn remove_pending(&mut self, pod: PodId) {
        self.pending.remove(&pod);
        self.footprints.remove(pod);
    }

    /// The pods for which the watch has shown no node. Some may be assumed.
    pub fn pending_pods(&self) -> impl Iterator<Item = PodId> {
        self.pending.keys().copied()
    }

    /// Adds a pod that no lookup finds and no node counts.
    pub fn add_absent_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        self.snapshot.add_absent_pod(record)
    }

    /// Takes a pod out of the cluster. Plugins can read it until [`release_pod`](Self::release_pod).
    pub fn remove_pod(&mut self, pod: PodId) -> EventSet {
        let view = self.snapshot.cluster().pod_at(pod);
        let was_placed = view.state().is_placed();
        self.pods_by_uid.remove(view.uid());
        if let Some(group) = view.scheduling_group() {
            self.group_priorities.forget_pod(view.namespace(), group, view.uid());
        }
        self.snapshot.remove_pod(pod);
        if was_placed { Events::POD_REMOVED.into() } else { EventSet::NONE }
    }

    /// Frees the id of a pod that is not in the cluster.
    pub fn release_pod(&mut self, pod: PodId) {
        self.generations.remove(&pod);
        self.evictions.forget(pod);
        self.snapshot.release_pod(pod);
    }

    /// Counts a pending pod against a node.
    pub fn assume(&mut self, pod: PodId, node: &str, now: Millis) {
        self.snapshot.assume(pod, node, now);
    }

    /// Counts what an assumed pod's devices take of its node, until the pod is bound or forgotten.
    pub fn set_footprint(&mut self, pod: PodId, footprint: Rc<Footprint>) -> Result<(), Full> {
        self.footprints.set(pod, footprint);
        self.store_again(pod)
    }

    fn store_again(&mut self, pod: PodId) -> Result<(), Full> {
        let Some(record) = self.pending(pod).and_then(PendingManifest::record) else { return Ok(()) };
        let ranked = self.group_priorities.apply_to(&record);
        self.update_pod(pod, &ranked.unwrap_or(record)).map(|_| ())
    }

    /// Undoes [`assume`](Self::assume).
    pub fn forget(&mut self, pod: PodId) -> EventSet {
        if self.footprints.remove(pod) {
            // In a full snapshot the pod keeps the larger requests until its next version, which overfills no node.
            let _ = self.store_again(pod);
        }
        if self.snapshot.forget(pod) { Events::POD_REMOVED.into() } else { EventSet::NONE }
    }

    /// Shows plugins whether an assumed pod waits in Permit.
    pub fn set_waiting(&mut self, pod: PodId, is_waiting: bool) {
        self.snapshot.set_waiting(pod, is_waiting);
    }

    /// The lowest priority among the pods that count against the node.
    pub fn lowest_priority_on(&mut self, node: NodeId) -> i32 {
        self.lowest_priorities.of(self.snapshot.cluster().node_at(node))
    }

    /// Shows plugins whether room is held for a pod.
    pub fn set_nominated(&mut self, pod: PodId, is_nominated: bool) {
        self.snapshot.set_nominated(pod, is_nominated);
    }
}

/// Pods that leave to make room: for real, or for the length of a trial.
impl Cache {
    pub fn is_preempted(&self, pod: PodId) -> bool {
        self.evictions.contains(pod)
    }

    /// Whether the pod is terminating, or about to be.
    pub fn is_leaving(&self, pod: Pod) -> bool {
        pod.is_terminating() || self.is_preempted(pod.id())
    }

    /// Whether the pod is a victim that cannot be expected to leave any more.
    pub fn is_stuck(&self, pod: Pod, now: Millis) -> bool {
        self.evictions.is_stuck(pod, now)
    }

    /// The victims that are expected to leave soon.
    pub fn departing_victims(&self, now: Millis) -> Vec<PodId> {
        self.cluster().preempted_pods().filter(|pod| !self.is_stuck(*pod, now)).map(|pod| pod.id()).collect()
    }

    pub fn mark_preempted(&mut self, pod: PodId, now: Millis) {
        if self.is_preempted(pod) {
            return;
        }
        self.snapshot.set_preempted(pod, true);
        let victim = self.snapshot.cluster().pod_at(pod);
        // A claim that the victim shares may be freed too, if its other users are evicted.
        let claims = claims_freed_by(victim, &self.inventory, |_| true);
        self.evictions.begin(victim, claims, &self.inventory, now);
    }

    pub fn unmark_preempted(&mut self, pod: PodId) {
        self.snapshot.set_preempted(pod, false);
        self.evictions.cancel(pod);
    }

    /// Forgets the evictions that have been asked for and have not begun.
    pub fn abandon_evictions(&mut self) {
        let unbegun = self.evictions.victims().filter(|pod| !self.cluster().pod_at(*pod).is_terminating());
        for pod in Vec::from_iter(unbegun) {
            self.unmark_preempted(pod);
        }
    }

    /// Whether a victim below this priority is about to leave the node, or any victim's devices are about to be freed.
    pub fn is_being_vacated(&self, node: Node, below_priority: i32, now: Millis) -> bool {
        let is_departing = |pod: Pod| self.is_preempted(pod.id()) && !self.is_stuck(pod, now);
        node.pods().any(|pod| pod.priority() < below_priority && is_departing(pod)) || self.awaits_devices_on(node, now)
    }

    /// Whether a victim has gone from the node, and its devices are about to be freed.
    pub fn awaits_devices_on(&self, node: Node, now: Millis) -> bool {
        self.evictions.awaits_devices_on(node, &self.inventory, now)
    }

    pub fn set_aside(&mut self, pod: PodId) -> Option<SetAside> {
        SetAside::new(pod, &mut self.snapshot, &mut self.inventory, |uid| self.pods_by_uid.get(uid).copied())
    }

    /// Has `renew` give a running pod's claims the form that its replacement's would have.
    pub fn renew_claims(&mut self, pod: PodId, renew: fn(Pod, &mut Inventory) -> RenewedClaims) -> RenewedClaims {
        renew(self.snapshot.cluster().pod_at(pod), &mut self.inventory)
    }

    pub fn put_back(&mut self, pod: SetAside) {
        pod.put_back(&mut self.snapshot, &mut self.inventory);
    }

    /// Frees the devices of `removed` and gives devices to `added`. `None`, with nothing changed, if too few are left.
    pub fn try_devices(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> Option<TrialAllocations> {
        let cluster = self.snapshot.cluster();
        let mut allocations = TrialAllocations::default();
        let is_gone = |pod: &PodId| removed.contains(pod) || cluster.pod_at(*pod).state() == PodState::Absent;
        for pod in removed {
            let is_leaving = |uid: &str| self.pods_by_uid.get(uid).is_some_and(is_gone);
            allocations.remove(cluster.pod_at(*pod), &mut self.inventory, is_leaving);
        }
        for pod in added {
            let json = self.pending.get(pod).map(PendingManifest::json);
            if !allocations.add(
                cluster.pod_at(*pod),
                json.as_deref(),
                cluster.node_at(node),
                cluster,
                &mut self.inventory,
            ) {
                allocations.undo(&mut self.inventory);
                return None;
            }
        }
        Some(allocations)
    }
}

/// What cycles show to plugins, and store for them.
impl Cache {
    pub fn set_cycle_document(&mut self, pod: PodId, document: Option<&Document>) {
        self.snapshot.set_cycle_document(pod, document);
    }

    /// The node as it would be with pods added and removed, until the next update.
    pub fn view(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> NodeId {
        self.snapshot.view(node, added, removed)
    }

    /// Counts what the devices of a trial take of the newest view.
    pub fn add_to_view(&mut self, devices: &TrialAllocations) {
        self.snapshot.add_requests_to_view(devices.node_resources());
    }

    pub fn drop_views(&mut self) {
        self.snapshot.drop_views();
    }

    /// The store of the plugins with this name. It lasts at least as long as the result.
    pub fn open_store(&mut self, name: &str) -> Rc<StoreId> {
        self.stores.open(&mut self.snapshot, name)
    }

    pub fn write_store(&mut self, store: StoreId, key: &str, value: Option<&[u8]>) -> Result<(), StoreFull> {
        self.snapshot.write_store(store, key, value)
    }

    pub fn trim_stores(&mut self) {
        self.stores.trim(&mut self.snapshot);
    }
}
