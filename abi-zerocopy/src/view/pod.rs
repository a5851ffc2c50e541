//! What can be read of a pod.

use super::resources::Resources;
use super::types::{Node, Pod};
use crate::detail::{
    AffinityTerm, Amount, Claim, Container, Disk, HostPort, Owner, Phase, PodDetail, Qos, ResourceClaim,
    SpreadConstraint, Taint, Toleration,
};
use crate::document::Value;
use crate::gang::GangName;
use crate::id::PodState;
use crate::selector::{Labels, NodeSelectorTerm};

/// Defines accessors that borrow a field of the pod's record.
macro_rules! borrowed {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        $($(#[$doc])* #[inline] pub fn $field(&self) -> &'a $type { &self.detail().$field })*
    };
}

impl<'a> Pod<'a> {
    #[inline]
    fn detail(&self) -> &'a PodDetail {
        self.region().get(self.row().detail)
    }

    borrowed! {
        /// The name.
        name: str,
        /// The namespace.
        namespace: str,
        /// The UID.
        uid: str,
        /// `spec.schedulerName`.
        scheduler_name: str,
        /// The labels.
        labels: Labels,
        /// The annotations, less kubectl's copy of the last applied configuration.
        annotations: Labels,
        /// Init containers, then app containers.
        containers: [Container],
        /// `spec.overhead`.
        overhead: [Amount],
        /// The host ports of its app containers and sidecars.
        host_ports: [HostPort],
        /// The tolerations.
        tolerations: [Toleration],
        /// `spec.nodeSelector`.
        node_selector: Labels,
        /// The preferred terms of its node affinity.
        preferred_node_affinity: [NodeSelectorTerm],
        /// Every term of its inter-pod affinity and anti-affinity.
        affinity_terms: [AffinityTerm],
        /// The topology spread constraints.
        spread_constraints: [SpreadConstraint],
        /// The PersistentVolumeClaims that it mounts.
        claims: [Claim],
        /// The disks that it names directly.
        disks: [Disk],
    }

    /// One label's value.
    #[inline]
    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.labels().get(key)
    }

    /// The required terms of its node affinity, of which a node must match one.
    pub fn required_node_affinity(&self) -> Option<&'a [NodeSelectorTerm]> {
        self.detail().required_node_affinity.as_deref()
    }

    /// The images that it mounts as volumes.
    pub fn volume_images(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        self.detail().volume_images.iter().map(|image| image.as_str())
    }

    /// The names of its scheduling gates.
    pub fn scheduling_gates(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        self.detail().scheduling_gates.iter().map(|gate| gate.as_str())
    }

    /// Its controller.
    pub fn owner(&self) -> Option<&'a Owner> {
        self.detail().owner.as_ref()
    }

    /// Whether any of its tolerations matches `taint`.
    #[inline]
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations().iter().any(|toleration| toleration.tolerates(taint.key(), taint.value(), taint.effect()))
    }

    /// What it takes from a node, as kube-scheduler adds it up: init containers, sidecars,
    /// pod-level resources, resizes in progress and overhead included.
    #[inline]
    pub fn requests(&self) -> Resources<'a> {
        let detail = self.detail();
        let [cpu_millis, memory, ephemeral_storage] = detail.requests.map(i64::from);
        Resources { cpu_millis, memory, ephemeral_storage, pods: 1, scalars: &detail.scalar_requests }
    }

    /// As [`requests`](Self::requests), with 100m and 200Mi for containers that name no CPU or
    /// memory. kube-scheduler scores with these.
    #[inline]
    pub fn non_zero_requests(&self) -> Resources<'a> {
        let [cpu_millis, memory] = self.detail().scoring_requests.map(i64::from);
        Resources { cpu_millis, memory, ..self.requests() }
    }

    /// `spec.priority`.
    #[inline]
    pub fn priority(&self) -> i32 {
        self.detail().priority.into()
    }

    /// Whether its `preemptionPolicy` lets it evict others.
    pub fn may_preempt(&self) -> bool {
        self.detail().may_preempt
    }

    /// Whether it has `spec.resourceClaims`.
    pub fn has_resource_claims(&self) -> bool {
        self.detail().resource_claims
    }

    /// The entries of `spec.resourceClaims` that need a claim.
    pub fn resource_claims(&self) -> &'a [ResourceClaim] {
        &self.detail().claim_references
    }

    /// `spec.schedulingGroup.podGroupName`, or Kubernetes 1.35's `spec.workloadRef` as `name/podGroup/replicaKey`.
    pub fn scheduling_group(&self) -> Option<&'a str> {
        Some(self.detail().scheduling_group.as_str()).filter(|name| !name.is_empty())
    }

    /// The gang that it names, in any of the ways that schedulers and operators have for that.
    pub fn gang(&self) -> Option<GangName<'a>> {
        GangName::of(self.detail())
    }

    /// `spec.activeDeadlineSeconds`: the longest that it may run.
    pub fn active_deadline_seconds(&self) -> Option<i64> {
        Some(self.detail().active_deadline_seconds.to_native().into()).filter(|seconds| *seconds > 0)
    }

    /// Whether the two pods ask the same of a node, leaving aside resource claims.
    #[doc(hidden)]
    pub fn asks_the_same_as(&self, other: Pod) -> bool {
        let [one, other] = [self.detail(), other.detail()];
        one.requests == other.requests
            && one.scalar_requests == other.scalar_requests
            && one.tolerations == other.tolerations
            && one.node_selector == other.node_selector
            && one.required_node_affinity == other.required_node_affinity
            && one.affinity_terms == other.affinity_terms
            && one.spread_constraints == other.spread_constraints
            && one.host_ports == other.host_ports
            && one.claims == other.claims
            && one.active_deadline_seconds == other.active_deadline_seconds
            && one.priority == other.priority
    }

    /// The quality-of-service class.
    pub fn qos(&self) -> Qos {
        self.detail().qos
    }

    /// `status.phase`.
    pub fn phase(&self) -> Phase {
        self.detail().phase
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.detail().terminating
    }

    /// Where it stands with the scheduler.
    #[inline]
    pub fn state(&self) -> PodState {
        PodState::decode(self.row().state)
    }

    /// `spec.nodeName`, which an assumed pod does not have yet.
    pub fn spec_node_name(&self) -> Option<&'a str> {
        Some(self.detail().node_name.as_str()).filter(|name| !name.is_empty())
    }

    /// The node that it is placed on, or finished on.
    pub fn node(&self) -> Option<Node<'a>> {
        (!self.row().node.is_null()).then(|| self.region().node(self.row().node))
    }

    /// When it was created; 0 if a manifest does not say.
    pub fn created_at(&self) -> i64 {
        self.detail().created_at.into()
    }

    /// When it was assumed here, or else bound.
    pub fn placed_at(&self) -> Option<i64> {
        self.node().map(|_| self.row().placed_at)
    }

    /// `status.startTime`.
    pub fn started_at(&self) -> Option<i64> {
        Some(self.detail().started_at.into()).filter(|time| *time != 0)
    }

    /// The whole object, less `metadata.managedFields`. It is there for the pod that the hook is
    /// asked about. For any other pod it is null, unless the plugin declares [`Kind::POD`](crate::Kind::POD).
    pub fn document(&self) -> Value<'a> {
        let own = self.row().cycle_document;
        self.region().get(if own.is_null() { self.row().document } else { own }).value()
    }

    #[doc(hidden)]
    pub fn protobuf(&self) -> &'a [u8] {
        self.region().get(self.row().protobuf)
    }
}
