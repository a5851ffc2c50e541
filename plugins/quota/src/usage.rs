//! What a namespace uses, with the pods that are on their way in and out.

use std::cell::OnceCell;

use berth_sdk::{Cycle, Pod};
use rustc_hash::FxHashSet;

use crate::amounts::Amounts;
use crate::demand::Demand;
use crate::device_names::under_both_names;
use crate::gangs;
use crate::ledger::Ledger;

/// Whether room is held for the pod, because it has preempted.
pub fn is_nominated(pod: Pod, cycle: &Cycle) -> bool {
    cycle.cluster().nominated_pods().any(|other| other.uid() == pod.uid())
}

/// An up-to-date ledger, as one call sees it.
pub struct Usage<'u, 'a> {
    ledger: &'u Ledger,
    cycle: &'u Cycle<'a>,
    /// By UID.
    victims: OnceCell<FxHashSet<&'a str>>,
}

impl<'u, 'a> Usage<'u, 'a> {
    pub fn new(ledger: &'u Ledger, cycle: &'u Cycle<'a>) -> Self {
        Self { ledger, cycle, victims: OnceCell::new() }
    }

    pub fn cycle(&self) -> &'u Cycle<'a> {
        self.cycle
    }

    pub fn capacity(&self, resource: &str) -> i64 {
        self.ledger.capacity(resource, self.cycle.cluster())
    }

    /// What placing these pods of one namespace would add.
    pub fn demand_of(&self, pods: &[Pod]) -> Demand {
        Demand::of(pods, self.cycle, |claim, _| self.ledger.users_of(pods[0].namespace(), claim) > 0)
    }

    /// What these placed pods of one namespace use, also where they share it with others.
    pub fn held_by(&self, pods: &[Pod]) -> Amounts {
        Demand::of(pods, self.cycle, |_, _| false).certain
    }

    /// What the leaving of these placed pods of one namespace would free.
    pub fn freed_by(&self, pods: &[Pod]) -> Amounts {
        Demand::of(pods, self.cycle, |claim, users| self.ledger.users_of(pods[0].namespace(), claim) > users).certain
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

    pub fn leaving_pods(&self, namespace: &str) -> Vec<Pod<'a>> {
        let cluster = self.cycle.cluster();
        let terminating = self.ledger.terminating_in(namespace).filter_map(|name| cluster.pod(namespace, name));
        let victims = cluster.preempted_pods().filter(|pod| pod.namespace() == namespace && !pod.is_terminating());
        terminating.chain(victims).filter(|pod| pod.state().is_placed()).collect()
    }

    /// The placed pods of the pod's namespace that have a lower priority.
    pub fn pods_below(&self, pod: Pod) -> Vec<Pod<'a>> {
        let nodes = self.cycle.cluster().nodes();
        let nodes = nodes.filter(|node| self.ledger.has_pods_below(pod.namespace(), pod.priority(), *node));
        let is_below = |other: &Pod| other.namespace() == pod.namespace() && other.priority() < pod.priority();
        nodes.flat_map(|node| node.pods()).filter(is_below).collect()
    }

    /// What counts against `max`: the placed pods until they have gone, and those that have preempted, but for `own`.
    pub fn against_max(&self, namespace: &str, own: &[Pod]) -> Amounts {
        let coming = self.demand_of(&self.nominees(namespace, own));
        self.placed_in(namespace).plus(&coming.most(self.cycle.cluster()))
    }

    /// What counts against `min`: the same, without the pods that are leaving.
    pub fn against_min(&self, namespace: &str, own: &[Pod]) -> Amounts {
        self.without_leaving(self.against_max(namespace, own), namespace)
    }

    /// What counts against `min`, whichever alternatives the pods that have preempted get. Nobody is evicted for more.
    pub fn certainly_against_min(&self, namespace: &str) -> Amounts {
        let coming = self.demand_of(&self.nominees(namespace, &[]));
        self.without_leaving(self.placed_in(namespace).plus(&coming.certain), namespace)
    }

    pub fn without_leaving(&self, mut used: Amounts, namespace: &str) -> Amounts {
        used.subtract(&self.freed_by(&self.leaving_pods(namespace)));
        used
    }

    fn placed_in(&self, namespace: &str) -> Amounts {
        under_both_names(self.ledger.used_by(namespace), self.cycle.cluster())
    }

    /// The namespace's pending pods that have preempted, but for `own`.
    fn nominees(&self, namespace: &str, own: &[Pod]) -> Vec<Pod<'a>> {
        let mut nominees =
            Vec::from_iter(self.cycle.cluster().nominated_pods().filter(|pod| pod.namespace() == namespace));
        if nominees.is_empty() {
            return nominees;
        }
        // A gang that is tried anew may come out with other members than those that have preempted.
        let is_tried_together = own.len() > 1 || self.cycle.is_in_group();
        let gang = own.first().filter(|_| is_tried_together).and_then(|pod| gangs::name_of(*pod));
        let own = FxHashSet::from_iter(own.iter().map(Pod::uid));
        let is_own = |pod: Pod| own.contains(pod.uid()) || (gang.is_some() && gangs::name_of(pod) == gang);
        nominees.retain(|pod| !pod.state().is_placed() && !is_own(*pod));
        nominees
    }
}
