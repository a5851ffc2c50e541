//! Nodes as they would be with other pods, for dry runs.

use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::{NodeRow, PodRow};

use super::allocator::Area;
use super::arena::Arena;
use super::totals;
use super::unique::unique_number;

/// A view owns its list of pods and its totals. It borrows its node's other records, and the pods
/// themselves, so views are dropped before any of those is released.
#[derive(Default)]
pub(super) struct Views {
    rows: Vec<Handle<NodeRow>>,
}

impl Views {
    /// A view of `node` that has exactly these pods.
    pub fn add(&mut self, arena: &mut Arena, node: Handle<NodeRow>, pods: &[Handle<PodRow>]) -> Handle<NodeRow> {
        let mut row = *arena.get(node);
        row.requested_scalars = Handle::NULL;
        row.revision = unique_number();
        row.pods = Handle::NULL;
        for pod in pods {
            row.pods = arena.list_add(Area::Core, row.pods, *pod);
        }
        let view = arena.put_node_row(row);
        self.rows.push(view);
        totals::recount(arena, view);
        view
    }

    /// Counts further amounts as requested on the newest view.
    pub fn add_requests(&self, arena: &mut Arena, amounts: &[(String, i64)]) {
        if let Some(view) = self.rows.last() {
            totals::count_amounts(arena, *view, amounts);
        }
    }

    /// Newest first, so that later nodes get the addresses, and so the order, that they would have had without views.
    pub fn drop_all(&mut self, arena: &mut Arena) {
        while let Some(view) = self.rows.pop() {
            let row = *arena.get(view);
            arena.release_list(row.pods);
            arena.release_record(row.requested_scalars);
            arena.release(view, 1);
        }
    }
}
