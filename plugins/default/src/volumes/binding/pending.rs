//! A claim on its way to being bound: the write that starts that, and the checks that see it through.

use berth_sdk::{Cycle, Node, Object};
use serde_json::{Value as Json, json};

use super::assumed::{self, Assumption};
use super::claims::{Reach, bound_volume};
use super::supply::is_reserved_for;
use crate::volumes::objects::{self, CLAIMS, Fields, SELECTED_NODE, VOLUMES, text};

#[derive(Clone)]
pub struct Pending {
    claim: String,
    /// `None` if a volume is to be provisioned.
    volume: Option<String>,
    /// The node for which it is provisioned. That of another pod, if they share the claim.
    selected_node: String,
    /// `None` if the object already says what is needed.
    write: Option<(Assumption, Json)>,
}

pub fn node<'a>(cycle: &Cycle<'a>, name: &str) -> Result<Node<'a>, String> {
    cycle.cluster().node(name).ok_or_else(|| format!("failed to get node {name:?}: node {name:?} not found"))
}

fn find_claim<'a>(cycle: &Cycle<'a>, name: &str) -> Result<Object<'a>, String> {
    let namespace = cycle.pod().namespace();
    let claim = cycle.cluster().objects(CLAIMS).get(namespace, name);
    claim.ok_or_else(|| format!("could not find v1.PersistentVolumeClaim \"{namespace}/{name}\""))
}

fn find_volume<'a>(cycle: &Cycle<'a>, name: &str) -> Result<Object<'a>, String> {
    cycle.cluster().objects(VOLUMES).get("", name).ok_or_else(|| format!("could not find v1.PersistentVolume {name:?}"))
}

fn version(object: Object<'_>) -> &str {
    text(object.metadata("resourceVersion"))
}

fn bind_volume(volume: Object, claim: Object) -> Option<(Assumption, Json)> {
    let (is_reserved, uid) = (is_reserved_for(volume, claim), text(claim.metadata("uid")));
    if is_reserved && text(volume.spec("claimRef").get("uid")) == uid {
        return None;
    }
    let metadata = match is_reserved {
        // The annotation would let the controller undo a binding that the user made.
        true => json!({"resourceVersion": version(volume)}),
        false => {
            json!({"resourceVersion": version(volume), "annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}})
        }
    };
    let reference = json!({
        "apiVersion": CLAIMS.api_version(),
        "kind": CLAIMS.kind(),
        "namespace": claim.namespace(),
        "name": claim.name(),
        "uid": uid,
        "resourceVersion": version(claim),
    });
    let path = format!("/api/v1/persistentvolumes/{}", volume.name());
    let write = json!({"path": path, "patch": {"metadata": metadata, "spec": {"claimRef": reference}}});
    Some((Assumption::new(volume, assumed::claim_id(claim)), write))
}

/// `is_repeat` if other pods may be making the same write.
fn select_node(claim: Object, node: &str, is_repeat: bool) -> Option<(Assumption, Json)> {
    (claim.annotation(SELECTED_NODE) != Some(node)).then(|| {
        let path = format!("/api/v1/namespaces/{}/persistentvolumeclaims/{}", claim.namespace(), claim.name());
        let metadata = json!({"resourceVersion": version(claim), "annotations": {SELECTED_NODE: node}});
        let mut write = json!({"path": path, "patch": {"metadata": metadata}});
        if is_repeat {
            write["isRepeat"] = true.into();
        }
        (Assumption::new(claim, node.into()), write)
    })
}

fn check_reach(cycle: &Cycle, volume: Object, node: Node) -> Result<(), String> {
    if Reach::of(volume).includes(cycle, node)? {
        return Ok(());
    }
    let (volume, node) = (volume.name(), node.name());
    Err(format!("pv {volume:?} node affinity doesn't match node {node:?}: no matching NodeSelectorTerms"))
}

impl Pending {
    pub fn new(cycle: &Cycle, claim: &str, volume: Option<&str>, node: &str) -> Result<Self, String> {
        let object = find_claim(cycle, claim)?;
        let shared_node = assumed::node_of_shareable(cycle, object);
        // The first member's write may be overtaken by a later member's.
        let is_repeat = shared_node.is_some() || (cycle.is_in_group() && assumed::is_shareable(object));
        let selected_node = shared_node.unwrap_or_else(|| node.into());
        let write = match volume {
            Some(volume) => bind_volume(find_volume(cycle, volume)?, object),
            None => select_node(object, &selected_node, is_repeat),
        };
        Ok(Self { claim: claim.into(), volume: volume.map(String::from), selected_node, write })
    }

    pub fn assumption(&self) -> Option<&Assumption> {
        self.write.as_ref().map(|(assumption, _)| assumption)
    }

    fn is_bound(&self, cycle: &Cycle, node: Node) -> Result<bool, String> {
        let what = if self.volume.is_some() { "binding" } else { "provisioning pvc" };
        let failed = |why| format!("failed to check {what}: {why}");
        let volume = self.volume.as_ref().map(|name| find_volume(cycle, name)).transpose().map_err(failed)?;
        let claim = find_claim(cycle, &self.claim).map_err(failed)?;
        // The write had a precondition, so any later version of the object comes after it.
        if self.assumption().is_some_and(|assumption| assumption.is_ahead_of(volume.unwrap_or(claim))) {
            return Ok(false);
        }
        if let Some(volume) = volume {
            check_reach(cycle, volume, node)?;
            if text(volume.spec("claimRef").get("uid")).is_empty() {
                return Err(format!("ClaimRef got reset for pv {:?}", volume.name()));
            }
        } else if claim.metadata("annotations").is_null() {
            return Err(format!("selectedNode annotation reset for PVC {:?}", self.claim));
        } else if claim.annotation(SELECTED_NODE) != Some(&self.selected_node) {
            // A provisioner gives up on a node by removing the annotation.
            return Err(format!("provisioning failed for PVC {:?}", self.claim));
        }
        // The watch may show a new volume later than its claim.
        let Some(volume) = objects::volume_name(claim).and_then(|name| find_volume(cycle, name).ok()) else {
            return Ok(false);
        };
        check_reach(cycle, volume, node)?;
        Ok(bound_volume(claim).is_some())
    }
}

/// The note for the host. Volumes go first: losing one to a race should not leave a new one behind.
pub fn writes(pending: &[Pending]) -> String {
    let (existing, new): (Vec<_>, Vec<_>) = pending.iter().partition(|it| it.volume.is_some());
    Json::from_iter(existing.into_iter().chain(new).filter_map(|it| Some(it.write.as_ref()?.1.clone()))).to_string()
}

/// Whether every claim is bound. An error means that waiting longer will not help.
pub fn are_bound(cycle: &Cycle, pending: &[Pending], node_name: &str) -> Result<bool, String> {
    let (pod, node) = (cycle.pod(), node(cycle, node_name)?);
    if cycle.cluster().pod(pod.namespace(), pod.name()).is_none_or(|current| current.uid() != pod.uid()) {
        return Err(format!("pod does not exist any more: pod {:?} not found", pod.name()));
    }
    pending.iter().try_fold(true, |all, claim| Ok(claim.is_bound(cycle, node)? && all))
}
