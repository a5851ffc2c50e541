//! Which of a node's pods may go, so that what teams have borrowed comes back.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_sdk::{Node, Pod, Quorum, Victim};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::selection::Selection;
use crate::stakes::{Candidate, Holdings};
use crate::teams::Team;
use crate::usage::Usage;

/// Pods of this priority keep the cluster itself running, so no team's `min` stands in their way or takes their room.
pub const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// What a guarantee entitles its pod to.
pub struct Right {
    /// The team whose `min` is taken back: the pod's own, or one above it.
    pub debtor: Rc<Team>,
    /// The devices and extended resources that the pod may take, and that `min` does not name. None is reclaimed.
    pub unpromised: Amounts,
    /// A pod that straddles its team's `min` is taken only to make up a lack of at most this.
    pub straddling_limit: Option<Amounts>,
    /// The pods that started later have not had their least running time.
    pub started_by: i64,
}

impl Right {
    /// Whether the candidate may be taken back, as far as it is borrowed.
    pub fn may_take(&self, candidate: &Candidate) -> bool {
        !candidate.team().is_within(&self.debtor)
            && !candidate.is_protected()
            && candidate.latest_start().is_none_or(|start| start <= self.started_by)
            && candidate.weighed_teams().all(|team| team.terms.is_reclaimable)
    }

    /// The lacking resources for which a pod may be taken that straddles its team's `min`.
    pub fn worth_straddling_for(&self, lacking: &Amounts, freed_anyway: &Amounts, candidates: &[Candidate]) -> Amounts {
        let Some(limit) = &self.straddling_limit else { return lacking.clone() };
        let is_within_limit = |(resource, amount): &(&str, i64)| {
            let is_unpromised =
                |it: &&Candidate| it.weighed_teams().all(|team| team.terms.min.named(resource).is_none());
            let unpromised: i64 = candidates.iter().filter(is_unpromised).map(|it| it.frees().get(resource)).sum();
            amount - freed_anyway.get(resource) - unpromised <= limit.get(resource)
        };
        lacking.used().filter(is_within_limit).collect()
    }
}

pub struct Eviction<'e, 'a> {
    pub usage: &'e Usage<'e, 'a>,
    pub node: Node<'a>,
    pub request: &'e Amounts,
    /// The preemptor may take back what others have borrowed.
    pub right: Option<&'e Right>,
    /// The preemptor's own team and those above it, as far as their `min` does not stand in its way.
    pub home_teams: Vec<&'e Team>,
}

fn free_devices(node: Node, class: &str) -> i64 {
    node.devices().filter(|device| device.is_available() && device.is_in_class(class)).count() as i64
}

impl<'a> Eviction<'_, 'a> {
    /// Keeps the victims of the preemptor's team and of no team, and replaces the rest with what their teams can spare.
    pub fn edit(&self, victims: &mut Vec<Victim<'a>>, holdings: &mut Holdings) {
        let mut candidates = self.take_candidates(victims, holdings);
        if candidates.is_empty() {
            return;
        }
        let lacking = self.lacking();
        let is_member = self.usage.cycle().is_in_group();
        candidates.sort_by_key(|candidate| {
            let pod = candidate.victim().pod();
            // The gang's next member will lack what this one takes.
            let kinds = self.request.used().filter(|(resource, _)| is_member && candidate.frees().get(resource) > 0);
            let age = Reverse(pod.started_at().or(pod.placed_at()));
            (!candidate.frees().overlaps(&lacking), Reverse(kinds.count()), pod.priority(), age)
        });
        // A pod that is terminating may be stuck.
        let others = victims.iter().map(Victim::pod).filter(|pod| !pod.is_terminating());
        let freed_anyway = self.usage.freed_by_each(others);
        let straddle_for = self.right.map(|right| right.worth_straddling_for(&lacking, &freed_anyway, &candidates));
        let straddle_for = straddle_for.unwrap_or_default();
        let selection = Selection::of(&candidates, &lacking, &freed_anyway, &straddle_for);
        for candidate in selection.spared {
            victims.push(self.explained(candidate));
        }
        for candidate in selection.straddlers {
            let mut victim = self.explained(candidate);
            victim.set_reluctance(victim.reluctance().saturating_add(1));
            victims.push(victim);
        }
    }

    /// Takes other teams' pods out of `victims`, and adds those that a guarantee may reclaim. One that is leaving anyway
    /// costs its team nothing, and so is a victim at once.
    fn take_candidates(&self, victims: &mut Vec<Victim<'a>>, holdings: &mut Holdings) -> Vec<Candidate<'a>> {
        let unpromised = self.right.map(|right| self.lacking_of(&right.unpromised));
        let is_in_reach = |pod: Pod<'a>| {
            let holds_none = |it: &Amounts| it.is_nothing() || !self.usage.held_by(&[pod]).overlaps(it);
            pod.priority() < SYSTEM_CRITICAL && unpromised.as_ref().is_some_and(holds_none)
        };
        let is_weighed = |team: &Rc<Team>| self.home_teams.iter().all(|home| home.index != team.index);
        let mut candidates = Vec::new();
        for pod in self.node.pods() {
            let offered =
                victims.iter().position(|victim| victim.pod().uid() == pod.uid()).map(|at| victims.remove(at));
            let Some(victim) = offered.or_else(|| is_in_reach(pod).then(|| Victim::new(pod))) else { continue };
            if self.usage.is_leaving(pod) {
                victims.push(victim);
                continue;
            }
            let Some(team) = self.usage.team_of(pod).filter(|team| team.is_readable && team.lineage().any(is_weighed))
            else {
                victims.extend(offered);
                continue;
            };
            let mut candidate = Candidate::new(victim, team, is_weighed, holdings, self.usage);
            candidate.consider(self.right.is_some_and(|right| right.may_take(&candidate)));
            if candidate.is_reclaimable() || (offered.is_some() && !candidate.is_protected()) {
                candidates.push(candidate);
            }
        }
        candidates
    }

    fn explained(&self, candidate: &Candidate<'a>) -> Victim<'a> {
        let reason = candidate.explain(self.right.map(|right| &*right.debtor));
        self.usage.cycle().explain_eviction(self.node, candidate.victim().pod(), &reason);
        let mut victim = candidate.victim();
        if candidate.is_innocent_member() {
            victim.set_reluctance(victim.reluctance().saturating_add(1));
            victim.set_quorum(Quorum::of_gang(usize::MAX));
        }
        victim
    }

    /// How much more of each resource the preemptor needs than is free. If that is nothing, the room is held for
    /// another pod, and all of the request counts.
    fn lacking(&self) -> Amounts {
        let lacking = self.lacking_of(self.request);
        if lacking.is_nothing() { self.request.clone() } else { lacking }
    }

    fn lacking_of(&self, request: &Amounts) -> Amounts {
        let node = self.node;
        let mut lacking = Amounts::default();
        for (resource, amount) in request.used() {
            let free = match resource.strip_prefix(DEVICE_PREFIX) {
                Some(class) => free_devices(node, class),
                None => node.allocatable().get(resource).saturating_sub(node.requested().get(resource)),
            };
            if amount > free {
                lacking.add_one(resource, amount.saturating_sub(free));
            }
        }
        lacking
    }
}
