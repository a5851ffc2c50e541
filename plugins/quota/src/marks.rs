//! What pods say about quotas.

use berth_sdk::{Cluster, GangMark, Kind, Pod};

pub const POD_GROUPS: Kind = Kind::new("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups");
/// On a namespace or a pod.
pub const QUEUE_NAME: &str = "scheduling.volcano.sh/queue-name";
pub const KOORDINATOR_QUOTA: &str = "quota.scheduling.koordinator.sh/name";
pub const PREEMPTABLE: &str = "volcano.sh/preemptable";
const KOORDINATOR_PREEMPTIBLE: &str = "quota.scheduling.koordinator.sh/preemptible";

fn mark<'a>(pod: Pod<'a>, key: &str) -> Option<&'a str> {
    pod.annotations().get(key).or_else(|| pod.label(key)).filter(|value| !value.is_empty())
}

/// Whether the pod may not be evicted for a quota. Volcano takes each of Go's ways to write false.
pub fn is_protected(pod: Pod) -> bool {
    let value = mark(pod, PREEMPTABLE).or_else(|| pod.label(KOORDINATOR_PREEMPTIBLE));
    matches!(value, Some("false" | "False" | "FALSE" | "f" | "F" | "0"))
}

/// The name of the Volcano PodGroup that picks the pod's queue, unless the pod picks one itself.
pub fn deciding_group(pod: Pod<'_>) -> Option<&str> {
    let gang = pod.gang().filter(|gang| gang.mark() == GangMark::Volcano)?;
    mark(pod, QUEUE_NAME).is_none().then(|| gang.name())
}

pub fn queue_of_group<'a>(namespace: &str, name: &str, cluster: Cluster<'a>) -> Option<&'a str> {
    let queue = cluster.objects(POD_GROUPS).get(namespace, name)?.document().path("spec.queue").as_str();
    Some(queue.filter(|queue| !queue.is_empty()).unwrap_or("default"))
}

/// The queue that the pod or its PodGroup asks for. Its namespace has the last word.
pub fn wish_of<'a>(pod: Pod<'a>, cluster: Cluster<'a>) -> Option<&'a str> {
    let of_group = || {
        let has_groups = !cluster.objects(POD_GROUPS).is_empty();
        queue_of_group(pod.namespace(), has_groups.then(|| deciding_group(pod))??, cluster)
    };
    mark(pod, QUEUE_NAME).or_else(of_group)
}

/// The members of the pod's gang, or else the pod alone. Evicting one member may take them all.
pub fn members_with<'a>(pod: Pod<'a>, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
    pod.gang().map_or_else(|| vec![pod], |gang| cluster.pods_in_gang(gang).collect())
}
