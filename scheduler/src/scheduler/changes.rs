//! Applying what the watches report.

use berth_abi::Kind;
use berth_abi::OwnedKind;
use berth_snapshot::Full;
use rustc_hash::FxHashSet;

use super::state::Scheduler;
use crate::ingest::Change;

impl Scheduler {
    /// After `Full` the scheduler goes on: the object counts as unreadable until there is room for it.
    pub fn apply(&mut self, change: Change) -> Result<(), Full> {
        let may_free_room = matches!(change, Change::Deleted { .. } | Change::Listed { .. });
        let outcome = self.apply_or_postpone(change);
        if may_free_room {
            self.apply_postponed();
        }
        self.serve_requests();
        outcome
    }

    pub(super) fn apply_postponed(&mut self) {
        while let Some(change) = self.unreadable.pop_postponed() {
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
                self.new_events |= self.cache.set_node(node)?;
                self.clear_unreadable(Kind::NODE, node.name());
            }
            Change::Pod(pod, manifest) => {
                self.set_pod(pod, manifest.as_ref())?;
                self.clear_unreadable(Kind::POD, pod.uid());
            }
            Change::Object { kind, key, document, devices } => {
                self.new_events |= self.cache.set_object(kind, key, document, devices.as_ref())?;
                self.clear_unreadable(kind.as_kind(), key);
            }
            Change::Unreadable(object) => self.set_unreadable(object.as_ref().clone(), None),
            Change::Deleted { kind, key } => self.delete(kind, key),
            Change::Listed { kind, keys } => {
                self.delete_all_but(kind, keys);
                self.new_events |= self.cache.end_refusal(kind);
            }
            Change::Polled { kind } => self.cache.set_polled_at(kind, self.now()),
            Change::Refused { kind, reason } => self.cache.refuse(kind, reason.clone()),
        }
        Ok(())
    }

    pub(super) fn delete_all_but(&mut self, kind: &OwnedKind, kept: &FxHashSet<String>) {
        for key in self.keys(kind).iter().filter(|key| !kept.contains(*key)) {
            self.delete(kind, key);
        }
    }

    fn delete(&mut self, kind: &OwnedKind, key: &str) {
        self.clear_unreadable(kind.as_kind(), key);
        match kind.as_kind() {
            Kind::POD => self.delete_pod(key),
            Kind::NODE => self.remove_node(key, &format!("node {key} was deleted before the pod was bound")),
            _ => self.new_events |= self.cache.remove_object(kind, key),
        }
    }

    /// The pods that wait to be bound there fail with this reason.
    pub(super) fn remove_node(&mut self, name: &str, reason: &str) {
        self.new_events |= self.cache.remove_node(name);
        self.abort_bindings_on(name, reason);
    }
}
