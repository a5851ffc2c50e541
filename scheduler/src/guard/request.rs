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
    /// The pod's JSON, in answer to [`Ruling::NeedsPod`].
    pub pod: Option<Arc<str>>,
    /// In answer to [`Ruling::Doubt`]: the UIDs of the pods that have left the node.
    pub gone: Option<Vec<String>>,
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

/// `Suspect` names something that Berth's watch may show for longer than it exists.
#[derive(Debug, PartialEq)]
pub enum Ruling<Suspect> {
    Allow,
    Refuse(String),
    /// The watch has yet to show the pod. Ask again with it.
    NeedsPod,
    /// The ruling depends on whether these are gone. Ask again with those that are.
    Doubt(Vec<Suspect>),
}

/// Something that the guard has allowed, and that the watch has not shown for so long that it may never have been stored.
pub enum Overdue {
    /// Answer with `Scheduler::withdraw_binding` if the pod has no node, or is gone.
    Binding { pod: PodRef, admission: u64 },
    /// Answer with `Scheduler::withdraw_allocation` if the claim still has this version, or is gone.
    Allocation { claim: ClaimKey, version: u64, admission: u64 },
}
