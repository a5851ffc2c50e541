//! Passes only the node that the pod names: little but the cost of reaching both objects.

use berth_sdk::{Cycle, Node, Plugin, Status, plugin};

#[derive(Default)]
struct NodeName;

#[plugin]
impl Plugin for NodeName {
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if cycle.pod().spec_node_name().is_none_or(|name| name == node.name()) {
            Status::SUCCESS
        } else {
            Status::unschedulable("node(s) didn't match the requested node name")
        }
    }
}
