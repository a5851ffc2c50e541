//! One move, from holding its destination until its replacement is Ready.
//!
//! ```text
//! Marking ─────────────────────────────────▶ Evicting ─ the pod is leaving ─▶ Replacing ─ the replacement is Ready ─▶ done
//!    └─▶ Surging ─ the replacement is Ready ─▶─┘
//! ```
//!
//! Only a Deployment's lone replica surges.

use berth_abi::{Pod, PodId, PodState};
use berth_devices::{ClaimKey, claims_freed_by};
use berth_objects::PodRecord;

use super::health::Health;
use super::outbox::{News, Outbox, gain_of};
use super::pod_marks;
use crate::action::{Action, PodRef};
use crate::clock::Millis;
use crate::framework::Environment;
use crate::moves::lone_replica::{Deployment, surging_deployment};
use crate::moves::marks::{self, LEFT_REPLICA_SET, MOVED_FROM};
use crate::moves::stand_in::StandIn;
use crate::plan::{Move, Purpose, Workload};

const EVICTION_RETRY: Millis = 5000;
/// How long a Service takes to reach a pod that has become Ready.
const ENDPOINT_DELAY: Millis = 1000;
/// How long controllers take to react to a pod that has stopped.
const CONTROLLER_DELAY: Millis = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The watch has yet to show the pod's marks.
    Marking,
    Surging {
        ready_since: Option<Millis>,
    },
    /// `due` is `None` while the API server has yet to answer.
    Evicting {
        due: Option<Millis>,
    },
    /// `stops_at` is when the pod's grace period ends.
    Replacing {
        stops_at: Millis,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Completed,
    /// Nothing is lost, but the plan no longer holds.
    Diverted,
    /// The API server would not mark or evict the pod.
    Refused,
    /// The replacement, if there is one, is not Ready.
    Failed(Option<PodId>),
}

/// What a pod's eviction is waiting for, beyond the move's own stages.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clearance {
    Go,
    Wait,
    CallOff,
}

pub(super) struct OneMove {
    pod: PodRef,
    from: String,
    to: String,
    workload: Workload,
    gang: Option<String>,
    /// `None` for a move that another leader began.
    purpose: Option<Purpose>,
    stand_in: StandIn,
    replacement: Option<PodId>,
    surges: bool,
    /// As it was when a surge began. `None` once it has been deleted.
    deployment: Option<Deployment>,
    /// `Some` while the destination is closed: the claims that must lose their devices before it opens.
    awaited_claims: Option<Vec<ClaimKey>>,
    stage: Stage,
    /// When the wait for the eviction, or for the replacement, began.
    since: Millis,
    last_refusal: Option<String>,
}

/// Beginning.
impl OneMove {
    /// Holds the destination, and does nothing else yet. `None` if the pod cannot be read.
    pub fn prepare(planned: &Move, env: &mut Environment) -> Option<Self> {
        let pod = env.cache.pod_by_uid(&planned.uid)?;
        let workload = Workload::of(env.cluster().pod_at(pod))?;
        let deployment = surging_deployment(env.cluster().pod_at(pod), env.cluster());
        let stand_in = StandIn::from_json(pod, &planned.manifest, env).ok()?;
        let held = Self::hold(pod, &planned.to, workload, stand_in, env);
        Some(Self { purpose: Some(planned.purpose.clone()), surges: deployment.is_some(), deployment, ..held })
    }

    /// Takes over from the marks that another leader has left. `None` if they make no sense, or the pod is long overdue.
    pub fn inherit(id: PodId, record: &PodRecord, env: &mut Environment) -> Option<Self> {
        if record.deletion_time.is_some_and(|time| env.now() >= time + CONTROLLER_DELAY) {
            return None;
        }
        let pod = env.cluster().pod_at(id);
        let to = pod_marks::destination_of(pod)?.to_owned();
        let left = pod.annotations().get(LEFT_REPLICA_SET);
        let replica_set =
            |name: &str| Workload { namespace: pod.namespace().into(), kind: "ReplicaSet".into(), name: name.into() };
        let workload = left.map(replica_set).or_else(|| Workload::of(pod))?;
        let deployment = left.and_then(|name| Deployment::of(pod, name, env.cluster()));
        let surges = left.is_some();
        let stand_in = StandIn::from_record(id, record, env).ok()?;
        let mut inherited = Self { surges, deployment, ..Self::hold(id, &to, workload, stand_in, env) };
        inherited.close_destination(env);
        Some(inherited)
    }

    fn hold(id: PodId, to: &str, workload: Workload, stand_in: StandIn, env: &mut Environment) -> Self {
        env.holds.destinations_mut().hold_for_move(stand_in.pod(), to);
        let pod = env.cluster().pod_at(id);
        Self {
            pod: env.cache.pod_ref(id),
            from: pod.spec_node_name().unwrap_or_default().into(),
            to: to.into(),
            workload,
            gang: marks::gang_of(pod),
            purpose: None,
            stand_in,
            replacement: None,
            surges: false,
            deployment: None,
            awaited_claims: None,
            stage: Stage::Marking,
            since: env.now(),
            last_refusal: None,
        }
    }

    /// Whether every plugin allows these moves' destinations once their pods have left. An error says why not.
    pub fn check_destinations(moves: &[Self], env: &mut Environment) -> Result<(), String> {
        let leavers =
            Vec::from_iter(moves.iter().filter(|it| !it.surges).filter_map(|it| it.original(env)).map(|pod| pod.id()));
        let aside = Vec::from_iter(leavers.into_iter().filter_map(|pod| env.cache.set_aside(pod)));
        let outcome = moves.iter().try_for_each(|it| it.check_destination(env));
        for pod in aside.into_iter().rev() {
            env.cache.put_back(pod);
        }
        outcome
    }

    fn check_destination(&self, env: &mut Environment) -> Result<(), String> {
        let node = env.cluster().node(&self.to).ok_or_else(|| format!("node {} has gone", self.to))?;
        self.stand_in.narrow(&mut vec![node.id()], env)
    }

    pub fn begin(&mut self, env: &mut Environment, outbox: &mut Outbox) {
        let Some(pod) = self.original(env) else { return };
        outbox.actions.push(pod_marks::mark(pod, &self.to, self.surges, env));
        let gain = self.purpose.as_ref().map(gain_of).unwrap_or_default();
        outbox.report(
            News::Started,
            self.pod.clone(),
            format!("Moving from {} to {}, {gain}", self.from, self.to),
            env,
        );
        self.defend(outbox);
        let reuses_claims = pod.resource_claims().iter().any(|claim| !claim.is_generated());
        if reuses_claims || self.check_destination(env).is_err() {
            self.close_destination(env);
        }
    }

    fn close_destination(&mut self, env: &mut Environment) {
        let Some(pod) = self.original(env).filter(|_| !self.surges) else { return };
        self.awaited_claims = Some(claims_freed_by(pod, env.cache.inventory(), |_| false));
        env.holds.destinations_mut().set_closed(self.stand_in.pod(), true);
    }

    /// The room that a pod leaves is defended only if a pending pod is to have it.
    fn defend(&self, outbox: &mut Outbox) {
        outbox.defended_nodes.push(self.to.clone());
        if matches!(self.purpose, Some(Purpose::MakeRoom(_))) {
            outbox.defended_nodes.push(self.from.clone());
        }
    }
}

/// What the watch and the API server report.
impl OneMove {
    pub fn uid(&self) -> &str {
        &self.pod.uid
    }

    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    pub fn gang(&self) -> Option<&str> {
        self.gang.as_deref()
    }

    pub fn is_inherited(&self) -> bool {
        self.purpose.is_none()
    }

    pub fn surges(&self) -> bool {
        self.surges
    }

    pub fn is_marked(&self) -> bool {
        self.stage != Stage::Marking
    }

    pub fn is_evicted(&self) -> bool {
        matches!(self.stage, Stage::Replacing { .. })
    }

    /// The node that this pod's predecessor has left, if the pod is the replacement.
    pub fn origin_of(&self, pod: PodId) -> Option<&str> {
        (self.replacement == Some(pod)).then_some(&self.from)
    }

    /// The pod that is being moved, until it has stopped.
    pub fn original<'e>(&self, env: &'e Environment) -> Option<Pod<'e>> {
        let pod = env.cluster().pod_at(env.cache.pod_by_uid(&self.pod.uid)?);
        (!pod.phase().is_finished()).then_some(pod)
    }

    pub fn observe_original(&mut self, record: &PodRecord, env: &mut Environment) {
        let pod = self.original(env);
        if pod.is_none_or(|pod| pod.is_terminating()) {
            self.observe_leaving(record.deletion_time, env);
        } else if !self.is_marked() && pod.and_then(pod_marks::destination_of).is_some() {
            self.stage = if self.surges {
                Stage::Surging { ready_since: None }
            } else {
                Stage::Evicting { due: Some(env.now()) }
            };
            self.look_for_replacement(env);
        }
    }

    pub fn observe_leaving(&mut self, stops_at: Option<Millis>, env: &mut Environment) {
        let was_evicted = self.is_evicted();
        self.since = stops_at.unwrap_or(0).max(env.now());
        self.stage = Stage::Replacing { stops_at: self.since };
        if !was_evicted {
            // Plugins count the stand-in in the pod's place, so that a quota keeps the room too.
            env.cache.set_nominated(self.stand_in.pod(), self.replacement.is_none());
            self.look_for_replacement(env);
        }
    }

    /// A new list may show the replacement before its predecessor.
    fn look_for_replacement(&mut self, env: &mut Environment) {
        let pending = env.cache.pending_pods().map(|pod| env.cluster().pod_at(pod));
        let arrived =
            env.cluster().node(&self.to).into_iter().flat_map(|node| node.pods()).filter(|_| self.is_inherited());
        let suited = pending.chain(arrived).filter(|pod| self.likeness_of(*pod, env).is_some());
        if let Some(newest) = suited.max_by_key(|pod| (pod.created_at(), pod.name())).map(|pod| pod.id()) {
            self.set_replacement(Some(newest), env);
        }
    }

    /// How well a pod suits as the replacement: the higher the better. `None` if it is not one.
    pub fn likeness_of(&self, pod: Pod, env: &Environment) -> Option<[bool; 2]> {
        let is_awaited = self.replacement.is_none() && (self.is_evicted() || (self.surges && self.is_marked()));
        let is_newcomer = pod.spec_node_name().is_none() || pod.annotations().get(MOVED_FROM) == Some(&self.from);
        let is_free = !pod.is_terminating() && env.holds.destinations().node_of(pod.id()).is_none();
        if !is_awaited || !is_newcomer || !is_free || Workload::of(pod).as_ref() != Some(&self.workload) {
            return None;
        }
        let has_same_name = pod.name() == self.pod.name;
        let is_alike = env.cluster().pod_at(self.stand_in.pod()).requests().cpu_millis == pod.requests().cpu_millis;
        (has_same_name || self.workload.kind != "StatefulSet").then_some([has_same_name, is_alike])
    }

    pub fn set_replacement(&mut self, pod: Option<PodId>, env: &mut Environment) {
        self.replacement = pod;
        env.holds.set_heir(self.stand_in.pod(), pod, &mut env.cache);
    }

    pub fn finish_eviction(&mut self, outcome: Result<(), String>, now: Millis) {
        if let (Stage::Evicting { due }, Err(refusal)) = (&mut self.stage, outcome) {
            *due = Some(now + EVICTION_RETRY);
            self.last_refusal = Some(refusal);
        }
    }

    /// What was sent under another term may never be answered, and no time counts in which nobody led.
    pub fn start_term(&mut self, now: Millis) {
        self.since = self.since.max(now);
        if let Stage::Evicting { due } = &mut self.stage {
            *due = Some(now);
        }
    }

    /// For a standby: whether the leader has finished the move, or called it off.
    pub fn seems_over(&self, patience: Millis, health: &Health, env: &Environment) -> bool {
        match self.original(env) {
            Some(pod) => pod_marks::destination_of(pod).is_none(),
            None => self.is_replaced(health, env) || env.now() >= self.since + patience,
        }
    }

    fn is_replaced(&self, health: &Health, env: &Environment) -> bool {
        self.replacement.is_some_and(|pod| env.cache.state_of(pod) == PodState::Bound && !health.is_unready(pod))
    }
}

/// Going on.
impl OneMove {
    /// `None` while the move goes on.
    pub fn advance(
        &mut self,
        clearance: Clearance,
        patience: Millis,
        health: &Health,
        env: &mut Environment,
        outbox: &mut Outbox,
    ) -> Option<Ending> {
        // The pods may have been listed before the nodes on which a replacement is looked for.
        if self.is_inherited() && self.replacement.is_none() {
            self.look_for_replacement(env);
        }
        let is_replaced = self.is_replaced(health, env);
        let is_overdue = env.now() >= self.since + patience;
        match self.stage {
            Stage::Replacing { stops_at } => self.replace(stops_at, is_replaced, is_overdue, env, outbox),
            Stage::Evicting { due: None } if !is_overdue => None,
            _ if clearance == Clearance::CallOff => Some(Ending::Diverted),
            Stage::Surging { ready_since } => self.surge(ready_since, is_replaced, is_overdue, env, outbox),
            _ if is_overdue => Some(Ending::Refused),
            Stage::Evicting { due: Some(due) } if due <= env.now() && clearance == Clearance::Go => {
                self.evict(is_replaced, env, outbox)
            }
            Stage::Marking | Stage::Evicting { .. } => None,
        }
    }

    fn surge(
        &mut self,
        ready_since: Option<Millis>,
        is_replaced: bool,
        is_overdue: bool,
        env: &mut Environment,
        outbox: &mut Outbox,
    ) -> Option<Ending> {
        let current = self.original(env).and_then(|pod| Deployment::of(pod, &self.workload.name, env.cluster()));
        let earlier = std::mem::replace(&mut self.deployment, current.clone());
        // The pod has no owner, so nothing else would delete it with its Deployment.
        let Some(deployment) = current else { return self.evict(is_replaced, env, outbox) };
        if earlier.is_some_and(|earlier| earlier.generation != deployment.generation) {
            return Some(Ending::Diverted);
        }
        let ready_since = is_replaced.then(|| ready_since.unwrap_or(env.now()));
        self.stage = Stage::Surging { ready_since };
        match ready_since {
            Some(time) if env.now() - time < deployment.min_ready.max(ENDPOINT_DELAY) => None,
            Some(_) => {
                self.since = env.now();
                self.evict(is_replaced, env, outbox)
            }
            None => is_overdue.then_some(Ending::Failed(self.replacement)),
        }
    }

    /// The cluster may have changed while the move has waited.
    fn may_evict(&self, is_replaced: bool, env: &mut Environment) -> bool {
        let is_protected = self.original(env).and_then(marks::protection_of).is_some();
        if self.surges {
            return self.deployment.is_none() || (is_replaced && !is_protected);
        }
        let is_checked = self.last_refusal.is_none() || self.is_inherited();
        !is_protected && (is_checked || Self::check_destinations(std::slice::from_ref(self), env).is_ok())
    }

    fn evict(&mut self, is_replaced: bool, env: &mut Environment, outbox: &mut Outbox) -> Option<Ending> {
        if !self.may_evict(is_replaced, env) {
            return Some(Ending::Diverted);
        }
        self.stage = Stage::Evicting { due: None };
        self.defend(outbox);
        outbox.actions.push(Action::EvictToMove { pod: self.pod.clone() });
        None
    }

    fn replace(
        &mut self,
        stops_at: Millis,
        is_replaced: bool,
        is_overdue: bool,
        env: &mut Environment,
        outbox: &mut Outbox,
    ) -> Option<Ending> {
        let has_stopped = self.original(env).is_none();
        let has_waited = env.now() >= stops_at + CONTROLLER_DELAY;
        let is_free =
            |claims: &Vec<ClaimKey>| has_stopped && claims.iter().all(|key| !env.cache.inventory().is_allocated(key));
        if self.awaited_claims.take_if(|claims| has_waited || is_free(claims)).is_some() {
            env.holds.destinations_mut().set_closed(self.stand_in.pod(), false);
            outbox.retries.extend(self.replacement);
        }
        // The guard's defence is brief, so it is renewed while the pod is stopping.
        if !has_waited {
            self.defend(outbox);
        }
        if is_replaced && (has_stopped || is_overdue) {
            let node = self.replacement.and_then(|pod| env.cluster().pod_at(pod).spec_node_name());
            return Some(if node == Some(&self.to) { Ending::Completed } else { Ending::Diverted });
        }
        let is_unwanted = self.surges && self.deployment.is_none();
        if self.replacement.is_none() && has_stopped && has_waited && (is_unwanted || self.is_inherited()) {
            return Some(Ending::Diverted);
        }
        is_overdue.then_some(Ending::Failed(self.replacement))
    }

    pub fn report(&self, ending: Ending, env: &Environment, outbox: &mut Outbox) {
        let replacement = self.replacement.map(|pod| env.cache.pod_ref(pod));
        let Self { pod: old, from, .. } = self;
        let (news, pod, note) = match (ending, replacement) {
            (Ending::Failed(_), Some(new)) => {
                (News::Failed, new, format!("Not Ready in time to replace {} on {from}, so moves stop", old.name))
            }
            (Ending::Failed(_), None) => {
                (News::Failed, old.clone(), "No replacement came in time, so moves stop".into())
            }
            (_, Some(new)) if self.is_evicted() => {
                (News::Completed, new, format!("Replaces {}, which was moved from {from}", old.name))
            }
            (_, None) if self.is_evicted() => {
                (News::Abandoned, old.clone(), "Has stopped, and needs no replacement".into())
            }
            _ => {
                let cause = self.last_refusal.as_deref().unwrap_or("the move no longer suits the cluster");
                (News::Abandoned, old.clone(), format!("Stays on {from}: {cause}"))
            }
        };
        outbox.report(news, pod, note, env);
    }

    /// Gives back the destination, and writes nothing.
    pub fn release(self, env: &mut Environment, outbox: &mut Outbox) {
        outbox.events |= env.holds.release_destination(self.stand_in.pod(), &mut env.cache);
        outbox.retries.extend(self.replacement.filter(|_| self.awaited_claims.is_some()));
        self.stand_in.release(env);
    }
}
