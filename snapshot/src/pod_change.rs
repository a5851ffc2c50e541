//! What an update does to a pod.

use berth_abi::raw::detail::PodDetail;
use berth_abi::{Events, GangName, PodState};

/// How two versions of a pod differ.
pub(super) struct PodChange {
    relabelled: bool,
    /// The pod belongs with other same-label pods, or has other affinity terms.
    selectors_affected: bool,
    /// The pod's namespace, name or gang has changed.
    renamed: bool,
    /// What the pod takes from a node has changed.
    resized: bool,
    shrank: bool,
    annotations_or_phase_changed: bool,
    lost_a_gate: bool,
}

impl PodChange {
    pub fn between(before: &PodDetail, after: &PodDetail) -> Self {
        let relabelled = before.labels != after.labels;
        let selectors_affected = relabelled
            || before.terminating != after.terminating
            || before.phase.is_finished() != after.phase.is_finished()
            || before.affinity_terms != after.affinity_terms;
        let resized = before.requests != after.requests
            || before.non_zero_requests != after.non_zero_requests
            || before.scalar_requests != after.scalar_requests
            || before.host_ports != after.host_ports
            || before.claims != after.claims;
        let renamed = before.name != after.name
            || before.namespace != after.namespace
            || GangName::of(before) != GangName::of(after);
        Self {
            renamed,
            relabelled,
            selectors_affected,
            resized,
            shrank: before.requests.iter().zip(&after.requests).any(|(before, after)| after < before),
            annotations_or_phase_changed: before.annotations != after.annotations || before.phase != after.phase,
            lost_a_gate: after.scheduling_gates.len() < before.scheduling_gates.len(),
        }
    }

    /// Whether an index, or the totals of the pod's node, must change.
    pub fn affects_indexes(&self) -> bool {
        self.selectors_affected || self.renamed || self.resized
    }

    /// `keeps_node` is whether the new version names the node that the pod was on.
    pub fn events(&self, was: PodState, is: PodState, keeps_node: bool) -> Events {
        let was_assumed = matches!(was, PodState::Assumed | PodState::Waiting);
        let bound_elsewhere = was_assumed && is == PodState::Bound && !keeps_node;
        let mut events = Events::empty();
        events.set(Events::POD_PENDING, is == PodState::Pending && (self.relabelled || self.lost_a_gate));
        events.set(Events::POD_PLACED, is == PodState::Bound && was != PodState::Bound);
        events
            .set(Events::POD_CHANGED, is.is_placed() && (self.selectors_affected || self.annotations_or_phase_changed));
        events.set(Events::POD_REMOVED, was.is_placed() && (!is.is_placed() || self.shrank || bound_elsewhere));
        events
    }
}
