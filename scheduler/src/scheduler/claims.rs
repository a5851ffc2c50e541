//! Writing to resource claims, and what follows when they or their devices change.

use berth_abi::Events;
use berth_devices::{ClaimWrite, WriteOutcome};

use super::failure::Failure;
use super::state::Scheduler;
use crate::action::{Action, PodRef, Ticket, WriteId};
use crate::bindings::{Binding, Stage};
use crate::claim_writes::Undo;
use crate::framework::ClaimBatch;

impl Scheduler {
    pub(super) fn write_claims(&mut self, pod: PodRef, batch: ClaimBatch) {
        let ClaimBatch { ticket, writes, pod_status } = batch;
        let is_undoing = writes.iter().any(ClaimWrite::is_undoing);
        if let Some(earlier) = ticket.and_then(|ticket| self.claim_writes.of_ticket(ticket)) {
            earlier.then_undo = Some(Undo { pod, writes });
            return;
        }
        let id = self.claim_writes.begin(ticket.filter(|_| !is_undoing), writes.clone());
        self.actions.push(Action::WriteClaims { id, pod, writes, pod_status });
    }

    /// Takes the answer to a `WriteClaims` action: an outcome for each write that was begun, in order.
    pub fn finish_claim_writes(&mut self, id: WriteId, outcomes: &[WriteOutcome], error: Option<String>) {
        let Some(batch) = self.claim_writes.finish(id) else { return };
        for (position, write) in batch.writes.iter().enumerate() {
            let outcome = outcomes.get(position).copied().unwrap_or(WriteOutcome::Unchanged);
            self.cache.inventory_mut().end_write(write.key(), write.is_undoing(), outcome);
        }
        if let Some(Undo { pod, writes }) = batch.then_undo {
            self.write_claims(pod, ClaimBatch { ticket: None, writes, pod_status: None });
        }
        if let Some(ticket) = batch.ticket.filter(|ticket| self.is_binding(*ticket)) {
            match error {
                Some(error) => {
                    let message = format!("running PreBind plugin \"DynamicResources\": {error}");
                    self.abort_binding(ticket.pod, Failure::error(message));
                }
                None => self.resume_pre_bind(ticket),
            }
        }
        self.serve_requests();
    }

    fn resume_pre_bind(&mut self, ticket: Ticket) {
        // In a simulation the binding has not waited.
        let Some(Stage::PreBind { position, .. }) = self.bindings.of_ticket(ticket).map(|binding| binding.stage) else {
            return;
        };
        let Some(mut binding) = self.bindings.remove(ticket.pod) else { return };
        binding.cycle.finish_writing_claims(self.now());
        self.bindings.insert(Binding { stage: Stage::PreBind { position, poll_at: self.now() }, ..binding });
    }

    /// Counts the pods that it moves to backoff.
    pub(super) fn deliver_device_news(&mut self) -> u64 {
        let news = self.cache.inventory_mut().take_news();
        if news.has_freed_devices {
            self.new_events |= Events::POD_REMOVED.into();
        }
        let users = news.claims.iter().flat_map(|claim| self.claim_users.of(claim));
        users.map(|pod| u64::from(self.queue.move_to_backoff(pod))).sum()
    }
}
