//! The binding cycles: one for each pod that is assumed and that the API server has yet to bind.
//!
//! ```text
//! Reserve ─▶ Permit ─▶ Permitted ─▶ PreBind ─▶ (Prepared ─▶ Ready, in a group) ─▶ Sent ─▶ Ended::Bound
//!    └─────────┴──────────┴───────────┴──────────────┴────────────────────────────┴──▶ Ended::Unreserved
//! ```
//!
//! `permit` has the stages up to Permitted, `stages` the rest, and `claims` the writes that PreBind waits for.

mod claim_writes;
mod claims;
mod permit;
mod stages;
mod table;
mod waiting_pods;

use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Code, PodId, PodState};

use self::claim_writes::ClaimWrites;
pub(crate) use self::permit::Permitted;
pub(crate) use self::stages::Progress;
pub(crate) use self::table::Stage;
use self::table::{Binding, Bindings};
use self::waiting_pods::WaitingPods;
use crate::action::Ticket;
use crate::clock::Millis;
use crate::events::EventSet;
use crate::failure::Failure;
use crate::framework::{self, Cycle, Environment, Nomination, Profile, binding as hooks};

/// A member keeps its room through so many refused bindings, since the others may be bound by then. Not for ever, since
/// the whole group may be refused every time.
const REFUSALS_WITH_ROOM: u32 = 4;

/// Every way out of a binding cycle but a binding passes through Unreserve.
#[derive(Default)]
pub(crate) struct Binder {
    bindings: Bindings,
    waiting_pods: WaitingPods,
    claim_writes: ClaimWrites,
    /// The bindings of groups that have lost a member, until they are given up too.
    stranded: Vec<Ticket>,
}

/// How a binding cycle has ended.
pub(crate) enum Ended {
    /// The pod is bound as we asked. It stays assumed until the watch shows that.
    Bound {
        pod: PodId,
        node: String,
        profile: Rc<Profile>,
        started: Duration,
    },
    Unreserved(Box<Unreserved>),
}

/// A pod that has given up its room. It must be queued again, and its cycle ended.
pub(crate) struct Unreserved {
    pub cycle: Cycle,
    /// On the stopwatch, when the attempt began.
    pub started: Duration,
    pub failure: Failure,
    /// What giving up the room amounts to.
    pub events: EventSet,
    /// The pod is to be tried again with no backoff.
    pub is_urgent: bool,
}

impl Binder {
    /// How many bindings, and writes of a pod's claims, await the API server.
    pub fn in_flight(&self) -> usize {
        self.bindings.in_flight() + self.claim_writes.len()
    }

    /// When a binding next needs attention. PreBind is polled, and waits are announced, only while `may_send`.
    pub fn next_timer(&self, may_send: bool) -> Option<Millis> {
        let next_due = self.bindings.next_due().filter(|_| may_send);
        self.waiting_pods.next_deadline().into_iter().chain(next_due).min()
    }

    /// Whether the binding that the ticket was given for still goes on.
    pub fn is_current(&self, ticket: Ticket) -> bool {
        self.bindings.of_ticket(ticket).is_some()
    }

    pub fn stage_of(&self, pod: PodId) -> Option<Stage> {
        Some(self.bindings.get(pod)?.stage)
    }

    pub fn node_of(&self, pod: PodId) -> Option<&str> {
        Some(&self.bindings.get(pod)?.node)
    }

    /// Whether the pod has waited so long that its status should name its node.
    pub fn is_announced(&self, pod: PodId) -> bool {
        self.bindings.get(pod).is_some_and(Binding::is_announced)
    }

    /// Whether the API server has been asked to bind the pod, and has not refused.
    pub fn may_be_bound(&self, pod: PodId, env: &Environment) -> bool {
        match self.stage_of(pod) {
            Some(stage) => stage == Stage::Sent,
            None => env.cache.state_of(pod) == PodState::Assumed,
        }
    }

    /// The pods that are being bound, oldest first.
    pub fn pods(&self) -> Vec<PodId> {
        self.bindings.pods_where(|_| true)
    }

    pub fn pods_bound_for(&self, node: &str) -> Vec<PodId> {
        self.bindings.pods_where(|binding| binding.node == node)
    }

    /// The pods for which a plugin's state went down with a fault on another pod.
    pub fn pods_without_state(&self) -> Vec<PodId> {
        self.bindings.pods_where(|binding| binding.cycle.lost_plugin().is_some())
    }

    /// Lets each binding remember what happens, so that its pod is retried if the binding fails.
    pub fn record_events(&mut self, events: EventSet) {
        self.bindings.record_events(events);
    }

    /// Gives up a binding that has not been sent.
    #[must_use]
    pub fn abort(&mut self, pod: PodId, failure: Failure, env: &mut Environment) -> Option<Ended> {
        if self.stage_of(pod)? == Stage::Sent {
            return None;
        }
        let binding = self.bindings.remove(pod)?;
        Some(self.unreserve(binding, failure, env))
    }

    /// Gives up the binding of one of the [`pods_without_state`](Self::pods_without_state).
    #[must_use]
    pub fn abort_without_state(&mut self, pod: PodId, env: &mut Environment) -> Option<Ended> {
        let plugin = self.bindings.get(pod)?.cycle.lost_plugin()?;
        let message = format!("plugin \"{plugin}\" lost this pod's state when it failed for another pod");
        self.abort(pod, Failure::error(message), env)
    }

    /// Takes the API server's final answer to a `Bind` action.
    #[must_use]
    pub fn finish(&mut self, ticket: Ticket, outcome: Result<(), Failure>, env: &mut Environment) -> Option<Ended> {
        self.bindings.of_ticket(ticket)?;
        let binding = self.bindings.remove(ticket.pod)?;
        Some(match outcome {
            Ok(()) => post_bind(binding, env),
            Err(mut failure) => {
                env.refusals.record_binding(ticket.pod, &binding.node);
                let refusals = env.refusals.total_binding_count(ticket.pod);
                let has_siblings = binding.group.as_ref().is_some_and(|it| it.has_several() || it.completes());
                if has_siblings && refusals <= REFUSALS_WITH_ROOM {
                    failure.nomination = Some(same_room(&binding));
                }
                // Claims must first be given back.
                let has_claims = env.cluster().pod_at(ticket.pod).has_resource_claims();
                let is_urgent = has_siblings && refusals == 1 && !has_claims;
                Ended::Unreserved(Box::new(Unreserved { is_urgent, ..self.give_up(binding, failure, env) }))
            }
        })
    }

    /// Ends the binding cycle, if any, of a pod that the watch shows on `node`, or that needs no node any more.
    /// The result is `Bound` if that is what we asked for. The pod is never to be queued again.
    #[must_use]
    pub fn settle(&mut self, pod: PodId, node: Option<&str>, env: &mut Environment) -> Option<Ended> {
        let mut binding = self.bindings.remove(pod)?;
        if binding.stage == Stage::Sent && node == Some(&binding.node) {
            return Some(post_bind(binding, env));
        }
        self.strand_group_of(&binding);
        self.waiting_pods.remove(pod);
        env.cache.set_waiting(pod, false);
        framework::run(&mut binding.cycle, env, hooks::unreserve);
        // A pod that an earlier leader has bound after all may be using the claims.
        if node.is_none() {
            framework::run(&mut binding.cycle, env, hooks::undo_claim_writes);
        }
        framework::end_cycle(binding.cycle, env);
        None
    }

    /// Drops every binding and write, when leadership changes. Gives the events that the freed room amounts to.
    #[must_use]
    pub fn abandon_all(&mut self, env: &mut Environment) -> EventSet {
        let mut events = EventSet::NONE;
        for pod in self.pods() {
            let _never_bound = self.settle(pod, None, env);
            events |= env.cache.forget(pod);
        }
        self.stranded.clear();
        self.claim_writes.abandon_all();
        env.cache.inventory_mut().abandon_holds();
        events
    }

    fn strand_group_of(&mut self, binding: &Binding) {
        if let Some(group) = &binding.group {
            self.stranded.extend(group.decide());
        }
    }

    fn unreserve(&mut self, binding: Binding, failure: Failure, env: &mut Environment) -> Ended {
        Ended::Unreserved(Box::new(self.give_up(binding, failure, env)))
    }

    fn give_up(&mut self, mut binding: Binding, mut failure: Failure, env: &mut Environment) -> Unreserved {
        let pod = binding.cycle.pod();
        if binding.group.as_ref().is_some_and(|group| group.completes()) {
            failure.nomination = Some(same_room(&binding));
        }
        self.strand_group_of(&binding);
        if let Some(waiting) = self.waiting_pods.remove(pod) {
            waiting.end(Code::Unschedulable, env);
        }
        framework::run(&mut binding.cycle, env, |framework| {
            hooks::unreserve(framework);
            hooks::undo_claim_writes(framework);
        });
        let events = env.cache.forget(pod);
        let failure = Failure { missed_events: binding.events, ..failure };
        Unreserved { cycle: binding.cycle, started: binding.started, failure, events, is_urgent: false }
    }

    #[cfg(test)]
    pub fn cycle_of(&self, pod: PodId) -> Option<&Cycle> {
        Some(&self.bindings.get(pod)?.cycle)
    }
}

/// Keeps a member's room for its next attempt, so that no other pod leaves its group partly bound.
fn same_room(binding: &Binding) -> Nomination {
    Nomination { node: Some(binding.node.clone()), ..Nomination::default() }
}

fn post_bind(binding: Binding, env: &mut Environment) -> Ended {
    let Binding { mut cycle, node, started, .. } = binding;
    framework::run(&mut cycle, env, hooks::post_bind);
    let bound = Ended::Bound { pod: cycle.pod(), node, profile: Rc::clone(cycle.profile()), started };
    framework::end_cycle(cycle, env);
    bound
}
