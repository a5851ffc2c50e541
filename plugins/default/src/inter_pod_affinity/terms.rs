//! Which pods an affinity term is about, and sums of them by topology domain.

use berth_sdk::{AffinityKind, AffinityTerm, Cluster, Kind, Node, Pod};

use crate::counts::Counts;
use crate::domains::{DomainCache, NO_DOMAIN};
use crate::selected_pods::for_each_selected;

pub const NAMESPACE: Kind = Kind::new("v1", "Namespace", "namespaces");

pub fn of_kind<'a>(pod: Pod<'a>, kind: AffinityKind) -> impl Iterator<Item = &'a AffinityTerm> + Clone {
    pod.affinity_terms().iter().filter(move |term| term.kind() == kind)
}

/// Whether another pod's term covers the namespace.
pub fn covers(cluster: Cluster, term: &AffinityTerm, namespace: &str) -> bool {
    term.namespaces().any(|name| name == namespace)
        || term.namespace_selector().is_some_and(|selector| {
            let object = cluster.objects(NAMESPACE).get("", namespace);
            selector.matches_by(|key| match key {
                // The API server adds this label, so a manifest may lack it.
                "kubernetes.io/metadata.name" => Some(namespace),
                _ => object?.document().get("metadata").get("labels").get(key).as_str(),
            })
        })
}

/// Whether a term of the pod being placed covers the namespace. kube-scheduler 1.34 also tries such
/// a term's namespace selector on no labels at all, so one made only of `NotIn` and `DoesNotExist`
/// covers every namespace.
pub fn own_covers(cluster: Cluster, term: &AffinityTerm, namespace: &str) -> bool {
    term.namespace_selector().is_some_and(|selector| selector.matches_by(|_| None)) || covers(cluster, term, namespace)
}

pub fn selects_labels(term: &AffinityTerm, pod: Pod) -> bool {
    term.selector().is_some_and(|selector| selector.matches(pod.labels()))
}

/// Whether a term of the pod being placed is about `pod`.
pub fn own_selects(cluster: Cluster, term: &AffinityTerm, pod: Pod) -> bool {
    selects_labels(term, pod) && own_covers(cluster, term, pod.namespace())
}

/// A sum for each domain of each topology key. Keys that nothing was added under are left out.
#[derive(Clone, Default)]
pub struct Sums(Vec<Counts>);

/// Where [`Sums`] get their domains.
#[derive(Clone, Copy)]
pub struct Topology<'a> {
    pub cluster: Cluster<'a>,
    pub cache: &'a DomainCache,
}

impl Sums {
    /// Has `add` work on the key's counts, and keeps new counts only if `add` says that it added something.
    fn update(&mut self, topology: Topology, key: &str, add: impl FnOnce(&mut Counts) -> bool) {
        if let Some(counts) = self.0.iter_mut().find(|counts| counts.domains.key == key) {
            add(counts);
            return;
        }
        let mut counts = Counts::new(topology.cache.by_value(topology.cluster, key));
        if add(&mut counts) {
            self.0.push(counts);
        }
    }

    /// Adds `weight` for each pod to the domain of its node.
    pub fn add<'a>(
        &mut self,
        topology: Topology,
        key: &str,
        weight: i64,
        placements: impl ExactSizeIterator<Item = (Node<'a>, u32)>,
    ) {
        if placements.len() > 0 {
            self.update(topology, key, |counts| {
                let domains = counts.domains.clone();
                counts.extend(placements.map(|(node, pods)| (domains.of(node), weight * i64::from(pods)))) > 0
            });
        }
    }

    /// Adds `weight` for each pod that a term of the pod being placed is about.
    pub fn add_selected(&mut self, topology: Topology, term: &AffinityTerm, weight: i64) {
        let Some(selector) = term.selector() else { return };
        for_each_selected(topology.cluster, &selector.into(), |group| {
            if own_covers(topology.cluster, term, group.namespace()) {
                self.add(topology, term.topology_key(), weight, group.placements());
            }
        });
    }

    /// Changes the sum for the node's domain, in a dry run.
    pub fn change(&mut self, topology: Topology, key: &str, node: Node, amount: i64) {
        self.update(topology, key, |counts| {
            let domain = counts.domains.of(node);
            counts.change(domain, amount);
            domain != NO_DOMAIN
        });
    }

    pub fn counts(&self) -> impl Iterator<Item = &Counts> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The sums of the node's domains.
    #[inline]
    pub fn around(&self, node: Node) -> impl Iterator<Item = i64> {
        self.0.iter().map(move |counts| counts.around(node))
    }
}
