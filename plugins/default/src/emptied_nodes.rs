//! The part of `Rebalancing` that scores.

use berth_sdk::{Cycle, Events, MAX_NODE_SCORE, Node, Plugin, Pod, Reuse, Signature, Status, plugin};

/// The annotation on a node whose pods are being moved away.
pub const EMPTYING: &str = "berth/emptying";

/// Whether the pod is a DaemonSet's or is static, and so exists only for its node.
pub fn belongs_to_its_node(pod: Pod) -> bool {
    pod.owner().is_some_and(|owner| ["DaemonSet", "Node"].contains(&owner.kind()))
        || pod.annotations().get("kubernetes.io/config.mirror").is_some()
}

/// Makes an empty node the last choice, so that an autoscaler can remove it, and a node that is being emptied the last but one.
#[derive(Default)]
pub struct EmptyNodesLast;

#[plugin(library)]
impl Plugin for EmptyNodesLast {
    const EVENTS: Events = Events::empty();

    fn sign(&self, _: &Cycle, _: &mut (), _: &mut Signature) -> Reuse {
        Reuse::PerNode
    }

    fn score(&self, _: &Cycle, _: &(), node: Node) -> Result<i64, Status> {
        if node.pods().all(|pod| pod.is_terminating() || belongs_to_its_node(pod)) {
            return Ok(0);
        }
        Ok(if node.annotations().get(EMPTYING).is_some() { MAX_NODE_SCORE / 2 } else { MAX_NODE_SCORE })
    }
}
