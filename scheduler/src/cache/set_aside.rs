//! Taking a pod off its node for the length of a trial.

use berth_abi::PodId;
use berth_devices::{Inventory, TrialAllocations};
use berth_snapshot::Snapshot;

/// A placed pod that does not count for now, with its devices.
#[must_use]
pub(crate) struct SetAside {
    placement: berth_snapshot::SetAside,
    devices: TrialAllocations,
}

impl SetAside {
    pub(super) fn new(pod: PodId, snapshot: &mut Snapshot, inventory: &mut Inventory) -> Option<Self> {
        let placement = snapshot.set_aside(pod)?;
        let mut devices = TrialAllocations::default();
        devices.remove(snapshot.cluster().pod_at(pod), inventory);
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
