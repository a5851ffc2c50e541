//! Each node's use, and its pods.

use berth_abi::Node;
use berth_scheduler::Scheduler;
use serde::Serialize;

use super::usage::{Amounts, DeviceCounts, Usage};

const ZONE: &str = "topology.kubernetes.io/zone";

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
    pods: Vec<PodUse>,
}

#[derive(Serialize)]
struct PodUse {
    /// As `namespace/name`.
    name: String,
    requested: Amounts,
}

fn pods_on(node: Node, scheduler: &Scheduler) -> Vec<PodUse> {
    let mut pods = Vec::new();
    for pod in node.pods() {
        let mut usage = Usage::default();
        usage.add(scheduler, pod);
        let mut requested = usage.amounts().clone();
        requested.remove("pods");
        pods.push(PodUse { name: format!("{}/{}", pod.namespace(), pod.name()), requested });
    }
    pods.sort_by(|one, other| one.name.cmp(&other.name));
    pods
}

pub fn node_map(scheduler: &Scheduler, devices: &DeviceCounts) -> Vec<NodeUse> {
    let mut nodes = Vec::new();
    for node in scheduler.cluster().nodes() {
        let mut usage = Usage::default();
        usage.add_node(scheduler, node);
        let mut allocatable = Amounts::new();
        devices.add_capacity(&mut allocatable, node);
        nodes.push(NodeUse {
            name: node.name().into(),
            zone: node.label(ZONE).map(String::from),
            requested: usage.amounts().clone(),
            allocatable,
            pods: pods_on(node, scheduler),
        });
    }
    nodes
}
