//! Taking a pod off its node for the length of a trial.

use berth_abi::{PodId, PodState};
use berth_devices::{Inventory, TrialAllocations};
use berth_snapshot::Snapshot;

/// A placed pod that does not count for now, with its devices.
#[must_use]
pub(crate) struct SetAside {
    placement: berth_snapshot::SetAside,
    devices: TrialAllocations,
}

impl SetAside {
    /// `pod_by_uid` finds the other users of the pod's claims, which may be set aside already.
    pub(super) fn new(
        pod: PodId,
        snapshot: &mut Snapshot,
        inventory: &mut Inventory,
        pod_by_uid: impl Fn(&str) -> Option<PodId>,
    ) -> Option<Self> {
        let placement = snapshot.set_aside(pod)?;
        let mut devices = TrialAllocations::default();
        let cluster = snapshot.cluster();
        let is_aside = |uid: &str| pod_by_uid(uid).is_some_and(|user| cluster.pod_at(user).state() == PodState::Absent);
        devices.remove(cluster.pod_at(pod), inventory, is_aside);
        devices.mark_for_publishing(inventory);
        Some(Self { placement, devices })
    }

    pub(super) fn put_back(self, snapshot: &mut Snapshot, inventory: &mut Inventory) {
        snapshot.put_back(self.placement);
        self.devices.mark_for_publishing(inventory);
        self.devices.undo(inventory);
    }

    pub fn pod(&self) -> PodId {
        self.placement.pod()
    }
}
