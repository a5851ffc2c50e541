//! Writing pods, and the indexes over them.
//!
//! ```text
//! add ─▶ Pending ─assume─▶ Assumed ⇄ Waiting ─update with nodeName─▶ Bound ─▶ Finished
//!           ▲─────forget──────┘                  any ─remove─▶ Absent ─release─▶ gone
//! ```

use super::arena::Area;
use super::{Document, Full, PodRecord, Snapshot, archive};
use crate::detail::{GroupKey, GroupKeyData, PodDetail};
use crate::layout::{Entry, NodeRow, PodRow, ROOT, pair_key};
use crate::region::Handle;
use crate::{AffinityTerm, Events, Kind, NodeId, Operator, Phase, PodId, PodState};

impl Snapshot {
    /// Adds a pod, in the state that its manifest implies.
    pub fn add_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        let pod = self.add_absent_pod(record)?;
        self.index(pod, record);
        self.settle(pod, record);
        Ok(pod)
    }

    /// Adds a pod that no lookup finds and no node counts.
    pub fn add_absent_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        self.begin_update()?;
        let row = self.arena.allocate(Area::PodRows, 1);
        *self.arena.get_mut(row) = PodRow {
            state: PodState::Absent as u32,
            detail: self.arena.put_record(Area::Core, &archive(&record.detail)),
            ..PodRow::default()
        };
        self.set_pod_extras(PodId(row.0), record);
        Ok(PodId(row.0))
    }

    /// Replaces a pod's record, and tells what changed. An assumed pod stays assumed until its
    /// manifest names a node.
    pub fn update_pod(&mut self, pod: PodId, record: &PodRecord) -> Result<Events, Full> {
        self.begin_update()?;
        self.set_pod_extras(pod, record);
        let (old, bytes) = (self.pod_row(pod), archive(&record.detail));
        let was = PodState::decode(old.state);
        if record.document.is_some() || record.protobuf.is_some() {
            self.touch(old.node);
        }
        if was == PodState::Absent || self.arena.record_bytes(old.detail) == bytes.as_slice() {
            return Ok(Events::empty());
        }
        let detail = self.arena.put_record::<PodDetail>(Area::Core, &bytes);
        let assumed_on = matches!(was, PodState::Assumed | PodState::Waiting)
            .then(|| self.cluster().node_at(NodeId(old.node.0)).name().to_owned());

        let region = self.arena.region();
        let (before, after) = (region.get(old.detail), region.get(detail));
        let relabelled = before.labels != after.labels;
        let regrouped = relabelled
            || before.terminating != after.terminating
            || before.phase.is_finished() != after.phase.is_finished()
            || before.affinity_terms != after.affinity_terms;
        let changed = regrouped || before.annotations != after.annotations || before.phase != after.phase;
        let ungated = after.scheduling_gates.len() < before.scheduling_gates.len();
        let shrank = before.requests.iter().zip(&after.requests).any(|(before, after)| after < before);
        let same_node = !old.node.is_null() && region.text(region.get(old.node).name) == after.node_name.as_str();
        let stays = was.is_placed()
            && !regrouped
            && same_node
            && (before.requests, before.non_zero_requests, &before.scalar_requests)
                == (after.requests, after.non_zero_requests, &after.scalar_requests)
            && (&before.host_ports, &before.claims) == (&after.host_ports, &after.claims);

        if stays {
            // The common case, a binding confirmed or a status written, touches no index.
            self.set_waiting(pod, false);
            let row = self.arena.get_mut(pod.row());
            (row.detail, row.state) = (detail, PodState::Bound as u32);
            self.touch(old.node);
        } else {
            self.unplace(pod);
            self.unindex(pod);
            self.arena.get_mut(pod.row()).detail = detail;
            self.index(pod, record);
            self.settle(pod, record);
            if same_node {
                self.arena.get_mut(pod.row()).placed_at = old.placed_at;
            }
            if let Some(node) = assumed_on.as_ref().filter(|_| self.state(pod) == PodState::Pending) {
                self.place(pod, node, PodState::Assumed, old.placed_at);
                self.set_waiting(pod, was == PodState::Waiting);
            }
        }
        self.arena.release_record(old.detail);

        let (is, moved) = (self.state(pod), !stays && assumed_on.is_some_and(|node| node != record.detail.node_name));
        let mut events = Events::empty();
        events.set(Events::POD_PENDING, is == PodState::Pending && (relabelled || ungated));
        events.set(Events::POD_PLACED, is == PodState::Bound && was != PodState::Bound);
        events.set(Events::POD_CHANGED, is.is_placed() && changed);
        events
            .set(Events::POD_REMOVED, was.is_placed() && (!is.is_placed() || shrank || is == PodState::Bound && moved));
        Ok(events)
    }

    /// Whether `record` differs from the pod in any typed field.
    pub fn pod_differs(&self, pod: PodId, record: &PodRecord) -> bool {
        self.arena.record_bytes(self.pod_row(pod).detail) != archive(&record.detail).as_slice()
    }

    /// Counts a pending pod against a node.
    pub fn assume(&mut self, pod: PodId, node: &str, now: i64) {
        self.drop_views();
        if self.state(pod) == PodState::Pending {
            self.place(pod, node, PodState::Assumed, now);
        }
    }

    /// Moves an assumed pod into or out of the waiting list.
    pub fn set_waiting(&mut self, pod: PodId, waiting: bool) {
        let list = self.root().waiting;
        let (list, state) = match self.state(pod) {
            PodState::Assumed if waiting => (self.arena.list_add(Area::Core, list, pod.0), PodState::Waiting),
            PodState::Waiting if !waiting => (self.arena.list_remove(list, pod.0), PodState::Assumed),
            _ => return,
        };
        self.arena.get_mut(ROOT).waiting = list;
        self.arena.get_mut(pod.row()).state = state as u32;
        self.touch(self.pod_row(pod).node);
    }

    /// Undoes [`assume`](Self::assume), and tells whether the pod was assumed.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.drop_views();
        let assumed = matches!(self.state(pod), PodState::Assumed | PodState::Waiting);
        if assumed {
            self.unplace(pod);
        }
        assumed
    }

    /// Takes a pod out of the cluster. Its id stays readable until [`release_pod`](Self::release_pod).
    pub fn remove_pod(&mut self, pod: PodId) {
        self.drop_views();
        if self.state(pod) != PodState::Absent {
            self.unplace(pod);
            self.unindex(pod);
            self.arena.get_mut(pod.row()).state = PodState::Absent as u32;
        }
    }

    /// Removes a pod and frees its id.
    pub fn release_pod(&mut self, pod: PodId) {
        self.remove_pod(pod);
        let row = self.pod_row(pod);
        self.arena.release_record(row.detail);
        self.arena.release_record(row.cycle_document);
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        self.arena.release(pod.row(), 1);
    }

    /// Shows the whole pod to every plugin, or stops showing it.
    pub fn set_cycle_document(&mut self, pod: PodId, document: Option<&Document>) {
        self.arena.release_record(self.pod_row(pod).cycle_document);
        let document = document.map(|document| self.arena.put_record(Area::Core, &document.0));
        self.arena.get_mut(pod.row()).cycle_document = document.unwrap_or_default();
    }

    fn set_pod_extras(&mut self, pod: PodId, record: &PodRecord) {
        let old = self.pod_row(pod);
        self.arena.release_record(old.document);
        self.arena.release_record(old.protobuf);
        *self.arena.get_mut(pod.row()) = PodRow {
            document: self.put_document(Kind::POD, record.document.as_ref()),
            protobuf: self.put_protobuf(record.protobuf.as_deref()),
            ..old
        };
    }

    fn pod_row(&self, pod: PodId) -> PodRow {
        *self.arena.region().get(pod.row())
    }

    fn state(&self, pod: PodId) -> PodState {
        self.cluster().pod_at(pod).state()
    }

    /// Puts an unplaced pod where its manifest says.
    fn settle(&mut self, pod: PodId, record: &PodRecord) {
        let finished = record.detail.phase.is_finished();
        let state = if finished { PodState::Finished } else { PodState::Pending };
        self.arena.get_mut(pod.row()).state = state as u32;
        if let Some(node) = record.node_name() {
            self.place(pod, node, if finished { state } else { PodState::Bound }, record.placed_at);
        }
    }

    fn place(&mut self, pod: PodId, node: &str, state: PodState, placed_at: i64) {
        let node = self.node_row(node);
        self.touch(node);
        let row = self.arena.get_mut(pod.row());
        (row.node, row.state, row.placed_at) = (node, state as u32, placed_at);
        let NodeRow { pods, finished, .. } = *self.arena.region().get(node);
        if state == PodState::Finished {
            self.arena.get_mut(node).finished = self.arena.list_add(Area::Core, finished, pod.0);
            return;
        }
        self.arena.get_mut(node).pods = self.arena.list_add(Area::Core, pods, pod.0);
        self.count(node, &[pod]);
        self.arena.entry_add(self.pod_row(pod).group, node.0);
        for term in self.terms_of(pod) {
            self.arena.entry_add(term, node.0);
        }
        for key in self.claim_keys(pod) {
            self.arena.file_under(self.root().pods_by_claim, &key, pod.0);
        }
    }

    fn unplace(&mut self, pod: PodId) {
        self.set_waiting(pod, false);
        let PodRow { node, group, .. } = self.pod_row(pod);
        if node.is_null() {
            return;
        }
        let NodeRow { pods, finished, .. } = *self.arena.region().get(node);
        if self.state(pod) == PodState::Finished {
            self.arena.get_mut(node).finished = self.arena.list_remove(finished, pod.0);
        } else {
            self.arena.get_mut(node).pods = self.arena.list_remove(pods, pod.0);
            self.recount(node);
            self.arena.entry_remove(group, node.0);
            for term in self.terms_of(pod) {
                self.arena.entry_remove(term, node.0);
            }
            for key in self.claim_keys(pod) {
                self.arena.unfile(self.root().pods_by_claim, &key, pod.0);
            }
        }
        let row = self.arena.get_mut(pod.row());
        (row.node, row.state, row.placed_at) = (Handle::NULL, PodState::Pending as u32, 0);
        self.touch(node);
        self.release_row_if_unused(node);
    }

    /// A term that a pod repeats occurs as often here.
    fn terms_of(&self, pod: PodId) -> Vec<Handle<Entry>> {
        let items = self.arena.region().items(self.pod_row(pod).terms).iter();
        items.flat_map(|item| std::iter::repeat_n(Handle::at(item.handle), item.count as usize)).collect()
    }

    fn claim_keys(&self, pod: PodId) -> Vec<Vec<u8>> {
        let pod = self.cluster().pod_at(pod);
        pod.claims().iter().map(|claim| pair_key(pod.namespace(), claim.name())).collect()
    }

    fn index(&mut self, pod: PodId, record: &PodRecord) {
        let (root, detail) = (self.root(), &record.detail);
        self.arena.file_under(root.pods_by_name, &pair_key(&detail.namespace, &detail.name), pod.0);
        if detail.phase.is_finished() {
            return;
        }
        let (namespace, labels) = (detail.namespace.clone(), detail.labels.clone());
        let key = archive(&GroupKeyData { namespace, labels, terminating: detail.terminating });
        let group = self.arena.acquire(root.groups, &key);
        let Entry { uses, link, .. } = *self.arena.region().get(group);
        if uses == 1 {
            for key in self.group_keys(group) {
                self.arena.file_under(root.groups_by_label, &key, group.0);
            }
        }
        self.arena.get_mut(group).link = self.arena.list_add(Area::Core, Handle::at(link), pod.0).0;

        let mut terms = Handle::NULL;
        for term in &detail.affinity_terms {
            let term = self.arena.acquire(root.terms, &archive(term));
            if self.arena.region().get(term).uses == 1 {
                for key in self.term_keys(term) {
                    self.arena.file_under(root.terms_by_label, &key, term.0);
                }
            }
            terms = self.arena.list_add(Area::Core, terms, term.0);
        }
        let row = self.arena.get_mut(pod.row());
        (row.group, row.terms) = (group, terms);
    }

    fn unindex(&mut self, pod: PodId) {
        let (root, view) = (self.root(), self.cluster().pod_at(pod));
        self.arena.unfile(root.pods_by_name, &pair_key(view.namespace(), view.name()), pod.0);
        for term in self.terms_of(pod) {
            if self.arena.region().get(term).uses == 1 {
                for key in self.term_keys(term) {
                    self.arena.unfile(root.terms_by_label, &key, term.0);
                }
            }
            self.arena.relinquish(root.terms, term);
        }
        let row = self.arena.get_mut(pod.row());
        let (group, terms) = (std::mem::take(&mut row.group), std::mem::take(&mut row.terms));
        self.arena.release_list(terms);
        if group.is_null() {
            return;
        }
        let Entry { uses, link, .. } = *self.arena.region().get(group);
        self.arena.get_mut(group).link = self.arena.list_remove(Handle::at(link), pod.0).0;
        if uses == 1 {
            for key in self.group_keys(group) {
                self.arena.unfile(root.groups_by_label, &key, group.0);
            }
        }
        self.arena.relinquish(root.groups, group);
    }

    fn group_keys(&self, group: Handle<Entry>) -> Vec<Vec<u8>> {
        self.arena.region().record::<GroupKey>(group).labels.iter().map(|(key, value)| pair_key(key, value)).collect()
    }

    /// The labels of which a pod needs one to match the term; the empty key if there are none.
    fn term_keys(&self, term: Handle<Entry>) -> Vec<Vec<u8>> {
        let Some(selector) = self.arena.region().record::<AffinityTerm>(term).selector() else { return Vec::new() };
        match selector.requirements().iter().find(|requirement| requirement.operator() == Operator::In) {
            Some(requirement) => requirement.values().map(|value| pair_key(requirement.key(), value)).collect(),
            None => vec![Vec::new()],
        }
    }
}

impl Phase {
    pub(super) fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}
