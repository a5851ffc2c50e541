//! Pods that leave to make room: for real, or for the length of a trial.

use berth_abi::{Node, NodeId, PodId};
use berth_devices::{Pretence, claims_freed_by};

use super::cluster::Cache;
use super::leaving_claim::LeavingClaim;

/// A placed pod that does not count for now, with its devices.
#[must_use]
pub(crate) struct SetAside {
    placement: berth_snapshot::SetAside,
    devices: Pretence,
}

impl SetAside {
    pub fn pod(&self) -> PodId {
        self.placement.pod()
    }
}

impl Cache {
    pub fn set_aside(&mut self, pod: PodId) -> Option<SetAside> {
        let placement = self.snapshot.set_aside(pod)?;
        let mut devices = Pretence::default();
        devices.remove(self.snapshot.cluster().pod_at(pod), &mut self.inventory);
        devices.mark_for_publishing(&mut self.inventory);
        Some(SetAside { placement, devices })
    }

    pub fn put_back(&mut self, SetAside { placement, devices }: SetAside) {
        self.snapshot.put_back(placement);
        devices.mark_for_publishing(&mut self.inventory);
        devices.undo(&mut self.inventory);
    }

    /// Frees the devices of some pods and gives devices to others. The flag tells whether all of those got theirs.
    pub fn pretend(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> (Pretence, bool) {
        let cluster = self.snapshot.cluster();
        let mut pretence = Pretence::default();
        for pod in removed {
            pretence.remove(cluster.pod_at(*pod), &mut self.inventory);
        }
        let mut added = added.iter().map(|pod| cluster.pod_at(*pod));
        let are_served = added.all(|pod| pretence.add(pod, cluster.node_at(node), &mut self.inventory));
        (pretence, are_served)
    }

    pub fn is_preempted(&self, pod: PodId) -> bool {
        self.preempted.contains(&pod)
    }

    pub fn mark_preempted(&mut self, pod: PodId) {
        if !self.preempted.insert(pod) {
            return;
        }
        self.snapshot.set_preempted(pod, true);
        let victim = self.snapshot.cluster().pod_at(pod);
        let Some(node) = victim.node() else { return };
        self.leaving_claims.retain(|claim| claim.is_held(&self.inventory));
        for key in claims_freed_by(victim, &self.inventory) {
            self.leaving_claims.push(LeavingClaim { key, victim_uid: victim.uid().into(), node: node.name().into() });
        }
    }

    pub fn unmark_preempted(&mut self, pod: PodId) {
        self.preempted.remove(&pod);
        self.snapshot.set_preempted(pod, false);
        let uid = self.snapshot.cluster().pod_at(pod).uid();
        self.leaving_claims.retain(|claim| claim.victim_uid != uid);
    }

    /// Forgets the evictions that have been asked for and have not begun.
    pub fn abandon_evictions(&mut self) {
        let unbegun = self.preempted.iter().filter(|pod| !self.cluster().pod_at(**pod).is_terminating());
        for pod in Vec::from_iter(unbegun.copied()) {
            self.unmark_preempted(pod);
        }
    }

    /// Whether a victim below this priority is still on the node, or any victim's devices are still taken.
    pub fn is_being_vacated(&self, node: Node, below_priority: i32) -> bool {
        node.pods().any(|pod| pod.priority() < below_priority && self.is_preempted(pod.id()))
            || self.leaving_claims.iter().any(|claim| claim.node == node.name() && claim.is_held(&self.inventory))
    }
}
