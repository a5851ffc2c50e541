//! Listing a live cluster, for a simulation.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use berth_abi::OwnedKind;

use crate::cluster::Lister;
use crate::plugins::Loaded;

/// What shapes new pods, or has pods: the API version, the resource and the kind.
const OTHER_KINDS: [[&str; 3]; 8] = [
    ["v1", "limitranges", "LimitRange"],
    ["scheduling.k8s.io/v1", "priorityclasses", "PriorityClass"],
    ["node.k8s.io/v1", "runtimeclasses", "RuntimeClass"],
    ["resource.k8s.io/v1", "resourceclaimtemplates", "ResourceClaimTemplate"],
    ["apps/v1", "deployments", "Deployment"],
    ["apps/v1", "daemonsets", "DaemonSet"],
    ["apps/v1", "statefulsets", "StatefulSet"],
    ["batch/v1", "jobs", "Job"],
];

/// Every object that these configs read, and those that bear on new pods, as one JSON list after another.
pub fn list(kubeconfig: &Path, configs: &[&Loaded]) -> anyhow::Result<Vec<u8>> {
    let lister = Lister::connect(kubeconfig, &configs.first().context("there is no config")?.config.client)?;
    let mut needed = BTreeSet::new();
    for loaded in configs {
        needed.extend(loaded.configuration.watched_kinds().iter().map(|(kind, _)| kind.clone()));
    }
    let mut lists = Vec::new();
    for kind in &needed {
        lister.list(kind, &mut lists).with_context(|| format!("listing {}", kind.resource))?;
    }
    for [api_version, resource, kind] in OTHER_KINDS {
        let kind = OwnedKind { api_version: api_version.into(), resource: resource.into(), kind: kind.into() };
        if needed.contains(&kind) {
            continue;
        }
        match lister.list(&kind, &mut lists) {
            Err(error) if error.is_forbidden() => tracing::warn!("{resource} are left out: {error}"),
            outcome => outcome.with_context(|| format!("listing {resource}"))?,
        }
    }
    Ok(lists)
}
