//! What a batch of hooks leaves for the scheduler to do.

use std::rc::Rc;

use berth_abi::PodId;
use berth_devices::ClaimWrite;

use crate::action::{PodRef, Ticket};

#[derive(Default)]
#[must_use]
pub(crate) struct Effects {
    pub requests: Vec<PluginRequest>,
    /// A fault has destroyed an instance, which may have held other cycles' state.
    pub has_lost_instance: bool,
    /// Of a pod on which a plugin has hung.
    pub priority_of_hang: Option<i32>,
    /// The bindings of a group that has lost a member.
    pub stranded: Vec<Ticket>,
}

pub(crate) struct PluginRequest {
    pub plugin: Rc<str>,
    pub request: Request,
}

/// What a plugin asks for that reaches beyond its own cycle.
pub(crate) enum Request {
    Event { pod: PodId, is_warning: bool, reason: String, note: String },
    Allow { uid: String },
    Reject { uid: String, reason: String },
    Activate { uid: String },
    WriteClaims { pod: PodRef, batch: ClaimBatch },
}

/// Writes to one pod's claims, which all reserve or all undo.
pub(crate) struct ClaimBatch {
    /// The binding that they are for.
    pub ticket: Option<Ticket>,
    pub writes: Vec<ClaimWrite>,
    pub pod_status: Option<serde_json::Value>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
            && !self.has_lost_instance
            && self.priority_of_hang.is_none()
            && self.stranded.is_empty()
    }

    pub fn append(&mut self, later: Self) {
        self.requests.extend(later.requests);
        self.stranded.extend(later.stranded);
        self.has_lost_instance |= later.has_lost_instance;
        self.priority_of_hang = self.priority_of_hang.max(later.priority_of_hang);
    }
}
