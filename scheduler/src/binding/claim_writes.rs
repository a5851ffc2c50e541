//! The writes to resource claims that the API server has yet to answer.

use berth_devices::ClaimWrite;
use rustc_hash::FxHashMap;

use crate::action::{PodRef, Ticket, WriteId};

pub(super) struct InFlight {
    /// The binding that waits for the writes, if one does.
    pub ticket: Option<Ticket>,
    pub writes: Vec<ClaimWrite>,
    /// The binding has failed meanwhile. Undoing must not overtake what it undoes.
    pub then_undo: Option<Undo>,
}

pub(super) struct Undo {
    pub pod: PodRef,
    pub writes: Vec<ClaimWrite>,
    pub pod_status: Option<serde_json::Value>,
}

#[derive(Default)]
pub(super) struct ClaimWrites {
    in_flight: FxHashMap<WriteId, InFlight>,
    last_id: u64,
}

impl ClaimWrites {
    pub fn begin(&mut self, ticket: Option<Ticket>, writes: Vec<ClaimWrite>) -> WriteId {
        self.last_id += 1;
        let id = WriteId(self.last_id);
        self.in_flight.insert(id, InFlight { ticket, writes, then_undo: None });
        id
    }

    pub fn of_ticket(&mut self, ticket: Ticket) -> Option<&mut InFlight> {
        self.in_flight.values_mut().find(|batch| batch.ticket == Some(ticket))
    }

    /// `None` if the writes have been abandoned.
    pub fn finish(&mut self, id: WriteId) -> Option<InFlight> {
        self.in_flight.remove(&id)
    }

    pub fn abandon_all(&mut self) {
        self.in_flight.clear();
    }

    pub fn len(&self) -> usize {
        self.in_flight.len()
    }
}
