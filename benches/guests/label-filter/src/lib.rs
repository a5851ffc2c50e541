//! Rejects the nodes of one zone: the same filter as `benches/go-guests/label-filter`, to compare the SDKs.
//! It looks the key up once, as the Go SDK does by itself.

use berth_sdk::{Cycle, LabelKey, Node, Plugin, Status, plugin};

#[derive(Default)]
struct LabelFilter;

#[plugin]
impl Plugin for LabelFilter {
    type State = Option<LabelKey>;

    fn pre_filter(&self, cycle: &Cycle, zone: &mut Self::State) -> Status {
        *zone = Some(cycle.cluster().label_key("topology.kubernetes.io/zone"));
        Status::SUCCESS
    }

    fn filter(&self, _: &Cycle, zone: &Self::State, node: Node) -> Status {
        if zone.as_ref().and_then(|zone| node.label_of(zone)) == Some("west-1a") {
            Status::unresolvable("node(s) were in west-1a")
        } else {
            Status::SUCCESS
        }
    }
}
