//! What the driver asks the guard, and what the guard answers.

use std::sync::Arc;

use berth_devices::ClaimKey;
use berth_devices::api::Claim;

use crate::action::PodRef;

/// Another scheduler's binding.
#[derive(Clone)]
pub struct BindingRequest {
    /// The pod's UID, if the binding names it or the pod has been looked up.
    pub uid: Option<String>,
    pub node: String,
    pub is_dry_run: bool,
    /// In answer to [`Ruling::NeedsPod`]: the JSON of the pod, which has no node.
    pub pod: Option<Arc<str>>,
    /// The answer to [`Ruling::Doubt`].
    pub departures: Departures,
}

/// A pod that the watch shows on a node, and that may have left it.
#[derive(Debug, PartialEq)]
pub struct Suspect {
    pub uid: String,
    pub node: String,
}

#[derive(Clone, PartialEq)]
pub enum Departures {
    NotLookedUp,
    /// The UIDs of the suspects that have left.
    Known(Vec<String>),
    LookupFailed,
}

/// Another scheduler's allocation of devices to a claim.
#[derive(Clone)]
pub struct ClaimRequest {
    /// The claim as it is to be stored. It still has the version that the write replaces.
    pub claim: Arc<Claim>,
    pub is_dry_run: bool,
    /// In answer to [`Ruling::Doubt`]: the claims that hold no devices any more.
    pub gone: Option<Vec<ClaimKey>>,
}

/// `S` names something that Berth's watch may show for longer than it exists.
#[derive(Debug, PartialEq)]
pub enum Ruling<S> {
    Allow,
    Refuse(String),
    /// The watch may not show the pod as it is. Ask again with it, unless it is gone or has a node.
    NeedsPod,
    /// The ruling depends on whether these are gone. Ask again with those that are.
    Doubt(Vec<S>),
}

/// Something that the guard has allowed, and that the watch has not shown for so long that it may never have been stored.
pub enum Overdue {
    /// Answer with `Scheduler::withdraw_binding` if the pod has no node, or is gone.
    Binding { pod: PodRef, admission: u64 },
    /// Answer with `Scheduler::withdraw_allocation` if the claim still has this version, or is gone.
    Allocation { claim: ClaimKey, version: u64, admission: u64 },
}
