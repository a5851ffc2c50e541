//! Quick tests of whether two pods may be unable to run together, whatever room there is. They err towards yes.

use berth_abi::{AffinityKind, AffinityTerm, Pod};

pub(crate) fn share_port(one: Pod, other: Pod) -> bool {
    one.host_ports().iter().any(|ours| other.host_ports().iter().any(|theirs| theirs.port() == ours.port()))
}

pub(crate) fn share_volume(one: Pod, other: Pod) -> bool {
    one.namespace() == other.namespace()
        && one.claims().iter().any(|ours| other.claims().iter().any(|theirs| theirs.name() == ours.name()))
}

pub(crate) fn anti_affinities<'a>(pod: Pod<'a>) -> impl Iterator<Item = &'a AffinityTerm> {
    pod.affinity_terms().iter().filter(|term| term.kind() == AffinityKind::RequiredAntiAffinity)
}

/// A namespace selector is taken to match.
pub(crate) fn may_select(term: &AffinityTerm, pod: Pod) -> bool {
    let covers_namespace = term.namespace_selector().is_some() || term.namespaces().any(|name| name == pod.namespace());
    covers_namespace && term.selector().is_some_and(|selector| selector.matches(pod.labels()))
}
