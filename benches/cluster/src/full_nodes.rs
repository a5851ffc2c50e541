//! A cluster whose nodes are alike, and each nearly filled by twenty pods.

use std::collections::BTreeSet;

use berth_tests::objects::priority_class;
use berth_tests::{Api, Value, json};

use crate::workload::{self, REPLICAS};

/// A pod's place on its node, which is also its priority.
pub type Slot = usize;
pub const SLOTS: Slot = 20;
/// What each of them requests. That leaves 2 CPUs and 8 GiB on a node.
pub const RESIDENT_MILLICORES: usize = 1500;
const RESIDENT_MEMORY: &str = "6Gi";

fn class_name(priority: usize) -> String {
    format!("priority-{priority}")
}

/// An app has one slot on each of a hundred nodes.
fn app(node: usize, slot: Slot) -> usize {
    node / REPLICAS * SLOTS + slot
}

/// Its priority is at most [`SLOTS`].
pub fn pod(name: String, app: usize, priority: usize, requests: Value) -> Value {
    let mut pod = workload::pod(name, app, workload::Constraints::None);
    pod["spec"]["priorityClassName"] = class_name(priority).into();
    pod["spec"]["containers"][0]["resources"] = json!({"requests": requests});
    pod
}

pub fn resident(node: usize, slot: Slot) -> Value {
    let requests = json!({"cpu": format!("{RESIDENT_MILLICORES}m"), "memory": RESIDENT_MEMORY});
    let mut pod = pod(format!("resident-{node}-{slot}"), app(node, slot), slot, requests);
    pod["spec"]["nodeName"] = format!("node-{node}").into();
    pod
}

/// Every third slot may not be disrupted.
fn create_budget(api: &Api, app: usize) {
    let name = format!("app-{app}");
    let budget = json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"minAvailable": 90, "selector": {"matchLabels": {"app": name}}},
    });
    api.create(&budget);
    let allowed = if (app % SLOTS).is_multiple_of(3) { 0 } else { 10 };
    api.patch(&budget, "/status", &json!({"status": {"disruptionsAllowed": allowed}}));
}

/// Creates the nodes, their pods, and a PodDisruptionBudget for each app.
pub fn create(api: &Api, nodes: usize) {
    eprintln!("creating {nodes} full nodes");
    api.create_all(&Vec::from_iter((0..=SLOTS).map(|priority| priority_class(&class_name(priority), priority as i32))));
    api.create_all(&Vec::from_iter((0..nodes).map(workload::node)));
    for slot in 0..SLOTS {
        api.create_all(&Vec::from_iter((0..nodes).map(|node| resident(node, slot))));
    }
    for app in 0..nodes.div_ceil(REPLICAS) * SLOTS {
        create_budget(api, app);
    }
}

/// The slots whose pods have left a node.
pub fn empty_slots(api: &Api, node: usize) -> BTreeSet<Slot> {
    let is_gone = |slot: &Slot| api.raw("GET", &Api::path(&resident(node, *slot)), &[], &[]).unwrap().0 == 404;
    (0..SLOTS).filter(is_gone).collect()
}
