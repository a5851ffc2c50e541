//! One driver's pool of devices, and the part of it that a node sees.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use berth_abi::{Node, Quantity};
use rustc_hash::{FxHashMap, FxHashSet};

use super::counters::CounterIndex;
use super::listing::{Indexes, Listed, Policies};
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
    pub devices: Vec<Listed>,
    pub(super) groups: Vec<Group>,
    counter_totals: Vec<Quantity>,
    slices_by_generation: BTreeMap<i64, i64>,
}

/// What one node sees of a pool.
pub struct NodePool {
    pub id: PoolId,
    /// Positions in the pool's groups.
    pub(super) groups: Vec<usize>,
    pub is_incomplete: bool,
    /// It then has no groups.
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

    /// What the allocated devices leave of each counter.
    pub fn counters_left(&self) -> Vec<Quantity> {
        let mut left = self.counter_totals.clone();
        if self.has_counters() {
            let allocated = self.devices.iter().filter(|listed| !self.usage_of(listed).is_unused());
            for used in allocated.filter_map(|listed| listed.counters.as_ref()).flatten() {
                left[used.counter] = left[used.counter] - used.amount;
            }
        }
        left
    }

    /// Whether more is allocated of this device, or of the counters that it draws on, than there is.
    pub(super) fn is_overcommitted(&self, name: &str) -> bool {
        let listed = self.devices.iter().find(|listed| listed.device().name == name);
        let left = self.counters_left();
        let mut counters = listed.and_then(|listed| listed.counters.as_ref()).into_iter().flatten();
        self.usage.get(name).is_some_and(|usage| usage.exceeds(listed.map(Listed::device)))
            || counters.any(|used| left[used.counter] < Quantity::default())
    }

    /// In the order in which they are tried.
    pub fn devices_in<'a>(&'a self, seen: &'a NodePool) -> impl Iterator<Item = &'a Listed> {
        seen.groups.iter().flat_map(|group| &self.devices[self.groups[*group].devices.clone()])
    }

    pub(super) fn relist(&mut self, policies: &Policies, indexes: &mut Indexes) {
        indexes.give_back(&self.devices);
        self.devices.clear();
        self.groups.clear();
        self.slices_by_generation.clear();
        let counters = CounterIndex::new(self.slices.values());
        for (name, slice) in &self.slices {
            *self.slices_by_generation.entry(slice.pool.generation).or_default() += 1;
            let first = self.devices.len();
            for (position, device) in slice.devices.iter().enumerate() {
                self.devices.push(policies.list(slice, position, counters.uses_of(slice, device), indexes));
            }
            let group = |key: String, devices| Group { key, slice: Arc::clone(slice), devices };
            if slice.selects_nodes_per_device() {
                let positions = first..self.devices.len();
                self.groups.extend(positions.map(|at| group(format!("{name}/{}", at - first), at..at + 1)));
            } else {
                self.groups.push(group(name.clone(), first..self.devices.len()));
            }
        }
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

    /// As in kube-scheduler 1.34, a node sees the newest generation among the slices that reach it,
    /// even while that is incomplete.
    pub(super) fn seen_from(&self, id: &PoolId, node: Node) -> Option<NodePool> {
        let mut groups =
            Vec::from_iter((0..self.groups.len()).filter(|at| self.reach(&self.groups[*at]).includes(node)));
        let info_of = |group: &usize| &self.groups[*group].slice.pool;
        let newest = groups.iter().map(info_of).max_by_key(|info| info.generation)?;
        groups.retain(|group| info_of(group).generation == newest.generation);

        let is_incomplete = self.slices_by_generation.get(&newest.generation) != Some(&newest.resource_slice_count);
        let mut seen =
            NodePool { id: id.clone(), groups, is_incomplete, is_invalid: false, has_binding_conditions: false };
        let mut names = FxHashSet::default();
        let has_twins = !self.devices_in(&seen).all(|listed| names.insert(listed.device().name.clone()));
        let lacks_counters = self.devices_in(&seen).any(|listed| listed.counters.is_none());
        let has_conditions = self.devices_in(&seen).any(|listed| !listed.device().binding_conditions.is_empty());
        seen.has_binding_conditions = has_conditions;
        seen.is_invalid = has_twins || (lacks_counters && !is_incomplete);
        if seen.is_invalid {
            seen.groups.clear();
        }
        Some(seen)
    }
}
