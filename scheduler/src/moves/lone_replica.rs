//! A Deployment's only replica, which a rollout would keep until its successor is Ready.

use berth_abi::{Cluster, Pod};
use berth_objects::BuiltIn;

use super::marks::{FORMER_TEMPLATE_HASH, TEMPLATE_HASH};
use crate::clock::Millis;

/// What a Deployment says of its rollouts.
#[derive(Clone, PartialEq)]
pub(super) struct Deployment {
    pub name: String,
    /// It grows when the Deployment is scaled, or gets another template.
    pub generation: i64,
    pub min_ready: Millis,
    /// It wants one replica, and a rollout would run two.
    surges: bool,
}

impl Deployment {
    /// `None` if it has gone, or is being deleted.
    pub fn named(namespace: &str, name: &str, cluster: Cluster) -> Option<Self> {
        let document = cluster.objects(BuiltIn::Deployment.kind()).get(namespace, name)?.document();
        let spec = document.get("spec");
        let max_surge = spec.path("strategy.rollingUpdate.maxSurge");
        let has_no_surge = max_surge.as_i64() == Some(0) || max_surge.as_str() == Some("0%");
        let runs_both = spec.path("strategy.type").as_str() != Some("Recreate") && !has_no_surge;
        document.path("metadata.deletionTimestamp").is_null().then(|| Self {
            name: name.into(),
            generation: document.path("metadata.generation").as_i64().unwrap_or(0),
            min_ready: spec.get("minReadySeconds").as_i64().unwrap_or(0).saturating_mul(1000),
            surges: spec.get("replicas").as_i64().unwrap_or(1) == 1 && runs_both,
        })
    }

    /// The one that has made the pod's ReplicaSet, which has this name.
    pub fn of(pod: Pod, replica_set: &str, cluster: Cluster) -> Option<Self> {
        let hash = pod.label(TEMPLATE_HASH).or(pod.annotations().get(FORMER_TEMPLATE_HASH))?;
        Self::named(pod.namespace(), replica_set.strip_suffix(hash)?.strip_suffix('-')?, cluster)
    }
}

/// Whether two pods on different nodes cannot both have the claim's volume.
pub(super) fn is_exclusive(namespace: &str, claim: &str, cluster: Cluster) -> bool {
    let Some(claim) = cluster.objects(BuiltIn::PersistentVolumeClaim.kind()).get(namespace, claim) else { return true };
    let mut modes = claim.document().path("spec.accessModes").items();
    !modes.any(|mode| mode.as_str().is_some_and(|mode| mode.ends_with("Many")))
}

/// The pod's Deployment, if the pod is its only replica and a replacement can start while the pod runs.
pub(super) fn surging_deployment(pod: Pod, cluster: Cluster) -> Option<Deployment> {
    let replica_set = pod.owner().filter(|owner| owner.kind() == "ReplicaSet")?;
    let deployment = Deployment::of(pod, replica_set.name(), cluster).filter(|deployment| deployment.surges)?;
    let shares_a_volume = pod.claims().iter().any(|claim| is_exclusive(pod.namespace(), claim.name(), cluster));
    let shares_devices = pod.resource_claims().iter().any(|claim| !claim.is_generated());
    (!shares_a_volume && !shares_devices).then_some(deployment)
}
