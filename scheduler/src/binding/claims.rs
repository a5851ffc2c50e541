//! Writing to a pod's resource claims, and going on when the API server has answered.

use berth_devices::{ClaimWrite, WriteOutcome};

use super::claim_writes::Undo;
use super::table::{Binding, Stage};
use super::{Binder, Ended};
use crate::action::{Action, Ticket, WriteId};
use crate::clock::Millis;
use crate::failure::Failure;
use crate::framework::{ClaimBatch, Diagnosis, Environment};
use crate::queue::Rejection;
use crate::rivals::Stake;

/// What follows the answer to some writes.
#[derive(Default)]
pub(crate) struct ClaimsWritten {
    /// The undoing of those writes, if their binding has failed meanwhile.
    pub undo: Option<Action>,
    pub ended: Option<Ended>,
}

impl Binder {
    /// Gives the action that makes the writes. `None` if they undo writes that are still in flight, and so must wait.
    #[must_use]
    pub fn write_claims(&mut self, batch: ClaimBatch) -> Option<Action> {
        let ClaimBatch { pod, ticket, writes, pod_status } = batch;
        if let Some(earlier) = ticket.and_then(|ticket| self.claim_writes.of_ticket(ticket)) {
            earlier.then_undo = Some(Undo { pod, writes, pod_status });
            return None;
        }
        let is_undoing = writes.iter().any(ClaimWrite::is_undoing);
        let id = self.claim_writes.begin(ticket.filter(|_| !is_undoing), writes.clone());
        Some(Action::WriteClaims { id, pod, writes, pod_status })
    }

    /// Takes the answer to a `WriteClaims` action: an outcome for each write that was begun, in order.
    #[must_use]
    pub fn finish_claim_writes(
        &mut self,
        id: WriteId,
        outcomes: &[WriteOutcome],
        error: Option<String>,
        env: &mut Environment,
    ) -> ClaimsWritten {
        let mut written = ClaimsWritten::default();
        let Some(batch) = self.claim_writes.finish(id) else { return written };
        for (position, write) in batch.writes.iter().enumerate() {
            let outcome = outcomes.get(position).copied().unwrap_or(WriteOutcome::Unchanged);
            env.cache.inventory_mut().end_write(write.key(), write.is_undoing(), outcome);
        }
        if let Some(Undo { pod, writes, pod_status }) = batch.then_undo {
            written.undo = self.write_claims(ClaimBatch { pod, ticket: None, writes, pod_status });
        }
        let Some(ticket) = batch.ticket.filter(|ticket| self.is_current(*ticket)) else { return written };
        let failure = match error {
            Some(error) => Some(pre_bind_error(&error)),
            None => self.check_new_devices(ticket, &batch.writes, env),
        };
        match failure {
            Some(failure) => written.ended = self.abort(ticket.pod, failure, env),
            None => self.resume_pre_bind(ticket, env.now()),
        }
        written
    }

    /// Another scheduler takes the devices to be free until it sees the writes, and may have given them away too.
    fn check_new_devices(&self, ticket: Ticket, writes: &[ClaimWrite], env: &Environment) -> Option<Failure> {
        let mut allocations = writes.iter().filter_map(ClaimWrite::new_allocation).peekable();
        allocations.peek()?;
        if allocations.any(|allocation| env.cache.inventory().is_overcommitted(allocation)) {
            return Some(pre_bind_error("another claim was allocated the same device in the meantime"));
        }
        self.give_way_for_devices(ticket, env)
    }

    fn give_way_for_devices(&self, ticket: Ticket, env: &Environment) -> Option<Failure> {
        let binding = self.bindings.of_ticket(ticket).filter(|_| env.rivals.are_in_play())?;
        let cluster = env.cluster();
        let node = cluster.node(&binding.node)?;
        let scheduler =
            env.rivals.contender(Stake::NewDevices, cluster.pod_at(ticket.pod), node, cluster, env.now())?;
        let mut diagnosis = Diagnosis::default();
        diagnosis.give_way(node.id(), scheduler);
        let rejection = Rejection::of_diagnosis(&diagnosis, binding.cycle.profile());
        let condition_reason = diagnosis.condition_reason().map(String::from);
        Some(Failure { condition_reason, ..Failure::rejected(diagnosis.message(1), rejection) })
    }

    fn resume_pre_bind(&mut self, ticket: Ticket, now: Millis) {
        // In a simulation the binding has not waited.
        let Some(Stage::PreBind { position, .. }) = self.stage_of(ticket.pod) else { return };
        let Some(mut binding) = self.bindings.remove(ticket.pod) else { return };
        binding.cycle.finish_writing_claims(now);
        self.bindings.insert(Binding { stage: Stage::PreBind { position, poll_at: now }, ..binding });
    }
}

fn pre_bind_error(error: &str) -> Failure {
    Failure::error(format!("running PreBind plugin \"DynamicResources\": {error}"))
}
