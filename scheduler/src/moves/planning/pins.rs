//! Why a pod or a node must be left as it is. Each reason for a pod is the rest of a sentence that starts with the pod.

use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Cluster, Kind, Node, Pod};
use berth_objects::BuiltIn;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::manifests::Manifests;
use crate::clock::Millis;
use crate::framework::Environment;
use crate::moves::lone_replica::is_exclusive;
use crate::moves::marks::{self, DISPOSABLE_VOLUMES, SAFE_TO_EVICT};
use crate::plan::{Limits, Workload};

/// Of Cluster Autoscaler and Karpenter. A pod that tolerates every taint must not go there either.
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodManifest {
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    restart_policy: Option<String>,
    volumes: Option<Vec<Volume>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    empty_dir: Option<EmptyDir>,
    host_path: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EmptyDir {
    medium: Option<String>,
}

#[derive(Deserialize)]
struct NodeManifest {
    metadata: NodeMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeMetadata {
    creation_timestamp: Option<jiff::Timestamp>,
}

impl Volume {
    /// Whether the volume's data stays behind, or ends with the pod. As for Cluster Autoscaler, memory does not count.
    fn is_local(&self) -> bool {
        let is_on_disk = self.empty_dir.as_ref().is_some_and(|it| it.medium.as_deref() != Some("Memory"));
        is_on_disk || self.host_path.is_some() || self.ephemeral.is_some()
    }
}

fn has_local_data(pod: Pod, spec: &PodSpec, cluster: Cluster) -> bool {
    let disposable = pod.annotations().get(DISPOSABLE_VOLUMES).unwrap_or_default();
    let is_disposable = |volume: &Volume| {
        pod.annotations().get(SAFE_TO_EVICT) == Some("true")
            || disposable.split(',').any(|name| name.trim() == volume.name)
    };
    let is_on_its_node = |claim: &str| {
        let claim = cluster.objects(BuiltIn::PersistentVolumeClaim.kind()).get(pod.namespace(), claim)?;
        let volume = claim.document().path("spec.volumeName").as_str()?;
        let spec = cluster.objects(BuiltIn::PersistentVolume.kind()).get("", volume)?.document().get("spec");
        Some(!spec.get("local").is_null() || !spec.get("hostPath").is_null())
    };
    spec.volumes.iter().flatten().any(|volume| volume.is_local() && !is_disposable(volume))
        || pod.claims().iter().any(|claim| is_on_its_node(claim.name()) == Some(true))
}

/// Whether the pod is a StatefulSet's, and the set has been given another template since.
fn is_outdated(pod: Pod, cluster: Cluster) -> bool {
    let owner = pod.owner().filter(|owner| owner.kind() == "StatefulSet");
    let set = owner.and_then(|owner| cluster.objects(BuiltIn::StatefulSet.kind()).get(pod.namespace(), owner.name()));
    let latest = set.and_then(|set| set.document().path("status.updateRevision").as_str());
    latest.zip(pod.label("controller-revision-hash")).is_some_and(|(latest, own)| latest != own)
}

/// What the controller's template says against a replacement on another node.
fn template_trouble(pod: Pod, cluster: Cluster) -> Option<&'static str> {
    let owner = pod.owner()?;
    let kind = BuiltIn::named(owner.api_version(), owner.kind())?.kind();
    let spec = cluster.objects(kind).get(pod.namespace(), owner.name())?.document().path("spec.template.spec");
    let mut selector = spec.get("nodeSelector").fields();
    if spec.get("nodeName").as_str().is_some_and(|name| !name.is_empty()) {
        Some("has a controller whose template names a node")
    } else if selector.any(|(key, value)| pod.node_selector().get(key) != value.as_str()) {
        Some("would come back with its controller's new nodeSelector")
    } else {
        None
    }
}

/// The replacement could not attach the volume for as long as another of its users runs.
fn shares_exclusive_volume(pod: Pod, cluster: Cluster) -> bool {
    let mut claims = pod.claims().iter().map(|claim| claim.name());
    claims.any(|claim| {
        cluster.pods_using_claim(pod.namespace(), claim).len() > 1 && is_exclusive(pod.namespace(), claim, cluster)
    })
}

/// What the request's limits say against moving the pod.
fn limit_on(pod: Pod, limits: &Limits, now: Millis) -> Option<&'static str> {
    let is_resting = || Workload::of(pod).is_some_and(|workload| limits.resting.contains(&workload));
    if !limits.includes_scheduler_of(pod) {
        Some("belongs to another scheduler")
    } else if !limits.namespaces.is_empty() && !limits.namespaces.iter().any(|name| name == pod.namespace()) {
        Some("is in a namespace that does not take part")
    } else if limits.least_age > 0 && pod.placed_at().is_some_and(|time| now - time < limits.least_age) {
        Some("has only just started")
    } else if limits.moved.contains(pod.uid()) {
        Some("has been moved already")
    } else if !limits.resting.is_empty() && is_resting() {
        Some("is of a workload that is not healthy, or that could not be evicted")
    } else {
        None
    }
}

/// Leaves out budgets, gangs and plugins.
pub(super) fn pin_of(pod: Pod, limits: &Limits, manifests: &Manifests, env: &Environment) -> Option<String> {
    if let Some(reason) = limit_on(pod, limits, env.now()) {
        return Some(reason.into());
    }
    let Some(owner) = pod.owner() else { return Some("has no controller".into()) };
    if let Some(annotation) = marks::protection_of(pod) {
        return Some(format!("has the annotation {annotation}"));
    }
    if pod.priority() >= SYSTEM_CRITICAL_PRIORITY || env.installation.is_own_replica(pod) {
        return Some("is critical to the cluster".into());
    }
    if let Some(annotation) = pod.node().and_then(marks::protection_of_node) {
        return Some(format!("is on a node with the annotation {annotation}"));
    }
    if is_outdated(pod, env.cluster()) {
        return Some("would come back with its StatefulSet's new template".into());
    }
    if let Some(reason) = template_trouble(pod, env.cluster()) {
        return Some(reason.into());
    }
    if shares_exclusive_volume(pod, env.cluster()) {
        return Some("shares a volume that only one node can attach".into());
    }
    let manifest = manifests.of_pod(pod).and_then(|json| serde_json::from_str(json).ok());
    let Some(PodManifest { spec }) = manifest else { return Some("cannot be read".into()) };
    let will_end = owner.kind() == "Job" || spec.restart_policy.as_deref().is_some_and(|policy| policy != "Always");
    if will_end && !limits.moves_jobs {
        return Some("is a job, and would lose its work".into());
    }
    has_local_data(pod, &spec, env.cluster()).then(|| "has local data".into())
}

/// Why the node neither loses nor gets pods.
pub(super) fn exclusion_of(node: Node, limits: &Limits, manifests: &Manifests, env: &Environment) -> Option<String> {
    let is_selected =
        env.cache.is_selected(node) && limits.nodes.as_ref().is_none_or(|selector| selector.matches(node));
    let age = || {
        let manifest: NodeManifest = serde_json::from_str(manifests.json(Kind::NODE, "", node.name())?).ok()?;
        Some(env.now() - manifest.metadata.creation_timestamp?.as_millisecond())
    };
    if !is_selected {
        Some("the node is not selected".into())
    } else if limits.least_age > 0 && age().is_some_and(|age| age < limits.least_age) {
        Some("the node is new".into())
    } else if node.condition("Ready").is_some_and(|status| status != "True") {
        Some("the node is not Ready".into())
    } else if node.taints().iter().any(|taint| REMOVAL_TAINTS.contains(&taint.key())) {
        Some("an autoscaler is removing the node".into())
    } else {
        None
    }
}
