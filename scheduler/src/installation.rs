//! What sets this installation apart, beyond its config. None of it changes while the scheduler runs.

use berth_abi::{OwnedSelector, Pod};

/// The label that the chart gives Berth's own pods, with the value `berth`.
pub const NAME_LABEL: &str = "app.kubernetes.io/name";

#[derive(Clone, Default)]
pub struct Installation {
    /// Pods are placed only on the nodes that this selects. Every node counts for affinity and spread.
    pub node_selector: Option<OwnedSelector>,
    /// Where Berth's own replicas run.
    pub own_namespaces: Vec<String>,
    /// Whether the API server is to ask before it stores another scheduler's decision.
    pub has_guard: bool,
}

impl Installation {
    /// The namespace counts too, since any user could copy the label to escape preemption.
    pub(crate) fn is_own_replica(&self, pod: Pod) -> bool {
        self.own_namespaces.iter().any(|namespace| namespace == pod.namespace())
            && pod.label(NAME_LABEL) == Some("berth")
    }
}
