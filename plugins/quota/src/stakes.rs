//! What other teams stand to lose with their pods.

use std::rc::Rc;

use berth_sdk::{GangName, Pod, Victim};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::amounts::Amounts;
use crate::claims::claims_of;
use crate::marks;
use crate::teams::Team;
use crate::usage::Usage;

/// What one team uses against its `min`.
struct Holding {
    team: Rc<Team>,
    used: Amounts,
}

/// A pod, or the running members of its gang.
#[derive(Clone)]
struct Unit {
    holds: Amounts,
    is_protected: bool,
    latest_start: Option<i64>,
}

impl Unit {
    fn of(pods: &[Pod], usage: &Usage) -> Self {
        // A manifest that states no time gives 0.
        let start = |pod: &Pod| pod.started_at().max(pod.placed_at()).filter(|time| *time != 0);
        Self {
            holds: usage.held_by(pods),
            is_protected: pods.iter().any(|pod| marks::is_protected(*pod)),
            latest_start: pods.iter().filter_map(start).max(),
        }
    }
}

/// What one cycle has looked up.
#[derive(Clone, Default)]
pub struct Holdings {
    /// By the team's index.
    teams: FxHashMap<usize, Rc<Holding>>,
    /// By the gang's key.
    gangs: FxHashMap<String, Unit>,
}

impl Holdings {
    fn of_team(&mut self, team: &Rc<Team>, usage: &Usage) -> Rc<Holding> {
        let count = || Rc::new(Holding { team: Rc::clone(team), used: usage.certainly_against_min(team) });
        Rc::clone(self.teams.entry(team.index).or_insert_with(count))
    }

    fn of_gang(&mut self, gang: GangName, usage: &Usage) -> Unit {
        let count = || {
            let members = usage.cycle().cluster().pods_in_gang(gang);
            Unit::of(&Vec::from_iter(members.filter(|pod| pod.state().is_placed() && !usage.is_leaving(*pod))), usage)
        };
        self.gangs.entry(gang.key()).or_insert_with(count).clone()
    }
}

/// What a pod has in common with others, and what its team therefore loses only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tie<'a> {
    Gang(GangName<'a>),
    Claim { namespace: &'a str, name: &'a str },
}

/// A pod that may go only as far as it is borrowed.
pub struct Candidate<'a> {
    victim: Victim<'a>,
    team: Rc<Team>,
    /// Its team and those above it whose `min` protects it from the preemptor. It must be borrowed from each.
    levels: Vec<Rc<Holding>>,
    /// What its leaving alone would free.
    frees: Amounts,
    /// What its team may lose: its claims even if they are shared, and its whole gang.
    at_stake: Unit,
    tie: Option<Tie<'a>>,
    /// The preemptor's guarantee reaches it.
    is_reclaimable: bool,
}

impl<'a> Candidate<'a> {
    pub fn new(
        victim: Victim<'a>,
        team: &Rc<Team>,
        is_weighed: impl Fn(&Rc<Team>) -> bool,
        holdings: &mut Holdings,
        usage: &Usage<'_, 'a>,
    ) -> Self {
        let pod = victim.pod();
        let namespace = pod.namespace();
        let shared_claim = || claims_of(pod).find(|claim| usage.is_shared(namespace, claim));
        let (at_stake, tie) = match pod.gang() {
            Some(gang) => (holdings.of_gang(gang, usage), Some(Tie::Gang(gang))),
            None => (Unit::of(&[pod], usage), shared_claim().map(|name| Tie::Claim { namespace, name })),
        };
        let levels =
            team.lineage().filter(|level| is_weighed(level)).map(|level| holdings.of_team(level, usage)).collect();
        let frees = if tie.is_some() { usage.freed_by(&[pod]) } else { at_stake.holds.clone() };
        Self { victim, team: Rc::clone(team), levels, frees, at_stake, tie, is_reclaimable: false }
    }

    pub fn consider(&mut self, is_reclaimable: bool) {
        self.is_reclaimable = is_reclaimable;
    }

    pub fn is_reclaimable(&self) -> bool {
        self.is_reclaimable
    }

    pub fn victim(&self) -> Victim<'a> {
        self.victim
    }

    pub fn team(&self) -> &Rc<Team> {
        &self.team
    }

    pub fn frees(&self) -> &Amounts {
        &self.frees
    }

    pub fn is_protected(&self) -> bool {
        self.at_stake.is_protected
    }

    /// When the pod started, or the last member of its gang.
    pub fn latest_start(&self) -> Option<i64> {
        self.at_stake.latest_start
    }

    pub fn weighed_teams(&self) -> impl Iterator<Item = &Team> {
        self.levels.iter().map(|level| &*level.team)
    }

    /// Whether the pod is a gang's member that holds nothing but a team's `min`. It should go only with the others.
    pub fn is_innocent_member(&self) -> bool {
        let holds_only_min = |Holding { team, used }: &Holding| {
            let is_borrowed =
                |resource: &str| team.terms.min.named(resource).is_some_and(|min| used.get(resource) > min);
            team.promises_any_of(&self.frees) && !self.frees.used().any(|(resource, _)| is_borrowed(resource))
        };
        matches!(self.tie, Some(Tie::Gang(_))) && self.levels.iter().any(|level| holds_only_min(level))
    }

    /// Whether it makes no difference to any team which of the two goes.
    pub fn is_like(&self, other: &Self) -> bool {
        let frees_the_same = self.frees.covers(&other.frees) && other.frees.covers(&self.frees);
        let has_same_rights = self.team.index == other.team.index && self.is_reclaimable == other.is_reclaimable;
        has_same_rights && self.tie == other.tie && frees_the_same
    }

    /// For its event. `debtor` is the team whose `min` the preemptor takes back.
    pub fn explain(&self, debtor: Option<&Team>) -> String {
        let reason = format!("team {} had borrowed beyond the min of {}", self.team.name, self.team.title);
        match debtor.filter(|_| self.is_reclaimable) {
            Some(Team { name, title, .. }) => format!("{reason}, and team {name} takes back the min of {title}"),
            None => reason,
        }
    }
}

/// What each team would use without the candidates so far.
#[derive(Clone, Default)]
pub struct Remainders<'a> {
    /// By the team's index.
    used: FxHashMap<usize, Amounts>,
    ties: FxHashSet<Tie<'a>>,
}

impl<'a> Remainders<'a> {
    /// Whether an earlier candidate is of the same gang, or has the same claim.
    pub fn is_tied_to_earlier(&self, candidate: &Candidate<'a>) -> bool {
        candidate.tie.is_some_and(|tie| self.ties.contains(&tie))
    }

    pub fn take(&mut self, candidate: &Candidate<'a>) {
        let lost = self.loss_of(candidate);
        for level in &candidate.levels {
            self.used.entry(level.team.index).or_insert_with(|| level.used.clone()).subtract(&lost);
        }
        self.ties.extend(candidate.tie);
    }

    /// Whether its teams keep their `min` without the candidate. They may stay short of what the preemptor does not need.
    pub fn can_spare(&self, candidate: &Candidate<'a>, lacking: &Amounts) -> bool {
        let lost = self.loss_of(candidate);
        candidate.levels.iter().all(|level| self.keeps_min(level, &lost, lacking))
    }

    fn keeps_min(&self, level: &Holding, lost: &Amounts, lacking: &Amounts) -> bool {
        let used = self.used_by(level);
        let mut promised = lost
            .used()
            .filter_map(|(resource, amount)| Some((resource, amount, level.team.terms.min.named(resource)?)));
        let stays_above = |(resource, amount, min): (&str, i64, i64)| used.get(resource) - amount >= min;
        let is_below_anyway =
            |(resource, _, min): (&str, i64, i64)| used.get(resource) < min && lacking.get(resource) == 0;
        let is_borrowed = promised.clone().next().is_none() || promised.clone().any(stays_above);
        is_borrowed && promised.all(|it| stays_above(it) || is_below_anyway(it))
    }

    /// Whether a guarantee may take the candidate although that leaves a team below its `min`.
    pub fn holds_borrowed(&self, candidate: &Candidate<'a>, lacking: &Amounts) -> bool {
        let lost = self.loss_of(candidate);
        let is_above = |level: &Rc<Holding>| self.is_above_min(level, candidate, lacking);
        candidate.is_reclaimable
            && candidate.levels.iter().any(is_above)
            && candidate.levels.iter().all(|level| is_above(level) || self.keeps_min(level, &lost, lacking))
    }

    /// Whether the team is above its `min` in something that the candidate holds and the preemptor lacks. If its `min`
    /// does not name that, any other resource of the candidate's will do.
    fn is_above_min(&self, level: &Holding, candidate: &Candidate<'a>, lacking: &Amounts) -> bool {
        let used = self.used_by(level);
        let min = &level.team.terms.min;
        let is_borrowed = |resource| min.named(resource).is_some_and(|min| used.get(resource) > min);
        let holds_any_borrowed = candidate.frees.used().any(|(resource, _)| is_borrowed(resource));
        let mut held = lacking.used().map(|(resource, _)| resource).filter(|it| candidate.at_stake.holds.get(it) > 0);
        held.any(|resource| is_borrowed(resource) || (min.named(resource).is_none() && holds_any_borrowed))
    }

    /// Whether a guarantee may take the candidate, if need be.
    pub fn may_lose(&self, candidate: &Candidate<'a>, lacking: &Amounts, straddle_for: &Amounts) -> bool {
        self.is_tied_to_earlier(candidate)
            || self.holds_borrowed(candidate, straddle_for)
            || self.can_spare(candidate, lacking)
    }

    fn used_by<'r>(&'r self, level: &'r Holding) -> &'r Amounts {
        self.used.get(&level.team.index).unwrap_or(&level.used)
    }

    fn loss_of(&self, candidate: &Candidate<'a>) -> Amounts {
        match candidate.tie.filter(|tie| self.ties.contains(tie)) {
            None => candidate.at_stake.holds.clone(),
            Some(Tie::Claim { .. }) => candidate.frees.clone(),
            Some(Tie::Gang(_)) => Amounts::default(),
        }
    }
}
