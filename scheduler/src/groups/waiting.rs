//! What a setback means for each member, and what room the group holds meanwhile.

use std::collections::BTreeSet;

use berth_abi::{Code, Events, PodId};
use rustc_hash::FxHashMap;

use super::placer::Obstacle;
use super::planning::Plan;
use super::setback::{Setback, Wait};
use crate::events::EventSet;
use crate::failure::Failure;
use crate::framework::{Environment, Nomination, Profile, Status};
use crate::pod_group::PodGroup;
use crate::queue::{RejectedAt, Rejection};

/// A group that goes back to the queue.
pub(crate) struct Waiting {
    status: Status,
    failure: Failure,
    /// Each member's new nomination. `None` if the group keeps what it holds.
    nominations: Option<FxHashMap<PodId, Nomination>>,
    events: EventSet,
}

impl Waiting {
    /// Updates the group's saved room.
    pub fn begin(group: &PodGroup, setback: Setback, profile: &Profile, env: &mut Environment) -> Self {
        let message = setback.describe(group, env.cluster());
        let status = Status::of_plugin(group.plugin, Code::Unschedulable, message.clone());
        let failure = match &setback {
            Setback::Error(_) => Failure::error(message),
            _ => Failure {
                condition_reason: setback.obstacle().and_then(|obstacle| obstacle.condition_reason.clone()),
                ..Failure::rejected(message, rejection_of(group, &setback, profile))
            },
        };
        let wait = if let Setback::NoRoom { wait, .. } = setback { wait } else { Wait::WithNothing };
        let nominations = match &wait {
            Wait::AsBefore => None,
            Wait::ForVictims(plan) => Some(nominations_of(plan, env)),
            Wait::Saving(_) | Wait::WithNothing => Some(FxHashMap::default()),
        };
        let events = match wait {
            Wait::AsBefore => EventSet::NONE,
            Wait::Saving(room) => env.holds.save(room),
            Wait::ForVictims(_) | Wait::WithNothing => env.holds.stop_saving(|room| room.group() == group.name),
        };
        Self { status, failure, nominations, events }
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

    pub fn take_failure_of(&mut self, member: PodId) -> Failure {
        let nomination = self.nominations.as_mut().map(|all| all.remove(&member).unwrap_or_default());
        Failure { nomination, ..self.failure.clone() }
    }
}

fn rejection_of(group: &PodGroup, setback: &Setback, profile: &Profile) -> Rejection {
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
    rejection.least_backoff = group.backoff;
    rejection
}

/// A victim is evicted in the name of a member on its node, if there is one.
fn nominations_of(plan: &Plan, env: &Environment) -> FxHashMap<PodId, Nomination> {
    let cluster = env.cluster();
    let priority_of = |pod: PodId| cluster.pod_at(pod).priority();
    let highest = plan.leavers.iter().map(|victim| priority_of(*victim)).max();
    let mut members_by_node = FxHashMap::default();
    let mut nominations = FxHashMap::default();
    for assignment in &plan.assignments {
        members_by_node.entry(assignment.node.as_str()).or_insert(assignment.member);
        let is_firm = highest >= Some(priority_of(assignment.member));
        let nomination = Nomination { node: Some(assignment.node.clone()), victims: Vec::new(), is_firm };
        nominations.insert(assignment.member, nomination);
    }
    for &victim in &plan.leavers {
        let neighbour = cluster.pod_at(victim).node().and_then(|node| members_by_node.get(node.name()));
        let member = neighbour.or(plan.assignments.first().map(|first| &first.member));
        if let Some(nomination) = member.and_then(|member| nominations.get_mut(member)) {
            nomination.victims.push(victim);
        }
    }
    env.metrics.preemption_victims.observe(plan.leavers.len() as f64);
    nominations
}
