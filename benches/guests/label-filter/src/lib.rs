//! Rejects the nodes of one zone: the same filter as `benches/go-guests/label-filter`, to compare the SDKs.

use berth_sdk::{Cycle, Node, Plugin, Status, plugin};

#[derive(Default)]
struct LabelFilter;

#[plugin]
impl Plugin for LabelFilter {
    fn filter(&self, _: &Cycle, _: &(), node: Node) -> Status {
        if node.label("topology.kubernetes.io/zone") == Some("west-1a") {
            Status::unresolvable("node(s) were in west-1a")
        } else {
            Status::SUCCESS
        }
    }
}
