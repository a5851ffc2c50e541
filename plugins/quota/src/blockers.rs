//! The pods, on any nodes, whose leaving would make room below a `max`.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_sdk::{Pod, Victim};

use crate::amounts::Amounts;
use crate::demand::Demand;
use crate::excess::Overrun;
use crate::marks;
use crate::selection::Selection;
use crate::stakes::{Candidate, Holdings};
use crate::teams::Team;
use crate::usage::{Usage, is_nominated};
use crate::victims::{Right, SYSTEM_CRITICAL};

/// A pod of another team that the preemptor's guarantee takes back.
pub struct Reclaimed<'a> {
    pub pod: Pod<'a>,
    pub reason: String,
    pub reluctance: u32,
}

/// The team's pods of lower priority than the cycle's that hold any of `wanted`, the lowest first.
fn own_pods<'a>(team: &Team, wanted: Option<&Amounts>, usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    let pod = usage.cycle().pod();
    let mut pods = if pod.may_preempt() { usage.pods_below(team, pod.priority()) } else { Vec::new() };
    pods.retain(|pod| !marks::is_protected(*pod) && wanted.is_none_or(|it| usage.held_by(&[*pod]).overlaps(it)));
    pods.sort_by_key(Pod::priority);
    pods
}

fn is_enough<'a>(pods: &[Pod<'a>], overruns: &[Overrun], usage: &Usage<'_, 'a>) -> bool {
    overruns.iter().all(|Overrun { team, amounts }| {
        let within = Vec::from_iter(pods.iter().copied().filter(|pod| usage.is_in(team, *pod)));
        usage.freed_by(&within).covers(amounts)
    })
}

/// What the teams below an overrun `max` have borrowed, as far as they can give it back together.
pub fn reclaim<'a>(overruns: &[Overrun], right: &Right, usage: &Usage<'_, 'a>) -> Vec<Reclaimed<'a>> {
    let is_above = |overrun: &&Overrun| !overrun.team.is_within(&right.debtor);
    let Some(widest) = overruns.iter().rfind(is_above).filter(|_| usage.cycle().pod().may_preempt()) else {
        return Vec::new();
    };
    let mut lacking = Amounts::default();
    for overrun in overruns.iter().filter(is_above) {
        lacking.raise(&overrun.amounts);
    }
    let mut holdings = Holdings::default();
    let mut candidates = Vec::new();
    for pod in usage.pods_below(&widest.team, SYSTEM_CRITICAL).into_iter().filter(|pod| !usage.is_leaving(*pod)) {
        let Some(team) = usage.team_of(pod).filter(|team| team.is_readable) else { continue };
        let is_weighed = |level: &Rc<Team>| !right.debtor.is_within(level);
        let mut candidate = Candidate::new(Victim::new(pod), team, is_weighed, &mut holdings, usage);
        candidate.consider(right.may_take(&candidate));
        let helps = candidate.frees().overlaps(&lacking) && !candidate.frees().overlaps(&right.unpromised);
        if helps && candidate.is_reclaimable() {
            candidates.push(candidate);
        }
    }
    // A nearer team's pod makes room below every `max` that a farther one does.
    let distance = |candidate: &Candidate| overruns.iter().position(|it| candidate.team().is_within(&it.team));
    let pod_of = |candidate: &Candidate<'a>| candidate.victim().pod();
    candidates.sort_by_key(|it| (distance(it), pod_of(it).priority(), Reverse(pod_of(it).placed_at())));

    let nothing = Amounts::default();
    let straddle_for = right.worth_straddling_for(&lacking, &nothing, &candidates);
    let Selection { spared, straddlers } = Selection::of(&candidates, &lacking, &nothing, &straddle_for);
    let reclaimed = |candidate: &Candidate<'a>, is_straddler: bool| Reclaimed {
        pod: pod_of(candidate),
        reason: candidate.explain(Some(&right.debtor)),
        reluctance: u32::from(is_straddler) + u32::from(candidate.is_innocent_member()),
    };
    let spared = spared.into_iter().map(|candidate| reclaimed(candidate, false));
    spared.chain(straddlers.into_iter().map(|candidate| reclaimed(candidate, true))).collect()
}

/// The pods whose leaving would help: those that are leaving, the `reclaimed` ones, and if need be the team's own of lower
/// priority. None, unless they are enough together.
pub fn blockers<'a>(
    team: &Team,
    overruns: &[Overrun],
    demand: &Demand,
    reclaimed: &[Reclaimed<'a>],
    usage: &Usage<'_, 'a>,
) -> Vec<Pod<'a>> {
    let Some(widest) = overruns.last() else { return Vec::new() };
    let lacking = overruns.iter().fold(Amounts::default(), |all, overrun| all.plus(&overrun.amounts));
    // With alternatives, room in another class may do as well.
    let wanted = demand.open.is_empty().then_some(&lacking);

    let mut pods = Vec::from_iter(reclaimed.iter().map(|reclaimed| reclaimed.pod));
    if !is_enough(&pods, overruns, usage) {
        pods.extend(own_pods(team, wanted, usage).into_iter().filter(|pod| !usage.is_leaving(*pod)));
    }
    // A pod that can only wait for others to stop has no reason to preempt them.
    let is_outranked = |pod: &Pod| pod.priority() < usage.cycle().pod().priority();
    let mut leaving = usage.leaving_pods(&widest.team);
    if pods.is_empty() && !leaving.iter().any(is_outranked) && !is_nominated(usage.cycle().pod(), usage.cycle()) {
        return pods;
    }
    leaving.retain(|pod| wanted.is_none_or(|wanted| usage.held_by(&[*pod]).overlaps(wanted)));
    pods.splice(..0, leaving);
    if wanted.is_none() || is_enough(&pods, overruns, usage) { pods } else { Vec::new() }
}

/// The team's pods of lower priority whose leaving would raise one of these limits, the lowest priority first.
pub fn holders_of_limited<'a>(team: &Team, limits: &[(&str, u32)], usage: &Usage<'_, 'a>) -> Vec<Pod<'a>> {
    if limits.is_empty() {
        return Vec::new();
    }
    let mut limited = Amounts::default();
    for (class, _) in limits {
        limited.add_devices(class, 1);
    }
    own_pods(team, Some(&limited), usage)
}
