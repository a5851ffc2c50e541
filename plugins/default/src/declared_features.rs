//! NodeDeclaredFeatures.

use std::cell::OnceCell;

use berth_sdk::{Cycle, Events, Node, Plugin, Pod, Reuse, Signature, Status, plugin};

/// The annotation in which the host lists the features that a pod's spec needs.
const REQUIRED_ANNOTATION: &str = "berth:required-features";
/// The host gives a node a condition of this prefix for each of its `status.declaredFeatures`.
const DECLARED_CONDITION_PREFIX: &str = "berth:declared-feature:";

/// Rejects the nodes that do not declare a feature that the pod uses. Kubernetes has it from 1.35.
#[derive(Default)]
pub struct NodeDeclaredFeatures;

fn required_conditions(pod: Pod) -> Vec<String> {
    let Some(features) = pod.annotations().get(REQUIRED_ANNOTATION) else { return Vec::new() };
    features.split(',').map(|feature| format!("{DECLARED_CONDITION_PREFIX}{feature}")).collect()
}

#[plugin(library)]
impl Plugin for NodeDeclaredFeatures {
    /// The conditions that a node must have. Filled on first use, since a profile may leave PreFilter out.
    type State = OnceCell<Vec<String>>;
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_STATUS);

    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        if state.get_or_init(|| required_conditions(cycle.pod())).is_empty() { Status::SKIP } else { Status::SUCCESS }
    }

    fn sign(&self, cycle: &Cycle, state: &mut Self::State, signature: &mut Signature) -> Reuse {
        signature.add(state.get_or_init(|| required_conditions(cycle.pod())));
        Reuse::PerNode
    }

    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        let required = state.get_or_init(|| required_conditions(cycle.pod()));
        if required.iter().any(|condition| node.condition(condition).is_none()) {
            return Status::unresolvable("node(s) didn't match Pod's required features");
        }
        Status::SUCCESS
    }
}
