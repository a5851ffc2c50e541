//! What the two tiers do alike.

use std::time::{Duration, Instant};

use berth_abi::StoreId;
use berth_abi::frame::Header;
use berth_module::{Abi, Module, PAGE, Refusal, names};
use berth_snapshot::{Access, SEGMENT, Snapshot};

use super::host::{Host, Stop};
use super::layout::{Frame, Layout};
use super::program::Program;
use super::vm::Vm;
use crate::fault::Fault;

pub struct Sandbox {
    vm: Box<dyn Vm>,
    layout: Layout,
    timeout: Duration,
    mapped: Mapping,
}

/// What a guest sees of a snapshot.
#[derive(Clone, Copy, Default, PartialEq)]
struct Mapping {
    snapshot_id: u64,
    segments: usize,
    store: StoreId,
}

impl Sandbox {
    /// Instantiates the module. No guest code runs until [`start`](Self::start).
    pub fn new(program: &Program, module: &Module, memory_limit: usize, timeout: Duration) -> Result<Self, Fault> {
        let layout = Layout::new(program.tier(), memory_limit);
        if module.initial_pages() as usize * PAGE > layout.heap() {
            return Err(Fault::OutOfMemory(layout.heap()));
        }
        // Data segments are the host's writes, so they are made while there is only the heap.
        let mut vm = program.instantiate(module, layout, timeout)?;
        vm.grow_to(match module.abi() {
            Abi::Berth => layout.snapshot(),
            Abi::Protobuf => layout.heap(),
        })?;
        let heap_pages = (layout.heap() / PAGE) as u32;
        let most_pages = module.maximum_pages().unwrap_or(u32::MAX).min(heap_pages);
        vm.set_global(names::HEAP_LIMIT, most_pages as i32)?;
        vm.set_global(names::WRITABLE_END, layout.snapshot() as i32)?;
        Ok(Self { vm, layout, timeout, mapped: Mapping::default() })
    }

    /// Runs the module's start function, and a WASI reactor's `_initialize`.
    pub fn start(&mut self, module: &Module, host: &mut dyn Host, deadline: Instant) -> Result<(), Fault> {
        self.invoke(names::START, host, deadline)?;
        if module.export("_initialize").is_some() {
            self.invoke("_initialize", host, deadline)?;
        }
        Ok(())
    }

    /// Calls an export that takes nothing, and gives its result, 0 for no result, or `None` if
    /// there is no such export.
    pub fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Fault> {
        // The interpreter looks at the clock only in exports that run long, and many short exports add up.
        if Instant::now() > deadline {
            return Err(Fault::Timeout(self.timeout));
        }
        self.vm.clear_refusal();
        self.vm.invoke(export, host, deadline).map_err(|stop| self.explain(stop))
    }

    /// Calls `berth_call` on the frame.
    pub fn enter(&mut self, host: &mut dyn Host, deadline: Instant) -> Result<(), Fault> {
        self.vm.clear_refusal();
        self.vm.enter(self.layout.frame() as u32, host, deadline).map_err(|stop| self.explain(stop))
    }

    fn explain(&mut self, stop: Stop) -> Fault {
        match stop {
            Stop::Deadline => Fault::Timeout(self.timeout),
            Stop::Fault(trap @ Fault::Trap(_)) => match self.vm.refusal() {
                Some(Refusal::Growth) => Fault::OutOfMemory(self.layout.heap()),
                Some(Refusal::Store) => Fault::Trap("out of bounds memory access".into()),
                None => trap,
            },
            Stop::Fault(fault) => fault,
        }
    }

    pub fn frame(&mut self) -> Result<&mut Frame, Fault> {
        self.vm.memory().frame().ok_or_else(|| Fault::sandbox("the call frame is not mapped"))
    }

    /// A header that only points at the frame's parts.
    pub fn blank_header(&self) -> Header {
        self.layout.header()
    }

    /// Maps the segments that are new since the last call, which is usually none. A call that
    /// names no store leaves the last store in place.
    #[inline]
    pub fn map(&mut self, snapshot: &Snapshot, mut access: Access<'_>) -> Result<(), Fault> {
        if access.store == StoreId::default() && self.mapped.snapshot_id == snapshot.id() {
            access.store = self.mapped.store;
        }
        let wanted = Mapping { snapshot_id: snapshot.id(), segments: snapshot.segments(), store: access.store };
        if self.mapped != wanted {
            self.remap(snapshot, access, wanted)?;
        }
        Ok(())
    }

    #[cold]
    fn remap(&mut self, snapshot: &Snapshot, access: Access<'_>, wanted: Mapping) -> Result<(), Fault> {
        let mut start = self.mapped.segments;
        let only_grows = self.mapped.snapshot_id == wanted.snapshot_id && self.mapped.store == wanted.store;
        if !only_grows && start > 0 {
            self.vm.memory().map(0..start, None).map_err(Fault::in_step("unmapping a snapshot"))?;
            start = 0;
        }
        self.vm.grow_to(self.layout.snapshot() + wanted.segments * SEGMENT)?;
        while start < wanted.segments {
            let is_visible = snapshot.is_visible(start, access);
            let differs = |segment: &usize| snapshot.is_visible(*segment, access) != is_visible;
            let end = (start..wanted.segments).find(differs).unwrap_or(wanted.segments);
            let source = is_visible.then_some(snapshot);
            self.vm.memory().map(start..end, source).map_err(Fault::in_step("mapping the snapshot"))?;
            start = end;
        }
        self.mapped = wanted;
        Ok(())
    }
}
