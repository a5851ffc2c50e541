//! Checking a new object against its kind's schema, as `kubectl apply` would. A misspelt or
//! misindented `nodeSelector` would otherwise change the result in silence.
//!
//! It is a crate of its own because optimising its generated code would take minutes.

mod newer;

use anyhow::{Result, bail, ensure};
use k8s_openapi::Resource;
use k8s_openapi::api::{apps, batch, core, node, policy, resource, scheduling, storage};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// How many values of the wrong type are reported for one object.
const MAX_MISFITS: usize = 8;

/// Checks an object of a built-in kind. Unknown fields get a warning, because a later Kubernetes may know them.
pub fn check(kind: &str, tree: &Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    macro_rules! kinds {
        ($check:ident: $($group:ident::$kind:ident)*) => {
            $(if kind == stringify!($kind) {
                return $check::<$group::v1::$kind>(tree.clone(), warn);
            })*
        };
    }
    kinds! {
        leniently: core::Node core::Pod core::Namespace core::Service core::ReplicationController
            apps::Deployment apps::StatefulSet apps::ReplicaSet batch::Job
            resource::DeviceClass resource::ResourceClaim resource::ResourceClaimTemplate resource::ResourceSlice
    }
    kinds! {
        strictly: core::LimitRange core::PersistentVolume core::PersistentVolumeClaim node::RuntimeClass
            policy::PodDisruptionBudget scheduling::PriorityClass storage::StorageClass storage::CSINode
            storage::CSIDriver storage::CSIStorageCapacity storage::VolumeAttachment
    }
    Ok(())
}

type Misfit = serde_path_to_error::Error<serde_json::Error>;

/// Warns of the unknown fields, unless a value has the wrong type.
fn read<T: Resource + DeserializeOwned>(tree: &Value, warn: &mut dyn FnMut(String)) -> Result<(), Misfit> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
    serde_path_to_error::deserialize::<_, T>(serde_ignored::Deserializer::new(tree, &mut note))?;
    unknown.retain(|path| !newer::is_read(T::KIND, path));
    for path in unknown {
        warn(format!("unknown field {path} is ignored"));
    }
    Ok(())
}

/// For the kinds that are all about placement.
fn strictly<T: Resource + DeserializeOwned>(tree: Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    if let Err(misfit) = read::<T>(&tree, warn) {
        bail!("{misfit}");
    }
    let mode = tree["volumeBindingMode"].as_str().unwrap_or_default();
    ensure!(
        ["", "Immediate", "WaitForFirstConsumer"].contains(&mode),
        "volumeBindingMode: {mode:?} is neither Immediate nor WaitForFirstConsumer"
    );
    Ok(())
}

/// For the kinds in which most fields, such as `env`, do not bear on placement. Those that do are
/// refused when the object becomes a record.
fn leniently<T: Resource + DeserializeOwned>(mut tree: Value, warn: &mut dyn FnMut(String)) -> Result<()> {
    for _ in 0..MAX_MISFITS {
        let Err(misfit) = read::<T>(&tree, warn) else { break };
        warn(format!("the API server would refuse it: {misfit}"));
        if remove_field(&mut tree, &Vec::from_iter(misfit.path())).is_none() {
            break;
        }
    }
    Ok(())
}

/// Removes the last field on the path, so that what follows it can be checked.
fn remove_field(tree: &mut Value, path: &[&Segment]) -> Option<Value> {
    let last = path.iter().rposition(|segment| matches!(segment, Segment::Map { .. }))?;
    let parent = path[..last].iter().try_fold(tree, |value, segment| match segment {
        Segment::Map { key } => value.get_mut(key),
        Segment::Seq { index } => value.get_mut(index),
        _ => None,
    })?;
    parent.as_object_mut()?.remove(&path[last].to_string())
}
