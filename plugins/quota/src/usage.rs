//! What a team uses, with the pods that are on their way in and out.

use std::cell::OnceCell;
use std::rc::Rc;

use berth_sdk::{Cycle, Pod};
use rustc_hash::FxHashSet;

use crate::amounts::Amounts;
use crate::demand::Demand;
use crate::device_names::under_both_names;
use crate::ledger::Ledger;
use crate::marks;
use crate::teams::{Team, Teams};

/// Whether room is held for the pod, because it has preempted.
pub fn is_nominated(pod: Pod, cycle: &Cycle) -> bool {
    cycle.cluster().nominated_pods().any(|other| other.uid() == pod.uid())
}

/// An up-to-date ledger, as one call sees it. What is said of a team includes the teams below it.
pub struct Usage<'u, 'a> {
    ledger: &'u Ledger,
    cycle: &'u Cycle<'a>,
    /// By UID.
    victims: OnceCell<FxHashSet<&'a str>>,
}

impl<'u, 'a: 'u> Usage<'u, 'a> {
    pub fn new(ledger: &'u Ledger, cycle: &'u Cycle<'a>) -> Self {
        Self { ledger, cycle, victims: OnceCell::new() }
    }

    pub fn cycle(&self) -> &'u Cycle<'a> {
        self.cycle
    }

    pub fn teams(&self) -> &'u Teams {
        self.ledger.teams()
    }

    pub fn team_of(&self, pod: Pod<'a>) -> Option<&'u Rc<Team>> {
        self.teams().membership(pod.namespace(), marks::wish_of(pod, self.cycle.cluster())).team()
    }

    pub fn is_in(&self, team: &Team, pod: Pod<'a>) -> bool {
        self.team_of(pod).is_some_and(|own| own.is_within(team))
    }

    /// What the cluster has. Its devices are there under only one of their two names.
    pub fn capacity(&self) -> &'u Amounts {
        self.ledger.capacity()
    }

    /// What placing these pods would add.
    pub fn demand_of(&self, pods: &[Pod]) -> Demand {
        Demand::of(pods, self.cycle, |namespace, claim, _| self.ledger.users_of(namespace, claim) > 0)
    }

    /// What these placed pods use, also where they share it with others.
    pub fn held_by(&self, pods: &[Pod]) -> Amounts {
        Demand::of(pods, self.cycle, |_, _, _| false).certain
    }

    /// What the leaving of these placed pods would free.
    pub fn freed_by(&self, pods: &[Pod]) -> Amounts {
        Demand::of(pods, self.cycle, |namespace, claim, users| self.ledger.users_of(namespace, claim) > users).certain
    }

    /// What the leaving of each of these pods alone would free, in all.
    pub fn freed_by_each(&self, pods: impl Iterator<Item = Pod<'a>>) -> Amounts {
        pods.fold(Amounts::default(), |freed, pod| freed.plus(&self.freed_by(&[pod])))
    }

    pub fn is_shared(&self, namespace: &str, claim: &str) -> bool {
        self.ledger.users_of(namespace, claim) > 1
    }

    /// Whether the pod is terminating, or about to be.
    pub fn is_leaving(&self, pod: Pod) -> bool {
        let victims = self.victims.get_or_init(|| self.cycle.cluster().preempted_pods().map(|it| it.uid()).collect());
        pod.is_terminating() || victims.contains(pod.uid())
    }

    pub fn leaving_pods(&self, team: &Team) -> Vec<Pod<'a>> {
        let cluster = self.cycle.cluster();
        let victims = cluster.preempted_pods().filter(|pod| !pod.is_terminating() && self.is_in(team, *pod));
        self.ledger.terminating_in(team, cluster).chain(victims).filter(|pod| pod.state().is_placed()).collect()
    }

    /// The team's placed pods that have a lower priority than this.
    pub fn pods_below(&self, team: &Team, priority: i32) -> Vec<Pod<'a>> {
        let nodes = self.cycle.cluster().nodes().filter(|node| self.ledger.has_pods_below(team, priority, *node));
        nodes.flat_map(|node| node.pods()).filter(|pod| pod.priority() < priority && self.is_in(team, *pod)).collect()
    }

    /// What counts against `max`: the placed pods until they have gone, and those that have preempted, but for `own`.
    pub fn against_max(&self, team: &Team, own: &[Pod]) -> Amounts {
        let coming = self.demand_of(&self.nominees(team, own));
        self.placed_in(team).plus(&coming.most(self.cycle.cluster()))
    }

    /// The part of that for the pods that may not be evicted.
    pub fn protected_in(&self, team: &Team, own: &[Pod]) -> Amounts {
        let cluster = self.cycle.cluster();
        let mut coming = self.nominees(team, own);
        coming.retain(|pod| marks::is_protected(*pod));
        under_both_names(self.ledger.protected_in(team).clone(), cluster).plus(&self.demand_of(&coming).most(cluster))
    }

    /// What counts against `min`, whichever alternatives the pods that have preempted get. Nobody is evicted for more.
    pub fn certainly_against_min(&self, team: &Team) -> Amounts {
        let mut used = self.placed_in(team).plus(&self.demand_of(&self.nominees(team, &[])).certain);
        used.subtract(&self.freed_by(&self.leaving_pods(team)));
        used
    }

    pub fn placed_in(&self, team: &Team) -> Amounts {
        under_both_names(self.ledger.used_by(team).clone(), self.cycle.cluster())
    }

    /// The team's pending pods that have preempted, but for `own`.
    fn nominees(&self, team: &Team, own: &[Pod]) -> Vec<Pod<'a>> {
        let mut nominees = Vec::from_iter(self.cycle.cluster().nominated_pods().filter(|pod| self.is_in(team, *pod)));
        if nominees.is_empty() {
            return nominees;
        }
        // A gang that is tried anew may come out with other members than those that have preempted.
        let is_tried_together = own.len() > 1 || self.cycle.is_in_group();
        let gang = own.first().filter(|_| is_tried_together).and_then(Pod::gang);
        let own = FxHashSet::from_iter(own.iter().map(Pod::uid));
        let is_own = |pod: Pod| own.contains(pod.uid()) || (gang.is_some() && pod.gang() == gang);
        nominees.retain(|pod| !pod.state().is_placed() && !is_own(*pod));
        nominees
    }
}
