//! Features of Kubernetes after 1.34: those that a pod needs its node to declare, and those that Berth lacks.
//!
//! Guest ABI 1 has no field for declared features, so they are filed among a pod's annotations and a node's
//! conditions. The NodeDeclaredFeatures plugin reads them there.

use super::pod_spec::{Container, PodSpec};
use super::volumes::Volume;
use crate::metadata::StringMap;

/// Lists the features, with commas between. The API server allows no colon in a real annotation's key.
const REQUIRED_ANNOTATION: &str = "berth:required-features";
/// This prefix and a feature's name make the type of a condition that is `True`.
const DECLARED_CONDITION_PREFIX: &str = "berth:declared-feature:";

/// Why Berth cannot judge where the pod may go.
pub fn unsupported(spec: &PodSpec) -> Option<String> {
    let field = if spec.scheduling_group.is_some() {
        "spec.schedulingGroup"
    } else if spec.workload_ref.is_some() {
        "spec.workloadRef"
    } else {
        return None;
    };
    Some(format!("Berth does not support {field}"))
}

/// The type of the condition that a node has if it declares the feature.
pub fn declared_condition(feature: &str) -> String {
    format!("{DECLARED_CONDITION_PREFIX}{feature}")
}

pub fn record_declared(features: &[String], conditions: &mut StringMap) {
    for feature in features {
        conditions.insert(declared_condition(feature), "True".into());
    }
}

pub fn record_required(spec: &PodSpec, annotations: &mut StringMap) {
    let features = required(spec);
    if !features.is_empty() {
        annotations.insert(REQUIRED_ANNOTATION.into(), features.join(","));
    }
}

/// The features that kube-scheduler infers from a spec.
fn required(spec: &PodSpec) -> Vec<&'static str> {
    let any_container = |uses: fn(&Container) -> bool| {
        let regular = spec.containers().map(|(_, container)| container);
        regular.chain(spec.ephemeral_containers.iter().flatten()).any(uses)
    };
    let features = [
        ("PodCertificateMLDSA", spec.volumes.iter().any(has_mldsa_certificate)),
        ("RestartAllContainersOnContainerExits", any_container(restarts_all_containers)),
        ("UserNamespacesHostNetworkSupport", spec.host_network && spec.host_users == Some(false)),
        ("VolumeBindMountOptions", any_container(has_bind_mount_options)),
    ];
    features.into_iter().filter(|(_, is_needed)| *is_needed).map(|(name, _)| name).collect()
}

fn has_mldsa_certificate(volume: &Volume) -> bool {
    volume.certificate_key_types().any(|key_type| matches!(key_type, "MLDSA44" | "MLDSA65" | "MLDSA87"))
}

fn restarts_all_containers(container: &Container) -> bool {
    container.restart_policy_rules.iter().flatten().any(|rule| rule.action.as_deref() == Some("RestartAllContainers"))
}

fn has_bind_mount_options(container: &Container) -> bool {
    let mut mounts = container.volume_mounts.iter().flatten();
    mounts.any(|mount| mount.bind_mount_options.as_ref().is_some_and(|options| !options.is_empty()))
}
