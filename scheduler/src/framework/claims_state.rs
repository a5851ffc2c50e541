//! Where a cycle stands with its pod's resource claims.

use berth_devices::{ClaimWrite, PodClaims, Reservation};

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
    writing: Writing,
}

#[derive(Clone, Copy, PartialEq)]
enum Writing {
    NotBegun,
    InFlight,
    Done { at: Millis },
}

impl ClaimsState {
    pub fn reserved(reservations: Vec<Reservation>) -> Self {
        Self::Reserved(Reserved { reservations, writing: Writing::NotBegun })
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
        self.writing = if writes.is_empty() { Writing::Done { at: now } } else { Writing::InFlight };
        let pod_status = self.reservations.iter().find_map(|reservation| reservation.pod_status.clone());
        (!writes.is_empty()).then_some(ClaimBatch { pod, ticket: Some(ticket), writes, pod_status })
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
        is_needed.then_some(ClaimBatch { pod, ticket: Some(ticket), writes, pod_status: None })
    }
}
