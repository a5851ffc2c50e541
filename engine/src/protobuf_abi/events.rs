//! The cluster events that a guest registers, in Berth's terms.

use berth_abi::declaration::Declaration;
use berth_abi::{Events, Kind};

use super::heap::pair;

const POD: u32 = 0;
const NODE: u32 = 1;
const RESOURCE_CLAIM: u32 = 5;
const ANY: u32 = 10;
const DEFAULT: [u32; 6] = [POD, NODE, 2, 3, 6, 7];

const ADD: u32 = 1;
const DELETE: u32 = 2;
const UPDATE: u32 = 60;
const ALL: u32 = ADD | DELETE | UPDATE;

/// Number 4, PodSchedulingContext, is no longer in Kubernetes.
const KINDS: [(u32, Kind); 7] = [
    (2, Kind::new("v1", "PersistentVolume", "persistentvolumes")),
    (3, Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims")),
    (RESOURCE_CLAIM, Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")),
    (6, Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses")),
    (7, Kind::new("storage.k8s.io/v1", "CSINode", "csinodes")),
    (8, Kind::new("storage.k8s.io/v1", "CSIDriver", "csidrivers")),
    (9, Kind::new("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities")),
];

/// Sets `events` and `reads` from records of a resource and a mask of actions.
pub fn declare(records: &[u8], declaration: &mut Declaration) {
    let mut registered = Vec::from_iter(records.as_chunks().0.iter().copied().map(pair));
    if registered.is_empty() {
        registered.extend(DEFAULT.map(|resource| (resource, ALL)));
    }
    let actions = |wanted: u32| {
        // Not every cluster serves ResourceClaims, so they are watched only when asked for by name.
        let matches = |resource| resource == wanted || resource == ANY && wanted != RESOURCE_CLAIM;
        registered.iter().filter(|(resource, _)| matches(*resource)).fold(0, |all, (_, mask)| all | mask & ALL)
    };
    let (pod, node) = (actions(POD), actions(NODE));
    let pod_added = Events::POD_PENDING | Events::POD_PLACED;
    let table = [
        (pod & ADD != 0, pod_added),
        (pod & DELETE != 0, Events::POD_REMOVED),
        (pod & UPDATE != 0, pod_added | Events::POD_CHANGED | Events::POD_REMOVED),
        (node & ADD != 0, Events::NODE_ADDED),
        (node & DELETE != 0, Events::NODE_DELETED),
        (node & 4 != 0, Events::NODE_ALLOCATABLE),
        (node & 8 != 0, Events::NODE_LABELS),
        (node & 16 != 0, Events::NODE_TAINTS),
        (node & 32 != 0, Events::NODE_STATUS),
        // The guest SDK's `Update` predates this action.
        (node & UPDATE == UPDATE, Events::NODE_ANNOTATIONS),
    ];
    declaration.events = table.into_iter().filter_map(|(is_wanted, events)| is_wanted.then_some(events)).collect();
    declaration.reads =
        KINDS.into_iter().filter(|(resource, _)| actions(*resource) != 0).map(|(_, kind)| kind.into()).collect();
}
