//! Showing plugins the whole of the pod that they are being asked about.

use berth_abi::raw::handle::Handle;
use berth_abi::raw::layout::PodRow;
use berth_objects::Document;

use super::allocator::Area;
use super::arena::Arena;

/// Every guest can read a `cycle_document`, which may hold secrets, so at most one pod has one.
#[derive(Default)]
pub(super) struct CycleDocument {
    shown: Option<Handle<PodRow>>,
}

impl CycleDocument {
    pub fn show(&mut self, arena: &mut Arena, pod: Handle<PodRow>, document: &Document) {
        self.wipe(arena);
        arena.get_mut(pod).cycle_document = arena.put_record(Area::Core, document);
        self.shown = Some(pod);
    }

    /// Another pod's document stays.
    pub fn hide(&mut self, arena: &mut Arena, pod: Handle<PodRow>) {
        if self.shown == Some(pod) {
            self.wipe(arena);
        }
    }

    fn wipe(&mut self, arena: &mut Arena) {
        if let Some(pod) = self.shown.take() {
            let document = std::mem::take(&mut arena.get_mut(pod).cycle_document);
            arena.release_record(document);
        }
    }
}
