//! What must hold of each placement, and of each set of evictions. An error says which rule is broken.

use super::cluster::*;
use super::room::{Applicant, Means, can_be_placed, debtor_in_idle_room};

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
    let borrows_for_good = cluster.would_borrow_for_good(cluster.workload_of(pod), holds);
    require(!borrows_for_good, || format!("{pod:?} is protected, and borrows with {holds:?}"))?;
    require(cluster.keeps_to_max(team, holds), || format!("{pod:?} takes team {team} past a max, with {holds:?}"))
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

/// `debtor` is the nearest team within whose `min` the preemptor stays. The victims are running pods.
pub fn check_victims(preemptor: &Workload, debtor: Option<usize>, victims: &[usize], cluster: &Cluster) -> Verdict {
    let after = cluster.without(victims);
    let is_reclaimed = |victim: &Pod| {
        let team = cluster.workload_of(victim).team;
        let is_outsider = debtor.is_some_and(|debtor| !cluster.is_within(team, debtor));
        is_outsider && cluster.quotas[team].is_some() && !cluster.is_too_young(victim)
    };
    for victim in victims.iter().map(|id| cluster.pod(*id)) {
        let theirs = cluster.workload_of(victim);
        require(theirs.priority < preemptor.priority || is_reclaimed(victim), || {
            format!("{victim:?} is evicted with no right")
        })?;
        let is_safe = theirs.is_protected && theirs.team != preemptor.team && cluster.quotas[theirs.team].is_some();
        require(!is_safe, || format!("{victim:?} is protected"))?;
        require(!after.is_partial(victim.workload), || format!("the gang of {victim:?} is left below its minimum"))?;
    }
    let mut units = units_of(victims, cluster);
    units.retain(|unit| cluster.workload_of(cluster.pod(unit[0])).team != preemptor.team);
    let are_borrowed = are_borrowed(&units, preemptor.team, &is_reclaimed, cluster);
    require(are_borrowed, || format!("{units:?} hold their teams' min"))
}

/// Whether there is an order in which each unit holds something borrowed when its turn comes.
fn are_borrowed(units: &[Vec<usize>], ours: usize, may_straddle: &dyn Fn(&Pod) -> bool, cluster: &Cluster) -> bool {
    let is_borrowed = |unit: &[usize]| {
        let first = cluster.pod(unit[0]);
        let holds = total(unit.iter().map(|id| cluster.pod(*id)));
        let needed = |resource: usize| if may_straddle(first) { 1 } else { holds[resource] };
        let protectors = cluster.protectors(cluster.workload_of(first).team, ours);
        protectors.filter(|(_, quota)| quota.promises_any_of(holds)).all(|(team, quota)| {
            let used = cluster.against_min(team);
            resources_in(holds).any(|it| quota.min[it].is_some_and(|min| used[it] - min >= needed(it)))
        })
    };
    units.is_empty()
        || (0..units.len()).filter(|first| is_borrowed(&units[*first])).any(|first| {
            let rest = [&units[..first], &units[first + 1..]].concat();
            are_borrowed(&rest, ours, may_straddle, &cluster.without(&units[first]))
        })
}

/// No victim could have been spared.
pub fn check_none_in_vain(applicant: &Applicant, victims: &[usize], cluster: &Cluster) -> Verdict {
    for unit in units_of(victims, cluster) {
        let others = Vec::from_iter(victims.iter().copied().filter(|victim| !unit.contains(victim)));
        // The other victims must still be evicted by right.
        let by_right = |debtor| check_victims(&cluster.workloads[applicant.workload], debtor, &others, cluster).is_ok();
        let rest = cluster.without(&others);
        let fits = if by_right(None) {
            can_be_placed(applicant, Means::IdleRoom, &rest)
        } else {
            debtor_in_idle_room(applicant, &rest).is_some_and(|debtor| by_right(Some(debtor)))
        };
        require(!fits, || format!("{unit:?} are evicted in vain"))?;
    }
    Ok(())
}
