//! The room that a driver reports for new volumes, which each new volume lessens.

use berth_abi::{Node, OwnedSelector, Quantity, Value as Document};
use berth_objects::BuiltIn;
use berth_scheduler::Scheduler;
use serde_json::Value;

use super::store;
use crate::error::Error;
use crate::read::json::{quantity, text};

const CAPACITY: BuiltIn = BuiltIn::CSIStorageCapacity;

/// Most pools are ruled out by a label, which costs far less than reading their selector.
fn selects(topology: Document, node: Node) -> bool {
    topology.get("matchLabels").fields().all(|(key, value)| node.label(key) == value.as_str())
        && OwnedSelector::read(topology).is_ok_and(|it| it.is_some_and(|selector| selector.matches(node.labels())))
}

/// The class's largest pool on the node. `None` if there is none, or its driver is not asked about room.
fn pool_of(scheduler: &Scheduler, class: &Value, node: &str) -> Option<Value> {
    let cluster = scheduler.cluster();
    let node = cluster.node(node)?;
    let driver = cluster.objects(BuiltIn::CSIDriver.kind()).get("", text(&class["provisioner"]))?;
    driver.document().path("spec.storageCapacity").as_bool().filter(|reports| *reports)?;
    let pools = cluster.objects(CAPACITY.kind()).iter().map(|pool| pool.document());
    let of_class = pools.filter(|pool| pool.get("storageClassName").as_str() == class["metadata"]["name"].as_str());
    let on_node = of_class.filter(|pool| selects(pool.get("nodeTopology"), node));
    on_node.max_by_key(|pool| pool.get("capacity").as_quantity()).map(store::tree_of)
}

/// The labels that mark out the node's pool. `None` if it has none.
pub fn topology_keys(scheduler: &Scheduler, class: &Value, node: &str) -> Option<Vec<String>> {
    let pool = pool_of(scheduler, class, node)?;
    Some(pool["nodeTopology"]["matchLabels"].as_object()?.keys().cloned().collect())
}

/// Takes so much of the node's pool, and tells whether it was there.
pub fn take(scheduler: &mut Scheduler, class: &Value, node: &str, size: Quantity) -> Result<bool, Error> {
    let Some(mut pool) = pool_of(scheduler, class, node) else { return Ok(true) };
    let Some(capacity) = quantity(&pool["capacity"]) else { return Ok(true) };
    if capacity < size {
        return Ok(false);
    }
    let left = capacity - size;
    pool["capacity"] = left.to_string().into();
    if quantity(&pool["maximumVolumeSize"]) > Some(left) {
        pool["maximumVolumeSize"] = left.to_string().into();
    }
    store::put(scheduler, CAPACITY, &pool)?;
    Ok(true)
}

pub fn give_back(scheduler: &mut Scheduler, class: &Value, node: &str, size: Quantity) -> Result<(), Error> {
    let Some(mut pool) = pool_of(scheduler, class, node) else { return Ok(()) };
    let Some(capacity) = quantity(&pool["capacity"]) else { return Ok(()) };
    pool["capacity"] = (capacity + size).to_string().into();
    // A largest volume that was only bounded by the room grows with it.
    if quantity(&pool["maximumVolumeSize"]) == Some(capacity) {
        pool["maximumVolumeSize"] = pool["capacity"].clone();
    }
    store::put(scheduler, CAPACITY, &pool)
}
