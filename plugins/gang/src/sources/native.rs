//! Kubernetes' own PodGroup (KEP-4671).

use berth_sdk::{Cluster, GangName, Kind, Value};

use crate::pod_group::{DisruptionMode, PodGroup, created_at, read_count, unsupported};

/// Newest first. The last is that of 1.35, in which a Workload holds its groups.
pub const NATIVE: [Kind; 4] = [
    Kind::new("scheduling.k8s.io/v1beta1", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha3", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups"),
    Kind::new("scheduling.k8s.io/v1alpha1", "Workload", "workloads"),
];

pub fn find<'a>(gang: GangName, cluster: Cluster<'a>) -> Result<PodGroup<'a>, String> {
    let document = |kind, name| Some(cluster.objects(kind).get(gang.namespace(), name)?.document());
    let [pod_groups @ .., workloads] = NATIVE;
    let Some((workload, rest)) = gang.name().split_once('/') else {
        let object = pod_groups.into_iter().find_map(|kind| document(kind, gang.name())).ok_or("not found")?;
        return read(object, object.get("spec"), object.path("spec.schedulingPolicy"));
    };
    let object = document(workloads, workload).ok_or("not found")?;
    let mut groups = object.path("spec.podGroups").items();
    let spec = groups.find(|it| it.get("name").as_str() == rest.split('/').next()).ok_or("not found")?;
    read(object, spec, spec.get("policy"))
}

fn read<'a>(object: Value<'a>, spec: Value<'a>, policy: Value<'a>) -> Result<PodGroup<'a>, String> {
    if !spec.get("parentCompositePodGroupName").is_null() {
        return Err(unsupported("spec.parentCompositePodGroupName"));
    }
    Ok(PodGroup {
        min_members: read_count(policy.path("gang.minCount"), "gang.minCount")?,
        min_field: Some("minCount"),
        created_at: created_at(object),
        topology_key: spec.path("schedulingConstraints.topology.0.key").as_str(),
        disruption_mode: disruption_mode(spec.get("disruptionMode")),
        ..PodGroup::default()
    })
}

/// The mode is a word in `v1alpha2`, and later a mapping with one key.
fn disruption_mode(written: Value) -> Option<DisruptionMode> {
    match written.as_str().or_else(|| written.fields().next().map(|(key, _)| key))? {
        "PodGroup" | "all" => Some(DisruptionMode::All),
        "Pod" | "single" => Some(DisruptionMode::Single),
        _ => None,
    }
}
