//! Applying what the watches report, and a new config.

use std::sync::Arc;

use berth_abi::{Events, Kind, OwnedKind, PodId, PodState};
use berth_devices::api::{CLAIMS, SLICES};
use berth_objects::PodRecord;
use berth_snapshot::Full;
use rustc_hash::FxHashSet;

use super::Scheduler;
use crate::cache::PendingManifest;
use crate::configuration::{BUDGETS, Configuration};
use crate::guard;
use crate::ingest::{Change, Role, Unreadable};
use crate::status::Observation;

/// The changes to a node after which more pods may fit it.
const MAY_MAKE_ROOM: Events =
    Events::NODE_ADDED.union(Events::NODE_ALLOCATABLE).union(Events::NODE_LABELS).union(Events::NODE_TAINTS);

impl Scheduler {
    /// After `Full` the scheduler goes on: the object counts as unreadable until there is room for it.
    pub fn apply(&mut self, change: Change) -> Result<(), Full> {
        let may_free_room = matches!(change, Change::Deleted { .. } | Change::Listed { .. });
        if !matches!(change, Change::Node(_) | Change::Polled { .. }) {
            self.reporter.note_change();
        }
        let outcome = self.apply_or_postpone(change);
        if may_free_room {
            self.apply_postponed();
        }
        self.serve_requests();
        outcome
    }

    /// Cycles in progress finish on the old configuration, and every other pod is retried.
    pub fn configure(&mut self, configuration: &Configuration) -> anyhow::Result<()> {
        let mut configuration = configuration.clone();
        if !self.env.behaviour.runs_default_plugins {
            configuration = configuration.without_default_plugins();
        }
        let guard = if self.env.installation.has_guard { guard::profile_specs()? } else { Vec::new() };
        self.new_events |= self.env.profiles.replace(&configuration, &guard, &mut self.env.cache, &self.env.metrics)?;
        self.env.rivals.retain_schedulers(|name| self.env.profiles.serving(name).is_none());
        self.memos.clear();
        self.reporter.start_afresh(&self.env.metrics);
        self.queue.configure(&configuration);
        self.with_rebalancer(|rebalancer, env, outbox| rebalancer.configure(&configuration, env, outbox));
        self.queue.retry_all("ConfigChange", &self.env);

        self.free_unread_kinds();
        self.env.cache.trim_stores();
        self.env.profiles.drop_retired_metrics(&self.env.metrics);
        Ok(())
    }

    /// Frees the objects that no plugin reads any more.
    pub(super) fn free_unread_kinds(&mut self) {
        let kinds = self.env.profiles.take_unread_kinds();
        if kinds.is_empty() {
            return;
        }
        for kind in kinds {
            self.env.cache.remove_kind(&kind);
            // The objects that could not be read are not in the cache.
            self.delete_all_but(&kind, &FxHashSet::default());
        }
        self.apply_postponed();
        self.serve_requests();
    }

    fn apply_postponed(&mut self) {
        while let Some(change) = self.env.unreadable.pop_postponed() {
            if self.apply_or_postpone(change).is_err() {
                break;
            }
        }
    }

    fn apply_or_postpone(&mut self, change: Change) -> Result<(), Full> {
        let Err(full) = self.try_apply(&change) else { return Ok(()) };
        if let Some(object) = change.to_unreadable(&full.to_string()) {
            self.set_unreadable(object, Some(change));
        }
        Err(full)
    }

    fn try_apply(&mut self, change: &Change) -> Result<(), Full> {
        match change {
            Change::Node(node) => {
                let events = self.env.cache.set_node(node)?;
                self.new_events |= events;
                if events.intersects(MAY_MAKE_ROOM.into()) {
                    self.note_room_on(node.name());
                    self.rebalancer.note_change(self.env.now());
                }
                self.clear_unreadable(Kind::NODE, node.name());
            }
            Change::Pod(pod, json) => {
                self.set_pod(pod, json.as_ref())?;
                self.clear_unreadable(Kind::POD, pod.uid());
            }
            Change::Object { kind, key, document, devices } => {
                let echo = self.reporter.expect_echo(kind, key, self.env.cluster());
                let events = self.env.cache.set_object(kind, key, document, devices.as_ref())?;
                if !echo.is_some_and(|echo| echo.is_confirmed(kind, key, self.env.cluster())) {
                    self.new_events |= events;
                }
                match kind.as_kind() {
                    CLAIMS => self.guard.observe_claim(key, self.env.cache.inventory_mut()),
                    BUDGETS if !events.is_empty() => self.rebalancer.note_change(self.env.now()),
                    SLICES if !events.is_empty() => self.note_free_devices(),
                    _ => {}
                }
                self.clear_unreadable(kind.as_kind(), key);
            }
            Change::Unreadable(object) => self.set_unreadable(object.as_ref().clone(), None),
            Change::Deleted { kind, key } => self.delete(kind, key),
            Change::Listed { kind, keys } => {
                self.delete_all_but(kind, keys);
                self.new_events |= self.env.cache.end_refusal(kind);
            }
            Change::Polled { kind } => self.env.cache.set_polled_at(kind, self.env.clock.now()),
            Change::Refused { kind, reason } => self.env.cache.refuse(kind, reason.clone()),
            Change::Version { minor } if self.env.cache.cluster().kubernetes_minor() != Some(*minor) => {
                self.env.cache.set_kubernetes_minor(*minor);
                self.queue.retry_all("ClusterUpgrade", &self.env);
            }
            Change::Version { .. } => {}
        }
        Ok(())
    }

    /// A pod that has no node brings its JSON.
    fn set_pod(&mut self, record: &PodRecord, json: Option<&Arc<str>>) -> Result<(), Full> {
        let update = self.env.cache.set_pod(record, self.env.clock.now())?;
        self.new_events |= update.events;
        let pod = update.pod;
        self.with_rebalancer(|rebalancer, env, outbox| rebalancer.observe_pod(pod, record, update.is_new, env, outbox));
        let Some(json) = json else {
            if self.env.cache.state_of(pod) == PodState::Finished {
                self.new_events |= self.env.holds.forget_pod(pod);
            }
            self.observe_placed(record, &update);
            self.stop_pending(pod, record.node_name());
            return Ok(());
        };

        let was_unsupported = self.env.cache.pending(pod).and_then(PendingManifest::unsupported);
        let is_edited = update.is_edited || was_unsupported != record.unsupported.as_deref();
        self.env.cache.set_pending(pod, PendingManifest::new(json, record));
        self.queue.track(pod, &self.env);
        self.observe_status(pod, record);
        self.observe_rival(pod, record);
        if update.is_new {
            self.queue.add(pod, "UnscheduledPodAdd", &self.env);
        } else if is_edited {
            self.queue.add(pod, "UnscheduledPodUpdate", &self.env);
        }
        Ok(())
    }

    fn observe_status(&mut self, pod: PodId, record: &PodRecord) {
        let observation = self.statuses.observe(pod, record);
        let is_pending = self.env.cache.state_of(pod) == PodState::Pending;
        match observation {
            Observation::InSync { nominated_node } if is_pending => self.nominate(pod, nominated_node.as_deref()),
            Observation::WriteRefused if is_pending || self.binder.is_announced(pod) => {
                self.actions.extend(self.statuses.write(pod, &self.env));
            }
            _ => {}
        }
    }

    /// The pod has been bound to `node`, or needs no node any more.
    fn stop_pending(&mut self, pod: PodId, node: Option<&str>) {
        if self.env.cache.pending(pod).is_none() {
            return;
        }
        let ended = self.binder.settle(pod, node, &mut self.env);
        self.conclude(ended);
        self.stop_following_rival(pod, node);
        self.env.losses.forget(pod, node);
        self.env.refusals.forget_bindings(pod);
        self.env.cache.remove_pending(pod);
        self.queue.forget(pod);
        self.statuses.forget(pod);
        self.nominate(pod, None);
        self.new_events |= self.env.holds.stop_saving(|room| room.is_for(pod));
        if node.is_none() {
            self.new_events |= self.env.cache.forget(pod);
        }
    }

    fn delete_all_but(&mut self, kind: &OwnedKind, kept: &FxHashSet<String>) {
        for key in self.keys(kind).iter().filter(|key| !kept.contains(*key)) {
            // A pod that the guard has looked up may be newer than the list.
            if self.pod_by_uid(key).is_none_or(|pod| self.guard.admission_of(pod).is_none()) {
                self.delete(kind, key);
            }
        }
    }

    fn delete(&mut self, kind: &OwnedKind, key: &str) {
        self.clear_unreadable(kind.as_kind(), key);
        match kind.as_kind() {
            Kind::POD => self.delete_pod(key),
            Kind::NODE => self.remove_node(key, &format!("node {key} was deleted before the pod was bound")),
            _ => {
                self.reporter.forget(kind, key, self.env.cluster());
                self.new_events |= self.env.cache.remove_object(kind, key);
            }
        }
        if kind.as_kind() == CLAIMS {
            self.guard.observe_claim(key, self.env.cache.inventory_mut());
        }
    }

    pub(super) fn delete_pod(&mut self, uid: &str) {
        let Some(pod) = self.pod_by_uid(uid) else { return };
        self.note_departure(pod);
        self.with_rebalancer(|rebalancer, env, outbox| rebalancer.forget_pod(pod, uid, env, outbox));
        self.env.refusals.forget_evictions(pod);
        self.new_events |= self.env.holds.forget_pod(pod);
        let events = self.env.cache.remove_pod(pod);
        self.stop_pending(pod, None);
        // Plugins' events for the pod are made while it can still be read.
        self.serve_requests();
        self.env.cache.release_pod(pod);
        self.new_events |= events;
    }

    /// The pods that wait to be bound there fail with this reason.
    fn remove_node(&mut self, name: &str, reason: &str) {
        self.new_events |= self.env.cache.remove_node(name);
        self.abort_bindings_on(name, reason);
        self.rebalancer.note_change(self.env.now());
    }

    /// Takes the object's last readable version out of the cache, unless it is a pod that is or may
    /// be bound, which still counts. `postponed` is applied when the snapshot has room.
    fn set_unreadable(&mut self, object: Unreadable, postponed: Option<Change>) {
        let known_pod = self.pod_by_uid(&object.key);
        match &object.role {
            Role::BoundPod { node, .. } => {
                if let Some(pod) = known_pod.filter(|pod| self.env.cache.state_of(*pod) != PodState::Bound) {
                    self.stop_pending(pod, Some(node));
                    self.delete_pod(&object.key);
                }
                self.abort_bindings_on(node, &format!("node {node} has a pod that Berth cannot read"));
            }
            Role::PendingPod { .. } if known_pod.is_some_and(|pod| self.binder.may_be_bound(pod, &self.env)) => {}
            Role::PendingPod { .. } | Role::IdlePod => self.delete_pod(&object.key),
            Role::Node => self.remove_node(&object.key, &object.to_string()),
            Role::Claim(holdings) => {
                self.new_events |= self.env.cache.remove_object(&object.kind, &object.key);
                self.env.cache.inventory_mut().set(CLAIMS, &object.metadata.namespace, &object.metadata.name, holdings);
            }
            Role::Other => self.new_events |= self.env.cache.remove_object(&object.kind, &object.key),
        }
        self.new_events |= self.env.unreadable.insert(object, postponed);
    }

    /// The object can be read now, or is gone.
    fn clear_unreadable(&mut self, kind: Kind, key: &str) {
        if !self.env.unreadable.is_empty() {
            self.new_events |= self.env.unreadable.remove(&kind.into(), key);
        }
    }
}
