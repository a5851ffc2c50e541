//! What must hold of each placement, and of each set of evictions. An error says which rule is broken.

use super::cluster::*;
use super::room::{Applicant, Means, can_be_placed};

pub type Verdict = Result<(), String>;

fn require(holds: bool, problem: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(problem()) }
}

/// The pod is about to get the node, and to hold this there.
pub fn check_placement(pod: &Pod, node: usize, holds: Amounts, cluster: &Cluster) -> Verdict {
    let team = cluster.workload_of(pod).team;
    require(cluster.options(pod, node).contains(&holds), || format!("{pod:?} did not ask for {holds:?}"))?;
    require(stays_within(cluster.free_on(node).map(Some), [0; 3], holds), || format!("{pod:?} overfills node {node}"))?;
    require(cluster.allows(pod, node), || format!("{pod:?} may not go to node {node}"))?;
    let keeps_to_max =
        cluster.quotas[team].is_none_or(|quota| stays_within(quota.max, cluster.against_max(team), holds));
    require(keeps_to_max, || format!("{pod:?} takes team {team} past its max, with {holds:?}"))
}

/// The victims in the sets that stand or fall together: a gang that they break, or one pod.
pub fn units_of(victims: &[usize], cluster: &Cluster) -> Vec<Vec<usize>> {
    let after = cluster.without(victims);
    let mut units: Vec<Vec<usize>> = Vec::new();
    for &victim in victims {
        let workload = cluster.pod(victim).workload;
        let is_broken = cluster.workloads[workload].is_gang() && after.missing_in(workload) > 0;
        match units.iter_mut().find(|unit| is_broken && cluster.pod(unit[0]).workload == workload) {
            Some(unit) => unit.push(victim),
            None => units.push(vec![victim]),
        }
    }
    units
}

/// `is_owed` tells whether the preemptor stays within its team's `min`. The victims are running pods.
pub fn check_victims(preemptor: &Workload, is_owed: bool, victims: &[usize], cluster: &Cluster) -> Verdict {
    let after = cluster.without(victims);
    for victim in victims.iter().map(|id| cluster.pod(*id)) {
        let theirs = cluster.workload_of(victim);
        let is_reclaimed = is_owed && theirs.team != preemptor.team && cluster.quotas[theirs.team].is_some();
        require(theirs.priority < preemptor.priority || is_reclaimed, || {
            format!("{victim:?} is evicted with no right")
        })?;
        require(!after.is_partial(victim.workload), || format!("the gang of {victim:?} is left below its minimum"))?;
    }
    let mut units = units_of(victims, cluster);
    units.retain(|unit| cluster.workload_of(cluster.pod(unit[0])).team != preemptor.team);
    require(are_borrowed(&units, is_owed, cluster), || format!("{units:?} hold their teams' min"))
}

/// Whether there is an order in which each unit holds something borrowed when its turn comes.
fn are_borrowed(units: &[Vec<usize>], may_straddle: bool, cluster: &Cluster) -> bool {
    let is_borrowed = |unit: &[usize]| {
        let team = cluster.workload_of(cluster.pod(unit[0])).team;
        let holds = total(unit.iter().map(|id| cluster.pod(*id)));
        let Some(quota) = cluster.quotas[team].filter(|quota| quota.promises_any_of(holds)) else { return true };
        let used = cluster.against_min(team);
        let needed = |resource: usize| if may_straddle { 1 } else { holds[resource] };
        resources_in(holds).any(|it| quota.min[it].is_some_and(|min| used[it] - min >= needed(it)))
    };
    units.is_empty()
        || (0..units.len()).filter(|first| is_borrowed(&units[*first])).any(|first| {
            let rest = [&units[..first], &units[first + 1..]].concat();
            are_borrowed(&rest, may_straddle, &cluster.without(&units[first]))
        })
}

/// No victim could have been spared.
pub fn check_none_in_vain(applicant: &Applicant, victims: &[usize], cluster: &Cluster) -> Verdict {
    for unit in units_of(victims, cluster) {
        let others = Vec::from_iter(victims.iter().copied().filter(|victim| !unit.contains(victim)));
        // The other victims must still be evicted by right.
        let priority_will_do = check_victims(&cluster.workloads[applicant.workload], false, &others, cluster).is_ok();
        let means = if priority_will_do { Means::IdleRoom } else { Means::OwedIdleRoom };
        let fits = can_be_placed(applicant, means, &cluster.without(&others));
        require(!fits, || format!("{unit:?} are evicted in vain"))?;
    }
    Ok(())
}
