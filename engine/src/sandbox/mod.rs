//! One instance of a module in either tier, with its memory limit and deadline.

mod compiled;
mod host;
mod interpreted;
mod memory;
mod watchdog;

use std::time::{Duration, Instant};

use berth_abi::StoreId;
use berth_abi::frame::Header;
use berth_abi::host::{Access, SEGMENT, Snapshot};
use berth_aot_cache::Artifact;
use berth_module::{Abi, MAX_HEAP, Module, PAGE, Tier, names};

pub use self::host::Host;
use self::host::Stop;
use self::memory::Layout;
pub use self::memory::{Frame, MAX_NODES};
use crate::Fault;

/// A module, ready to be instantiated.
pub enum Program {
    Interpreted(wasmi::Module),
    Compiled(wasmer::Engine, wasmer::Module),
}

impl Program {
    pub fn interpreted(module: &Module) -> Result<Self, Fault> {
        interpreted::load(module).map(Self::Interpreted)
    }

    pub fn compiled(artifact: &Artifact) -> Result<Self, Fault> {
        compiled::load(artifact).map(|(engine, module)| Self::Compiled(engine, module))
    }

    pub fn tier(&self) -> Tier {
        if matches!(self, Self::Compiled(..)) { Tier::Compiled } else { Tier::Interpreted }
    }
}

/// What the two tiers do differently.
trait Vm: Send {
    /// Grows the memory to `bytes`, of which the guest may write only its heap and frame.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault>;
    fn memory(&mut self) -> &mut memory::Memory;
    fn global(&mut self, name: &str, value: Option<i32>) -> Option<i32>;
    /// Zeroes [`names::REFUSED`], so that a trap is not blamed on a refusal in an earlier call.
    fn clear_refusal(&mut self);
    /// Calls `berth_call`.
    fn enter(&mut self, header: u32, deadline: Instant) -> Result<(), Stop>;
    /// Calls an export that takes nothing; `None` if there is none.
    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop>;
}

pub struct Sandbox {
    vm: Box<dyn Vm>,
    layout: Layout,
    timeout: Duration,
    /// A snapshot's id, and how many of its segments are mapped.
    mapped: (u64, usize),
    /// The store that those segments show.
    store: StoreId,
}

impl Sandbox {
    /// Instantiates the module. No guest code runs until [`start`](Self::start).
    pub fn new(program: &Program, module: &Module, memory_limit: usize, timeout: Duration) -> Result<Self, Fault> {
        let layout = Layout { tier: program.tier(), heap: memory_limit.min(MAX_HEAP) / PAGE * PAGE };
        if module.initial_pages() as usize * PAGE > layout.heap {
            return Err(Fault::OutOfMemory(layout.heap));
        }
        // Data segments are the host's writes, so they are made while there is only the heap.
        let mut vm: Box<dyn Vm> = match program {
            Program::Interpreted(code) => Box::new(interpreted::Instance::new(code, module, layout)?),
            Program::Compiled(engine, code) => {
                Box::new(compiled::Instance::new(engine, code, module, layout, timeout)?)
            }
        };
        vm.grow_to(if module.abi() == Abi::Berth { layout.snapshot() } else { layout.heap })?;
        let pages = module.maximum_pages().unwrap_or(u32::MAX).min((layout.heap / PAGE) as u32);
        vm.global(names::HEAP_LIMIT, Some(pages as i32));
        vm.global(names::WRITABLE_END, Some(layout.snapshot() as i32));
        Ok(Self { vm, layout, timeout, mapped: (0, 0), store: StoreId::default() })
    }

    /// Runs the module's start function, and a WASI reactor's `_initialize`.
    pub fn start(&mut self, module: &Module, host: &mut dyn Host, deadline: Instant) -> Result<(), Fault> {
        self.invoke(names::START, host, deadline)?;
        if module.export("_initialize").is_some() {
            self.invoke("_initialize", host, deadline)?;
        }
        Ok(())
    }

    /// Calls an export that takes nothing, and gives its result, 0 if it has none, or `None` if
    /// there is no such export.
    pub fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Fault> {
        self.vm.clear_refusal();
        self.vm.invoke(export, host, deadline).map_err(|stop| self.explain(stop))
    }

    /// Calls `berth_call` on the frame.
    pub fn enter(&mut self, deadline: Instant) -> Result<(), Fault> {
        self.vm.clear_refusal();
        self.vm.enter(self.layout.frame() as u32, deadline).map_err(|stop| self.explain(stop))
    }

    fn explain(&mut self, stop: Stop) -> Fault {
        match (stop, self.vm.global(names::REFUSED, None)) {
            (Stop::Deadline, _) => Fault::Timeout(self.timeout),
            (Stop::Fault(Fault::Trap(_)), Some(1)) => Fault::OutOfMemory(self.layout.heap),
            (Stop::Fault(Fault::Trap(_)), Some(2)) => Fault::Trap("out of bounds memory access".into()),
            (Stop::Fault(fault), _) => fault,
        }
    }

    /// The frame, and a header that describes it.
    pub fn frame(&mut self) -> Result<(&mut Frame, Header), Fault> {
        Ok((
            self.vm.memory().frame(self.layout).ok_or_else(|| Fault::sandbox("it has no frame"))?,
            self.layout.header(),
        ))
    }

    /// Maps the segments that are new since the last call, which is usually none. A call that
    /// names no store leaves the last one in place.
    #[inline]
    pub fn map(&mut self, snapshot: &Snapshot, access: Access<'_>) -> Result<(), Fault> {
        let keeps_store = access.store == StoreId::default() && self.mapped.0 == snapshot.id();
        let access = if keeps_store { Access { store: self.store, ..access } } else { access };
        let is_current = self.mapped == (snapshot.id(), snapshot.segments()) && self.store == access.store;
        if is_current { Ok(()) } else { self.map_more(snapshot, access) }
    }

    #[cold]
    fn map_more(&mut self, snapshot: &Snapshot, access: Access<'_>) -> Result<(), Fault> {
        let (mut start, end) = (self.mapped.1, snapshot.segments());
        if (self.mapped.0, self.store) != (snapshot.id(), access.store) && start > 0 {
            self.vm.memory().map(self.layout, 0..start, None).map_err(Fault::sandbox)?;
            start = 0;
        }
        self.vm.grow_to(self.layout.snapshot() + end * SEGMENT)?;
        while start < end {
            let visible = snapshot.is_visible(start, access);
            let run = (start..end).take_while(|segment| snapshot.is_visible(*segment, access) == visible).count();
            self.vm
                .memory()
                .map(self.layout, start..start + run, visible.then_some(snapshot))
                .map_err(Fault::sandbox)?;
            start += run;
        }
        (self.mapped, self.store) = ((snapshot.id(), end), access.store);
        Ok(())
    }
}
