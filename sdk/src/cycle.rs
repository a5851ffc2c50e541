//! What a hook is given.

use std::cell::RefCell;
use std::fmt::Display;
use std::time::Duration;

use berth_abi::frame::{self, Call, MAX_OUTPUT, Record, Tag};
use berth_abi::group::ResourceRecord;
use berth_abi::victim::VictimReasonRecord;
use berth_abi::{Cluster, DeviceRequest, HeldClaim, Node, NodeList, Pod, Store};

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
}

impl Level {
    fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warn => "warn",
            Self::Info => "info",
            Self::Debug => "debug",
        }
    }
}

/// The type of a Kubernetes event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum EventType {
    Normal,
    Warning,
}

impl EventType {
    fn name(self) -> &'static str {
        match self {
            Self::Normal => "Normal",
            Self::Warning => "Warning",
        }
    }
}

/// One call of a hook: what it can read, and what it can ask of the host.
///
/// Requests take effect in order when the hook returns, and not at all if it traps. One call returns
/// at most 1 MiB of requests and reasons. Passing a limit is a [failure](crate::Plugin#failure), unless
/// the method says otherwise. Control characters in any text are escaped.
///
/// Times are milliseconds since the Unix epoch, and virtual in `simulate`.
pub struct Cycle<'a> {
    pub(crate) pod: Pod<'a>,
    pub(crate) cluster: Cluster<'a>,
    pub(crate) call: &'a Call<'a>,
    pub(crate) output: &'a RefCell<Vec<u8>>,
}

impl<'a> Cycle<'a> {
    /// The pod being placed.
    #[inline]
    pub fn pod(&self) -> Pod<'a> {
        self.pod
    }

    /// The cluster.
    #[inline]
    pub fn cluster(&self) -> Cluster<'a> {
        self.cluster
    }

    /// The current time.
    pub fn now(&self) -> i64 {
        self.call.now
    }

    /// When the pod entered the queue. A failed attempt does not change that.
    pub fn queued_at(&self) -> i64 {
        self.call.queued_at
    }

    /// From PreFilter on: the pod's requests for devices that have yet to be allocated, in order.
    pub fn device_requests(&self) -> impl Iterator<Item = DeviceRequest<'a>> + use<'a> {
        frame::records(self.call.input).flatten().filter_map(DeviceRequest::decode)
    }

    /// The pods that this attempt is about, for a check of their total. That is the pod alone, except in one
    /// PreFilter before a [group](crate::Plugin::form_group) is tried: then it is the fewest members that will do.
    pub fn pods_to_place(&self) -> Vec<Pod<'a>> {
        let names = self.inputs(Tag::Member).filter_map(|member| str::from_utf8(member.fields[1]).ok());
        let pods = Vec::from_iter(names.filter_map(|name| self.cluster.pod(self.pod.namespace(), name)));
        if pods.is_empty() { vec![self.pod] } else { pods }
    }

    /// Beside a group's [`pods_to_place`](Self::pods_to_place): each resource that the group
    /// [needs more of](crate::Group::needing_in_all) than those pods request, and how much more.
    pub fn further_requests(&self) -> impl Iterator<Item = (&'a str, i64)> + use<'a> {
        self.inputs(Tag::Resource).filter_map(ResourceRecord::decode).map(|record| (record.resource, record.amount))
    }

    /// Whether the PreFilter of the group's total said that it is [owed room](Self::use_saved_room). `None` unless the pod
    /// is tried as a member of a group.
    pub fn is_group_owed_room(&self) -> Option<bool> {
        self.inputs(Tag::Group).next().map(|group| !group.fields[1].is_empty())
    }

    /// Whether the pod is being tried as a member of a [group](crate::Group).
    pub fn is_in_group(&self) -> bool {
        self.is_group_owed_room().is_some()
    }

    /// From PreFilter on, for a pod that asks for devices: the claims of a namespace for which Berth has just chosen
    /// devices. Only claims with `firstAvailable` or `All` are listed, since the spec of any other tells what it gets.
    pub fn held_claims(&self, namespace: &str) -> impl Iterator<Item = HeldClaim<'a>> {
        let claims = self.inputs(Tag::HeldClaim).chain(self.inputs(Tag::OtherHeldClaim));
        claims.filter(move |claim| claim.fields[2] == namespace.as_bytes()).filter_map(HeldClaim::decode)
    }

    pub(crate) fn inputs(&self, tag: Tag) -> impl Iterator<Item = Record<'a>> + use<'a> {
        frame::records(self.call.input).flatten().filter(move |record| record.tag == Some(tag))
    }

    fn put(&self, tag: Tag, fields: &[&str]) {
        let fields: Vec<_> = fields.iter().map(|field| field.as_bytes()).collect();
        frame::put_record(&mut self.output.borrow_mut(), tag, &fields);
    }

    /// Chatter must not crowd out what decides the pod's fate.
    fn has_spare_room(&self) -> bool {
        self.output.borrow().len() < MAX_OUTPUT / 4
    }

    /// Writes to the scheduler's log. Past 200 lines a second from one plugin, the rest are dropped.
    pub fn log(&self, level: Level, text: impl Display) {
        if self.has_spare_room() {
            self.put(Tag::Log, &[level.name(), &format!("{text:.4096}")]);
        }
    }

    /// Records an event on the pod, or in `simulate` a log line. `reason` is one word, such as `ZoneChosen`.
    /// Past 16 events from one plugin in one cycle, the rest are dropped.
    pub fn event(&self, kind: EventType, reason: &str, text: impl Display) {
        if self.has_spare_room() {
            self.put(Tag::Event, &[kind.name(), reason, &format!("{text:.1024}")]);
        }
    }

    /// This plugin's store, as it was when the hook began. Plugins of one name share it. It outlasts
    /// cycles, instances and reloads, and is lost at a restart.
    pub fn store(&self) -> Store<'a> {
        self.cluster.store_at(self.call.store)
    }

    /// Sets a key of the store, which holds 16 MiB, and 64 KiB a key with its value. Dry runs cannot write.
    pub fn store_set(&self, key: &str, value: &[u8]) {
        frame::put_record(&mut self.output.borrow_mut(), Tag::StoreSet, &[key.as_bytes(), value]);
    }

    /// Removes a key from the store.
    pub fn store_remove(&self, key: &str) {
        self.put(Tag::StoreRemove, &[key]);
    }

    /// Leaves a note for the hooks that follow in this cycle, of any plugin. A cycle's notes, labels
    /// and annotations may come to 256 KiB.
    pub fn leave_note(&self, key: &str, value: &[u8]) {
        frame::put_record(&mut self.output.borrow_mut(), Tag::Note, &[key.as_bytes(), value]);
    }

    /// The latest note that the plugin named `author` left under `key`.
    pub fn note(&self, author: &str, key: &str) -> Option<&'a [u8]> {
        let mut latest = None;
        for record in frame::records(self.call.input).flatten() {
            let [its_key, value, its_author] = record.fields;
            if record.tag == Some(Tag::Note) && its_key == key.as_bytes() && its_author == author.as_bytes() {
                latest = Some(value);
            }
        }
        latest
    }

    /// From PreFilter to Bind: asks for a label on the pod, written when it is bound. An invalid label
    /// fails the binding. It counts towards the [limit on notes](Self::leave_note).
    pub fn label_pod(&self, key: &str, value: &str) {
        self.put(Tag::Label, &[key, value]);
    }

    /// As [`label_pod`](Self::label_pod), for an annotation.
    pub fn annotate_pod(&self, key: &str, value: &str) {
        self.put(Tag::Annotation, &[key, value]);
    }

    /// From PreFilter: only the nodes so named can fit. An empty list sets no limit.
    pub fn limit_to_nodes<'n>(&self, names: impl IntoIterator<Item = &'n str>) {
        for name in names {
            self.put(Tag::NodeName, &[name]);
        }
    }

    /// From a PreFilter that rejects the pod: more nodes would not help it. Its `PodScheduled` condition then has
    /// this reason, a word such as `QuotaExceeded`, and not `Unschedulable`, on which autoscalers add nodes.
    pub fn set_condition_reason(&self, reason: &str) {
        self.put(Tag::ConditionReason, &[reason]);
    }

    /// From PreFilter: the pod is owed room, and may take what [groups have saved](crate::Group::saving_room). This
    /// counts only in a plugin with the grant `EvictAnyPriority`, which could otherwise evict for the pod.
    pub fn use_saved_room(&self) {
        self.put(Tag::UseSavedRoom, &[]);
    }

    /// From PreFilter, in a plugin with the grant `EvictAnyPriority`: it will add no victims for this pod. Berth then
    /// need not ask it about the nodes that have no pod of lower priority.
    pub fn forgo_grant(&self) {
        self.put(Tag::ForgoGrant, &[]);
    }

    /// From a PreFilter that rejects the pod with a [condition reason](Self::set_condition_reason): it may pass once some
    /// of these pods have left, on whichever nodes. Of those that the pod may preempt, Berth evicts as few as will do, and
    /// only if the pod then fits a node. For a group's total no rejection is needed: they are then tried if nothing else
    /// makes room. Pods past a quarter of the call's output are dropped.
    pub fn name_blockers<'p>(&self, pods: impl IntoIterator<Item = Pod<'p>>) {
        for pod in pods.into_iter().take_while(|_| self.has_spare_room()) {
            self.put(Tag::Blocker, &[pod.uid()]);
        }
    }

    /// From PreFilter: the pod's unallocated claims may get at most so many devices of a class. An alternative under
    /// `firstAvailable` that would pass this is skipped. Declare [`Ability::DeviceLimits`](crate::Ability::DeviceLimits).
    pub fn limit_devices(&self, class: &str, most: u32) {
        frame::put_record(&mut self.output.borrow_mut(), Tag::DeviceLimit, &[class.as_bytes(), &most.to_le_bytes()]);
    }

    /// Like [`limit_devices`](Self::limit_devices), but only while victims are chosen for the pod.
    pub fn limit_devices_if_preempting(&self, class: &str, most: u32) {
        let fields = [class.as_bytes(), &most.to_le_bytes(), b"preempting"];
        frame::put_record(&mut self.output.borrow_mut(), Tag::DeviceLimit, &fields);
    }

    /// From ChooseVictims: if this pod of the node is evicted, its event gives this reason.
    pub fn explain_eviction(&self, node: Node, victim: Pod, reason: &str) {
        if let Some(position) = node.position_of(victim).filter(|_| self.has_spare_room()) {
            VictimReasonRecord { position: position as u32, text: reason }.put(&mut self.output.borrow_mut());
        }
    }

    /// From PostFilter: hold room for the pod on `node`, and if the hook succeeds evict `victims`.
    /// Each must be on that node and, without [a grant](crate::Plugin::EVICTS_ANY_PRIORITY), of lower priority.
    /// The pod must be one that [may preempt](Pod::may_preempt).
    pub fn nominate<'p>(&self, node: &str, victims: impl IntoIterator<Item = Pod<'p>>) {
        self.put(Tag::Nominate, &[node]);
        for victim in victims {
            self.put(Tag::Evict, &[victim.uid()]);
        }
    }

    /// Ends this plugin's hold on a waiting pod.
    pub fn allow(&self, pod: Pod) {
        self.put(Tag::Allow, &[pod.uid()]);
    }

    /// Rejects a waiting pod, which is unreserved and queued again.
    pub fn reject(&self, pod: Pod, reason: &str) {
        self.put(Tag::Reject, &[pod.uid(), reason]);
    }

    /// Has a queued pod tried now, whatever its backoff, though at most once in 50 ms.
    pub fn activate(&self, pod: Pod) {
        self.put(Tag::Activate, &[pod.uid()]);
    }

    /// If this attempt is rejected, try again after `delay` even if nothing changes. It does not
    /// shorten the pod's backoff, and `simulate` ignores it without `--replay`.
    pub fn retry_after(&self, delay: Duration) {
        if self.has_spare_room() {
            self.put(Tag::RetryAfter, &[&delay.as_millis().to_string()]);
        }
    }
}

/// The nodes that a hook is about.
#[derive(Clone, Copy)]
pub struct Nodes<'a> {
    pub(crate) list: NodeList<'a>,
    /// Empty if each node stands for itself alone.
    pub(crate) group_sizes: &'a [[u8; 4]],
}

impl<'a> Nodes<'a> {
    /// The nodes.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Node<'a>> + Clone + use<'a> {
        self.list.iter()
    }

    /// In PreScore, how many feasible nodes each node stands for. That is 1, unless the plugin
    /// has promised [answers per group](crate::Plugin::sign).
    pub fn group_sizes(self) -> impl ExactSizeIterator<Item = usize> + use<'a> {
        let size_at = move |position| self.group_sizes.get(position).map_or(1, |size| u32::from_le_bytes(*size));
        (0..self.len()).map(move |position| size_at(position) as usize)
    }

    /// The number of nodes.
    pub fn len(self) -> usize {
        self.list.iter().len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}
