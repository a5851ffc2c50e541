//! Whether some pods can be placed, by trying every node and every set of victims.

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
    Search { applicant, means, before: cluster }.place(cluster, &applicant.pods, applicant.needed, [0; 3])
}

struct Search<'a> {
    applicant: &'a Applicant,
    means: Means,
    before: &'a Cluster,
}

/// Too much of a resource is used: on a node, or with `None` by the applicant's team.
#[derive(Clone, Copy)]
struct Deficit {
    node: Option<usize>,
    resource: usize,
    amount: i64,
}

impl Search<'_> {
    fn workload(&self) -> &Workload {
        &self.before.workloads[self.applicant.workload]
    }

    fn quota(&self) -> Option<Quota> {
        self.before.quotas[self.workload().team]
    }

    /// `taken` is what the pods that have been placed hold together.
    fn place(&self, cluster: &Cluster, pods: &[usize], needed: usize, taken: Amounts) -> bool {
        if needed == 0 {
            let is_owed =
                self.quota().is_some_and(|quota| quota.owes(self.before.against_min(self.workload().team), taken));
            return (is_owed || !matches!(self.means, Means::OwedIdleRoom | Means::Guarantee))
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
        let used = cluster.against_max(self.workload().team);
        let is_idle = |holds: Amounts| {
            stays_within(free.map(Some), [0; 3], holds)
                && self.quota().is_none_or(|it| stays_within(it.max, used, holds))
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
        let used = cluster.against_max(self.workload().team);
        let past_max = |resource: usize| {
            let amount = used[resource] - self.quota()?.max[resource]?;
            (amount > 0).then_some(Deficit { node: None, resource, amount })
        };
        let of_team = resources_in(taken).find_map(past_max);
        let of_node = |node| {
            let resource = cluster.free_on(node).iter().position(|free| *free < 0)?;
            Some(Deficit { node: Some(node), resource, amount: -cluster.free_on(node)[resource] })
        };
        of_team.or_else(|| (0..cluster.nodes.len()).find_map(of_node))
    }

    fn clear_deficits(&self, cluster: &Cluster, taken: Amounts) -> bool {
        let Some(deficit @ Deficit { node, resource, .. }) = self.first_deficit(cluster, taken) else { return true };
        let is_in_the_way = |pod: &&Pod| match node {
            Some(_) => pod.node == node,
            None => cluster.workload_of(pod).team == self.workload().team,
        };
        let helpful = cluster.running().filter(is_in_the_way).filter(|pod| pod.holds[resource] > 0);
        helpful.filter(|pod| pod.workload != self.applicant.workload).any(|victim| {
            self.may_evict(victim, deficit, cluster) && self.clear_deficits(&evicting(victim, cluster), taken)
        })
    }

    /// A gang counts as one pod against its team's `min`. A pod that straddles `min` must go only for what is borrowed.
    fn may_evict(&self, victim: &Pod, Deficit { resource, amount, .. }: Deficit, cluster: &Cluster) -> bool {
        let theirs = cluster.workload_of(victim);
        let is_outranked = theirs.priority < self.workload().priority;
        let Some(quota) = cluster.quotas[theirs.team].filter(|_| theirs.team != self.workload().team) else {
            return is_outranked;
        };
        let used = cluster.against_min(theirs.team);
        let at_stake = if theirs.is_gang() { total(cluster.running_in(victim.workload)) } else { victim.holds };
        let keeps_min = resources_in(at_stake).all(|it| quota.min[it].is_none_or(|min| used[it] - at_stake[it] >= min));
        let has_borrowed = quota.min[resource].is_some_and(|min| used[resource] > min);
        // A guarantee does not take devices that it does not promise.
        let is_unpromised = |class: usize| self.quota().is_some_and(|ours| ours.min[class].is_none());
        let has_unpromised =
            self.workload().wishes.iter().any(|it| victim.holds[it.class] > 0 && is_unpromised(it.class));
        let may_reclaim = self.means == Means::Guarantee && !has_unpromised;
        if may_reclaim {
            keeps_min || (has_borrowed && borrowed(resource, cluster) >= amount)
        } else {
            keeps_min && is_outranked
        }
    }
}

/// What all teams together use beyond their `min`s.
fn borrowed(resource: usize, cluster: &Cluster) -> i64 {
    let of_team = |(team, quota): (usize, &Option<Quota>)| {
        Some(cluster.against_min(team)[resource] - quota.as_ref()?.min[resource]?)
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
