//! What hooks leave for the scheduler to do.

use std::rc::Rc;

use berth_abi::PodId;
use berth_devices::ClaimWrite;

use crate::action::{PodRef, Ticket};

#[derive(Default)]
pub(crate) struct Effects {
    pub requests: Requests,
    /// A fault has destroyed an instance, which may have held other cycles' state.
    pub has_lost_instance: bool,
    /// The highest priority of a pod on which a plugin has hung.
    pub priority_of_hang: Option<i32>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.requests.0.is_empty() && !self.has_lost_instance && self.priority_of_hang.is_none()
    }
}

/// In the order in which they were made.
#[derive(Default)]
pub(crate) struct Requests(Vec<PluginRequest>);

/// A point in the order of the requests.
#[derive(Clone, Copy)]
pub(crate) struct RequestMark(usize);

impl Requests {
    pub fn push(&mut self, request: PluginRequest) {
        self.0.push(request);
    }

    pub fn extend(&mut self, requests: Vec<PluginRequest>) {
        self.0.extend(requests);
    }

    pub fn mark(&self) -> RequestMark {
        RequestMark(self.0.len())
    }

    /// Takes out the requests since the mark, for a trial that may be undone.
    pub fn take_since(&mut self, RequestMark(first): RequestMark) -> Vec<PluginRequest> {
        self.0.split_off(first)
    }

    pub fn take_claim_writes(&mut self) -> Vec<ClaimBatch> {
        let writes = self.0.extract_if(.., |it| matches!(it.request, Request::WriteClaims(_)));
        let batch_of = |it: PluginRequest| match it.request {
            Request::WriteClaims(batch) => Some(batch),
            _ => None,
        };
        writes.filter_map(batch_of).collect()
    }

    pub fn into_vec(self) -> Vec<PluginRequest> {
        self.0
    }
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
    WriteClaims(ClaimBatch),
}

/// Writes to one pod's claims, which all reserve or all undo.
pub(crate) struct ClaimBatch {
    pub pod: PodRef,
    /// The binding that the writes are for.
    pub ticket: Option<Ticket>,
    pub writes: Vec<ClaimWrite>,
    pub pod_status: Option<serde_json::Value>,
}
