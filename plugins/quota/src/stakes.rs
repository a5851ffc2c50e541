//! What other teams stand to lose with their pods on one node.

use std::cell::RefCell;
use std::rc::Rc;

use berth_sdk::{Pod, Victim};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::amounts::Amounts;
use crate::claims::claims_of;
use crate::elastic_quota::ElasticQuota;
use crate::gangs;
use crate::usage::Usage;

/// A namespace with a valid quota.
pub struct Team {
    quota: Rc<ElasticQuota>,
    used: Amounts,
    /// What the gangs that have been looked at use, by name.
    gangs: RefCell<FxHashMap<Box<str>, Amounts>>,
}

impl Team {
    pub fn new(quota: Rc<ElasticQuota>, used: Amounts) -> Self {
        Self { quota, used, gangs: RefCell::default() }
    }

    pub fn quota(&self) -> &ElasticQuota {
        &self.quota
    }

    fn used_by_gang<'a>(&self, name: &str, member: Pod<'a>, usage: &Usage<'_, 'a>) -> Amounts {
        let count = || {
            let mut running = gangs::members_with(member, usage.cycle().cluster());
            running.retain(|member| member.state().is_placed() && !usage.is_leaving(*member));
            usage.held_by(&running)
        };
        self.gangs.borrow_mut().entry(name.into()).or_insert_with(count).clone()
    }
}

/// What a pod has in common with others, and what its team therefore loses only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tie<'a> {
    Gang { namespace: &'a str, name: &'a str },
    Claim { namespace: &'a str, name: &'a str },
}

/// A pod of another team.
pub struct Candidate<'a> {
    victim: Victim<'a>,
    team: Rc<Team>,
    /// What its leaving alone would free.
    frees: Amounts,
    /// What its team may lose: its claims even if they are shared, and its whole gang.
    at_stake: Amounts,
    tie: Option<Tie<'a>>,
}

impl<'a> Candidate<'a> {
    pub fn new(victim: Victim<'a>, team: Rc<Team>, usage: &Usage<'_, 'a>) -> Self {
        let pod = victim.pod();
        let namespace = pod.namespace();
        let frees = usage.freed_by(&[pod]);
        let shared_claim = || claims_of(pod).find(|claim| usage.is_shared(namespace, claim));
        let (at_stake, tie) = match gangs::name_of(pod) {
            Some(name) => (team.used_by_gang(name, pod, usage), Some(Tie::Gang { namespace, name })),
            None => match shared_claim() {
                Some(name) => (usage.held_by(&[pod]), Some(Tie::Claim { namespace, name })),
                None => (frees.clone(), None),
            },
        };
        Self { victim, team, frees, at_stake, tie }
    }

    pub fn victim(&self) -> Victim<'a> {
        self.victim
    }

    pub fn team(&self) -> &Team {
        &self.team
    }

    pub fn frees(&self) -> &Amounts {
        &self.frees
    }

    /// Whether the pod is a gang's member that holds nothing but its team's `min`. It should go only with the others.
    pub fn is_innocent_member(&self) -> bool {
        let min = &self.team.quota.min;
        let is_borrowed = |resource: &str| min.named(resource).is_some_and(|min| self.team.used.get(resource) > min);
        let is_member = matches!(self.tie, Some(Tie::Gang { .. }));
        is_member && self.team.quota.promises_any_of(&self.frees) && !self.frees.used().any(|(it, _)| is_borrowed(it))
    }

    /// Whether it makes no difference to any team which of the two goes.
    pub fn is_like(&self, other: &Self) -> bool {
        let frees_the_same = self.frees.covers(&other.frees) && other.frees.covers(&self.frees);
        Rc::ptr_eq(&self.team, &other.team) && self.tie == other.tie && frees_the_same
    }
}

/// What each team would use without the candidates so far.
#[derive(Clone, Default)]
pub struct Remainders<'a> {
    used: FxHashMap<&'a str, Amounts>,
    ties: FxHashSet<Tie<'a>>,
}

impl<'a> Remainders<'a> {
    /// Whether an earlier candidate is of the same gang, or has the same claim.
    pub fn is_tied_to_earlier(&self, candidate: &Candidate<'a>) -> bool {
        candidate.tie.is_some_and(|tie| self.ties.contains(&tie))
    }

    pub fn take(&mut self, candidate: &Candidate<'a>) {
        let lost = self.loss_of(candidate);
        self.used
            .entry(candidate.victim.pod().namespace())
            .or_insert_with(|| candidate.team.used.clone())
            .subtract(&lost);
        self.ties.extend(candidate.tie);
    }

    /// Whether the team keeps its `min` without the candidate. It may stay short of what the preemptor does not need.
    pub fn can_spare(&self, candidate: &Candidate<'a>, lacking: &Amounts) -> bool {
        let used = self.used_by_team_of(candidate);
        let lost = self.loss_of(candidate);
        let mut promised = lost
            .used()
            .filter_map(|(resource, amount)| Some((resource, amount, candidate.team.quota.min.named(resource)?)));
        let stays_above = |(resource, amount, min): (&str, i64, i64)| used.get(resource) - amount >= min;
        let is_below_anyway =
            |(resource, _, min): (&str, i64, i64)| used.get(resource) < min && lacking.get(resource) == 0;
        let is_borrowed = promised.clone().next().is_none() || promised.clone().any(stays_above);
        is_borrowed && promised.all(|it| stays_above(it) || is_below_anyway(it))
    }

    /// Whether the candidate's team is above its `min` in something that the candidate holds and the preemptor lacks. If
    /// its `min` does not name that, any other resource of the candidate's will do.
    pub fn holds_borrowed(&self, candidate: &Candidate<'a>, lacking: &Amounts) -> bool {
        let used = self.used_by_team_of(candidate);
        let is_borrowed =
            |resource| candidate.team.quota.min.named(resource).is_some_and(|min| used.get(resource) > min);
        let holds_any_borrowed = candidate.frees.used().any(|(resource, _)| is_borrowed(resource));
        let is_unpromised = |resource| candidate.team.quota.min.named(resource).is_none();
        let mut held = lacking.used().map(|(resource, _)| resource).filter(|it| candidate.at_stake.get(it) > 0);
        held.any(|resource| is_borrowed(resource) || (is_unpromised(resource) && holds_any_borrowed))
    }

    /// Whether a guarantee may take the candidate, if need be.
    pub fn may_lose(&self, candidate: &Candidate<'a>, lacking: &Amounts, straddle_for: &Amounts) -> bool {
        self.is_tied_to_earlier(candidate)
            || self.holds_borrowed(candidate, straddle_for)
            || self.can_spare(candidate, lacking)
    }

    fn used_by_team_of<'r>(&'r self, candidate: &'r Candidate<'a>) -> &'r Amounts {
        self.used.get(candidate.victim.pod().namespace()).unwrap_or(&candidate.team.used)
    }

    fn loss_of(&self, candidate: &Candidate<'a>) -> Amounts {
        match candidate.tie.filter(|tie| self.ties.contains(tie)) {
            None => candidate.at_stake.clone(),
            Some(Tie::Claim { .. }) => candidate.frees.clone(),
            Some(Tie::Gang { .. }) => Amounts::default(),
        }
    }
}
