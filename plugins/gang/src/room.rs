//! How many of a gang's members could at most fit some nodes. Berth's own trial has the last word.

use berth_sdk::{Amount, Cycle, DeviceSet, Kind, Node, Pod, Taint, TaintEffect};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub const DEVICE_CLASSES: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// The members' requests for one resource.
struct Need<'a> {
    resource: &'a str,
    least: i64,
    /// What the n smallest take together, for n from 1.
    totals: Vec<i64>,
}

/// An amount for each need. Every node has two such lists, and allocating them would cost more than the rest.
type Amounts = SmallVec<[i64; 5]>;

/// What one node, or a domain's nodes together, have for the gang.
#[derive(Clone, Default)]
pub struct Room {
    /// In members, by each node's scarcest resource.
    now: usize,
    if_empty: usize,
    /// In members like the one being placed.
    by_devices: usize,
    free: Amounts,
    allocatable: Amounts,
}

pub struct Estimator<'a, 'm> {
    members: &'m [Pod<'a>],
    needs: Vec<Need<'a>>,
    /// What every member's `nodeSelector` has.
    selector: Vec<(&'a str, &'a str)>,
    devices: Vec<(DeviceSet, usize)>,
    /// By key, value and effect: whether any member tolerates the taint.
    taints: FxHashMap<(&'a str, &'a str, u8), bool>,
    tolerates_cordon: bool,
}

fn add_each(totals: &mut Amounts, amounts: &[i64]) {
    totals.resize(amounts.len().max(totals.len()), 0);
    for (total, amount) in totals.iter_mut().zip(amounts) {
        *total = total.saturating_add(*amount);
    }
}

impl Room {
    pub fn add(&mut self, other: &Self) {
        self.now = self.now.saturating_add(other.now);
        self.if_empty = self.if_empty.saturating_add(other.if_empty);
        self.by_devices = self.by_devices.saturating_add(other.by_devices);
        add_each(&mut self.free, &other.free);
        add_each(&mut self.allocatable, &other.allocatable);
    }

    /// How much is left for pods like the members, however few there are.
    pub fn slack(&self) -> usize {
        self.now.min(self.by_devices)
    }
}

impl<'a> Need<'a> {
    fn new(resource: &'a str, members: &[Pod]) -> Self {
        let mut totals = Vec::from_iter(members.iter().map(|member| member.requests().get(resource)));
        totals.sort_unstable();
        for position in 1..totals.len() {
            totals[position] = totals[position].saturating_add(totals[position - 1]);
        }
        Self { resource, least: totals[0], totals }
    }

    fn places_in(&self, amount: i64) -> usize {
        amount.checked_div(self.least).map_or(usize::MAX, |places| places.try_into().unwrap_or(usize::MAX))
    }
}

impl<'a, 'm> Estimator<'a, 'm> {
    pub fn new(cycle: &Cycle<'a>, members: &'m [Pod<'a>]) -> Self {
        let first = members[0];
        // Some other part of Kubernetes provides a resource that no node has, or nothing does.
        let is_on_nodes = |name: &&str| cycle.cluster().nodes().any(|node| node.allocatable().get(name) > 0);
        let is_backed_by_devices = |name: &&str| {
            let mut classes = cycle.cluster().objects(DEVICE_CLASSES).iter();
            classes.any(|class| class.document().path("spec.extendedResourceName").as_str() == Some(name))
        };
        let scalars = first.requests().scalars().iter().map(Amount::name).filter(|name| !is_backed_by_devices(name));
        let resources = ["pods", "cpu", "memory"].into_iter().chain(scalars.filter(is_on_nodes));

        let is_common =
            |(key, value): &(&str, &str)| members.iter().all(|it| it.node_selector().get(key) == Some(value));
        // Only the requests of the cycle's own pod are known.
        let requests = cycle.device_requests().filter(|_| first.uid() == cycle.pod().uid());
        let requests = requests.filter(|it| !it.name().contains('/') && it.extended_resource().is_none());
        let mut tolerations = members.iter().flat_map(|member| member.tolerations());
        Self {
            members,
            needs: resources.map(|resource| Need::new(resource, members)).collect(),
            selector: first.node_selector().iter().filter(is_common).collect(),
            devices: requests.filter_map(|request| Some((request.accepted(), request.count()?))).collect(),
            taints: FxHashMap::default(),
            tolerates_cordon: tolerations.any(|it| it.tolerates(CORDON, "", TaintEffect::NoSchedule)),
        }
    }

    fn is_tolerated(&mut self, taint: &'a Taint) -> bool {
        let key = (taint.key(), taint.value(), taint.effect() as u8);
        taint.effect() == TaintEffect::PreferNoSchedule
            || *self.taints.entry(key).or_insert_with(|| self.members.iter().any(|member| member.tolerates(taint)))
    }

    pub fn room_on(&mut self, node: Node<'a>) -> Room {
        let is_open = (!node.is_unschedulable() || self.tolerates_cordon)
            && self.selector.iter().all(|(key, value)| node.label(key) == Some(value))
            && node.taints().iter().all(|taint| self.is_tolerated(taint));
        if !is_open {
            return Room::default();
        }
        let mut room = Room { now: usize::MAX, if_empty: usize::MAX, by_devices: usize::MAX, ..Room::default() };
        for need in &self.needs {
            let allocatable = node.allocatable().get(need.resource).max(0);
            let free = allocatable.saturating_sub(node.requested().get(need.resource)).max(0);
            room.now = room.now.min(need.places_in(free));
            room.if_empty = room.if_empty.min(need.places_in(allocatable));
            room.free.push(free);
            room.allocatable.push(allocatable);
        }
        for (accepted, count) in &self.devices {
            let available = node.devices().filter(|device| device.is_available() && accepted.contains(device));
            room.by_devices = room.by_devices.min(available.count() / count);
        }
        room
    }

    pub fn members_now(&self, room: &Room) -> usize {
        room.now.min(self.members_within(&room.free))
    }

    pub fn members_if_empty(&self, room: &Room) -> usize {
        room.if_empty.min(self.members_within(&room.allocatable))
    }

    fn members_within(&self, amounts: &[i64]) -> usize {
        let counts =
            self.needs.iter().zip(amounts).map(|(need, amount)| need.totals.partition_point(|it| it <= amount));
        counts.min().unwrap_or(0)
    }
}
