//! What a node's pods add up to, for nodes and for views of them.

use std::collections::BTreeMap;

use berth_abi::raw::detail::{Amount, AmountData};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NODE_HOST_PORTS, NodeRow, PodRow};
use berth_objects::archive::Archived;
use rkyv::vec::ArchivedVec;

use super::allocator::Area;
use super::arena::Arena;

fn add(total: &mut i64, amount: i64) {
    *total = total.saturating_add(amount);
}

/// Sums saturate, so a pod cannot be subtracted: the remaining pods are added up again.
pub(super) fn recount(arena: &mut Arena, node: Handle<NodeRow>) {
    let row = arena.get_mut(node);
    row.flags &= !NODE_HOST_PORTS;
    row.pod_count = 0;
    row.requested = [0; 2];
    row.non_zero_requested = [0; 2];
    row.requested_storage = 0;
    let scalars = std::mem::take(&mut row.requested_scalars);
    arena.release_record(scalars);
    let pods = Vec::from_iter(arena.region().items(arena.get(node).pods).iter().map(|item| item.handle));
    count(arena, node, &pods);
}

/// Adds pods to the node's totals.
pub(super) fn count(arena: &mut Arena, node: Handle<NodeRow>, pods: &[Handle<PodRow>]) {
    let region = arena.region();
    let mut row = *region.get(node);
    let mut scalars = BTreeMap::new();
    for pod in pods {
        let detail = region.get(region.get(*pod).detail);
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
    let scalars = sum_of_scalars(arena, node, scalars);
    *arena.get_mut(node) = row;
    set_scalars(arena, node, scalars);
}

/// Adds amounts that belong to no pod's record, until the next [`recount`].
pub(super) fn count_amounts(arena: &mut Arena, node: Handle<NodeRow>, amounts: &[(String, i64)]) {
    let row = arena.get_mut(node);
    let mut scalars = BTreeMap::new();
    for (name, amount) in amounts {
        let total = match name.as_str() {
            "cpu" => &mut row.requested[0],
            "memory" => &mut row.requested[1],
            "ephemeral-storage" => &mut row.requested_storage,
            scalar => scalars.entry(scalar).or_default(),
        };
        add(total, *amount);
    }
    let scalars = sum_of_scalars(arena, node, scalars);
    set_scalars(arena, node, scalars);
}

/// The node's requested scalars with these added. `None` if there are none to add.
fn sum_of_scalars<'a>(
    arena: &'a Arena,
    node: Handle<NodeRow>,
    mut added: BTreeMap<&'a str, i64>,
) -> Option<Vec<AmountData>> {
    if added.is_empty() {
        return None;
    }
    for amount in arena.region().get(arena.get(node).requested_scalars).iter() {
        add(added.entry(amount.name()).or_default(), amount.value());
    }
    Some(added.into_iter().map(|(name, value)| AmountData { name: name.into(), value }).collect())
}

fn set_scalars(arena: &mut Arena, node: Handle<NodeRow>, scalars: Option<Vec<AmountData>>) {
    let Some(scalars) = scalars else { return };
    let old = std::mem::take(&mut arena.get_mut(node).requested_scalars);
    arena.release_record(old);
    arena.get_mut(node).requested_scalars = put_amounts(arena, scalars);
}

pub(super) fn put_amounts(arena: &mut Arena, amounts: Vec<AmountData>) -> Handle<ArchivedVec<Amount>> {
    if amounts.is_empty() { Handle::NULL } else { arena.put_record(Area::Core, &Archived::new(&amounts)) }
}
