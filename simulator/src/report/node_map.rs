//! Each node's use.

use berth_scheduler::Scheduler;
use serde::Serialize;

use super::usage::{Amounts, DeviceCounts, Usage};

const ZONE: &str = "topology.kubernetes.io/zone";

#[derive(Serialize)]
pub struct Maps {
    pub before: Vec<NodeUse>,
    pub after: Vec<NodeUse>,
}

#[derive(Serialize)]
pub struct NodeUse {
    name: String,
    zone: Option<String>,
    requested: Amounts,
    allocatable: Amounts,
}

pub fn node_map(scheduler: &Scheduler, devices: &DeviceCounts) -> Vec<NodeUse> {
    let mut nodes = Vec::new();
    for node in scheduler.cluster().nodes() {
        let mut usage = Usage::default();
        usage.add_node(scheduler, node);
        let mut allocatable = Amounts::new();
        devices.add_capacity(&mut allocatable, node);
        let zone = node.label(ZONE).map(String::from);
        nodes.push(NodeUse { name: node.name().into(), zone, requested: usage.amounts().clone(), allocatable });
    }
    nodes
}
