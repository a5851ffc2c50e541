//! The indexes over pods: by name, by labels, by gang, by affinity term and by claim.

use berth_abi::Operator;
use berth_abi::raw::container::{Entry, List, pair_key};
use berth_abi::raw::detail::{PodDetailData, SameLabelPodsKeyData};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NodeRow, PodRow, SameLabelPodsByKey, Terms};
use berth_objects::archive::Archived;

use super::allocator::Area;
use super::arena::Arena;

/// Files a pod by all that does not depend on its node.
pub(super) fn add(arena: &mut Arena, pod: Handle<PodRow>, detail: &PodDetailData) {
    arena.file_under(arena.root().pods_by_name, &pair_key(&detail.namespace, &detail.name), pod);
    if !detail.phase.is_finished() {
        arena.get_mut(pod).same_label_pods = join_same_label_pods(arena, pod, detail);
        arena.get_mut(pod).terms = acquire_terms(arena, detail);
        if let Some(key) = gang_key(arena, pod) {
            arena.file_under(arena.root().pods_by_scheduling_group, &key, pod);
        }
    }
}

pub(super) fn remove(arena: &mut Arena, pod: Handle<PodRow>) {
    let view = arena.region().pod(pod);
    let name = pair_key(view.namespace(), view.name());
    arena.unfile(arena.root().pods_by_name, &name, pod);
    if let Some(key) = gang_key(arena, pod) {
        arena.unfile(arena.root().pods_by_scheduling_group, &key, pod);
    }
    relinquish_terms(arena, pod);
    leave_same_label_pods(arena, pod);
}

/// Records that an indexed pod counts against `node`.
pub(super) fn add_placement(arena: &mut Arena, pod: Handle<PodRow>, node: Handle<NodeRow>) {
    arena.entry_add(arena.get(pod).same_label_pods, node);
    for term in terms_of(arena, pod) {
        arena.entry_add(term, node);
    }
    for key in claim_keys(arena, pod) {
        arena.file_under(arena.root().pods_by_claim, &key, pod);
    }
}

pub(super) fn remove_placement(arena: &mut Arena, pod: Handle<PodRow>, node: Handle<NodeRow>) {
    arena.entry_remove(arena.get(pod).same_label_pods, node);
    for term in terms_of(arena, pod) {
        arena.entry_remove(term, node);
    }
    for key in claim_keys(arena, pod) {
        arena.unfile(arena.root().pods_by_claim, &key, pod);
    }
}

fn join_same_label_pods(
    arena: &mut Arena,
    pod: Handle<PodRow>,
    detail: &PodDetailData,
) -> Handle<Entry<SameLabelPodsByKey>> {
    let root = arena.root();
    let key = SameLabelPodsKeyData {
        namespace: detail.namespace.clone(),
        labels: detail.labels.clone(),
        terminating: detail.terminating,
    };
    let entry = arena.acquire(root.same_label_pods, &Archived::new(&key));
    if arena.has_one_use(entry) {
        for key in label_keys(arena, entry) {
            arena.file_under(root.same_label_pods_by_label, &key, entry);
        }
    }
    let members = arena.get(entry).link;
    arena.get_mut(entry).link = arena.list_add(Area::Core, members, pod);
    entry
}

fn leave_same_label_pods(arena: &mut Arena, pod: Handle<PodRow>) {
    let entry = std::mem::take(&mut arena.get_mut(pod).same_label_pods);
    if entry.is_null() {
        return;
    }
    let root = arena.root();
    let members = arena.get(entry).link;
    arena.get_mut(entry).link = arena.list_remove(members, pod);
    if arena.has_one_use(entry) {
        for key in label_keys(arena, entry) {
            arena.unfile(root.same_label_pods_by_label, &key, entry);
        }
    }
    arena.relinquish(root.same_label_pods, entry);
}

fn acquire_terms(arena: &mut Arena, detail: &PodDetailData) -> Handle<List<Entry<Terms>>> {
    let root = arena.root();
    let mut terms = Handle::NULL;
    for term in &detail.affinity_terms {
        let term = arena.acquire(root.terms, &Archived::new(term));
        if arena.has_one_use(term) {
            for key in term_keys(arena, term) {
                arena.file_under(root.terms_by_label, &key, term);
            }
        }
        terms = arena.list_add(Area::Core, terms, term);
    }
    terms
}

fn relinquish_terms(arena: &mut Arena, pod: Handle<PodRow>) {
    let root = arena.root();
    for term in terms_of(arena, pod) {
        if arena.has_one_use(term) {
            for key in term_keys(arena, term) {
                arena.unfile(root.terms_by_label, &key, term);
            }
        }
        arena.relinquish(root.terms, term);
    }
    let terms = std::mem::take(&mut arena.get_mut(pod).terms);
    arena.release_list(terms);
}

/// A term that a pod repeats occurs as often here.
fn terms_of(arena: &Arena, pod: Handle<PodRow>) -> Vec<Handle<Entry<Terms>>> {
    let items = arena.region().items(arena.get(pod).terms);
    items.iter().flat_map(|item| std::iter::repeat_n(item.handle, item.count as usize)).collect()
}

fn gang_key(arena: &Arena, pod: Handle<PodRow>) -> Option<String> {
    let pod = arena.region().pod(pod);
    Some(pod.gang().filter(|_| !pod.phase().is_finished())?.key())
}

fn claim_keys(arena: &Arena, pod: Handle<PodRow>) -> Vec<String> {
    let pod = arena.region().pod(pod);
    pod.claims().iter().map(|claim| pair_key(pod.namespace(), claim.name())).collect()
}

fn label_keys(arena: &Arena, entry: Handle<Entry<SameLabelPodsByKey>>) -> Vec<String> {
    let labels = &arena.region().record(entry).labels;
    labels.iter().map(|(key, value)| pair_key(key, value)).collect()
}

/// The labels of which a pod needs one to match the term; the empty key if the term needs no particular label.
fn term_keys(arena: &Arena, term: Handle<Entry<Terms>>) -> Vec<String> {
    let Some(selector) = arena.region().record(term).selector() else {
        return Vec::new();
    };
    match selector.requirements().iter().find(|requirement| requirement.operator() == Operator::In) {
        Some(requirement) => requirement.values().map(|value| pair_key(requirement.key(), value)).collect(),
        None => vec![String::new()],
    }
}
