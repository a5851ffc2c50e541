//! Which of a node's pods may go, so that what teams have borrowed comes back.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_sdk::{Node, Pod, Victim};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::selection::Selection;
use crate::stakes::{Candidate, Team};
use crate::usage::Usage;

/// Pods of this priority keep the cluster itself running, so no team's `min` stands in their way or takes their room.
pub const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// What a guarantee entitles its pod to.
#[derive(Clone, Copy)]
pub struct Right<'e> {
    /// The title of the quota.
    pub title: &'e str,
    /// The devices and extended resources that the pod may take, and that `min` does not name. None is reclaimed.
    pub unpromised: &'e Amounts,
    /// A pod that straddles its team's `min` is taken only to make up a lack of at most this.
    pub straddling_limit: Option<&'e Amounts>,
}

pub struct Eviction<'e, 'a> {
    pub usage: &'e Usage<'e, 'a>,
    pub node: Node<'a>,
    pub request: &'e Amounts,
    /// The preemptor may take back what others have borrowed.
    pub guarantee: Option<Right<'e>>,
    /// The preemptor's own team is treated like the others.
    pub spares_own_min: bool,
}

fn free_devices(node: Node, class: &str) -> i64 {
    node.devices().filter(|device| device.is_available() && device.is_in_class(class)).count() as i64
}

impl<'a> Eviction<'_, 'a> {
    /// Keeps the victims of the preemptor's team and of no team, and replaces the rest with what their teams can spare.
    pub fn edit(&self, victims: &mut Vec<Victim<'a>>, team_of: impl FnMut(&str) -> Option<Rc<Team>>) {
        let mut candidates = self.take_candidates(victims, team_of);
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
        let straddle_for = self.worth_straddling_for(&lacking, &freed_anyway, &candidates);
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

    /// The lacking resources for which a pod may be taken that straddles its team's `min`.
    fn worth_straddling_for(&self, lacking: &Amounts, freed_anyway: &Amounts, candidates: &[Candidate]) -> Amounts {
        let Some(right) = self.guarantee else { return Amounts::default() };
        let Some(limit) = right.straddling_limit else { return lacking.clone() };
        let is_within_limit = |(resource, amount): &(&str, i64)| {
            let unprotected = candidates.iter().filter(|it| it.team().quota().min.named(resource).is_none());
            let unprotected: i64 = unprotected.map(|candidate| candidate.frees().get(resource)).sum();
            amount - freed_anyway.get(resource) - unprotected <= limit.get(resource)
        };
        lacking.used().filter(is_within_limit).collect()
    }

    /// Takes other teams' pods out of `victims`, and adds those that a guarantee may reclaim. One that is leaving anyway
    /// costs its team nothing, and so is a victim at once.
    fn take_candidates(
        &self,
        victims: &mut Vec<Victim<'a>>,
        mut team_of: impl FnMut(&str) -> Option<Rc<Team>>,
    ) -> Vec<Candidate<'a>> {
        let own_namespace = self.usage.cycle().pod().namespace();
        let unpromised = self.guarantee.map(|right| self.lacking_of(right.unpromised));
        let may_reclaim = |pod: Pod<'a>| {
            let holds_none = |it: &Amounts| it.used().next().is_none() || !self.usage.held_by(&[pod]).overlaps(it);
            pod.priority() < SYSTEM_CRITICAL && unpromised.as_ref().is_some_and(holds_none)
        };
        let mut candidates = Vec::new();
        for pod in self.node.pods() {
            let offered =
                victims.iter().position(|victim| victim.pod().uid() == pod.uid()).map(|at| victims.remove(at));
            let is_leaving = self.usage.is_leaving(pod);
            let is_weighed = self.spares_own_min || pod.namespace() != own_namespace;
            let team = (!is_leaving && is_weighed).then(|| team_of(pod.namespace())).flatten();
            let reclaimed = ((is_leaving || team.is_some()) && may_reclaim(pod)).then(|| Victim::new(pod));
            let Some(victim) = offered.or(reclaimed) else { continue };
            match team {
                Some(team) => candidates.push(Candidate::new(victim, team, self.usage)),
                None => victims.push(victim),
            }
        }
        candidates
    }

    fn explained(&self, candidate: &Candidate<'a>) -> Victim<'a> {
        let cycle = self.usage.cycle();
        let pod = candidate.victim().pod();
        let mut reason =
            format!("team {} had borrowed beyond the min of {}", pod.namespace(), candidate.team().quota().title);
        if let Some(Right { title, .. }) = self.guarantee {
            reason += &format!(", and team {} takes back the min of {title}", cycle.pod().namespace());
        }
        cycle.explain_eviction(self.node, pod, &reason);
        let mut victim = candidate.victim();
        victim.set_reluctance(victim.reluctance().saturating_add(candidate.is_innocent_member().into()));
        victim
    }

    /// How much more of each resource the preemptor needs than is free. If that is nothing, the room is held for
    /// another pod, and all of the request counts.
    fn lacking(&self) -> Amounts {
        let lacking = self.lacking_of(self.request);
        if lacking.used().next().is_some() { lacking } else { self.request.clone() }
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
