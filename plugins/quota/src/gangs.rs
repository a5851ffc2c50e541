//! Evicting one member of a gang may take all of it, and so more from its team than the member holds.

use berth_sdk::{Cluster, Pod};

const LABEL: &str = "scheduling.x-k8s.io/pod-group";

pub fn name_of<'a>(pod: Pod<'a>) -> Option<&'a str> {
    pod.scheduling_group().or(pod.label(LABEL)).filter(|name| !name.is_empty())
}

/// The members of the pod's gang, or else the pod alone.
pub fn members_with<'a>(pod: Pod<'a>, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
    let Some(name) = name_of(pod) else { return vec![pod] };
    if pod.scheduling_group().is_some() {
        return cluster.pods_in_scheduling_group(pod.namespace(), name).collect();
    }
    let sets = cluster.same_label_pods_with(LABEL, name).filter(|set| set.namespace() == pod.namespace());
    sets.flat_map(|set| set.pods()).collect()
}
