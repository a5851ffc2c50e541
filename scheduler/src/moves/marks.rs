//! The labels and annotations that bear on moves: Berth's own, and those that users write for other tools.

use berth_abi::{Node, Pod};
pub use berth_default_plugins::belongs_to_its_node;

/// On a replacement: the node that its predecessor was moved from.
pub(super) const MOVED_FROM: &str = "berth/moved-from";
/// On a pod that is being moved: its destination.
pub(super) const MOVING_TO: &str = "berth/moving-to";
/// On a lone replica that has been taken out of its ReplicaSet: the name of that ReplicaSet.
pub(super) const LEFT_REPLICA_SET: &str = "berth/left-replica-set";
/// On the same pod: the value that its label [`TEMPLATE_HASH`] had.
pub(super) const FORMER_TEMPLATE_HASH: &str = "berth/pod-template-hash";
pub(super) const TEMPLATE_HASH: &str = "pod-template-hash";

pub(super) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub(super) const DISPOSABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const DO_NOT_DISRUPT: [&str; 2] = ["karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"];
const PREFER_NO_EVICTION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";

/// The annotation that says that the pod must not be evicted.
pub(super) fn protection_of(pod: Pod) -> Option<&'static str> {
    let annotations = pod.annotations();
    if matches!(annotations.get(SAFE_TO_EVICT), Some("false" | "on-completion")) {
        return Some(SAFE_TO_EVICT);
    }
    // Karpenter also takes a duration, which counts here as for ever.
    let forbids = |key: &&str| annotations.get(key).is_some_and(|value| value != "false");
    DO_NOT_DISRUPT.into_iter().find(forbids).or(annotations.get(PREFER_NO_EVICTION).map(|_| PREFER_NO_EVICTION))
}

/// The annotation that says that the node must keep its pods.
pub(super) fn protection_of_node(node: Node) -> Option<&'static str> {
    [SCALE_DOWN_DISABLED, DO_NOT_DISRUPT[0]].into_iter().find(|key| node.annotations().get(key) == Some("true"))
}

/// A gang is known by its marks, so that it stays whole with no plugin loaded.
pub(super) fn gang_of(pod: Pod) -> Option<String> {
    Some(pod.gang()?.key())
}
