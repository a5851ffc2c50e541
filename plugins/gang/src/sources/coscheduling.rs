//! The PodGroup of scheduler-plugins' Coscheduling, and Koordinator's, which is the same in an older API group.

use berth_sdk::{Kind, Pod, Value};

use crate::pod_group::{PodGroup, check_count, created_at, read_count, unsupported};

pub const COSCHEDULING: Kind = Kind::new("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups");
pub const KOORDINATOR: Kind = Kind::new("scheduling.sigs.k8s.io/v1alpha1", "PodGroup", "podgroups");

/// Koordinator's annotations that decide placement. Either the PodGroup or its pods may have them.
const UNSUPPORTED: [&str; 2] =
    ["gang.scheduling.koordinator.sh/groups", "gang.scheduling.koordinator.sh/network-topology-spec"];
const MIN_ANNOTATION: &str = "gang.scheduling.koordinator.sh/min-available";
const MIN_LABEL: &str = "pod-group.scheduling.sigs.k8s.io/min-available";

fn check_annotations<'a>(value_of: impl Fn(&str) -> Option<&'a str>) -> Result<(), String> {
    let is_set = |key: &&str| value_of(key).is_some_and(|value| !["", "[]"].contains(&value.trim()));
    UNSUPPORTED.into_iter().find(is_set).map_or(Ok(()), |key| Err(unsupported(&format!("the annotation {key}"))))
}

pub fn read<'a>(object: Value<'a>, member: Pod<'a>) -> Result<PodGroup<'a>, String> {
    check_annotations(|key| object.path("metadata.annotations").get(key).as_str().or(member.annotations().get(key)))?;
    let spec = object.get("spec");
    let timeout = spec.get("scheduleTimeoutSeconds").as_i64().filter(|seconds| *seconds > 0);
    Ok(PodGroup {
        min_members: read_count(spec.get("minMember"), "spec.minMember")?,
        min_field: Some("minMember"),
        created_at: created_at(object),
        timeout_seconds: timeout.map(i64::unsigned_abs),
        min_resources: Some(spec.get("minResources")),
        ..PodGroup::default()
    })
}

/// Koordinator also takes a gang's name and size from its pods alone.
pub fn read_inline(member: Pod<'_>) -> Result<PodGroup<'_>, String> {
    check_annotations(|key| member.annotations().get(key))?;
    let written = member.annotations().get(MIN_ANNOTATION).or(member.label(MIN_LABEL));
    let min_members = check_count(written.and_then(|text| text.parse().ok()), MIN_ANNOTATION)?;
    Ok(PodGroup { min_members, min_field: Some("min-available"), ..PodGroup::default() })
}
