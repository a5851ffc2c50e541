//! Whether some pods can be placed, by trying every node and every set of victims.

use std::collections::BTreeSet;

use super::cluster::*;

/// The pending pods that are decided on together.
#[derive(Debug)]
pub struct Applicant {
    pub workload: usize,
    pub pods: Vec<usize>,
    pub needed: usize,
}

impl Applicant {
    /// The pending pod by itself, or with its gang if that lacks members.
    pub fn of(pod: &Pod, cluster: &Cluster) -> Self {
        let workload = pod.workload;
        let missing = cluster.missing_in(workload);
        if missing == 0 || !cluster.workloads[workload].is_gang() {
            return Self { workload, pods: vec![pod.id], needed: 1 };
        }
        let pending = cluster.pods.iter().filter(|other| other.workload == workload && other.node.is_none());
        Self { workload, pods: pending.map(|pod| pod.id).collect(), needed: missing }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Means {
    IdleRoom,
    /// Idle room, in which the pods could stay within their team's `min`, if they had the choice.
    OwedIdleRoom,
    /// Evicting pods of lower priority, of which other teams lose only what they have borrowed.
    Priority,
    /// Also taking back what is borrowed, for pods that stay within their team's `min`.
    Guarantee,
}

pub fn can_be_placed(applicant: &Applicant, means: Means, cluster: &Cluster) -> bool {
    match means {
        Means::IdleRoom | Means::Priority => Search { applicant, means, debtor: None, before: cluster }.succeeds(),
        Means::OwedIdleRoom => debtor_in_idle_room(applicant, cluster).is_some(),
        Means::Guarantee => {
            let debtors = possible_debtors(applicant, cluster);
            let wishes = &cluster.workloads[applicant.workload].wishes;
            let names_all =
                |team: &&usize| wishes.iter().all(|it| cluster.quotas[**team].unwrap().min[it.class].is_some());
            let debtor = debtors.iter().find(names_all).or(debtors.first()).copied();
            Search { applicant, means, debtor, before: cluster }.succeeds()
        }
    }
}

/// The nearest team within whose `min` the applicant could stay in idle room.
pub fn debtor_in_idle_room(applicant: &Applicant, cluster: &Cluster) -> Option<usize> {
    let mut teams = cluster.lineage(cluster.workloads[applicant.workload].team).map(|(team, _)| team);
    teams.find(|team| Search { applicant, means: Means::OwedIdleRoom, debtor: Some(*team), before: cluster }.succeeds())
}

/// The teams whose `min` would cover the applicant, with some choice among its pods and their alternatives. The nearest
/// is first.
pub fn possible_debtors(applicant: &Applicant, cluster: &Cluster) -> Vec<usize> {
    let mut pods = Vec::from_iter(applicant.pods.iter().map(|id| cluster.pod(*id)));
    pods.sort_by_key(|pod| pod.holds[CPU]);
    let mut totals = BTreeSet::from([[0; 3]]);
    for pod in pods.into_iter().take(applicant.needed) {
        let options = Vec::from_iter((0..cluster.nodes.len()).flat_map(|node| cluster.options(pod, node)));
        totals = totals.iter().flat_map(|sum| options.iter().map(|option| plus(*sum, *option))).collect();
    }
    let owes = |(team, quota): &(usize, Quota)| totals.iter().any(|sum| quota.owes(cluster.against_min(*team), *sum));
    cluster.lineage(cluster.workloads[applicant.workload].team).filter(owes).map(|(team, _)| team).collect()
}

struct Search<'a> {
    applicant: &'a Applicant,
    means: Means,
    /// The team within whose `min` the pods must stay, for the means that need one.
    debtor: Option<usize>,
    before: &'a Cluster,
}

#[derive(Clone, Copy)]
enum Place {
    Node(usize),
    /// The applicant's team, or one above it.
    Team(usize),
}

/// Too much of a resource is used.
#[derive(Clone, Copy)]
struct Deficit {
    place: Place,
    resource: usize,
    amount: i64,
}

impl Search<'_> {
    fn workload(&self) -> &Workload {
        &self.before.workloads[self.applicant.workload]
    }

    fn succeeds(&self) -> bool {
        self.place(self.before, &self.applicant.pods, self.applicant.needed, [0; 3])
    }

    fn debtors_quota(&self) -> Option<Quota> {
        self.before.quotas[self.debtor?]
    }

    /// `taken` is what the pods that have been placed hold together.
    fn place(&self, cluster: &Cluster, pods: &[usize], needed: usize, taken: Amounts) -> bool {
        if needed == 0 {
            let debt = self.debtor.zip(self.debtors_quota());
            let is_owed = debt.is_some_and(|(team, quota)| quota.owes(self.before.against_min(team), taken));
            return (is_owed || !matches!(self.means, Means::OwedIdleRoom | Means::Guarantee))
                && !self.before.would_borrow_for_good(self.workload(), taken)
                && self.clear_deficits(cluster, taken);
        }
        let Some((&id, rest)) = pods.split_first().filter(|_| pods.len() >= needed) else { return false };
        let pod = cluster.pod(id);
        let nodes = (0..cluster.nodes.len()).filter(|node| cluster.nodes[*node].is_open && cluster.allows(pod, *node));
        let mut choices =
            nodes.flat_map(|node| self.options(cluster, pod, node).into_iter().map(move |holds| (node, holds)));
        choices.any(|(node, holds)| {
            self.place(&cluster.with_placed(id, node, holds), rest, needed - 1, plus(taken, holds))
        }) || self.place(cluster, rest, needed, taken)
    }

    /// A pod has no say among its alternatives: it gets the first that is there to be had.
    fn options(&self, cluster: &Cluster, pod: &Pod, node: usize) -> Vec<Amounts> {
        let free = cluster.free_on(node);
        let is_idle = |holds: Amounts| {
            stays_within(free.map(Some), [0; 3], holds)
                && cluster.keeps_to_max(self.workload().team, holds)
                && !cluster.would_borrow_for_good(self.workload(), holds)
        };
        let mut options = cluster.options(pod, node);
        let first_idle = options.iter().position(|holds| is_idle([0, holds[1], holds[2]]));
        if let Some(first) = first_idle.filter(|_| self.means != Means::OwedIdleRoom) {
            options.truncate(first + 1);
        }
        let own = total(cluster.placed().filter(|it| it.node == Some(node) && it.workload == pod.workload));
        let could_fit = |holds: Amounts| stays_within(cluster.nodes[node].capacity.map(Some), own, holds);
        let needs_idle_room = matches!(self.means, Means::IdleRoom | Means::OwedIdleRoom);
        options.retain(|holds| if needs_idle_room { is_idle(*holds) } else { could_fit(*holds) });
        options
    }

    fn first_deficit(&self, cluster: &Cluster, taken: Amounts) -> Option<Deficit> {
        let of_team = |(team, quota): (usize, Quota)| {
            let used = cluster.against_max(team);
            resources_in(taken).find_map(|resource| {
                let amount = used[resource] - quota.max[resource]?;
                (amount > 0).then_some(Deficit { place: Place::Team(team), resource, amount })
            })
        };
        let of_node = |node| {
            let resource = cluster.free_on(node).iter().position(|free| *free < 0)?;
            Some(Deficit { place: Place::Node(node), resource, amount: -cluster.free_on(node)[resource] })
        };
        cluster.lineage(self.workload().team).find_map(of_team).or_else(|| (0..cluster.nodes.len()).find_map(of_node))
    }

    fn clear_deficits(&self, cluster: &Cluster, taken: Amounts) -> bool {
        let Some(deficit @ Deficit { place, resource, .. }) = self.first_deficit(cluster, taken) else { return true };
        let is_in_the_way = |pod: &&Pod| match place {
            Place::Node(node) => pod.node == Some(node),
            Place::Team(team) => cluster.is_within(cluster.workload_of(pod).team, team),
        };
        let helpful = cluster.running().filter(is_in_the_way).filter(|pod| pod.holds[resource] > 0);
        helpful.filter(|pod| pod.workload != self.applicant.workload).any(|victim| {
            self.may_evict(victim, deficit, cluster) && self.clear_deficits(&evicting(victim, cluster), taken)
        })
    }

    /// A gang counts as one pod against its team's `min`. A pod that straddles `min` must go only for what is borrowed.
    fn may_evict(&self, victim: &Pod, Deficit { place, resource, amount }: Deficit, cluster: &Cluster) -> bool {
        let ours = self.workload();
        let theirs = cluster.workload_of(victim);
        let is_for_max = matches!(place, Place::Team(_));
        let is_outranked = theirs.priority < ours.priority;
        if theirs.team == ours.team || cluster.quotas[theirs.team].is_none() {
            return is_outranked && !(is_for_max && theirs.is_protected);
        }
        if theirs.is_protected {
            return false;
        }
        let at_stake = if theirs.is_gang() { total(cluster.running_in(victim.workload)) } else { victim.holds };
        let keeps_min = |(team, quota): (usize, Quota)| {
            let used = cluster.against_min(team);
            resources_in(at_stake).all(|it| quota.min[it].is_none_or(|min| used[it] - at_stake[it] >= min))
        };
        let has_borrowed = |(team, quota): (usize, Quota)| {
            quota.min[resource].is_some_and(|min| cluster.against_min(team)[resource] > min)
        };
        let mut protectors = cluster.protectors(theirs.team, ours.team);
        // A guarantee does not take devices that it does not promise.
        let is_unpromised = |class: usize| self.debtors_quota().is_some_and(|quota| quota.min[class].is_none());
        let has_unpromised = ours.wishes.iter().any(|it| victim.holds[it.class] > 0 && is_unpromised(it.class));
        let may_reclaim = self.means == Means::Guarantee && !has_unpromised && !cluster.is_too_young(victim);
        match self.debtor.filter(|debtor| may_reclaim && !cluster.is_within(theirs.team, *debtor)) {
            Some(debtor) => {
                let is_enough_borrowed = borrowed_around(debtor, resource, cluster) >= amount;
                protectors.all(|level| keeps_min(level) || (has_borrowed(level) && is_enough_borrowed))
            }
            None => is_outranked && !is_for_max && protectors.all(keeps_min),
        }
    }
}

/// What the debtor's siblings, and those of its department, use beyond their `min`s.
fn borrowed_around(debtor: usize, resource: usize, cluster: &Cluster) -> i64 {
    let of_team = |(team, quota): (usize, &Option<Quota>)| {
        let quota =
            quota.filter(|quota| quota.parent.is_none_or(|it| it != debtor && cluster.is_within(debtor, it)))?;
        Some(cluster.against_min(team)[resource] - quota.min[resource]?).filter(|_| !cluster.is_within(debtor, team))
    };
    cluster.quotas.iter().enumerate().filter_map(of_team).filter(|amount| *amount > 0).sum()
}

/// The cluster without the victim, and without its gang if that falls below its minimum.
fn evicting(victim: &Pod, cluster: &Cluster) -> Cluster {
    let rest = cluster.without(&[victim.id]);
    if !rest.is_partial(victim.workload) {
        return rest;
    }
    rest.without(&Vec::from_iter(rest.running_in(victim.workload).map(|pod| pod.id)))
}
