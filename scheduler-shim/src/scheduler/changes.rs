//! Applying what the watches report.

use std::sync::Arc;
use std::time::Instant;

use berth_abi::declaration::Read;
use berth_abi::host::{Full, PodRecord};
use berth_abi::{Events, Kind, PodId, PodState};

use super::{Pending, PodStatus, Scheduler, Wake};
use berth_scheduler::ingest::Change;

impl Scheduler {
    pub fn apply(&mut self, change: Change) -> Result<(), Full> {
        match change {
            Change::Node(node) => {
                let events = self.framework.snapshot.set_node(&node)?;
                self.queue.note(Wake::events(events));
                if node.document.is_some() {
                    self.queue.note(Wake::kind(&Kind::NODE.into()));
                }
            }
            Change::Pod(pod, json) => {
                // A pending pod changes with each of our own status writes.
                if pod.document.is_some() && json.is_none() {
                    self.queue.note(Wake::kind(&Kind::POD.into()));
                }
                self.set_pod(*pod, json)?;
            }
            Change::Object { kind, key, document } => {
                let (namespace, name) = key.split_once('/').unwrap_or_default();
                if self.framework.snapshot.set_object(kind.as_kind(), namespace, name, &document)? {
                    self.queue.note(Wake::kind(&kind));
                }
            }
            Change::Deleted { kind, key } => self.delete(&kind, &key),
            Change::Listed { kind, keys } => {
                let cluster = self.framework.snapshot.cluster();
                let mut gone: Vec<String> = match kind.as_kind() {
                    Kind::NODE => cluster
                        .nodes()
                        .map(|node| node.name())
                        .filter(|name| !keys.contains(*name))
                        .map(Into::into)
                        .collect(),
                    Kind::POD => {
                        self.pods.keys().filter(|uid| !keys.contains(&***uid)).map(|uid| uid.to_string()).collect()
                    }
                    other => {
                        cluster.objects(other).iter().map(|it| format!("{}/{}", it.namespace(), it.name())).collect()
                    }
                };
                gone.retain(|key| !keys.contains(key));
                gone.iter().for_each(|key| self.delete(&kind, key));
                if self.framework.refused.remove(&kind).is_some() {
                    self.queue.note(Wake::kind(&kind));
                }
            }
            Change::Refused { kind, reason } => drop(self.framework.refused.insert((*kind).clone(), reason)),
        }
        self.obey_requests();
        Ok(())
    }

    fn delete(&mut self, kind: &Read, key: &str) {
        let snapshot = &mut self.framework.snapshot;
        match kind.as_kind() {
            Kind::POD => self.delete_pod(key),
            Kind::NODE => {
                if snapshot.remove_node(key) {
                    self.queue.note(Wake::events(Events::NODE_DELETED));
                    self.abort_bindings_on(key);
                }
            }
            other => {
                let (namespace, name) = key.split_once('/').unwrap_or_default();
                if snapshot.remove_object(other, namespace, name) {
                    self.queue.note(Wake::kind(kind));
                }
            }
        }
    }

    fn delete_pod(&mut self, uid: &str) {
        let Some(pod) = self.pods.remove(uid) else { return };
        let was_placed = self.framework.snapshot.cluster().pod_at(pod).state().is_placed();
        self.framework.snapshot.remove_pod(pod);
        self.stop_pending(pod, None);
        // Its events are taken while its row can still be read.
        self.obey_requests();
        self.framework.preempted.remove(&pod);
        self.framework.snapshot.release_pod(pod);
        if was_placed {
            self.queue.note(Wake::events(Events::POD_REMOVED));
        }
    }

    /// The pod has been bound to `node`, or needs none any more.
    fn stop_pending(&mut self, pod: PodId, node: Option<&str>) {
        if self.pending.contains_key(&pod) {
            self.end_binding(pod, node);
            self.pending.remove(&pod);
            self.queue.remove(pod);
            self.nominate(pod, None);
            if node.is_none() {
                self.forget(pod);
            }
        }
    }

    fn set_pod(&mut self, record: PodRecord, json: Option<Arc<str>>) -> Result<(), Full> {
        let snapshot = &mut self.framework.snapshot;
        let known = self.pods.get(record.uid()).copied();
        let is_changed = json.is_some() && known.is_none_or(|pod| snapshot.pod_differs(pod, &record));
        let (pod, events) = if let Some(pod) = known {
            (pod, snapshot.update_pod(pod, &record)?)
        } else {
            let pod = snapshot.add_pod(&record)?;
            self.pods.insert(record.uid().into(), pod);
            match snapshot.cluster().pod_at(pod).state() {
                PodState::Pending => (pod, Events::POD_PENDING),
                PodState::Bound => (pod, Events::POD_PLACED),
                _ => (pod, Events::empty()),
            }
        };
        self.queue.note(Wake::events(events));
        if record.preempted && snapshot.cluster().pod_at(pod).is_terminating() {
            self.framework.preempted.insert(pod);
        }
        let Some(json) = json else {
            self.stop_pending(pod, record.node_name());
            return Ok(());
        };

        let observed = PodStatus { condition: record.scheduled_condition, nominated_node: record.nominated_node };
        let (now, created_at) = (self.framework.now, self.framework.snapshot.cluster().pod_at(pod).created_at());
        self.arrivals += 1;
        let pending = self.pending.entry(pod).or_insert_with(|| Pending {
            json: json.clone(),
            resource_version: String::new(),
            arrival: self.arrivals,
            first_seen: Instant::now(),
            queued_at: if created_at == 0 { now } else { created_at.min(now) },
            attempts: 0,
            observed: PodStatus::default(),
            desired: None,
        });
        let is_new_version = pending.resource_version != record.resource_version;
        pending.desired.take_if(|desired| *desired == observed);
        let nominated_node = pending.desired.is_none().then(|| observed.nominated_node.clone());
        (pending.json, pending.resource_version, pending.observed) = (json, record.resource_version, observed);
        if self.framework.snapshot.cluster().pod_at(pod).state() == PodState::Pending {
            match nominated_node {
                Some(node) => self.nominate(pod, node),
                // Our write was made against an older version, so it was refused.
                None if is_new_version => self.publish_status(pod),
                None => {}
            }
        }
        if is_changed {
            self.enqueue(pod, if known.is_some() { "UnscheduledPodUpdate" } else { "UnscheduledPodAdd" });
        }
        Ok(())
    }

    /// Holds room for a pod, or stops holding it.
    pub(super) fn nominate(&mut self, pod: PodId, node: Option<String>) {
        let old = match &node {
            Some(node) => self.framework.nominated.insert(pod, node.clone()),
            None => self.framework.nominated.remove(&pod),
        };
        if old.is_some() && old != node {
            self.queue.note(Wake::events(Events::POD_REMOVED));
        }
    }

    pub(super) fn forget(&mut self, pod: PodId) {
        if self.framework.snapshot.forget(pod) {
            self.queue.note(Wake::events(Events::POD_REMOVED));
        }
    }
}
