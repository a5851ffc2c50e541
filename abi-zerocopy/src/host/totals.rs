//! What a node's pods add up to, for nodes and for views of them.

use std::collections::BTreeMap;

use rkyv::vec::ArchivedVec;

use super::arena::Area;
use super::{Snapshot, archive};
use crate::detail::AmountData;
use crate::layout::{NODE_HOST_PORTS, NodeRow};
use crate::region::Handle;
use crate::{Amount, NodeId, PodId};

impl Snapshot {
    /// The node as it would be with some pods added and others removed. The view lasts until
    /// [`drop_views`](Self::drop_views) or the next update of a node or pod.
    pub fn view(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> NodeId {
        let kept = self.cluster().node_at(node).pods().map(|pod| pod.id).filter(|pod| !removed.contains(pod));
        let pods: Vec<_> = kept.chain(added.iter().copied()).collect();
        let mut row = *self.arena.region().get(node.row());
        (row.pods, row.requested_scalars) = Default::default();
        for pod in pods {
            row.pods = self.arena.list_add(Area::Core, row.pods, pod.0);
        }
        let view = self.arena.allocate(Area::PodRows, 1);
        *self.arena.get_mut(view) = row;
        self.recount(view);
        self.touch(view);
        self.views.push(NodeId(view.0));
        NodeId(view.0)
    }

    /// Releases every view.
    pub fn drop_views(&mut self) {
        while let Some(view) = self.views.pop() {
            let row = *self.arena.region().get(view.row());
            self.arena.release_list(row.pods);
            self.arena.release_record(row.requested_scalars);
            self.arena.release(view.row(), 1);
        }
    }

    /// Sums saturate, so a pod cannot be subtracted: the rest are added up again.
    pub(super) fn recount(&mut self, node: Handle<NodeRow>) {
        let row = self.arena.get_mut(node);
        row.flags &= !NODE_HOST_PORTS;
        (row.pod_count, row.requested, row.non_zero_requested, row.requested_storage) = Default::default();
        let scalars = std::mem::take(&mut row.requested_scalars);
        self.arena.release_record(scalars);
        let pods: Vec<_> = self.cluster().node_at(NodeId(node.0)).pods().map(|pod| pod.id).collect();
        self.count(node, &pods);
    }

    pub(super) fn count(&mut self, node: Handle<NodeRow>, pods: &[PodId]) {
        let region = self.arena.region();
        let mut row = *region.get(node);
        let mut scalars = BTreeMap::new();
        let add = |total: &mut i64, amount: i64| *total = total.saturating_add(amount);
        for pod in pods {
            let detail = self.cluster().pod_at(*pod).detail();
            row.pod_count += 1;
            row.flags |= if detail.host_ports.is_empty() { 0 } else { NODE_HOST_PORTS };
            for resource in 0..2 {
                add(&mut row.requested[resource], detail.requests[resource].into());
                add(&mut row.non_zero_requested[resource], detail.non_zero_requests[resource].into());
            }
            add(&mut row.requested_storage, detail.requests[2].into());
            for amount in detail.scalar_requests.iter() {
                add(scalars.entry(amount.name()).or_default(), amount.value());
            }
        }
        if !scalars.is_empty() {
            for amount in region.get(row.requested_scalars).iter() {
                add(scalars.entry(amount.name()).or_default(), amount.value());
            }
            let scalars: Vec<_> =
                scalars.into_iter().map(|(name, value)| AmountData { name: name.into(), value }).collect();
            self.arena.release_record(row.requested_scalars);
            row.requested_scalars = self.put_amounts(&scalars);
        }
        *self.arena.get_mut(node) = row;
    }

    pub(super) fn put_amounts(&mut self, amounts: &[AmountData]) -> Handle<ArchivedVec<Amount>> {
        if amounts.is_empty() { Handle::NULL } else { self.arena.put_record(Area::Core, &archive(&amounts.to_vec())) }
    }
}
