//! The API server's defaults that bear on scheduling. They need no other object.

use anyhow::Result;
use berth_objects::BuiltIn;
use serde_json::Value;

use super::json::{check_quantities, default, default_all, items, items_mut, set};

pub const CONTAINERS: [&str; 2] = ["/spec/initContainers", "/spec/containers"];

/// Applying the defaults twice changes nothing.
pub fn apply(kind: BuiltIn, tree: &mut Value) {
    let quantities: &[&str] = match kind {
        BuiltIn::Pod => &["/spec/resources", "/spec/overhead"],
        BuiltIn::Node => &["/status/capacity", "/status/allocatable"],
        BuiltIn::PersistentVolume => &["/spec/capacity"],
        BuiltIn::PersistentVolumeClaim => &["/spec/resources"],
        BuiltIn::CSIStorageCapacity => &["/capacity", "/maximumVolumeSize"],
        BuiltIn::RuntimeClass => &["/overhead"],
        BuiltIn::LimitRange => &["/spec/limits"],
        BuiltIn::ResourceQuota => &["/spec/hard"],
        _ => &[],
    };
    for pointer in quantities {
        if let Some(quantities) = tree.pointer_mut(pointer) {
            quote_numbers(quantities);
        }
    }
    match kind {
        BuiltIn::Pod => pod(tree),
        BuiltIn::Node if tree["status"].get("allocatable").is_none() => {
            let capacity = tree["status"]["capacity"].clone();
            default_all(tree, &["status", "allocatable"], &capacity);
        }
        BuiltIn::Namespace => {
            if let Some(name) = tree["metadata"].get("name").cloned() {
                set(tree, &["metadata", "labels"], "kubernetes.io/metadata.name", name);
            }
            default(tree, &["status"], "phase", "Active");
        }
        BuiltIn::PersistentVolume => {
            default(tree, &["spec"], "volumeMode", "Filesystem");
            default(tree, &["spec"], "persistentVolumeReclaimPolicy", "Retain");
        }
        BuiltIn::PersistentVolumeClaim => default(tree, &["spec"], "volumeMode", "Filesystem"),
        BuiltIn::StorageClass => {
            default(tree, &[], "volumeBindingMode", "Immediate");
            default(tree, &[], "reclaimPolicy", "Delete");
        }
        BuiltIn::CSIDriver => {
            default(tree, &["spec"], "attachRequired", true);
            default(tree, &["spec"], "storageCapacity", false);
        }
        BuiltIn::ReplicationController if tree["spec"].get("selector").is_none() => {
            let labels = tree["spec"]["template"]["metadata"]["labels"].clone();
            default_all(tree, &["spec", "selector"], &labels);
        }
        BuiltIn::LimitRange => {
            for limit in items_mut(tree, "/spec/limits").filter(|limit| limit["type"] == "Container") {
                for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
                    let amounts = limit[from].clone();
                    default_all(limit, &[to], &amounts);
                }
            }
        }
        _ => {}
    }
}

/// The API server returns quantities as strings, however they were written.
fn quote_numbers(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.to_string().into(),
        Value::Array(items) => {
            for item in items {
                quote_numbers(item);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                quote_numbers(field);
            }
        }
        _ => {}
    }
}

fn pod(pod: &mut Value) {
    if pod["spec"].get("schedulerName").is_none_or(|name| name == "") {
        set(pod, &["spec"], "schedulerName", "default-scheduler");
    }
    default(pod, &["spec"], "restartPolicy", "Always");
    default(pod, &["status"], "phase", "Pending");
    let host_network = pod["spec"]["hostNetwork"] == true;
    for containers in CONTAINERS {
        for container in items_mut(pod, containers) {
            if let Some(resources) = container.get_mut("resources") {
                quote_numbers(resources);
            }
            let limits = container["resources"]["limits"].clone();
            default_all(container, &["resources", "requests"], &limits);
            for port in items_mut(container, "/ports") {
                default(port, &[], "protocol", "TCP");
                if host_network
                    && port.get("hostPort").is_none_or(|it| it == 0)
                    && let Some(number) = port.get("containerPort").cloned()
                {
                    set(port, &[], "hostPort", number);
                }
            }
        }
    }
}

/// Checks quantities that would otherwise be misread, or be blamed on the pods that inherit them.
/// The quantities of Nodes and Pods are checked when those objects become records.
pub fn check(kind: BuiltIn, tree: &Value) -> Result<()> {
    let spec = &tree["spec"];
    match kind {
        BuiltIn::PersistentVolume => check_quantities(&spec["capacity"], "spec.capacity")?,
        BuiltIn::PersistentVolumeClaim => check_quantities(&spec["resources"], "spec.resources")?,
        BuiltIn::CSIStorageCapacity => {
            check_quantities(&tree["capacity"], "capacity")?;
            check_quantities(&tree["maximumVolumeSize"], "maximumVolumeSize")?;
        }
        BuiltIn::RuntimeClass => check_quantities(&tree["overhead"], "overhead")?,
        BuiltIn::ResourceQuota => check_quantities(&spec["hard"], "spec.hard")?,
        BuiltIn::LimitRange => {
            for (index, limit) in items(&spec["limits"]).iter().enumerate() {
                for key in ["min", "max", "default", "defaultRequest", "maxLimitRequestRatio"] {
                    check_quantities(&limit[key], &format!("spec.limits[{index}].{key}"))?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}
