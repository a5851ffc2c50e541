//! Keeping a pending pod's status as the scheduler wants it.
//!
//! A write names the version of the pod that it was made against. If the pod has changed by then,
//! the write is refused, and the newer version makes the scheduler ask again.

use berth_objects::ScheduledCondition;

use crate::action::{Action, PodRef};

/// What a pod's status says about its scheduling.
#[derive(Clone, Default, PartialEq)]
pub(super) struct PodStatus {
    pub condition: Option<ScheduledCondition>,
    pub nominated_node: Option<String>,
}

impl PodStatus {
    /// A write with no condition leaves the pod's condition as it is.
    fn is_met_by(&self, observed: &Self) -> bool {
        self.nominated_node == observed.nominated_node
            && (self.condition.is_none() || self.condition == observed.condition)
    }
}

#[derive(Default)]
pub(super) struct StatusSync {
    resource_version: String,
    observed: PodStatus,
    /// What we last asked for, until the watch shows that.
    desired: Option<PodStatus>,
}

/// What a version of the pod means for its status.
pub(crate) enum Observation {
    /// No write of ours is outstanding, so the status is the truth.
    InSync {
        nominated_node: Option<String>,
    },
    /// Our write was made against an older version.
    WriteRefused,
    WritePending,
}

impl StatusSync {
    pub fn observe(&mut self, resource_version: String, status: PodStatus) -> Observation {
        let is_new_version = self.resource_version != resource_version;
        self.resource_version = resource_version;
        self.observed = status;
        if self.desired.as_ref().is_some_and(|desired| desired.is_met_by(&self.observed)) {
            self.desired = None;
        }
        match self.desired {
            None => Observation::InSync { nominated_node: self.observed.nominated_node.clone() },
            Some(_) if is_new_version => Observation::WriteRefused,
            Some(_) => Observation::WritePending,
        }
    }

    /// The condition's message as it stands, or soon will.
    pub fn message(&self) -> Option<&str> {
        let latest = self.desired.as_ref().unwrap_or(&self.observed);
        latest.condition.as_ref().map(|condition| condition.message.as_str())
    }

    /// Asks for this nomination, and this condition or else the last. Tells whether that takes a write.
    pub fn desire(&mut self, condition: Option<ScheduledCondition>, nominated_node: Option<String>) -> bool {
        let latest = self.desired.as_ref().unwrap_or(&self.observed);
        let condition = condition.or_else(|| latest.condition.clone());
        let status = PodStatus { condition, nominated_node };
        // An earlier write may still be on its way, and would have to be undone.
        let takes_a_write = self.desired.is_some() || status != self.observed;
        if takes_a_write {
            self.desired = Some(status);
        }
        takes_a_write
    }

    /// The write that would bring the desired status about.
    pub fn write(&self, pod: PodRef) -> Option<Action> {
        let desired = self.desired.clone()?;
        Some(Action::Status {
            pod,
            resource_version: self.resource_version.clone(),
            condition: desired.condition,
            is_transition: self.observed.condition.is_none(),
            nominated_node: desired.nominated_node,
        })
    }

    /// What was asked for will never be written.
    pub fn abandon_write(&mut self) {
        self.desired = None;
    }
}
