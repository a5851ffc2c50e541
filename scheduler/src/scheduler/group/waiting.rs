//! What follows an attempt that does not place its group.

use std::collections::BTreeSet;

use berth_abi::{Code, Events, Hook, PodId};
use rustc_hash::FxHashMap;

use super::planning::Plan;
use super::trial::{GroupAttempt, Obstacle, Search, Shortfall};
use crate::framework::{Cycle, Nomination, Status};
use crate::queue::RejectedAt;
use crate::saved_room::SavedRoom;
use crate::scheduler::attempt::Timing;
use crate::scheduler::failure::{Failure, Rejection};
use crate::scheduler::selection::NO_NODES;
use crate::scheduler::state::Scheduler;

pub enum Setback {
    Error(Status),
    /// Some members are held back, or name another scheduler.
    TooFewMembers,
    /// A plugin objects, although there may be room.
    Refused(Obstacle),
    NoRoom {
        shortfall: Option<Shortfall>,
        wait: Wait,
    },
}

/// What a group that has no room holds while it waits.
pub enum Wait {
    WithNothing,
    AsBefore,
    ForVictims(Plan),
    Saving(SavedRoom),
}

impl Setback {
    fn obstacle(&self) -> Option<&Obstacle> {
        match self {
            Self::Refused(obstacle) => Some(obstacle),
            Self::NoRoom { shortfall, .. } => shortfall.as_ref().map(|shortfall| &shortfall.obstacle),
            Self::Error(_) | Self::TooFewMembers => None,
        }
    }
}

impl Scheduler {
    /// Reports the setback for every member, and queues them again. `opening` is the cycle that formed the group.
    pub(super) fn requeue_group(&mut self, attempt: &GroupAttempt, opening: &Cycle, setback: Setback) {
        let group = &attempt.search.group;
        let message = self.describe_setback(&attempt.search, &setback);
        let mut plugins = BTreeSet::from([group.plugin]);
        plugins.extend(setback.obstacle().iter().flat_map(|obstacle| &obstacle.plugins));
        let rejected_at = match setback {
            Setback::NoRoom { .. } if group.backoff == 0 => RejectedAt::Filter,
            _ => RejectedAt::Reserve,
        };
        let rejection = Rejection::by_plugins(plugins.clone(), opening.profile(), rejected_at)
            .with_hints((Events::POD_REMOVED | Events::NODE_DELETED).into())
            .with_least_backoff(group.backoff);
        let failure = match &setback {
            Setback::Error(_) => Failure::error(message.clone()),
            _ => Failure::rejected(message.clone(), rejection.clone())
                .with_condition_reason(setback.obstacle().and_then(|obstacle| obstacle.condition_reason.clone())),
        };

        let wait = if let Setback::NoRoom { wait, .. } = setback { wait } else { Wait::WithNothing };
        let keeps_holdings = matches!(wait, Wait::AsBefore);
        let mut nominations = self.hold_room(&group.name, wait);
        if keeps_holdings && attempt.timing == Timing::Early {
            self.pacing.record_failed_early_attempt(self.now(), self.runtime.elapsed_since(attempt.started));
        }
        let status = Status::of_plugin(group.plugin, Code::Unschedulable, message);
        for member in attempt.search.members.pods() {
            let Some(mut cycle) = self.begin_cycle(member, &[Hook::PostFilter]).map(|new| new.cycle) else { continue };
            cycle.retry_like(opening);
            if keeps_holdings && attempt.timing == Timing::Early {
                self.resume_backoff(&cycle, rejection.clone());
                continue;
            }
            self.report_stopped(&mut cycle, &status);
            self.run_plugins(&mut cycle, |framework| framework.free_unused_claims());
            self.count_pod_attempt(member);
            let nomination = (!keeps_holdings).then(|| nominations.remove(&member).unwrap_or_default());
            self.fail(&cycle, attempt.started, failure.clone().with_nomination(nomination));
        }
    }

    /// Updates the saved room, and gives the members' new nominations.
    fn hold_room(&mut self, group: &str, wait: Wait) -> FxHashMap<PodId, Nomination> {
        let mut nominations = FxHashMap::default();
        match wait {
            Wait::AsBefore => {}
            Wait::Saving(saved) => self.save_room(saved),
            Wait::WithNothing => self.stop_saving_for(group),
            Wait::ForVictims(plan) => {
                self.stop_saving_for(group);
                nominations = self.nominations_of(plan);
            }
        }
        // The room that it gives up may help other pods, but is no reason to retry this group.
        self.deliver_events();
        nominations
    }

    /// A victim is evicted in the name of a member on its node, if there is one.
    fn nominations_of(&self, plan: Plan) -> FxHashMap<PodId, Nomination> {
        let cluster = self.cluster();
        let priority_of = |pod: PodId| cluster.pod_at(pod).priority();
        let highest = plan.leavers.iter().map(|victim| priority_of(*victim)).max();
        let mut members_by_node = FxHashMap::default();
        let mut nominations = FxHashMap::default();
        for assignment in &plan.assignments {
            members_by_node.entry(assignment.node.as_str()).or_insert(assignment.member);
            let is_firm = highest >= Some(priority_of(assignment.member));
            nominations.insert(
                assignment.member,
                Nomination { node: Some(assignment.node.clone()), victims: Vec::new(), is_firm },
            );
        }
        for &victim in &plan.leavers {
            let neighbour = cluster.pod_at(victim).node().and_then(|node| members_by_node.get(node.name()));
            let member = neighbour.or(plan.assignments.first().map(|first| &first.member));
            if let Some(nomination) = member.and_then(|member| nominations.get_mut(member)) {
                nomination.victims.push(victim);
            }
        }
        self.metrics().preemption_victims.observe(plan.leavers.len() as f64);
        nominations
    }

    pub(super) fn stop_saving_for(&mut self, group: &str) {
        self.stop_saving(|saved| saved.group() == group);
    }

    fn describe_setback(&self, search: &Search, setback: &Setback) -> String {
        let name = &search.group.name;
        let needed = search.group.needed;
        let (shortfall, wait) = match setback {
            Setback::Error(status) => return format!("{name}: {}", status.message()),
            Setback::Refused(obstacle) => return format!("{name}: {}", obstacle.message),
            Setback::TooFewMembers => {
                let ready = search.members.len();
                return format!("{name} needs {needed} pods placed together, and only {ready} can be tried yet");
            }
            Setback::NoRoom { shortfall: None, .. } => return NO_NODES.into(),
            Setback::NoRoom { shortfall: Some(shortfall), wait } => (shortfall, wait),
        };
        let Shortfall { domain, placed, obstacle } = shortfall;
        let short = needed.saturating_sub(*placed);
        let closest = if search.group.domains.len() > 1 { ", which comes closest" } else { "" };
        let member = self.cluster().pod_at(obstacle.member).name();
        let holding = match wait {
            Wait::ForVictims(plan) => format!(" It has preempted pods in {}.", plan.domain.name),
            Wait::Saving(_) => " It is saving up room.".into(),
            Wait::AsBefore | Wait::WithNothing => String::new(),
        };
        format!(
            "{name} is {short} short: {placed} of the {needed} pods that it needs fit in {}{closest}. For {member}: {}{holding}",
            domain.name, obstacle.message
        )
    }
}
