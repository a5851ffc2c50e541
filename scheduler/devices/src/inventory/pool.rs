//! One driver's pool of devices, and the part of it that a node sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use berth_abi::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::counters::{CounterIndex, Total};
use super::listing::{Indexes, Listed, Policies};
use super::room::Room;
use super::usage::{Direction, Usage};
use crate::api::{AllocatedDevice, Reach, Slice};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PoolId {
    pub driver: Arc<str>,
    pub name: Arc<str>,
}

impl PoolId {
    pub fn new(driver: &str, name: &str) -> Self {
        Self { driver: driver.into(), name: name.into() }
    }
}

impl std::fmt::Display for PoolId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.driver, self.name)
    }
}

/// Devices that the same nodes reach: a slice's, or a single one.
pub struct Group {
    /// Unique in the cluster.
    pub key: String,
    slice: Arc<Slice>,
    /// Positions in the pool's devices.
    pub devices: Range<usize>,
}

/// `slices` and `usage` are the truth. The other fields follow from [`relist`](Self::relist).
#[derive(Default)]
pub struct Pool {
    pub(super) slices: BTreeMap<String, Arc<Slice>>,
    usage: FxHashMap<String, Usage>,
    /// Of the newest generation.
    pub devices: Vec<Listed>,
    pub(super) groups: Vec<Group>,
    counter_totals: Vec<Total>,
    /// The newest generation has another number of slices than it states.
    is_incomplete: bool,
    /// A counter set is there twice, or a device names a counter that is not there.
    has_invalid_counters: bool,
    has_variable_counters: bool,
}

/// What one node sees of a pool.
pub struct NodePool {
    pub id: PoolId,
    /// Positions in the pool's groups. Empty if the pool is incomplete or invalid.
    pub(super) groups: Vec<usize>,
    pub is_incomplete: bool,
    pub is_invalid: bool,
    pub has_binding_conditions: bool,
}

impl Pool {
    pub(super) fn is_empty(&self) -> bool {
        self.slices.is_empty() && self.usage.is_empty() && self.groups.is_empty()
    }

    pub fn usage_of(&self, listed: &Listed) -> &Usage {
        self.usage.get(&listed.device().name).unwrap_or(Usage::NONE)
    }

    pub(super) fn record(&mut self, allocated: &AllocatedDevice, direction: Direction) {
        let usage = self.usage.entry(allocated.device.clone()).or_default();
        usage.record(allocated, direction);
        if usage.is_unused() {
            self.usage.remove(&allocated.device);
        }
    }

    pub(super) fn has_counters(&self) -> bool {
        !self.counter_totals.is_empty()
    }

    /// Berth cannot tell what is left of such counters, so the pool counts as invalid.
    pub fn has_variable_counters(&self) -> bool {
        self.has_variable_counters
    }

    pub fn counter_name(&self, counter: usize) -> &str {
        &self.counter_totals[counter].name
    }

    pub fn room(&self) -> Room<'_> {
        Room::new(&self.counter_totals, self.devices.iter().filter(|listed| !self.usage_of(listed).is_unused()))
    }

    /// Whether more is allocated of this device, or of the counters that it draws on, than there is.
    pub(super) fn is_overcommitted(&self, name: &str) -> bool {
        let listed = self.devices.iter().find(|listed| listed.device().name == name);
        self.usage.get(name).is_some_and(|usage| usage.exceeds(listed.map(Listed::device)))
            || listed.is_some_and(|listed| self.room().is_overdrawn_by(listed))
    }

    /// In the order in which they are tried.
    pub fn devices_in<'a>(&'a self, seen: &'a NodePool) -> impl Iterator<Item = &'a Listed> {
        seen.groups.iter().flat_map(|group| &self.devices[self.groups[*group].devices.clone()])
    }

    pub(super) fn relist(&mut self, policies: &Policies, indexes: &mut Indexes) {
        indexes.give_back(&self.devices);
        self.devices.clear();
        self.groups.clear();
        let generation = self.slices.values().map(|slice| slice.pool.generation).max();
        let newest = Vec::from_iter(self.slices.iter().filter(|(_, it)| Some(it.pool.generation) == generation));
        // Only a manifest for `simulate` can leave the count out.
        let is_right_count = |stated: i64| stated == 0 || stated == newest.len() as i64;
        self.is_incomplete = !newest.iter().all(|(_, slice)| is_right_count(slice.pool.resource_slice_count));
        self.has_variable_counters =
            newest.iter().flat_map(|(_, slice)| slice.counters()).any(|(_, it)| it.is_variable());
        let counters = CounterIndex::new(newest.iter().map(|(_, slice)| *slice));
        for (name, slice) in newest {
            let first = self.devices.len();
            for position in 0..slice.devices.len() {
                self.devices.push(policies.list(slice, position, &counters, indexes));
            }
            let group = |key: String, devices| Group { key, slice: Arc::clone(slice), devices };
            if slice.selects_nodes_per_device() {
                let positions = first..self.devices.len();
                self.groups.extend(positions.map(|at| group(format!("{name}/{}", at - first), at..at + 1)));
            } else {
                self.groups.push(group(name.clone(), first..self.devices.len()));
            }
        }
        self.has_invalid_counters = counters.has_twins() || self.devices.iter().any(|it| it.counters.is_none());
        self.counter_totals = counters.into_totals();
    }

    fn reach<'a>(&'a self, group: &'a Group) -> Reach<'a> {
        match self.devices[group.devices.clone()].first() {
            Some(listed) => group.slice.reach_of(listed.device()),
            None => group.slice.reach(),
        }
    }

    /// The nodes that its slices and devices name. `None` if some select nodes in another way.
    pub(super) fn named_nodes(&self) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for group in &self.groups {
            match self.reach(group) {
                Reach::Node(name) => {
                    names.insert(name.into());
                }
                Reach::Selected(_) | Reach::All => return None,
                Reach::Unknown => {}
            }
        }
        Some(names)
    }

    /// `None` if no slice of the newest generation reaches the node.
    pub(super) fn seen_from(&self, id: &PoolId, node: Node) -> Option<NodePool> {
        let groups = Vec::from_iter((0..self.groups.len()).filter(|at| self.reach(&self.groups[*at]).includes(node)));
        if groups.is_empty() {
            return None;
        }
        let is_incomplete = self.is_incomplete;
        let mut seen =
            NodePool { id: id.clone(), groups, is_incomplete, is_invalid: false, has_binding_conditions: false };
        let mut names = FxHashSet::default();
        let has_twins = !self.devices_in(&seen).all(|listed| names.insert(listed.device().name.clone()));
        seen.is_invalid = !is_incomplete && (has_twins || self.has_invalid_counters || self.has_variable_counters);
        if is_incomplete || seen.is_invalid {
            seen.groups.clear();
        }
        let has_conditions = self.devices_in(&seen).any(|listed| !listed.device().binding_conditions.is_empty());
        seen.has_binding_conditions = has_conditions;
        Some(seen)
    }
}
