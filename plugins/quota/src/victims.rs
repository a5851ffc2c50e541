//! Which of a node's pods may go, so that what teams have borrowed comes back.

use std::cmp::Reverse;
use std::rc::Rc;

use berth_sdk::{Node, Pod, Victim};

use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::claims::Alternative;
use crate::guarantee::Guarantee;
use crate::stakes::{Candidate, Remainders, Team};
use crate::usage::Usage;

/// Pods of this priority keep the cluster itself running, so no team's `min` stands in their way or takes their room.
pub const SYSTEM_CRITICAL: i32 = 2_000_000_000;

pub struct Eviction<'e, 'a> {
    pub usage: &'e Usage<'e, 'a>,
    pub node: Node<'a>,
    pub request: &'e Amounts,
    /// The preemptor may take back what others have borrowed, for the quota with this title.
    pub guarantee: Option<(&'e Guarantee, &'e str)>,
}

fn free_devices(node: Node, class: &str) -> i64 {
    node.devices().filter(|device| device.is_available() && device.is_in_class(class)).count() as i64
}

/// Whether the pod could get free devices here to which it has no right. It would then be evicted in its turn.
pub fn may_get_unowed(guarantee: &Guarantee, node: Node) -> bool {
    guarantee.unowed.iter().any(|Alternative { class, count }| free_devices(node, class) >= count.unwrap_or(1))
}

impl<'a> Eviction<'_, 'a> {
    /// Keeps the victims of the preemptor's team and of no team, and replaces the rest with what their teams can spare.
    pub fn edit(&self, victims: &mut Vec<Victim<'a>>, team_of: impl FnMut(&str) -> Option<Rc<Team>>) {
        let mut candidates = self.take_candidates(victims, team_of);
        let lacking = self.lacking();
        candidates.sort_by_key(|candidate| {
            let pod = candidate.victim().pod();
            (!candidate.frees().overlaps(&lacking), pod.priority(), Reverse(pod.started_at().or(pod.placed_at())))
        });
        let mut spared = spare(&candidates, &lacking);
        if !covers(&spared, &lacking) {
            // What a team can spare may be one large pod, and not a small one as well.
            let mut by_size = Vec::from_iter(&candidates);
            by_size.sort_by_key(|it| {
                Reverse(Vec::from_iter(lacking.used().map(|(resource, _)| it.frees().get(resource))))
            });
            let larger = spare(by_size, &lacking);
            spared = if covers(&larger, &lacking) { larger } else { spared };
        }
        for candidate in &spared {
            victims.push(self.explained(candidate));
        }
        if self.guarantee.is_some() && !covers(&spared, &lacking) {
            for candidate in straddlers(&candidates, &spared, &lacking) {
                let mut victim = self.explained(candidate);
                victim.set_reluctance(victim.reluctance().saturating_add(1));
                victims.push(victim);
            }
        }
    }

    /// Takes other teams' pods out of `victims`, and adds those that a guarantee may reclaim. One that is leaving anyway
    /// costs its team nothing, and so is a victim at once.
    fn take_candidates(
        &self,
        victims: &mut Vec<Victim<'a>>,
        mut team_of: impl FnMut(&str) -> Option<Rc<Team>>,
    ) -> Vec<Candidate<'a>> {
        let own_namespace = self.usage.cycle().pod().namespace();
        let mut candidates = Vec::new();
        for pod in self.node.pods() {
            let offered =
                victims.iter().position(|victim| victim.pod().uid() == pod.uid()).map(|at| victims.remove(at));
            let is_leaving = self.usage.is_leaving(pod);
            let team = (!is_leaving && pod.namespace() != own_namespace).then(|| team_of(pod.namespace())).flatten();
            let reclaimed = ((is_leaving || team.is_some()) && self.may_reclaim(pod)).then(|| Victim::new(pod));
            let Some(victim) = offered.or(reclaimed) else { continue };
            match team {
                Some(team) => candidates.push(Candidate::new(victim, team, self.usage)),
                None => victims.push(victim),
            }
        }
        candidates
    }

    fn may_reclaim(&self, pod: Pod) -> bool {
        let Some((guarantee, _)) = self.guarantee.filter(|_| pod.priority() < SYSTEM_CRITICAL) else { return false };
        let holds = |it: &Alternative| self.usage.held_by(&[pod]).get(&format!("{DEVICE_PREFIX}{}", it.class)) > 0;
        // Its class may be owed too, in another number.
        let is_owed = |it: &Alternative| guarantee.request.get(&format!("{DEVICE_PREFIX}{}", it.class)) > 0;
        !guarantee.unowed.iter().any(|alternative| !is_owed(alternative) && holds(alternative))
    }

    fn explained(&self, candidate: &Candidate<'a>) -> Victim<'a> {
        let cycle = self.usage.cycle();
        let pod = candidate.victim().pod();
        let mut reason =
            format!("team {} had borrowed beyond the min of {}", pod.namespace(), candidate.team().quota().title);
        if let Some((_, title)) = self.guarantee {
            reason += &format!(", and team {} takes back the min of {title}", cycle.pod().namespace());
        }
        cycle.explain_eviction(self.node, pod, &reason);
        candidate.victim()
    }

    /// How much more of each resource the preemptor needs than is free. If that is nothing, the room is held for
    /// another pod, and all of the request counts.
    fn lacking(&self) -> Amounts {
        let node = self.node;
        let mut lacking = Amounts::default();
        for (resource, amount) in self.request.used() {
            let free = match resource.strip_prefix(DEVICE_PREFIX) {
                Some(class) => free_devices(node, class),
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
        if left.can_spare(candidate, lacking) {
            left.take(candidate);
            spared.push(candidate);
        }
    }
    spared
}

/// The further candidates that hold some of what is borrowed and lacking, and some of their teams' `min` too. They are
/// a last resort. Their replacements would pass `min` again, and so can evict nobody in turn.
fn straddlers<'c, 'a>(
    candidates: &'c [Candidate<'a>],
    spared: &[&Candidate<'a>],
    lacking: &Amounts,
) -> Vec<&'c Candidate<'a>> {
    let mut left = Remainders::default();
    for candidate in spared {
        left.take(candidate);
    }
    let mut straddlers = Vec::new();
    for candidate in candidates.iter().filter(|candidate| !spared.iter().any(|other| std::ptr::eq(*other, *candidate)))
    {
        if left.is_tied_to_earlier(candidate) || left.holds_borrowed(candidate, lacking) {
            left.take(candidate);
            straddlers.push(candidate);
        }
    }
    straddlers
}

fn covers(spared: &[&Candidate], lacking: &Amounts) -> bool {
    spared.iter().fold(Amounts::default(), |freed, candidate| freed.plus(candidate.frees())).covers(lacking)
}
