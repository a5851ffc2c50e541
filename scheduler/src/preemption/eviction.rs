//! Who loses held room when a pod preempts.

use berth_abi::PodId;

use crate::framework::Environment;

/// Our pods of lower priority that are nominated to the node. They may no longer fit, and should look elsewhere.
pub(crate) fn outranked_nominees(preemptor: PodId, node: &str, env: &Environment) -> Vec<PodId> {
    let priority_of = |pod: PodId| env.cluster().pod_at(pod).priority();
    let is_outranked = |pod: &PodId| {
        priority_of(*pod) < priority_of(preemptor) && !env.holds.is_firm(*pod) && env.profile_of(*pod).is_some()
    };
    env.holds.nominees_on(node).filter(is_outranked).collect()
}
