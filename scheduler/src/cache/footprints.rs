//! The assumed pods whose devices take some of their node's CPU or memory.
//!
//! Such a pod's status says so by the time that it is bound. Until then, each version of the pod is stored with the
//! requests that it will have.

use std::rc::Rc;

use berth_abi::PodId;
use berth_devices::Footprint;
use berth_objects::PodRecord;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct AssumedFootprints(FxHashMap<PodId, Rc<Footprint>>);

impl AssumedFootprints {
    pub fn set(&mut self, pod: PodId, footprint: Rc<Footprint>) {
        self.0.insert(pod, footprint);
    }

    /// Tells whether the pod had a footprint.
    pub fn remove(&mut self, pod: PodId) -> bool {
        self.0.remove(&pod).is_some()
    }

    /// The pod as it must count. `None` if it stands as it is.
    pub fn apply_to(&self, pod: PodId, record: &PodRecord) -> Option<PodRecord> {
        let footprint = self.0.get(&pod).filter(|_| record.node_name().is_none())?;
        Some(footprint.apply_to(record))
    }
}
