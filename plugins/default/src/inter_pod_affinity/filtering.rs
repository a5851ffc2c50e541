//! Required affinity and anti-affinity.

use berth_sdk::AffinityKind::{RequiredAffinity, RequiredAntiAffinity};
use berth_sdk::{Node, OwnedSelector, Pod, Status};

use super::terms::{Sums, Topology, covers, of_kind, own_covers, own_selects, selects_labels};
use crate::counts::Counts;
use crate::domains::NO_DOMAIN;
use crate::selected_pods::for_each_selected;

/// The pods that draw the pod being placed to a domain, or keep it out of one.
#[derive(Clone)]
pub struct Neighbours {
    /// For each of the pod's affinity terms, the other pods that match all its terms.
    wanted: Vec<Counts>,
    /// The sum of the affinity terms' counts.
    total_wanted: i64,
    /// Whether the pod matches all its own affinity terms, and so may be the first of its kind.
    wants_its_like: bool,
    /// The pods that this pod's anti-affinity terms are about.
    avoided: Sums,
    /// The anti-affinity terms of other pods that are about this pod.
    avoiding: Sums,
}

impl Neighbours {
    /// `None` if no required term bears on the pod.
    pub fn new(topology: Topology, pod: Pod) -> Option<Self> {
        let cluster = topology.cluster;
        let mut avoiding = Sums::default();
        for (term, placements) in cluster.terms_selecting(pod.labels()) {
            if term.kind() == RequiredAntiAffinity && covers(cluster, term, pod.namespace()) {
                avoiding.add(topology, term.topology_key(), 1, placements);
            }
        }
        let (affinity, anti_affinity) = (of_kind(pod, RequiredAffinity), of_kind(pod, RequiredAntiAffinity));
        if avoiding.is_empty() && affinity.clone().chain(anti_affinity.clone()).next().is_none() {
            return None;
        }
        let mut avoided = Sums::default();
        anti_affinity.for_each(|term| avoided.add_selected(topology, term, 1));

        let domains = affinity.clone().map(|term| topology.cache.by_value(cluster, term.topology_key()));
        let (mut wanted, mut total_wanted) = (Vec::from_iter(domains.map(Counts::new)), 0);
        let selectors: Option<Vec<_>> = affinity.clone().map(|term| term.selector()).collect();
        if let Some(selectors) = selectors.filter(|selectors| !selectors.is_empty()) {
            let all =
                OwnedSelector::new(selectors.iter().flat_map(|each| each.requirements()).map(Into::into).collect());
            for_each_selected(cluster, &all, |group| {
                if affinity.clone().all(|term| own_covers(cluster, term, group.namespace())) {
                    for counts in &mut wanted {
                        let domains = counts.domains.clone();
                        let placed = group.placements().map(|(node, pods)| (domains.of(node), i64::from(pods)));
                        let placed = placed.filter(|(domain, _)| *domain != NO_DOMAIN);
                        counts.extend(placed.inspect(|(_, pods)| total_wanted += pods));
                    }
                }
            });
        }
        let wants_its_like = affinity.clone().all(|term| own_selects(cluster, term, pod));
        Some(Self { wanted, total_wanted, wants_its_like, avoided, avoiding })
    }

    pub fn counts(&self) -> impl Iterator<Item = &Counts> {
        self.wanted.iter().chain(self.avoided.counts()).chain(self.avoiding.counts())
    }

    #[inline]
    pub fn filter(&self, node: Node) -> Status {
        let is_first = self.total_wanted == 0 && self.wants_its_like;
        let is_met = |counts: &Counts| match counts.domains.of(node) {
            NO_DOMAIN => false,
            domain => is_first || counts.get(domain) > 0,
        };
        if !self.wanted.iter().all(is_met) {
            Status::unresolvable("node(s) didn't match pod affinity rules")
        } else if self.avoided.around(node).any(|pods| pods > 0) {
            Status::unschedulable("node(s) didn't match pod anti-affinity rules")
        } else if self.avoiding.around(node).any(|terms| terms > 0) {
            Status::unschedulable("node(s) didn't satisfy existing pods anti-affinity rules")
        } else {
            Status::SUCCESS
        }
    }

    /// Counts `other` onto the node or off it.
    pub fn change(&mut self, topology: Topology, pod: Pod, other: Pod, node: Node, amount: i64) {
        let cluster = topology.cluster;
        for term in of_kind(other, RequiredAntiAffinity) {
            if selects_labels(term, pod) && covers(cluster, term, pod.namespace()) {
                self.avoiding.change(topology, term.topology_key(), node, amount);
            }
        }
        for term in of_kind(pod, RequiredAntiAffinity).filter(|term| own_selects(cluster, term, other)) {
            self.avoided.change(topology, term.topology_key(), node, amount);
        }
        if of_kind(pod, RequiredAffinity).all(|term| own_selects(cluster, term, other)) {
            for counts in self.wanted.iter_mut().filter(|counts| counts.domains.of(node) != NO_DOMAIN) {
                counts.change(counts.domains.of(node), amount);
                self.total_wanted += amount;
            }
        }
    }
}
