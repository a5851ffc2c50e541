//! Listing a live cluster, for a simulation.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Context;
use berth_abi::OwnedKind;

use crate::cluster::{ClusterArgs, Lister};
use crate::plugins::Loaded;

pub struct LiveCluster {
    /// One JSON list after another.
    pub lists: Vec<u8>,
    /// The resources that may not be listed.
    pub unlisted: Vec<String>,
    pub kubernetes_minor: Option<u32>,
}

/// Every object that these configs read, and those that bear on new pods.
pub fn list(kubeconfig: &Path, configs: &[&Loaded]) -> anyhow::Result<LiveCluster> {
    let client = &configs.first().context("there is no config")?.config.client;
    let lister = Lister::connect(ClusterArgs::of_kubeconfig(kubeconfig).access(client)?, client)?;
    let mut needed = BTreeSet::new();
    for loaded in configs {
        needed.extend(loaded.configuration.watched_kinds().iter().map(|(kind, _)| kind.clone()));
    }
    let mut lists = Vec::new();
    for kind in &needed {
        lister.list(kind, &mut lists).with_context(|| format!("listing {}", kind.resource))?;
    }
    let mut unlisted = Vec::new();
    for kind in berth_simulator::input::kinds_to_list().map(OwnedKind::from) {
        let resource = &kind.resource;
        if needed.contains(&kind) {
            continue;
        }
        match lister.list(&kind, &mut lists) {
            Err(error) if error.is_forbidden() => unlisted.push(resource.clone()),
            outcome => outcome.with_context(|| format!("listing {resource}"))?,
        }
    }
    Ok(LiveCluster { lists, unlisted, kubernetes_minor: lister.kubernetes_minor() })
}
