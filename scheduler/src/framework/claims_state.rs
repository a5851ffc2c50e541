//! Where a cycle stands with its pod's resource claims.

use berth_devices::{CLAIM_STATUSES, ClaimWrite, PodClaims, Reservation};
use serde_json::{Map, Value, json};

use super::effects::ClaimBatch;
use super::status::Status;
use crate::action::{PodRef, Ticket};
use crate::clock::Millis;

#[derive(Default)]
pub(super) enum ClaimsState {
    /// The pod has no claims.
    #[default]
    None,
    Refused(Status),
    Found(Box<PodClaims>),
    Reserved(Reserved),
}

/// Claims whose devices the inventory holds for the pod.
pub(super) struct Reserved {
    reservations: Vec<Reservation>,
    /// What the pod's status must say of the CPU and memory that its devices take.
    claim_statuses: Option<Value>,
    writing: Writing,
}

#[derive(Clone, Copy, PartialEq)]
enum Writing {
    NotBegun,
    InFlight,
    Done { at: Millis },
}

/// The change to a pod's status after which its devices no longer add to its requests. The API server takes a
/// missing list for the work of an old client, and keeps its own.
pub(super) fn without_claim_statuses() -> Value {
    json!({CLAIM_STATUSES: []})
}

impl ClaimsState {
    pub fn reserved(reservations: Vec<Reservation>, claim_statuses: Option<Value>) -> Self {
        Self::Reserved(Reserved { reservations, claim_statuses, writing: Writing::NotBegun })
    }

    pub fn are_found(&self) -> bool {
        matches!(self, Self::Found(_))
    }

    /// Bounds the devices of a class that the pod's unallocated claims may get.
    pub fn limit(&mut self, class: &str, most: usize) {
        if let Self::Found(claims) = self {
            claims.limit(class, most);
        }
    }

    pub fn finish_writing(&mut self, now: Millis) {
        if let Self::Reserved(reserved) = self {
            reserved.writing = Writing::Done { at: now };
        }
    }
}

impl Reserved {
    pub fn reservations(&self) -> &[Reservation] {
        &self.reservations
    }

    fn writes(&self) -> impl Iterator<Item = &ClaimWrite> {
        self.reservations.iter().filter_map(|reservation| reservation.write.as_ref())
    }

    /// Gives the writes that reserve the claims. `None` if none are needed, or if they have begun.
    pub fn begin_writing(&mut self, pod: PodRef, ticket: Ticket, now: Millis) -> Option<ClaimBatch> {
        if self.writing != Writing::NotBegun {
            return None;
        }
        let writes: Vec<ClaimWrite> = self.writes().cloned().collect();
        let pod_status = self.pod_status();
        let is_needed = !writes.is_empty() || pod_status.is_some();
        self.writing = if is_needed { Writing::InFlight } else { Writing::Done { at: now } };
        is_needed.then_some(ClaimBatch { pod, ticket: Some(ticket), writes, pod_status })
    }

    /// The fields to set in the pod's status.
    fn pod_status(&self) -> Option<Value> {
        let extended = self.reservations.iter().find_map(|reservation| reservation.pod_status.clone());
        let mut fields = Map::new();
        fields.extend(extended.map(|status| ("extendedResourceClaimStatus".into(), status)));
        fields.extend(self.claim_statuses.clone().map(|statuses| (CLAIM_STATUSES.into(), statuses)));
        (!fields.is_empty()).then_some(fields.into())
    }

    pub fn written_since(&self) -> Option<Millis> {
        match self.writing {
            Writing::Done { at } => Some(at),
            Writing::NotBegun | Writing::InFlight => None,
        }
    }

    pub fn undoing(&self, pod: PodRef, ticket: Ticket) -> Option<ClaimBatch> {
        let writes: Vec<ClaimWrite> = self.writes().map(ClaimWrite::inverse).collect();
        let is_needed = self.writing != Writing::NotBegun && !writes.is_empty();
        let pod_status = self.claim_statuses.is_some().then(without_claim_statuses);
        is_needed.then_some(ClaimBatch { pod, ticket: Some(ticket), writes, pod_status })
    }
}
