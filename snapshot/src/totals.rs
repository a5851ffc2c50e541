//! What a node's pods add up to, for nodes and for views of them.

use std::collections::BTreeMap;

use rkyv::vec::ArchivedVec;

use super::allocator::Area;
use super::snapshot::Snapshot;
use super::unique::unique_number;
use berth_abi::raw::detail::{Amount, AmountData};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::NODE_HOST_PORTS;
use berth_abi::{NodeId, PodId};
use berth_objects::archive::Archived;

fn add(total: &mut i64, amount: i64) {
    *total = total.saturating_add(amount);
}

impl Snapshot {
    /// The node as it would be with some pods added and others removed. The view lasts until
    /// [`drop_views`](Self::drop_views) or the next update of a node or pod.
    pub fn view(&mut self, node: NodeId, added: &[PodId], removed: &[PodId]) -> NodeId {
        let mut pods = self.pods_on(node);
        pods.retain(|pod| !removed.contains(pod));
        pods.extend_from_slice(added);

        // The view borrows the node's other records.
        let mut row = self.node_row(node);
        row.requested_scalars = Handle::NULL;
        row.pods = Handle::NULL;
        for pod in pods {
            row.pods = self.arena.list_add(Area::Core, row.pods, pod.0);
        }
        let view = NodeId(self.arena.allocate(Area::PodRows, 1));
        *self.arena.get_mut(view.0) = row;
        self.recount(view);
        self.arena.get_mut(view.0).revision = unique_number();
        self.views.push(view);
        view
    }

    /// Releases every view.
    pub fn drop_views(&mut self) {
        while let Some(view) = self.views.pop() {
            let row = self.node_row(view);
            self.arena.release_list(row.pods);
            self.arena.release_record(row.requested_scalars);
            self.arena.release(view.0, 1);
        }
    }

    fn pods_on(&self, node: NodeId) -> Vec<PodId> {
        self.cluster().node_at(node).pods().map(|pod| pod.id()).collect()
    }

    /// Sums saturate, so a pod cannot be subtracted: the rest are added up again.
    pub(super) fn recount(&mut self, node: NodeId) {
        let row = self.arena.get_mut(node.0);
        row.flags &= !NODE_HOST_PORTS;
        row.pod_count = 0;
        row.requested = [0; 2];
        row.non_zero_requested = [0; 2];
        row.requested_storage = 0;
        let scalars = std::mem::take(&mut row.requested_scalars);
        self.arena.release_record(scalars);
        self.count(node, &self.pods_on(node));
    }

    /// Adds pods to the node's totals.
    pub(super) fn count(&mut self, node: NodeId, pods: &[PodId]) {
        let region = self.arena.region();
        let mut row = *region.get(node.0);
        let mut scalars = BTreeMap::new();
        for pod in pods {
            let detail = region.get(region.get(pod.0).detail);
            row.pod_count += 1;
            if !detail.host_ports.is_empty() {
                row.flags |= NODE_HOST_PORTS;
            }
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
            let amounts = scalars.into_iter().map(|(name, value)| AmountData { name: name.into(), value }).collect();
            self.arena.release_record(row.requested_scalars);
            row.requested_scalars = self.put_amounts(amounts);
        }
        *self.arena.get_mut(node.0) = row;
    }

    pub(super) fn put_amounts(&mut self, amounts: Vec<AmountData>) -> Handle<ArchivedVec<Amount>> {
        if amounts.is_empty() { Handle::NULL } else { self.arena.put_record(Area::Core, &Archived::new(&amounts)) }
    }
}
