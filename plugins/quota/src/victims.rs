//! Which of a node's pods may go, so that what teams have borrowed comes back.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;

use berth_sdk::{Cluster, Node, Pod, Victim};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::elastic_quota::ElasticQuota;
use crate::ledger::Ledger;
use crate::{demand, gangs};

/// Pods of this priority keep the cluster itself running, so no team's `min` stands in their way or takes their room.
pub const SYSTEM_CRITICAL: i32 = 2_000_000_000;

/// A namespace with a valid quota.
pub struct Team {
    quota: ElasticQuota,
    used: Amounts,
    /// What the gangs that have been looked at use, by name.
    gangs: RefCell<FxHashMap<Box<str>, Amounts>>,
}

/// What one cycle has looked up: `None` for a namespace with no quota, or a malformed one.
pub type Teams = FxHashMap<Box<str>, Option<Rc<Team>>>;

/// A pod of another team.
struct Candidate<'a> {
    victim: Victim<'a>,
    team: Rc<Team>,
    frees: Amounts,
    /// What its team may lose: that of its whole gang, if it has one.
    at_stake: Amounts,
}

pub struct Eviction<'a, 'l> {
    pub cluster: Cluster<'a>,
    pub ledger: &'l Ledger,
    pub preemptor: Pod<'a>,
    pub request: &'l Amounts,
    /// The request is within its team's `min`, so it may take back what others have borrowed.
    pub is_guaranteed: bool,
}

/// What each team would use without the candidates so far.
#[derive(Default)]
struct Remainders<'a> {
    used: FxHashMap<&'a str, Amounts>,
    /// By namespace and name.
    gangs: FxHashSet<(&'a str, &'a str)>,
}

impl<'a> Remainders<'a> {
    fn of(&mut self, candidate: &Candidate<'a>) -> &mut Amounts {
        self.used.entry(candidate.victim.pod().namespace()).or_insert_with(|| candidate.team.used.clone())
    }

    /// Whether an earlier candidate is of the same gang.
    fn has_taken(&self, candidate: &Candidate<'a>) -> bool {
        let pod = candidate.victim.pod();
        gangs::name_of(pod).is_some_and(|gang| self.gangs.contains(&(pod.namespace(), gang)))
    }

    fn take(&mut self, candidate: &Candidate<'a>) {
        if !self.has_taken(candidate) {
            self.of(candidate).subtract(&candidate.at_stake);
        }
        let pod = candidate.victim.pod();
        self.gangs.extend(gangs::name_of(pod).map(|gang| (pod.namespace(), gang)));
    }
}

impl Team {
    fn used_by_gang_of(&self, pod: Pod, cluster: Cluster) -> Option<Amounts> {
        let name = gangs::name_of(pod)?;
        let count = || demand::total(&gangs::running_members(pod, name, cluster), cluster, |_| false);
        Some(self.gangs.borrow_mut().entry(name.into()).or_insert_with(count).clone())
    }

    /// Whether the team keeps its `min` without the pod. The team may stay short of what the preemptor does not need.
    fn can_spare(&self, used: &Amounts, frees: &Amounts, lacking: &Amounts) -> bool {
        let mut promised =
            frees.used().filter_map(|(resource, amount)| Some((resource, amount, self.quota.min.named(resource)?)));
        let stays_above = |(resource, amount, min): (&str, i64, i64)| used.get(resource) - amount >= min;
        let is_below_anyway =
            |(resource, _, min): (&str, i64, i64)| used.get(resource) < min && lacking.get(resource) == 0;
        let is_borrowed = promised.clone().next().is_none() || promised.clone().any(stays_above);
        is_borrowed && promised.all(|it| stays_above(it) || is_below_anyway(it))
    }
}

impl<'a> Eviction<'a, '_> {
    /// Keeps the victims of the preemptor's team and of no team, and replaces the rest with what their teams can spare.
    pub fn edit(&self, node: Node<'a>, victims: &mut Vec<Victim<'a>>, teams: &mut Teams) {
        let mut candidates = Vec::new();
        for pod in node.pods().filter(|pod| pod.namespace() != self.preemptor.namespace()) {
            let Some(team) = self.team_of(pod.namespace(), teams) else { continue };
            let offered =
                victims.iter().position(|victim| victim.pod().uid() == pod.uid()).map(|at| victims.swap_remove(at));
            let reclaimed = (self.is_guaranteed && pod.priority() < SYSTEM_CRITICAL).then(|| Victim::new(pod));
            let Some(victim) = offered.or(reclaimed) else { continue };
            if pod.is_terminating() {
                victims.push(victim);
            } else {
                let frees = self.ledger.freed_by(pod, self.cluster);
                let at_stake = team.used_by_gang_of(pod, self.cluster).unwrap_or_else(|| frees.clone());
                candidates.push(Candidate { victim, team, frees, at_stake });
            }
        }

        let lacking = self.lacking_on(node);
        let is_useful = |it: &Candidate| lacking.used().any(|(resource, _)| it.frees.get(resource) > 0);
        let age = |pod: Pod| pod.started_at().or(pod.placed_at());
        candidates.sort_by_key(|it| (!is_useful(it), it.victim.pod().priority(), Reverse(age(it.victim.pod()))));
        let mut spared = spare(&candidates, &lacking);
        if !covers(&spared, &lacking) {
            // What a team can spare may be one large pod, and not a small one as well.
            let mut by_size = Vec::from_iter(&candidates);
            by_size
                .sort_by_key(|it| Reverse(Vec::from_iter(lacking.used().map(|(resource, _)| it.frees.get(resource)))));
            let larger = spare(by_size, &lacking);
            spared = if covers(&larger, &lacking) { larger } else { spared };
        }
        victims.extend(spared.iter().map(|candidate| candidate.victim));
        if self.is_guaranteed && !covers(&spared, &lacking) {
            victims.extend(straddlers(&candidates, &spared, &lacking));
        }
    }

    fn team_of(&self, namespace: &str, teams: &mut Teams) -> Option<Rc<Team>> {
        if let Some(known) = teams.get(namespace) {
            return known.clone();
        }
        let quota = ElasticQuota::of(namespace, self.cluster).and_then(Result::ok);
        let team = quota.map(|quota| {
            Rc::new(Team { quota, used: self.ledger.used_by(namespace, &[], self.cluster), gangs: RefCell::default() })
        });
        teams.insert(namespace.into(), team.clone());
        team
    }

    /// How much more of each resource the preemptor needs than is free. If that is nothing, the room is held for
    /// another pod, and all of the request counts.
    fn lacking_on(&self, node: Node) -> Amounts {
        let mut lacking = Amounts::default();
        for (resource, amount) in self.request.used() {
            let free = match resource.strip_prefix(DEVICE_PREFIX) {
                Some(class) => node.devices().filter(|it| it.is_available() && it.is_in_class(class)).count() as i64,
                None => node.allocatable().get(resource).saturating_sub(node.requested().get(resource)),
            };
            if amount > free {
                lacking.add_one(resource, amount.saturating_sub(free));
            }
        }
        if lacking.used().next().is_some() { lacking } else { self.request.clone() }
    }
}

/// The candidates that their teams can all do without at once, taken in this order.
fn spare<'c, 'a>(candidates: impl IntoIterator<Item = &'c Candidate<'a>>, lacking: &Amounts) -> Vec<&'c Candidate<'a>> {
    let mut left = Remainders::default();
    let mut spared = Vec::new();
    for candidate in candidates {
        if left.has_taken(candidate) || candidate.team.can_spare(left.of(candidate), &candidate.at_stake, lacking) {
            left.take(candidate);
            spared.push(candidate);
        }
    }
    spared
}

/// The further candidates that hold some of what is borrowed and lacking, and some of their teams' `min` too. They are
/// a last resort. Their replacements would pass `min` again, and so can evict nobody in turn.
fn straddlers<'a>(candidates: &[Candidate<'a>], spared: &[&Candidate<'a>], lacking: &Amounts) -> Vec<Victim<'a>> {
    let is_spared =
        |candidate: &Candidate| spared.iter().any(|other| other.victim.pod().uid() == candidate.victim.pod().uid());
    let (gone, rest): (Vec<_>, Vec<_>) = candidates.iter().partition(|candidate| is_spared(candidate));
    let mut left = Remainders::default();
    for candidate in gone {
        left.take(candidate);
    }
    let mut victims = Vec::new();
    for candidate in rest {
        let is_taken = left.has_taken(candidate);
        let used = left.of(candidate);
        let is_borrowed =
            |resource| candidate.team.quota.min.named(resource).is_some_and(|min| used.get(resource) > min);
        if is_taken || lacking.used().any(|(resource, _)| candidate.frees.get(resource) > 0 && is_borrowed(resource)) {
            left.take(candidate);
            let mut victim = candidate.victim;
            victim.set_reluctance(victim.reluctance().saturating_add(1));
            victims.push(victim);
        }
    }
    victims
}

fn covers(spared: &[&Candidate], lacking: &Amounts) -> bool {
    let freed = |resource| spared.iter().map(|it| it.frees.get(resource)).fold(0, i64::saturating_add);
    lacking.used().all(|(resource, amount)| freed(resource) >= amount)
}
