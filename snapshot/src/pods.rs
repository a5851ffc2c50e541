//! Writing pods.
//!
//! ```text
//! add ─▶ Pending ─assume─▶ Assumed ⇄ Waiting ─update with nodeName─▶ Bound ─▶ Finished
//!           ▲─────forget──────┘                  any ─remove─▶ Absent ─release─▶ gone
//! ```

use berth_abi::raw::container::List;
use berth_abi::raw::detail::PodDetail;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::PodRow;
use berth_abi::raw::region::ROOT;
use berth_abi::{Events, Pod, PodId, PodState};
use berth_objects::PodRecord;
use berth_objects::archive::Archived;

use super::allocator::Area;
use super::arena::Arena;
use super::nodes::Nodes;
use super::pod_change::PodChange;
use super::{documents, pod_indexes, totals};

/// Where a pod was before it was [set aside](crate::Snapshot::set_aside).
#[must_use]
pub struct SetAside {
    pod: PodId,
    node: String,
    state: PodState,
    placed_at: i64,
}

impl SetAside {
    pub fn pod(&self) -> PodId {
        self.pod
    }
}

/// Changes one live pod, and keeps the indexes and its node's totals in step.
pub(super) struct PodWriter<'a> {
    arena: &'a mut Arena,
    nodes: &'a mut Nodes,
    pod: Handle<PodRow>,
}

impl<'a> PodWriter<'a> {
    pub fn new(arena: &'a mut Arena, nodes: &'a mut Nodes, pod: Handle<PodRow>) -> Self {
        Self { arena, nodes, pod }
    }

    pub fn add_absent(
        arena: &'a mut Arena,
        nodes: &'a mut Nodes,
        record: &PodRecord,
        detail: &Archived<PodDetail>,
    ) -> PodId {
        let pod = arena.put_pod_row(PodRow { state: PodState::Absent as u32, ..PodRow::default() });
        arena.get_mut(pod).detail = arena.put_record(Area::Core, detail);
        let mut writer = Self::new(arena, nodes, pod);
        writer.set_whole_pod(record);
        writer.view().id()
    }

    /// Indexes a pod that is in no index, and puts it where its manifest says.
    pub fn join_cluster(&mut self, record: &PodRecord) {
        pod_indexes::add(self.arena, self.pod, record.detail());
        self.place_as_written(record);
    }

    pub fn update(&mut self, record: &PodRecord, detail: &Archived<PodDetail>) -> Events {
        let old = *self.row();
        let was = self.state();
        if was == PodState::Absent || self.arena.holds(old.detail, detail) {
            self.set_whole_pod(record);
            return Events::empty();
        }

        let detail = self.arena.put_record(Area::Core, detail);
        let change = PodChange::between(self.arena.get(old.detail), self.arena.get(detail));
        let old_node = self.view().node();
        let keeps_node = old_node.is_some_and(|node| node.name() == record.detail().node_name);
        if was.is_placed() && keeps_node && !change.affects_indexes() {
            // The common case: a binding confirmed, or a status written.
            self.set_waiting(false);
            self.set_state(PodState::Bound);
            self.row_mut().detail = detail;
            self.nodes.touch(self.arena, old.node);
        } else {
            self.reindex(record, detail);
            if keeps_node {
                self.row_mut().placed_at = old.placed_at;
            }
        }
        self.set_whole_pod(record);
        self.arena.release_record(old.detail);
        change.events(was, self.state(), keeps_node)
    }

    /// Takes the pod off its node and out of every index, and puts it back as `detail` describes it.
    fn reindex(&mut self, record: &PodRecord, detail: Handle<PodDetail>) {
        let was = self.state();
        let placed_at = self.row().placed_at;
        let assumed_on = match was {
            PodState::Assumed | PodState::Waiting => self.view().node(),
            _ => None,
        };
        let assumed_on = assumed_on.map(|node| node.name().to_owned());

        self.unplace();
        pod_indexes::remove(self.arena, self.pod);
        self.row_mut().detail = detail;
        self.join_cluster(record);
        if let Some(node) = assumed_on
            && self.state() == PodState::Pending
        {
            self.place(&node, PodState::Assumed, placed_at);
            self.set_waiting(was == PodState::Waiting);
        }
    }

    pub fn assume(&mut self, node: &str, now: i64) {
        if self.state() == PodState::Pending {
            self.place(node, PodState::Assumed, now);
        }
    }

    pub fn set_waiting(&mut self, waiting: bool) {
        let list = self.arena.root().waiting;
        match self.state() {
            PodState::Assumed if waiting => {
                self.arena.get_mut(ROOT).waiting = self.arena.list_add(Area::Core, list, self.pod);
                self.set_state(PodState::Waiting);
            }
            PodState::Waiting if !waiting => {
                self.arena.get_mut(ROOT).waiting = self.arena.list_remove(list, self.pod);
                self.set_state(PodState::Assumed);
            }
            _ => return,
        }
        self.nodes.touch(self.arena, self.row().node);
    }

    pub fn forget(&mut self) -> bool {
        let is_assumed = matches!(self.state(), PodState::Assumed | PodState::Waiting);
        if is_assumed {
            self.unplace();
        }
        is_assumed
    }

    pub fn set_aside(&mut self) -> Option<SetAside> {
        let view = self.view();
        let node = view.node().filter(|_| view.state().is_placed())?.name().to_owned();
        let aside = SetAside { pod: view.id(), node, state: view.state(), placed_at: self.row().placed_at };
        self.unplace();
        self.set_state(PodState::Absent);
        Some(aside)
    }

    pub fn put_back(&mut self, SetAside { node, state, placed_at, .. }: SetAside) {
        if !self.is_set_aside() {
            return;
        }
        let is_waiting = state == PodState::Waiting;
        self.place(&node, if is_waiting { PodState::Assumed } else { state }, placed_at);
        self.set_waiting(is_waiting);
    }

    /// A pod that is set aside is absent, and unlike a removed pod still in the indexes.
    fn is_set_aside(&self) -> bool {
        self.state() == PodState::Absent && !self.row().same_label_pods.is_null()
    }

    pub fn set_nominated(&mut self, is_nominated: bool) {
        self.arena.get_mut(ROOT).nominated = self.set_listed(self.arena.root().nominated, is_nominated);
    }

    pub fn set_preempted(&mut self, is_preempted: bool) {
        self.arena.get_mut(ROOT).preempted = self.set_listed(self.arena.root().preempted, is_preempted);
    }

    fn set_listed(&mut self, list: Handle<List<PodRow>>, is_listed: bool) -> Handle<List<PodRow>> {
        let was_listed = self.arena.region().items(list).binary_search_by_key(&self.pod, |item| item.handle).is_ok();
        match (was_listed, is_listed) {
            (false, true) => self.arena.list_add(Area::Core, list, self.pod),
            (true, false) => self.arena.list_remove(list, self.pod),
            _ => list,
        }
    }

    pub fn remove(&mut self) {
        self.set_nominated(false);
        self.set_preempted(false);
        if self.state() != PodState::Absent || self.is_set_aside() {
            self.unplace();
            pod_indexes::remove(self.arena, self.pod);
            self.set_state(PodState::Absent);
        }
    }

    /// Frees the pod, whose cycle document must be gone.
    pub fn release(mut self) {
        self.remove();
        let row = *self.row();
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        self.arena.release_record(row.detail);
        self.arena.release_pod_row(self.pod);
    }

    /// Replaces the pod's document and protobuf. The document may share text with the row's detail.
    fn set_whole_pod(&mut self, record: &PodRecord) {
        let mut row = *self.row();
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        row.document = match &record.document {
            Some(document) => {
                let shared = documents::shared_annotations(self.arena, &self.arena.get(row.detail).annotations);
                documents::put_document(self.arena, Area::PodDocuments, document, &shared)
            }
            None => Handle::NULL,
        };
        row.protobuf = documents::put_protobuf(self.arena, record.protobuf.as_ref());
        *self.row_mut() = row;
        if record.document.is_some() || record.protobuf.is_some() {
            self.nodes.touch(self.arena, row.node);
        }
    }

    fn view(&self) -> Pod<'_> {
        self.arena.region().pod(self.pod)
    }

    fn row(&self) -> &PodRow {
        self.arena.get(self.pod)
    }

    fn row_mut(&mut self) -> &mut PodRow {
        self.arena.get_mut(self.pod)
    }

    fn state(&self) -> PodState {
        self.view().state()
    }

    fn set_state(&mut self, state: PodState) {
        self.row_mut().state = state as u32;
    }

    /// Puts an unplaced pod where its manifest says.
    fn place_as_written(&mut self, record: &PodRecord) {
        let is_finished = record.detail().phase.is_finished();
        match record.node_name() {
            Some(node) if is_finished => self.place(node, PodState::Finished, record.placed_at()),
            Some(node) => self.place(node, PodState::Bound, record.placed_at()),
            None if is_finished => self.set_state(PodState::Finished),
            None => self.set_state(PodState::Pending),
        }
    }

    fn place(&mut self, node: &str, state: PodState, placed_at: i64) {
        let node = self.nodes.find_or_add_row(self.arena, node);
        self.nodes.touch(self.arena, node);
        self.set_state(state);
        let row = self.row_mut();
        row.node = node;
        row.placed_at = placed_at;
        if state == PodState::Finished {
            let finished = self.arena.get(node).finished;
            self.arena.get_mut(node).finished = self.arena.list_add(Area::Core, finished, self.pod);
        } else {
            let pods = self.arena.get(node).pods;
            self.arena.get_mut(node).pods = self.arena.list_add(Area::Core, pods, self.pod);
            totals::count(self.arena, node, &[self.pod]);
            pod_indexes::add_placement(self.arena, self.pod, node);
        }
    }

    fn unplace(&mut self) {
        self.set_waiting(false);
        let node = self.row().node;
        if node.is_null() {
            return;
        }
        if self.state() == PodState::Finished {
            let finished = self.arena.get(node).finished;
            self.arena.get_mut(node).finished = self.arena.list_remove(finished, self.pod);
        } else {
            let pods = self.arena.get(node).pods;
            self.arena.get_mut(node).pods = self.arena.list_remove(pods, self.pod);
            totals::recount(self.arena, node);
            pod_indexes::remove_placement(self.arena, self.pod, node);
        }
        self.set_state(PodState::Pending);
        let row = self.row_mut();
        row.node = Handle::NULL;
        row.placed_at = 0;
        self.nodes.touch(self.arena, node);
        self.nodes.release_row_if_unused(self.arena, node);
    }
}

/// Tells whether any pod had a document. An absent pod keeps its document until the pod is released.
pub(super) fn remove_documents(arena: &mut Arena, nodes: &mut Nodes) -> bool {
    let region = arena.region();
    let named = region.entries(region.root().pods_by_name).flat_map(|entry| region.items(region.get(entry).list));
    let pods = Vec::from_iter(named.map(|item| item.handle).filter(|pod| !region.get(*pod).document.is_null()));
    for pod in &pods {
        let document = std::mem::take(&mut arena.get_mut(*pod).document);
        arena.release_record(document);
        nodes.touch(arena, arena.get(*pod).node);
    }
    !pods.is_empty()
}
