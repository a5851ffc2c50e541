//! What a setback means for each member, and what room the group holds meanwhile.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Code, Events, PodId};
use rustc_hash::FxHashMap;

use super::attempt::GroupAttempt;
use super::placer::Obstacle;
use super::planning::{Assignment, Plan};
use super::setback::{Setback, Wait};
use crate::clock::{Millis, millis};
use crate::events::EventSet;
use crate::failure::Failure;
use crate::framework::{Environment, Nomination, Profile, Status};
use crate::preemption::Preemption;
use crate::queue::{RejectedAt, Rejection};

/// A group that is partly placed has no backoff, but takes no more than about this part of the scheduler's time.
const SHARE_OF_TIME: u32 = 4;

/// A group that goes back to the queue.
pub(crate) struct Waiting {
    status: Status,
    failure: Failure,
    /// Each member's new nomination. `None` if the group keeps what it holds.
    nominations: Option<FxHashMap<PodId, Nomination>>,
    /// The evictions that the group needs, all or none.
    preemptions: Vec<Preemption>,
    is_saving: bool,
    events: EventSet,
}

impl Waiting {
    /// Updates the group's saved room. `cost` is how long the attempt took.
    pub fn begin(
        attempt: &GroupAttempt,
        setback: Setback,
        cost: Duration,
        profile: &Profile,
        env: &mut Environment,
    ) -> Self {
        let group = attempt.group();
        let message = setback.describe(group, env.cluster());
        let status = Status::of_plugin(group.plugin, Code::Unschedulable, message.clone());
        let failure = match &setback {
            Setback::Error(_) => Failure::error(message),
            _ => Failure {
                condition_reason: setback.obstacle().and_then(|obstacle| obstacle.condition_reason.clone()),
                ..Failure::rejected(message, rejection_of(attempt, &setback, cost, profile, env))
            },
        };
        let (wait, mut preemptions) = match setback {
            Setback::NoRoom { wait, .. } | Setback::Refused { wait, .. } => (wait, Vec::new()),
            Setback::Released(release) => (Wait::WithNothing, vec![release]),
            _ => (Wait::WithNothing, Vec::new()),
        };
        let nominations = match &wait {
            Wait::AsBefore => None,
            Wait::ForVictims(plan) => {
                preemptions = preemptions_of(plan, env);
                Some(nominations_of(plan, env))
            }
            Wait::Saving(_) | Wait::ToSave { .. } | Wait::WithNothing => Some(FxHashMap::default()),
        };
        let is_saving = matches!(wait, Wait::Saving(_));
        let events = match wait {
            Wait::AsBefore => EventSet::NONE,
            Wait::Saving(room) => env.holds.save(*room),
            _ => env.holds.stop_saving(|room| room.group() == group.name),
        };
        Self { status, failure, nominations, preemptions, is_saving, events }
    }

    /// What the change to the saved room amounts to.
    pub fn events(&self) -> EventSet {
        self.events
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// The group's rejection, if it waits on with what it held before.
    pub fn unchanged_rejection(&self) -> Option<&Rejection> {
        self.failure.rejection.as_ref().filter(|_| self.nominations.is_none())
    }

    /// Whether no room is held or being made for the group. One that is partly placed has a backoff of its own.
    pub fn is_fruitless(&self) -> bool {
        let has_own_backoff = self.failure.rejection.as_ref().is_none_or(|rejection| rejection.most_backoff.is_some());
        !has_own_backoff && !self.is_saving && self.nominations.as_ref().is_some_and(FxHashMap::is_empty)
    }

    pub fn back_off_for(&mut self, least: Millis) {
        self.failure.back_off_for(least);
    }

    pub fn into_preemptions(self) -> Vec<Preemption> {
        self.preemptions
    }

    pub fn take_failure_of(&mut self, member: PodId) -> Failure {
        let nomination = self.nominations.as_mut().map(|all| all.remove(&member).unwrap_or_default());
        Failure { nomination, ..self.failure.clone() }
    }
}

fn rejection_of(
    attempt: &GroupAttempt,
    setback: &Setback,
    cost: Duration,
    profile: &Profile,
    env: &Environment,
) -> Rejection {
    let group = attempt.group();
    let mut plugins = BTreeSet::from([group.plugin]);
    plugins.extend(setback.obstacle().iter().flat_map(|obstacle| &obstacle.plugins));
    let rejected_at = match setback {
        Setback::NoRoom { .. } if group.backoff == 0 => RejectedAt::Filter,
        _ => RejectedAt::Reserve,
    };
    let mut rejection = Rejection::by_plugins(plugins, profile, rejected_at);
    rejection.hints |= (Events::POD_REMOVED | Events::NODE_DELETED).into();
    if setback.obstacle().is_some_and(Obstacle::gives_way) {
        rejection.hints |= EventSet::TURN_ENDED;
    }
    rejection.likeness = attempt.likeness();
    rejection.dead_end = attempt.dead_end(env).map(Rc::new);
    rejection.least_backoff = group.backoff;
    let waits_for_quota = setback.obstacle().is_some_and(|obstacle| obstacle.condition_reason.is_some());
    if group.completion_limit.is_some() && (waits_for_quota || matches!(setback, Setback::NoRoom { .. })) {
        let rest = if env.behaviour.paces_by_cost { millis(cost * SHARE_OF_TIME) } else { 0 };
        rejection.most_backoff = Some(rest);
    }
    rejection.retry_after = attempt.deadline().map(|deadline| deadline - env.now()).filter(|left| *left > 0);
    if let Setback::NoRoom { wait: Wait::ToSave { pause }, .. } = setback {
        rejection.retry_after = Some(*pause);
    }
    rejection
}

/// The room is held firmly if the group does not outrank every victim, of this attempt or an earlier one.
fn nominations_of(plan: &Plan, env: &Environment) -> FxHashMap<PodId, Nomination> {
    let priority_of = |pod: PodId| env.cluster().pod_at(pod).priority();
    let highest = plan.leavers.pods.iter().map(|victim| priority_of(*victim)).max();
    let was_firm = plan.assignments.iter().any(|assignment| env.holds.is_firm(assignment.member));
    let nomination = |Assignment { member, node }: &Assignment| {
        let is_firm = was_firm || highest >= Some(priority_of(*member));
        (*member, Nomination { node: Some(node.clone()), is_firm, ..Nomination::default() })
    };
    plan.assignments.iter().map(nomination).collect()
}

/// A victim is evicted in the name of a member on its node, if there is one.
fn preemptions_of(plan: &Plan, env: &Environment) -> Vec<Preemption> {
    let mut positions_by_node = FxHashMap::default();
    for (position, assignment) in plan.assignments.iter().enumerate() {
        positions_by_node.entry(assignment.node.as_str()).or_insert(position);
    }
    let position_of = |victim: PodId| {
        let node = env.cluster().pod_at(victim).node();
        node.and_then(|node| positions_by_node.get(node.name()).copied()).unwrap_or(0)
    };
    let mut preemptions = Vec::from_iter(plan.assignments.iter().map(|Assignment { member, node }| Preemption {
        preemptor: *member,
        node: Some(node.clone()),
        victims: Vec::new(),
        reasons: Vec::new(),
    }));
    for &victim in &plan.leavers.pods {
        preemptions[position_of(victim)].victims.push(victim);
    }
    for reason in &plan.leavers.reasons {
        preemptions[position_of(reason.victim)].reasons.push(reason.clone());
    }
    preemptions.retain(|preemption| !preemption.victims.is_empty());
    if !preemptions.is_empty() {
        env.metrics.preemption_victims.observe(plan.leavers.pods.len() as f64);
    }
    preemptions
}
