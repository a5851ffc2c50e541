//! Patches of pods that wait for their turn. A pod's newest patch replaces its unsent patch.

use std::collections::hash_map::Entry;

use berth_client::{LeaderClient, TRIES};
use berth_scheduler::PodRef;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::pod;

/// By the pod's UID. Each entry has one task that runs [`send`](Self::send).
#[derive(Default)]
pub struct Patches(Mutex<FxHashMap<String, Value>>);

impl Patches {
    /// Queues a patch, and tells whether a task must be started to send it.
    pub fn set(&self, pod: &PodRef, patch: Value) -> bool {
        self.0.lock().insert(pod.uid.clone(), patch).is_none()
    }

    pub async fn send(&self, client: &LeaderClient, pod: &PodRef, write_slots: &Semaphore) {
        loop {
            let slot = write_slots.acquire().await;
            let Some(patch) = self.0.lock().remove(&pod.uid) else { return };
            let Err(error) = pod::patch(client, pod, &patch).await else { return };
            drop(slot);
            // After a conflict the scheduler sees the newer version, and asks again.
            if error.is_not_found() || error.is_conflict() {
                return;
            }
            tracing::warn!(pod = pod.to_string(), %error, "the pod's status could not be written");
            // Nothing else would ask again before the pod's next attempt, which may be minutes away.
            if !error.is_transient() || !self.put_back(pod, patch) {
                return;
            }
            error.back_off(TRIES).await;
        }
    }

    /// Queues a failed patch again. Gives false instead if a newer patch has come, with a task of its own.
    fn put_back(&self, pod: &PodRef, patch: Value) -> bool {
        match self.0.lock().entry(pod.uid.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(patch);
                true
            }
            Entry::Occupied(_) => false,
        }
    }
}
