//! Pods that come, change and go.

use std::sync::Arc;

use berth_abi::{PodId, PodState};
use berth_devices::PodClaims;
use berth_objects::PodRecord;
use berth_snapshot::Full;

use super::state::{Arrival, Scheduler};
use crate::framework::SortKey;
use crate::pending::{Failures, Manifest, PendingPod};
use crate::pod_status::{Observation, PodStatus, StatusSync};

impl Scheduler {
    /// A pod that has no node brings its manifest.
    pub(super) fn set_pod(&mut self, record: &PodRecord, manifest: Option<&Arc<str>>) -> Result<(), Full> {
        let update = self.cache.set_pod(record)?;
        self.new_events |= update.events;
        let pod = update.pod;
        let Some(manifest) = manifest else {
            self.stop_pending(pod, record.node_name());
            return Ok(());
        };

        if !self.pending.contains_key(&pod) {
            self.add_pending(pod, manifest);
        }
        let Some(pending) = self.pending.get_mut(&pod) else { return Ok(()) };
        let is_edited = update.is_edited || pending.unsupported != record.unsupported;
        pending.manifest = Manifest::new(manifest);
        pending.unsupported.clone_from(&record.unsupported);
        self.observe_status(pod, record);
        if update.is_new || is_edited {
            self.claim_users.set(pod, PodClaims::keys_of(self.cache.cluster().pod_at(pod)));
        }

        if update.is_new {
            self.enqueue(pod, "UnscheduledPodAdd");
        } else if is_edited {
            self.enqueue(pod, "UnscheduledPodUpdate");
        }
        Ok(())
    }

    /// A pod that is added later will be queued as if it had been added now.
    pub fn keep_place_for(&mut self, uid: &str) {
        let arrival = self.next_arrival();
        self.kept_places.insert(uid.into(), arrival);
    }

    fn next_arrival(&mut self) -> Arrival {
        self.arrivals += 1;
        Arrival { number: self.arrivals, at: self.now() }
    }

    fn add_pending(&mut self, pod: PodId, manifest: &Arc<str>) {
        let kept_place = self.kept_places.remove(self.cache.cluster().pod_at(pod).uid());
        let arrival = kept_place.unwrap_or_else(|| self.next_arrival());
        let view = self.cache.cluster().pod_at(pod);
        let queued_at = if view.created_at() == 0 { arrival.at } else { view.created_at().min(arrival.at) };
        let pending = PendingPod {
            manifest: Manifest::new(manifest),
            unsupported: None,
            arrival: arrival.number,
            first_seen: self.runtime.read_stopwatch(),
            queued_at,
            sort_key: SortKey::by_priority(view.priority(), queued_at),
            share: None,
            attempts: 0,
            failures: Failures::default(),
            gate_report: None,
            status: StatusSync::default(),
        };
        self.pending.insert(pod, pending);
    }

    fn observe_status(&mut self, pod: PodId, record: &PodRecord) {
        let Some(pending) = self.pending.get_mut(&pod) else { return };
        let status =
            PodStatus { condition: record.scheduled_condition.clone(), nominated_node: record.nominated_node.clone() };
        let observation = pending.status.observe(record.resource_version.clone(), status);
        if self.cache.state_of(pod) != PodState::Pending {
            return;
        }
        match observation {
            Observation::InSync { nominated_node } => self.nominate(pod, nominated_node.as_deref()),
            Observation::WriteRefused => self.actions.extend(pending.status.write(self.cache.pod_ref(pod))),
            Observation::WritePending => {}
        }
    }

    pub(super) fn delete_pod(&mut self, uid: &str) {
        let Some(pod) = self.pod_by_uid(uid) else { return };
        let events = self.cache.remove_pod(pod);
        self.stop_pending(pod, None);
        // Plugins' events for it are made while it can still be read.
        self.serve_requests();
        self.cache.release_pod(pod);
        self.new_events |= events;
    }

    /// The pod has been bound to `node`, or needs none any more.
    pub(super) fn stop_pending(&mut self, pod: PodId, node: Option<&str>) {
        if !self.pending.contains_key(&pod) {
            return;
        }
        self.end_binding(pod, node);
        self.pending.remove(&pod);
        self.claim_users.set(pod, Vec::new());
        self.queue.remove(pod);
        self.nominate(pod, None);
        self.stop_saving_for_pod(pod);
        if node.is_none() {
            self.new_events |= self.cache.forget(pod);
        }
    }
}
