//! Objects that cannot be read: placing nothing on a guess about them, and telling their owners.

use berth_abi::{Kind, PodState};
use berth_objects::ScheduledCondition;

use super::state::Scheduler;
use crate::action::{Action, PodRef};
use crate::bindings::Stage;
use crate::ingest::{Change, Role, Unreadable};

/// Of the events.
const REASON: &str = "Unreadable";

impl Scheduler {
    /// Takes the object's last readable version out of the cache, unless it is a pod that is or may
    /// be bound, which still counts. `postponed` is applied when the snapshot has room.
    pub(super) fn set_unreadable(&mut self, object: Unreadable, postponed: Option<Change>) {
        match &object.role {
            Role::BoundPod { node, .. } => {
                let known = self.pod_by_uid(&object.key);
                if let Some(pod) = known.filter(|pod| self.cache.state_of(*pod) != PodState::Bound) {
                    self.stop_pending(pod, Some(node));
                    self.delete_pod(&object.key);
                }
                self.abort_bindings_on(node, &format!("node {node} has a pod that Berth cannot read"));
            }
            Role::PendingPod { .. } if self.may_be_bound(&object.key) => {}
            Role::PendingPod { .. } | Role::IdlePod => self.delete_pod(&object.key),
            Role::Node => self.remove_node(&object.key, &object.to_string()),
            Role::Other => self.new_events |= self.cache.remove_object(&object.kind, &object.key),
        }
        self.new_events |= self.unreadable.insert(object, postponed);
    }

    /// Whether the API server has been asked to bind the pod, and has not refused.
    fn may_be_bound(&self, uid: &str) -> bool {
        let Some(pod) = self.pod_by_uid(uid) else { return false };
        match self.bindings.get(pod) {
            Some(binding) => binding.stage == Stage::Sent,
            None => self.cache.state_of(pod) == PodState::Assumed,
        }
    }

    /// The object can be read now, or is gone.
    pub(super) fn clear_unreadable(&mut self, kind: Kind, key: &str) {
        if !self.unreadable.is_empty() {
            self.new_events |= self.unreadable.remove(&kind.into(), key);
        }
    }

    /// Tells the owner of one such object, and tells whether there was one.
    pub(super) fn report_unreadable(&mut self) -> bool {
        let Some(object) = self.unreadable.pop_unreported().cloned() else { return false };
        let message = object.to_string();
        match object.role {
            Role::PendingPod { pod, condition } => {
                self.report_unreadable_pending_pod(pod, object.metadata.resource_version, condition, message);
            }
            Role::BoundPod { pod, node } => {
                // The event is ours, whoever bound the pod.
                let scheduler = self.profiles.first().map_or("berth", |profile| profile.name()).to_owned();
                let note = format!("{message}; it places no pod on node {node} while this one is there");
                let pod = PodRef { scheduler, ..pod };
                self.actions.push(Action::Event { pod, is_warning: true, reason: REASON.into(), note });
            }
            Role::Node => self.actions.push(Action::NodeWarning {
                name: object.metadata.name,
                uid: object.metadata.uid,
                reason: REASON.into(),
                note: format!("{message}; it places no pod there"),
            }),
            // The pods that it holds up name it.
            Role::Other | Role::IdlePod => {}
        }
        true
    }

    fn report_unreadable_pending_pod(
        &mut self,
        pod: PodRef,
        resource_version: String,
        observed: Option<ScheduledCondition>,
        message: String,
    ) {
        let condition = ScheduledCondition { reason: "SchedulerError".into(), message: message.clone() };
        let is_ours = self.profile_named(&pod.scheduler).is_some();
        if !is_ours || observed.as_ref() == Some(&condition) {
            return;
        }
        self.actions.push(Action::Failed { pod: pod.clone(), message, is_error: true });
        let is_transition = observed.is_none();
        self.actions.push(Action::Status { pod, resource_version, condition, is_transition, nominated_node: None });
    }
}
