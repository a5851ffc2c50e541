//! The fields that Berth reads although the schemas, which are those of Kubernetes 1.34, lack them.

/// Where a workload, a CronJob and a PodTemplate have their pod.
const POD_TEMPLATES: [&str; 3] = ["spec.template.", "spec.jobTemplate.spec.template.", "template."];

/// `path` is such as `spec.containers.0.image`.
pub fn is_read(kind: &str, path: &str) -> bool {
    let mut names = path.rsplit('.').filter(|name| name.parse::<usize>().is_err());
    let field = names.next().unwrap_or_default();
    let parent = names.next().unwrap_or_default();
    if kind == "Pod" || POD_TEMPLATES.iter().any(|template| path.starts_with(template)) {
        return is_read_of_pod(parent, field);
    }
    matches!(
        (kind, parent, field),
        ("Node", "status", "declaredFeatures")
            | ("CSIDriver", "spec", "preventPodSchedulingIfMissing")
            | ("ResourceSlice", "devices", "nodeAllocatableResourceMappings" | "nodeAllocatableResources")
            | ("ResourceSlice", "spec", "skipNodeOperations")
            | ("ResourceSlice", "consumesCounters", "compatibilityGroups")
            | ("ResourceClaim", "results", "skipNodeOperations")
            | ("ResourceClaim" | "ResourceClaimTemplate", "exactly" | "firstAvailable", "derivedAttributes")
            | ("ResourceSlice", _, "valueFrom" | "consumptionPolicy" | "bools" | "ints" | "strings" | "versions")
    )
}

fn is_read_of_pod(parent: &str, field: &str) -> bool {
    matches!(
        (parent, field),
        ("spec", "schedulingGroup" | "workloadRef")
            | ("volumeMounts", "bindMountOptions")
            | ("status", "resources" | "allocatedResources")
            | ("status", "nodeAllocatableResourceClaimStatuses" | "extraNodeAllocatableResources")
    )
}
