//! Removing nodes, adding nodes, and taking pods off their nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::anyhow;
use berth_abi::{Kind, Pod};
use berth_objects::NodeSelector;
use berth_scheduler::Scheduler;
use berth_scheduler::ingest::Change;
use berth_scheduler::moves::belongs_to_its_node;

use super::new_nodes::{NewNodes, is_of_daemon_set};
use crate::controllers::api_server;
use crate::controllers::load::{NewPod, load_all_but_pending};
use crate::controllers::node_of;
use crate::error::Error;
use crate::read::Manifest;

#[derive(Default)]
pub struct Changes {
    pub removed_nodes: Option<NodeSelector>,
    pub new_nodes: Option<NewNodes>,
    pub repacks: bool,
}

#[derive(Default)]
pub struct Changed {
    /// The new nodes, and what came with them.
    pub added: Vec<Manifest>,
    pub displaced: Vec<Displaced>,
    pub removed_nodes: BTreeSet<String>,
}

/// A pod that is placed again.
pub struct Displaced {
    /// Among the manifests.
    pub position: usize,
    pub uid: String,
    pub node: String,
    pub has_controller: bool,
}

impl Changes {
    pub(crate) fn is_empty(&self) -> bool {
        self.removed_nodes.is_none() && self.new_nodes.is_none() && !self.repacks
    }

    /// The scheduler holds all of `manifests` but the `pending` pods. Pods that lose their node are added to `pending`.
    pub(crate) fn apply(
        &self,
        scheduler: &mut Scheduler,
        manifests: &[Manifest],
        pending: &mut Vec<NewPod>,
    ) -> Result<Changed, Error> {
        let mut changed = Changed::default();
        let removed = self.nodes_to_remove(scheduler)?;
        if self.repacks || !removed.is_empty() {
            let mut unbound = Vec::new();
            for (position, uid) in bound_pods(scheduler, manifests) {
                let Some(pod) = api_server::pod(scheduler, &uid) else { continue };
                let node = pod.spec_node_name().unwrap_or_default();
                let is_movable = !belongs_to_its_node(pod) && !pod.is_terminating();
                if is_movable && (self.repacks || removed.contains(node)) {
                    let has_controller = pod.owner().is_some();
                    changed.displaced.push(Displaced { position, uid: uid.clone(), node: node.into(), has_controller });
                    unbound.extend(NewPod::unbound(manifests[position].tree()?, scheduler)?);
                } else if !removed.contains(node) {
                    continue;
                }
                api_server::delete(scheduler, &uid)?;
            }
            pending.retain(|pod| !is_pinned_to(pod, &removed));
            pending.splice(..0, unbound);
        }
        for name in &removed {
            scheduler.apply(Change::Deleted { kind: Arc::new(Kind::NODE.into()), key: name.clone() })?;
        }
        changed.removed_nodes = removed;
        if let Some(new_nodes) = &self.new_nodes {
            changed.added = new_nodes.manifests(manifests).map_err(Error::BadInput)?;
            pending.extend(load_all_but_pending(scheduler, &changed.added)?);
        }
        Ok(changed)
    }

    fn nodes_to_remove(&self, scheduler: &Scheduler) -> Result<BTreeSet<String>, Error> {
        let Some(selector) = &self.removed_nodes else { return Ok(BTreeSet::new()) };
        let selected = scheduler.cluster().nodes().filter(|node| selector.matches(*node));
        let names = BTreeSet::from_iter(selected.map(|node| node.name().to_owned()));
        if names.is_empty() {
            return Err(Error::BadInput(anyhow!("--remove-nodes: no node has labels that match {selector}")));
        }
        Ok(names)
    }
}

/// The position and UID of each running pod, even if its node is not in the files.
fn bound_pods(scheduler: &Scheduler, manifests: &[Manifest]) -> Vec<(usize, String)> {
    let is_running = |pod: &Pod| pod.spec_node_name().is_some() && !pod.phase().is_finished();
    let mut pods = Vec::new();
    for (position, manifest) in manifests.iter().enumerate().filter(|(_, it)| it.is_core("Pod") && it.turn.is_none()) {
        let Some(pod) = scheduler.cluster().pod(&manifest.namespace, &manifest.name).filter(is_running) else {
            continue;
        };
        pods.push((position, pod.uid().to_owned()));
    }
    pods
}

/// Whether the pod is a DaemonSet's pod for one of these nodes.
fn is_pinned_to(pod: &NewPod, nodes: &BTreeSet<String>) -> bool {
    let tree = serde_json::from_str(&pod.json).unwrap_or_default();
    is_of_daemon_set(&tree) && node_of(&tree).is_some_and(|node| nodes.contains(node))
}
