//! What is to be written to a claim, as a function from its current version to the next request.
//!
//! Each update names the version that it was made from. Whoever meets a conflict reads the claim again and
//! asks for the next step, so no write is lost or made twice.

use std::sync::Arc;

use crate::api::{Allocation, Claim, Consumer};
use crate::edit::Edit;
use crate::inventory::ClaimKey;

/// Keeps a claim, and so the record of its devices, until it is deallocated.
const FINALIZER: &str = "resource.kubernetes.io/delete-protection";

#[derive(Clone)]
pub struct ClaimWrite {
    pub(crate) key: ClaimKey,
    /// The version that the scheduler has seen, or the claim to create.
    pub(crate) claim: Arc<Claim>,
    /// The scheduler creates the claim for extended resources, and deletes it again.
    pub(crate) is_ours: bool,
    pub(crate) consumer: Consumer,
    pub(crate) allocation: Arc<Allocation>,
    /// The allocation is the scheduler's to write or to take back.
    pub(crate) owns_allocation: bool,
    pub(crate) is_undoing: bool,
}

pub enum Step {
    Done,
    /// Has the new claim's JSON.
    Create(String),
    /// `json` is the current version after the edit.
    Update {
        edit: Edit,
        json: String,
    },
    Delete,
    /// The claim has changed so that the pod cannot have it.
    Refuse(String),
}

impl std::fmt::Debug for ClaimWrite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = if self.is_undoing { "release" } else { "reserve" };
        write!(f, "{verb} {} with {:?}", self.key, self.allocation)
    }
}

fn update(claim: &Claim, edit: Edit) -> Step {
    edit.apply_to(claim).map_or_else(unwritable, |json| Step::Update { edit, json })
}

fn creation(claim: &Claim) -> Step {
    Edit::SetFinalizers(vec![FINALIZER.into()]).apply_to(claim).map_or_else(unwritable, Step::Create)
}

fn unwritable(error: serde_json::Error) -> Step {
    Step::Refuse(format!("the claim cannot be written: {error}"))
}

impl ClaimWrite {
    /// Ends a pod's use of the claim, and frees the devices if it was the last.
    pub fn releasing(key: ClaimKey, claim: Arc<Claim>, pod_uid: &str) -> Self {
        let consumer = Consumer { uid: pod_uid.into(), ..Consumer::default() };
        let allocation = claim.allocation().cloned().unwrap_or_default();
        Self { key, claim, is_ours: false, consumer, allocation, owns_allocation: true, is_undoing: true }
    }

    pub fn key(&self) -> &ClaimKey {
        &self.key
    }

    pub fn is_undoing(&self) -> bool {
        self.is_undoing
    }

    /// `None` if the write only reserves the claim, or releases it.
    pub fn new_allocation(&self) -> Option<&Allocation> {
        (self.owns_allocation && !self.is_undoing).then_some(&self.allocation)
    }

    /// The version to start from; `None` if it is to be created. To undo, the claim must be read first.
    pub fn known(&self) -> Option<&Arc<Claim>> {
        Some(&self.claim).filter(|_| !self.is_ours)
    }

    /// The write that takes this one back, however far it came.
    pub fn inverse(&self) -> Self {
        Self { is_undoing: true, ..self.clone() }
    }

    /// `current` is `None` if there is no claim of the name.
    pub fn next_step(&self, current: Option<&Claim>) -> Step {
        let is_the_same = |claim: &&Claim| {
            if self.is_ours { claim.is_owned_by(&self.consumer.uid) } else { claim.uid() == self.claim.uid() }
        };
        match current.filter(is_the_same) {
            Some(claim) if self.is_undoing => self.release(claim),
            Some(claim) => self.reserve(claim),
            None if self.is_undoing => Step::Done,
            None if self.is_ours && current.is_none() => creation(&self.claim),
            None => Step::Refuse(format!("claim {} got deleted in the meantime", self.key)),
        }
    }

    fn reserve(&self, claim: &Claim) -> Step {
        let refuse = |what: &str| Step::Refuse(format!("claim {} got {what} in the meantime", self.key));
        let consumer = self.consumer.clone();
        let finalizers = &claim.metadata().finalizers;
        let edit = match claim.allocation() {
            Some(allocation) if !allocation.has_same_devices(&self.allocation) => return refuse("allocated elsewhere"),
            Some(_) if claim.is_reserved_for(&consumer.uid) => return Step::Done,
            _ if claim.is_being_deleted() => return refuse("deleted"),
            Some(_) => Edit::AddConsumer(consumer),
            None if !self.owns_allocation => return refuse("deallocated"),
            None if finalizers.iter().any(|it| it == FINALIZER) => {
                Edit::Allocate(Arc::clone(&self.allocation), consumer)
            }
            None => Edit::SetFinalizers(finalizers.iter().cloned().chain([FINALIZER.into()]).collect()),
        };
        update(claim, edit)
    }

    fn release(&self, claim: &Claim) -> Step {
        let uid = &self.consumer.uid;
        let has_others = claim.reserved_for().iter().any(|consumer| consumer.uid != *uid);
        let is_as_we_left_it = claim.allocation().is_some_and(|it| it.has_same_devices(&self.allocation));
        if self.owns_allocation && !has_others && is_as_we_left_it {
            return update(claim, Edit::Deallocate);
        }
        if claim.is_reserved_for(uid) {
            return update(claim, Edit::RemoveConsumer { uid: uid.clone() });
        }
        let mut finalizers = claim.metadata().finalizers.clone();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        if claim.allocation().is_none() && finalizers.len() < claim.metadata().finalizers.len() {
            return update(claim, Edit::SetFinalizers(finalizers));
        }
        if self.is_ours && !claim.is_being_deleted() { Step::Delete } else { Step::Done }
    }
}
