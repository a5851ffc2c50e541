//! The cluster events that a guest registers, in Berth's terms.

use berth_abi::declaration::Declaration;
use berth_abi::{Events, Kind};
use berth_objects::BuiltIn;

use crate::wasi::pair;

const POD: u32 = 0;
const NODE: u32 = 1;
const PERSISTENT_VOLUME: u32 = 2;
const PERSISTENT_VOLUME_CLAIM: u32 = 3;
const RESOURCE_CLAIM: u32 = 5;
const STORAGE_CLASS: u32 = 6;
const CSI_NODE: u32 = 7;
const CSI_DRIVER: u32 = 8;
const CSI_STORAGE_CAPACITY: u32 = 9;
const ANY: u32 = 10;
const DEFAULT: [u32; 6] = [POD, NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, STORAGE_CLASS, CSI_NODE];

const ADD: u32 = 1;
const DELETE: u32 = 2;
const UPDATE_NODE_ALLOCATABLE: u32 = 4;
const UPDATE_NODE_LABEL: u32 = 8;
const UPDATE_NODE_TAINT: u32 = 16;
const UPDATE_NODE_CONDITION: u32 = 32;
const UPDATE: u32 = UPDATE_NODE_ALLOCATABLE | UPDATE_NODE_LABEL | UPDATE_NODE_TAINT | UPDATE_NODE_CONDITION;
const ALL: u32 = ADD | DELETE | UPDATE;

/// Number 4, PodSchedulingContext, is no longer in Kubernetes.
const KINDS: [(u32, Kind); 7] = [
    (PERSISTENT_VOLUME, BuiltIn::PersistentVolume.kind()),
    (PERSISTENT_VOLUME_CLAIM, BuiltIn::PersistentVolumeClaim.kind()),
    (RESOURCE_CLAIM, BuiltIn::ResourceClaim.kind()),
    (STORAGE_CLASS, BuiltIn::StorageClass.kind()),
    (CSI_NODE, BuiltIn::CSINode.kind()),
    (CSI_DRIVER, BuiltIn::CSIDriver.kind()),
    (CSI_STORAGE_CAPACITY, BuiltIn::CSIStorageCapacity.kind()),
];

/// One event that a guest registers.
struct ClusterEvent {
    resource: u32,
    actions: u32,
}

/// All the actions that are registered for a resource.
fn actions_on(resource: u32, registered: &[ClusterEvent]) -> u32 {
    // Not every cluster serves ResourceClaims, so they are watched only when asked for by name.
    let takes_wildcard = resource != RESOURCE_CLAIM;
    let mut actions = 0;
    for event in registered {
        if event.resource == resource || (event.resource == ANY && takes_wildcard) {
            actions |= event.actions & ALL;
        }
    }
    actions
}

/// Sets `events` and `reads` from records of a resource and a mask of actions.
pub fn declare(records: &[u8], declaration: &mut Declaration) {
    let mut registered = Vec::new();
    for record in records.as_chunks().0 {
        let (resource, actions) = pair(*record);
        registered.push(ClusterEvent { resource, actions });
    }
    if registered.is_empty() {
        registered.extend(DEFAULT.map(|resource| ClusterEvent { resource, actions: ALL }));
    }
    let pod = actions_on(POD, &registered);
    let node = actions_on(NODE, &registered);
    let pod_added = Events::POD_PENDING | Events::POD_PLACED;
    let table = [
        (pod & ADD != 0, pod_added),
        (pod & DELETE != 0, Events::POD_REMOVED),
        (pod & UPDATE != 0, pod_added | Events::POD_CHANGED | Events::POD_REMOVED),
        (node & ADD != 0, Events::NODE_ADDED),
        (node & DELETE != 0, Events::NODE_DELETED),
        (node & UPDATE_NODE_ALLOCATABLE != 0, Events::NODE_ALLOCATABLE),
        (node & UPDATE_NODE_LABEL != 0, Events::NODE_LABELS),
        (node & UPDATE_NODE_TAINT != 0, Events::NODE_TAINTS),
        (node & UPDATE_NODE_CONDITION != 0, Events::NODE_STATUS),
        // The guest SDK's `Update` predates this action.
        (node & UPDATE == UPDATE, Events::NODE_ANNOTATIONS),
    ];
    declaration.events = table.into_iter().filter_map(|(is_wanted, events)| is_wanted.then_some(events)).collect();
    declaration.reads = KINDS
        .into_iter()
        .filter(|(resource, _)| actions_on(*resource, &registered) != 0)
        .map(|(_, kind)| kind.into())
        .collect();
}
