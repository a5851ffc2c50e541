//! Bringing each node's view up to date, here and in the snapshot.
//!
//! A node gets a new revision whenever anything about its devices changes, so verdicts on the others can be kept.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::Quantity;
use berth_snapshot::{CapacityRecord, DeviceRecord, Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::listing::Listed;
use super::pool::{Group, NodePool, Pool, PoolId};
use super::room::Room;
use crate::api::{Attribute, Scalar};

type Pools = FxHashMap<PoolId, Pool>;

/// Which pools each node reaches, and what has changed since the snapshot was last told.
#[derive(Default)]
pub(super) struct Publisher {
    /// Each node's pools, in the order in which they are tried.
    seen: FxHashMap<String, Vec<NodePool>>,
    /// The pools that name a node, whether or not the node exists.
    local_pools: FxHashMap<String, BTreeSet<PoolId>>,
    /// The pools that select nodes in some other way.
    shared_pools: BTreeSet<PoolId>,

    changed_pools: BTreeSet<PoolId>,
    changed_nodes: FxHashSet<String>,
    /// The names of the devices that have been taken or given back.
    changed_usage: BTreeMap<PoolId, BTreeSet<String>>,
}

impl Publisher {
    pub fn pools_of(&self, node: &str) -> &[NodePool] {
        self.seen.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn note_pool(&mut self, id: PoolId) {
        self.changed_pools.insert(id);
    }

    pub fn note_node(&mut self, name: &str) {
        if !self.shared_pools.is_empty() || self.local_pools.contains_key(name) {
            self.changed_nodes.insert(name.into());
        }
    }

    pub fn note_usage(&mut self, pool: PoolId, device: &str) {
        self.changed_usage.entry(pool).or_default().insert(device.into());
    }

    /// `relist` works out a changed pool's devices anew.
    pub fn publish(&mut self, pools: &mut Pools, mut relist: impl FnMut(&mut Pool), snapshot: &mut Snapshot) {
        let changed_pools = std::mem::take(&mut self.changed_pools);
        let mut affects_all_nodes = false;
        for id in &changed_pools {
            if let Some(pool) = pools.get_mut(id) {
                affects_all_nodes |= self.refile(id, pool, &mut relist);
            }
        }
        if affects_all_nodes {
            self.changed_nodes.extend(snapshot.cluster().nodes().map(|node| node.name().into()));
        }
        for node in std::mem::take(&mut self.changed_nodes) {
            self.publish_node(node, pools, snapshot);
        }
        for id in &changed_pools {
            publish_groups(pools, id, |_, _| true, snapshot);
        }
        for (id, names) in std::mem::take(&mut self.changed_usage) {
            let has_changed = |pool: &Pool, group: &Group| {
                let mut devices = pool.devices[group.devices.clone()].iter();
                pool.has_counters() || devices.any(|listed| names.contains(&listed.device().name))
            };
            publish_groups(pools, &id, has_changed, snapshot);
        }
    }

    /// Files the pool under its nodes. Tells whether it reached or now reaches nodes that it does not name.
    fn refile(&mut self, id: &PoolId, pool: &mut Pool, relist: impl FnOnce(&mut Pool)) -> bool {
        let was_shared = self.shared_pools.remove(id);
        for node in pool.named_nodes().unwrap_or_default() {
            if self.local_pools.get_mut(&node).is_some_and(|pools| pools.remove(id) && pools.is_empty()) {
                self.local_pools.remove(&node);
            }
            self.changed_nodes.insert(node);
        }

        relist(pool);
        let Some(nodes) = pool.named_nodes() else {
            self.shared_pools.insert(id.clone());
            return true;
        };
        for node in nodes {
            self.local_pools.entry(node.clone()).or_default().insert(id.clone());
            self.changed_nodes.insert(node);
        }
        was_shared
    }

    fn publish_node(&mut self, name: String, pools: &Pools, snapshot: &mut Snapshot) {
        self.seen.remove(&name);
        let Some(node) = snapshot.cluster().node(&name) else { return };
        let none = BTreeSet::new();
        let ids = self.local_pools.get(&name).unwrap_or(&none).union(&self.shared_pools);
        let mut seen: Vec<_> = ids.filter_map(|id| pools.get(id)?.seen_from(id, node)).collect();
        // Devices that are ready at once come first.
        seen.sort_by_key(|pool| pool.has_binding_conditions);

        let node = node.id();
        let mut groups = Vec::new();
        for seen_pool in &seen {
            let pool = &pools[&seen_pool.id];
            groups.extend(seen_pool.groups.iter().map(|group| (pool, &pool.groups[*group])));
        }
        let keys: Vec<&str> = groups.iter().map(|(_, group)| group.key.as_str()).collect();
        for position in snapshot.link_device_lists(node, &keys) {
            let (pool, group) = groups[position];
            snapshot.set_device_list(&group.key, records(pool, group, &pool.room()));
        }
        if !seen.is_empty() {
            self.seen.insert(name, seen);
        }
    }
}

fn publish_groups(
    pools: &mut Pools,
    id: &PoolId,
    has_changed: impl Fn(&Pool, &Group) -> bool,
    snapshot: &mut Snapshot,
) {
    let Some(pool) = pools.get(id) else { return };
    let room = pool.room();
    for group in pool.groups.iter().filter(|group| has_changed(pool, group)) {
        snapshot.set_device_list(&group.key, records(pool, group, &room));
    }
    if pool.is_empty() {
        pools.remove(id);
    }
}

fn records(pool: &Pool, group: &Group, room: &Room) -> Vec<DeviceRecord> {
    pool.devices[group.devices.clone()].iter().map(|listed| record(pool, listed, room)).collect()
}

fn record(pool: &Pool, listed: &Listed, room: &Room) -> DeviceRecord {
    let device = listed.device();
    let usage = pool.usage_of(listed);
    let has_counters = !usage.is_unused() || room.admits(listed, std::iter::empty());
    let is_available = listed.is_usable() && has_counters && !usage.excludes_others(device);
    let capacities = device.capacity.iter().map(|(name, capacity)| {
        let left = if is_available { capacity.value.0 - usage.consumed(name) } else { Quantity::default() };
        CapacityRecord { name: name.clone(), total: capacity.value.0, left: left.max(Quantity::default()) }
    });
    DeviceRecord {
        index: listed.index,
        driver: listed.slice.driver.clone(),
        pool: listed.slice.pool.name.clone(),
        name: device.name.clone(),
        classes: listed.classes.clone(),
        attributes: device.attributes.iter().map(|(name, value)| (name.clone(), attribute_json(value))).collect(),
        capacities: capacities.collect(),
        is_shareable: device.allow_multiple_allocations,
        is_allocated: !usage.is_unused(),
        is_available,
        is_tainted: !listed.taints.is_empty(),
    }
}

fn attribute_json(attribute: &Attribute) -> Value {
    let scalar_json = |scalar: &Scalar| match scalar {
        Scalar::Bool(value) => Value::from(*value),
        Scalar::Int(value) => Value::from(*value),
        Scalar::Text(text) | Scalar::Version(text) => Value::from(text.as_str()),
    };
    match attribute {
        Attribute::One(scalar) => scalar_json(scalar),
        Attribute::List(scalars) => scalars.iter().map(scalar_json).collect(),
    }
}
