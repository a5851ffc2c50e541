//! The indexes over pods: by name, by labels, by scheduling group, by affinity term and by claim.

use super::allocator::Area;
use super::snapshot::Snapshot;
use berth_abi::Operator;
use berth_abi::raw::container::{Entry, List, pair_key};
use berth_abi::raw::detail::{GroupKeyData, PodDetailData};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{Groups, Terms};
use berth_abi::{NodeId, PodId};
use berth_objects::archive::Archived;

impl Snapshot {
    /// Files a pod by all that does not depend on its node.
    pub(super) fn index(&mut self, pod: PodId, detail: &PodDetailData) {
        self.arena.file_under(self.root().pods_by_name, &pair_key(&detail.namespace, &detail.name), pod.0);
        if !detail.phase.is_finished() {
            self.arena.get_mut(pod.0).group = self.join_group(pod, detail);
            self.arena.get_mut(pod.0).terms = self.acquire_terms(detail);
            if let Some(key) = self.scheduling_group_key(pod) {
                self.arena.file_under(self.root().pods_by_scheduling_group, &key, pod.0);
            }
        }
    }

    pub(super) fn unindex(&mut self, pod: PodId) {
        let view = self.cluster().pod_at(pod);
        let name = pair_key(view.namespace(), view.name());
        self.arena.unfile(self.root().pods_by_name, &name, pod.0);
        if let Some(key) = self.scheduling_group_key(pod) {
            self.arena.unfile(self.root().pods_by_scheduling_group, &key, pod.0);
        }
        self.relinquish_terms(pod);
        self.leave_group(pod);
    }

    /// Records that an indexed pod counts against `node`.
    pub(super) fn index_placement(&mut self, pod: PodId, node: NodeId) {
        self.arena.entry_add(self.pod_row(pod).group, node.0);
        for term in self.terms_of(pod) {
            self.arena.entry_add(term, node.0);
        }
        for key in self.claim_keys(pod) {
            self.arena.file_under(self.root().pods_by_claim, &key, pod.0);
        }
    }

    pub(super) fn unindex_placement(&mut self, pod: PodId, node: NodeId) {
        self.arena.entry_remove(self.pod_row(pod).group, node.0);
        for term in self.terms_of(pod) {
            self.arena.entry_remove(term, node.0);
        }
        for key in self.claim_keys(pod) {
            self.arena.unfile(self.root().pods_by_claim, &key, pod.0);
        }
    }

    fn join_group(&mut self, pod: PodId, detail: &PodDetailData) -> Handle<Entry<Groups>> {
        let root = self.root();
        let key = GroupKeyData {
            namespace: detail.namespace.clone(),
            labels: detail.labels.clone(),
            terminating: detail.terminating,
        };
        let group = self.arena.acquire(root.groups, &Archived::new(&key));
        if self.arena.has_one_use(group) {
            for key in self.group_keys(group) {
                self.arena.file_under(root.groups_by_label, &key, group);
            }
        }
        let members = self.arena.get(group).link;
        self.arena.get_mut(group).link = self.arena.list_add(Area::Core, members, pod.0);
        group
    }

    fn leave_group(&mut self, pod: PodId) {
        let group = std::mem::take(&mut self.arena.get_mut(pod.0).group);
        if group.is_null() {
            return;
        }
        let root = self.root();
        let members = self.arena.get(group).link;
        self.arena.get_mut(group).link = self.arena.list_remove(members, pod.0);
        if self.arena.has_one_use(group) {
            for key in self.group_keys(group) {
                self.arena.unfile(root.groups_by_label, &key, group);
            }
        }
        self.arena.relinquish(root.groups, group);
    }

    fn acquire_terms(&mut self, detail: &PodDetailData) -> Handle<List<Entry<Terms>>> {
        let root = self.root();
        let mut terms = Handle::NULL;
        for term in &detail.affinity_terms {
            let term = self.arena.acquire(root.terms, &Archived::new(term));
            if self.arena.has_one_use(term) {
                for key in self.term_keys(term) {
                    self.arena.file_under(root.terms_by_label, &key, term);
                }
            }
            terms = self.arena.list_add(Area::Core, terms, term);
        }
        terms
    }

    fn relinquish_terms(&mut self, pod: PodId) {
        let root = self.root();
        for term in self.terms_of(pod) {
            if self.arena.has_one_use(term) {
                for key in self.term_keys(term) {
                    self.arena.unfile(root.terms_by_label, &key, term);
                }
            }
            self.arena.relinquish(root.terms, term);
        }
        let terms = std::mem::take(&mut self.arena.get_mut(pod.0).terms);
        self.arena.release_list(terms);
    }

    /// A term that a pod repeats occurs as often here.
    fn terms_of(&self, pod: PodId) -> Vec<Handle<Entry<Terms>>> {
        let items = self.arena.region().items(self.pod_row(pod).terms);
        items.iter().flat_map(|item| std::iter::repeat_n(item.handle, item.count as usize)).collect()
    }

    fn scheduling_group_key(&self, pod: PodId) -> Option<String> {
        let pod = self.cluster().pod_at(pod);
        let group = pod.scheduling_group().filter(|_| !pod.phase().is_finished())?;
        Some(pair_key(pod.namespace(), group))
    }

    fn claim_keys(&self, pod: PodId) -> Vec<String> {
        let pod = self.cluster().pod_at(pod);
        pod.claims().iter().map(|claim| pair_key(pod.namespace(), claim.name())).collect()
    }

    fn group_keys(&self, group: Handle<Entry<Groups>>) -> Vec<String> {
        let labels = &self.arena.region().record(group).labels;
        labels.iter().map(|(key, value)| pair_key(key, value)).collect()
    }

    /// The labels of which a pod needs one to match the term; the empty key if there are none.
    fn term_keys(&self, term: Handle<Entry<Terms>>) -> Vec<String> {
        let Some(selector) = self.arena.region().record(term).selector() else {
            return Vec::new();
        };
        match selector.requirements().iter().find(|requirement| requirement.operator() == Operator::In) {
            Some(requirement) => requirement.values().map(|value| pair_key(requirement.key(), value)).collect(),
            None => vec![String::new()],
        }
    }
}
