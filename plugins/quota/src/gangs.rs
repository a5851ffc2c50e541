//! Evicting one member of a gang may take all of it, and so more from its team than the member holds.

use berth_sdk::Pod;

use crate::usage::Usage;

const LABEL: &str = "scheduling.x-k8s.io/pod-group";

pub fn name_of<'a>(pod: Pod<'a>) -> Option<&'a str> {
    pod.scheduling_group().or(pod.label(LABEL)).filter(|name| !name.is_empty())
}

fn members<'a>(pod: Pod<'a>, name: &str, usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    let cluster = usage.cycle().cluster();
    if pod.scheduling_group().is_some() {
        Vec::from_iter(cluster.pods_in_scheduling_group(pod.namespace(), name))
    } else {
        let sets = cluster.same_label_pods_with(LABEL, name).filter(|set| set.namespace() == pod.namespace());
        sets.flat_map(|set| set.pods()).collect()
    }
}

/// The pod, with the members of its gang that have no node either.
pub fn pending_with<'a>(pod: Pod<'a>, usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    let Some(name) = name_of(pod) else { return vec![pod] };
    let mut members = members(pod, name, usage);
    members.retain(|member| !member.state().is_placed());
    members
}

/// The members of the pod's gang that have a node and are not leaving it.
pub fn running_members<'a>(pod: Pod<'a>, name: &str, usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    let mut members = members(pod, name, usage);
    members.retain(|member| member.state().is_placed() && !usage.is_leaving(*member));
    members
}
