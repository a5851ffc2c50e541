//! Writing pods.
//!
//! ```text
//! add ─▶ Pending ─assume─▶ Assumed ⇄ Waiting ─update with nodeName─▶ Bound ─▶ Finished
//!           ▲─────forget──────┘                  any ─remove─▶ Absent ─release─▶ gone
//! ```

use super::allocator::Area;
use super::pod_change::PodChange;
use super::room::Full;
use super::snapshot::Snapshot;
use berth_abi::raw::container::List;
use berth_abi::raw::detail::PodDetail;
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::PodRow;
use berth_abi::raw::region::ROOT;
use berth_abi::{Events, Kind};
use berth_abi::{NodeId, PodId, PodState};
use berth_objects::PodRecord;
use berth_objects::archive::Archived;

/// Where a pod was before it was [set aside](Snapshot::set_aside).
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

impl Snapshot {
    /// Adds a pod, in the state that its manifest implies.
    pub fn add_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        let pod = self.add_absent_pod(record)?;
        self.index(pod, &record.detail);
        self.place_as_written(pod, record);
        Ok(pod)
    }

    /// Adds a pod that no lookup finds and no node counts.
    pub fn add_absent_pod(&mut self, record: &PodRecord) -> Result<PodId, Full> {
        let detail = Archived::new(&record.detail);
        self.begin_update(self.room_for_pod(record, detail.as_bytes().len()))?;
        let pod = PodId(self.arena.allocate(Area::PodRows, 1));
        let detail = self.arena.put_record(Area::Core, &detail);
        *self.arena.get_mut(pod.0) = PodRow { state: PodState::Absent as u32, detail, ..PodRow::default() };
        self.set_whole_pod(pod, record);
        Ok(pod)
    }

    /// Replaces a pod's record, and tells what changed. An assumed pod stays assumed until its
    /// manifest names a node.
    pub fn update_pod(&mut self, pod: PodId, record: &PodRecord) -> Result<Events, Full> {
        let detail = Archived::new(&record.detail);
        self.begin_update(self.room_for_pod(record, detail.as_bytes().len()))?;
        let old = self.pod_row(pod);
        let was = self.state(pod);
        if was == PodState::Absent || self.arena.holds(old.detail, &detail) {
            self.set_whole_pod(pod, record);
            return Ok(Events::empty());
        }

        let detail = self.arena.put_record(Area::Core, &detail);
        let change = PodChange::between(self.arena.get(old.detail), self.arena.get(detail));
        let old_node = self.cluster().pod_at(pod).node();
        let keeps_node = old_node.is_some_and(|node| node.name() == record.detail.node_name);
        if was.is_placed() && keeps_node && !change.affects_indexes() {
            // The common case: a binding confirmed, or a status written.
            self.set_waiting(pod, false);
            self.set_state(pod, PodState::Bound);
            self.arena.get_mut(pod.0).detail = detail;
            self.touch(NodeId(old.node));
        } else {
            self.reindex(pod, record, detail);
            if keeps_node {
                self.arena.get_mut(pod.0).placed_at = old.placed_at;
            }
        }
        self.set_whole_pod(pod, record);
        self.arena.release_record(old.detail);
        Ok(change.events(was, self.state(pod), keeps_node))
    }

    /// Takes the pod off its node and out of every index, and puts it back as `detail` describes it.
    fn reindex(&mut self, pod: PodId, record: &PodRecord, detail: Handle<PodDetail>) {
        let was = self.state(pod);
        let placed_at = self.pod_row(pod).placed_at;
        let assumed_on = match was {
            PodState::Assumed | PodState::Waiting => self.cluster().pod_at(pod).node(),
            _ => None,
        };
        let assumed_on = assumed_on.map(|node| node.name().to_owned());

        self.unplace(pod);
        self.unindex(pod);
        self.arena.get_mut(pod.0).detail = detail;
        self.index(pod, &record.detail);
        self.place_as_written(pod, record);
        if let Some(node) = assumed_on
            && self.state(pod) == PodState::Pending
        {
            self.place(pod, &node, PodState::Assumed, placed_at);
            self.set_waiting(pod, was == PodState::Waiting);
        }
    }

    /// Whether `record` differs from the pod in any typed field.
    pub fn pod_differs(&self, pod: PodId, record: &PodRecord) -> bool {
        !self.arena.holds(self.pod_row(pod).detail, &Archived::new(&record.detail))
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
        match self.state(pod) {
            PodState::Assumed if waiting => {
                self.arena.get_mut(ROOT).waiting = self.arena.list_add(Area::Core, list, pod.0);
                self.set_state(pod, PodState::Waiting);
            }
            PodState::Waiting if !waiting => {
                self.arena.get_mut(ROOT).waiting = self.arena.list_remove(list, pod.0);
                self.set_state(pod, PodState::Assumed);
            }
            _ => return,
        }
        self.touch(NodeId(self.pod_row(pod).node));
    }

    /// Undoes [`assume`](Self::assume), and tells whether the pod was assumed.
    pub fn forget(&mut self, pod: PodId) -> bool {
        self.drop_views();
        let is_assumed = matches!(self.state(pod), PodState::Assumed | PodState::Waiting);
        if is_assumed {
            self.unplace(pod);
        }
        is_assumed
    }

    /// Takes a placed pod off its node, to see what would fit then. Put it back before the next update.
    pub fn set_aside(&mut self, pod: PodId) -> Option<SetAside> {
        self.drop_views();
        let view = self.cluster().pod_at(pod);
        let node = view.node().filter(|_| view.state().is_placed())?.name().to_owned();
        let aside = SetAside { pod, node, state: view.state(), placed_at: self.pod_row(pod).placed_at };
        self.unplace(pod);
        self.set_state(pod, PodState::Absent);
        Some(aside)
    }

    pub fn put_back(&mut self, SetAside { pod, node, state, placed_at }: SetAside) {
        self.drop_views();
        let is_waiting = state == PodState::Waiting;
        self.place(pod, &node, if is_waiting { PodState::Assumed } else { state }, placed_at);
        self.set_waiting(pod, is_waiting);
    }

    /// Shows plugins whether room is held for a pending pod that has preempted.
    pub fn set_nominated(&mut self, pod: PodId, is_nominated: bool) {
        self.arena.get_mut(ROOT).nominated = self.set_listed(self.root().nominated, pod, is_nominated);
    }

    /// Shows plugins whether a pod is a victim on its way out.
    pub fn set_preempted(&mut self, pod: PodId, is_preempted: bool) {
        self.arena.get_mut(ROOT).preempted = self.set_listed(self.root().preempted, pod, is_preempted);
    }

    fn set_listed(&mut self, list: Handle<List<PodRow>>, pod: PodId, is_listed: bool) -> Handle<List<PodRow>> {
        let was_listed = self.arena.region().items(list).binary_search_by_key(&pod.0, |item| item.handle).is_ok();
        match (was_listed, is_listed) {
            (false, true) => self.arena.list_add(Area::Core, list, pod.0),
            (true, false) => self.arena.list_remove(list, pod.0),
            _ => list,
        }
    }

    /// Takes a pod out of the cluster. Its id stays readable until [`release_pod`](Self::release_pod).
    pub fn remove_pod(&mut self, pod: PodId) {
        self.drop_views();
        self.set_nominated(pod, false);
        self.set_preempted(pod, false);
        if self.state(pod) != PodState::Absent {
            self.unplace(pod);
            self.unindex(pod);
            self.set_state(pod, PodState::Absent);
        }
    }

    /// Removes a pod and frees its id.
    pub fn release_pod(&mut self, pod: PodId) {
        self.remove_pod(pod);
        self.set_cycle_document(pod, None);
        let row = self.pod_row(pod);
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        self.arena.release_record(row.detail);
        self.arena.release(pod.0, 1);
    }

    /// Replaces the pod's document and protobuf. The document may share text with the row's detail.
    fn set_whole_pod(&mut self, pod: PodId, record: &PodRecord) {
        let mut row = self.pod_row(pod);
        self.arena.release_record(row.document);
        self.arena.release_record(row.protobuf);
        row.document = match &record.document {
            Some(document) => {
                let shared = self.shared_annotations(&self.arena.get(row.detail).annotations);
                self.put_document(Kind::POD, document, &shared)
            }
            None => Handle::NULL,
        };
        row.protobuf = self.put_protobuf(record.protobuf.as_ref());
        *self.arena.get_mut(pod.0) = row;
        if record.document.is_some() || record.protobuf.is_some() {
            self.touch(NodeId(row.node));
        }
    }

    fn state(&self, pod: PodId) -> PodState {
        PodState::decode(self.arena.get(pod.0).state)
    }

    fn set_state(&mut self, pod: PodId, state: PodState) {
        self.arena.get_mut(pod.0).state = state as u32;
    }

    /// Puts an unplaced pod where its manifest says.
    fn place_as_written(&mut self, pod: PodId, record: &PodRecord) {
        let is_finished = record.detail.phase.is_finished();
        match record.node_name() {
            Some(node) if is_finished => self.place(pod, node, PodState::Finished, record.placed_at),
            Some(node) => self.place(pod, node, PodState::Bound, record.placed_at),
            None if is_finished => self.set_state(pod, PodState::Finished),
            None => self.set_state(pod, PodState::Pending),
        }
    }

    fn place(&mut self, pod: PodId, node: &str, state: PodState, placed_at: i64) {
        let node = self.find_or_add_row(node);
        self.touch(node);
        self.set_state(pod, state);
        let row = self.arena.get_mut(pod.0);
        row.node = node.0;
        row.placed_at = placed_at;
        if state == PodState::Finished {
            let finished = self.arena.get(node.0).finished;
            self.arena.get_mut(node.0).finished = self.arena.list_add(Area::Core, finished, pod.0);
        } else {
            let pods = self.arena.get(node.0).pods;
            self.arena.get_mut(node.0).pods = self.arena.list_add(Area::Core, pods, pod.0);
            self.count(node, &[pod]);
            self.index_placement(pod, node);
        }
    }

    fn unplace(&mut self, pod: PodId) {
        self.set_waiting(pod, false);
        let node = NodeId(self.pod_row(pod).node);
        if node.0.is_null() {
            return;
        }
        if self.state(pod) == PodState::Finished {
            let finished = self.arena.get(node.0).finished;
            self.arena.get_mut(node.0).finished = self.arena.list_remove(finished, pod.0);
        } else {
            let pods = self.arena.get(node.0).pods;
            self.arena.get_mut(node.0).pods = self.arena.list_remove(pods, pod.0);
            self.recount(node);
            self.unindex_placement(pod, node);
        }
        self.set_state(pod, PodState::Pending);
        let row = self.arena.get_mut(pod.0);
        row.node = Handle::NULL;
        row.placed_at = 0;
        self.touch(node);
        self.release_row_if_unused(node);
    }
}
