//! Refusing an update before it starts, so that none fails halfway.
//!
//! An object may have any number of labels, terms or images, and each takes an entry in an index.
//! So an update first works out the most that it could store.

use berth_abi::raw::container::{Map, Schema, Slot};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{COLUMN_PAGE, ColumnPage};
use berth_objects::{Document, NodeRecord, PodRecord};

use super::arena::Arena;

/// An entry, its list and its place in another list, not counting the entry's key.
const BYTES_PER_ENTRY: usize = 128;
/// A detail is stored once, and parts of it again as the keys of indexes.
const COPIES_OF_DETAIL: usize = 3;

/// The cluster does not fit the snapshot. The write has changed nothing, and may succeed after removals.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the cluster snapshot is full (2.5 GiB); have plugins read fewer kinds, or delete finished pods")]
pub struct Full;

/// A document may be stored twice for a moment, while it sheds its annotations.
fn for_whole_object(document: Option<&Document>, protobuf: Option<&[u8]>) -> usize {
    document.map_or(0, |document| 2 * document.as_bytes().len()) + protobuf.map_or(0, <[u8]>::len)
}

pub(super) fn for_node(arena: &Arena, record: &NodeRecord, detail_len: usize) -> usize {
    let root = arena.root();
    let labels = record.detail().labels.pairs.len();
    let pages = (root.node_indexes / COLUMN_PAGE + 1).next_power_of_two() as usize;
    let per_column = size_of::<ColumnPage>() + pages * size_of::<Handle<ColumnPage>>();

    let mut bytes = COPIES_OF_DETAIL * detail_len;
    bytes += for_whole_object(record.document.as_ref(), record.protobuf.as_deref());
    bytes += for_entries(arena, root.nodes_by_name, 1) + record.name().len();
    bytes += for_entries(arena, root.columns, labels) + labels * per_column;
    bytes += for_entries(arena, root.label_values, labels);
    bytes += for_entries(arena, root.images, record.images().len());
    bytes += record.images().keys().map(String::len).sum::<usize>();
    bytes += record.scalars().iter().map(|amount| size_of_val(amount) + amount.name.len()).sum::<usize>();
    bytes
}

pub(super) fn for_pod(arena: &Arena, record: &PodRecord, detail_len: usize) -> usize {
    let root = arena.root();
    let detail = record.detail();
    let mut term_keys = detail.affinity_terms.len();
    let mut term_key_bytes = 0;
    for selector in detail.affinity_terms.iter().filter_map(|term| term.selector.as_ref()) {
        for requirement in selector.requirements() {
            term_keys += requirement.values.len();
            term_key_bytes += requirement.values.len() * requirement.key.len();
        }
    }

    let mut bytes = COPIES_OF_DETAIL * detail_len;
    bytes += for_whole_object(record.document.as_ref(), record.protobuf.as_deref());
    bytes += for_entries(arena, root.nodes_by_name, 1);
    bytes += for_entries(arena, root.pods_by_name, 1);
    bytes += for_entries(arena, root.pods_by_scheduling_group, 1);
    bytes += for_entries(arena, root.same_label_pods, 1);
    bytes += for_entries(arena, root.same_label_pods_by_label, detail.labels.pairs.len());
    bytes += for_entries(arena, root.terms, detail.affinity_terms.len());
    bytes += for_entries(arena, root.terms_by_label, term_keys) + term_key_bytes;
    bytes += for_entries(arena, root.pods_by_claim, detail.claims.len());
    bytes += detail.claims.len() * detail.namespace.len();
    bytes
}

/// The most that `count` new entries take apart from their keys, with every table that the map grows into.
pub(super) fn for_entries<S: Schema>(arena: &Arena, map: Handle<Map<S>>, count: usize) -> usize {
    let map = arena.get(map);
    let capacity = (2 * (map.len as usize + count)).next_power_of_two();
    let new_slots = 2 * capacity.saturating_sub(map.capacity as usize);
    count * BYTES_PER_ENTRY + new_slots * size_of::<Slot<S>>()
}
