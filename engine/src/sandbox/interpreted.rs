//! The interpreted tier, on wasmi.
#![allow(unsafe_code)]

use std::time::Instant;

use berth_abi::frame::ENTRY_POINT;
use berth_module::{Module, PAGE, Tier, ValType, names};
use memmap2::{MmapMut, MmapOptions};
use wasmi::{
    Caller, CompilationMode, Config, CustomFuelCosts, Engine, ExternType, Func, Linker, MemoryType, ResumableCall,
    Store, Val,
};

use super::Vm;
use super::host::{Host, HostSlot, Stop};
use super::memory::{ADDRESS_SPACE, Layout, Memory};
use crate::Fault;

/// Well under a millisecond between looks at the clock.
const FUEL_SLICE: u64 = 100_000;
/// Small enough to stay in the processor's cache while it is zeroed over and over.
const GROW_STEP: usize = 2 << 20;
/// A larger module's functions are translated when first called, which brings its first decision
/// forward but counts against that call's deadline.
const LAZY_BYTES: usize = 512 << 10;

pub fn load(module: &Module) -> Result<wasmi::Module, Fault> {
    let mut config = Config::default();
    let mode = if module.bytes().len() > LAZY_BYTES { CompilationMode::Lazy } else { CompilationMode::Eager };
    // Translation is free, because running out of fuel in the middle of it could not be resumed.
    let costs =
        CustomFuelCosts { bytes_copied_per_fuel: 64, fuel_per_bytes_translated: 0, fuel_per_bytes_validated: 0 };
    config.consume_fuel(true).fuel_cost(costs).compilation_mode(mode);
    // The depth is near Wasmer's 1 MiB stack.
    config.set_max_recursion_depth(16_384).set_max_stack_height(8 << 20);
    wasmi::Module::new(&Engine::new(&config), module.prepare(Tier::Interpreted).map_err(Fault::sandbox)?)
        .map_err(Fault::sandbox)
}

pub struct Instance {
    view: Memory,
    entry: Option<Func>,
    refused: Option<wasmi::Global>,
    instance: wasmi::Instance,
    memory: wasmi::Memory,
    store: Store<HostSlot>,
    /// Last, so that it outlives all that points into it.
    _reservation: MmapMut,
}

fn integer(value: &Val) -> i64 {
    value.i64().or(value.i32().map(i64::from)).unwrap_or(0)
}

fn run(
    store: &mut Store<HostSlot>,
    function: Func,
    arguments: &[Val],
    results: &mut [Val],
    deadline: Instant,
) -> Result<(), Stop> {
    let trapped = |error: &wasmi::Error| Stop::Fault(Fault::Trap(error.to_string()));
    store.set_fuel(FUEL_SLICE).map_err(|error| trapped(&error))?;
    let mut call = function.call_resumable(&mut *store, arguments, results);
    loop {
        match call.map_err(|error| trapped(&error))? {
            ResumableCall::Finished => return Ok(()),
            ResumableCall::HostTrap(call) => return Err(trapped(call.host_error())),
            ResumableCall::OutOfFuel(_) if Instant::now() > deadline => return Err(Stop::Deadline),
            ResumableCall::OutOfFuel(paused) => {
                store.set_fuel(paused.required_fuel().max(FUEL_SLICE)).map_err(|error| trapped(&error))?;
                call = paused.resume(&mut *store, results);
            }
        }
    }
}

impl Instance {
    pub fn new(code: &wasmi::Module, module: &Module, layout: Layout) -> Result<Self, Fault> {
        let mut reservation =
            MmapOptions::new().len(ADDRESS_SPACE + GROW_STEP).no_reserve_swap().map_anon().map_err(Fault::sandbox)?;
        let base = reservation.as_mut_ptr().map_addr(|address| address.next_multiple_of(GROW_STEP));
        // SAFETY: aligning kept the range inside the reservation, which outlives the view and the
        // store. The view is used only while the guest is not running.
        let (view, bytes) = unsafe {
            (
                Memory::new(base, module.initial_pages()).map_err(Fault::sandbox)?,
                std::slice::from_raw_parts_mut(base, ADDRESS_SPACE),
            )
        };
        let mut store = Store::new(code.engine(), HostSlot::default());
        let memory = wasmi::Memory::new_static(&mut store, MemoryType::new(module.initial_pages(), None), bytes)
            .map_err(Fault::sandbox)?;

        let mut linker = Linker::new(code.engine());
        linker.allow_shadowing(true).define(names::MEMORY.0, names::MEMORY.1, memory).map_err(Fault::sandbox)?;
        for wanted in code.imports() {
            let known = module.imports().iter().enumerate();
            let found = known.into_iter().find(|(_, it)| it.module == wanted.module() && it.name == wanted.name());
            let (Some((index, import)), ExternType::Func(signature)) = (found, wanted.ty()) else { continue };
            let is_wide = import.signature.results() == [ValType::I64];
            let function = move |mut caller: Caller<HostSlot>, arguments: &[Val], results: &mut [Val]| {
                let (bytes, slot) = memory.data_and_store_mut(&mut caller);
                let heap = bytes.get_mut(..layout.heap).unwrap_or_default();
                let value = slot.call(index, &Vec::from_iter(arguments.iter().map(integer)), heap);
                let value = value.ok_or_else(|| wasmi::Error::new("stopped by the host"))?;
                results.fill(if is_wide { Val::I64(value) } else { Val::I32(value as i32) });
                Ok(())
            };
            linker.func_new(wanted.module(), wanted.name(), signature.clone(), function).map_err(Fault::sandbox)?;
        }
        let instance = linker.instantiate_and_start(&mut store, code).map_err(Fault::sandbox)?;
        let entry = instance.get_func(&store, ENTRY_POINT);
        let refused = instance.get_global(&store, names::REFUSED);
        Ok(Self { view, entry, refused, instance, memory, store, _reservation: reservation })
    }
}

impl Vm for Instance {
    /// wasmi writes zeros over what it grows. Sliding one set of pages along keeps that from
    /// costing a page fault, and memory, for every page.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault> {
        while self.view.size() < bytes {
            let start = self.view.size();
            let end = (start + 1).next_multiple_of(GROW_STEP).min(bytes);
            self.memory.grow(&mut self.store, ((end - start) / PAGE) as u64).map_err(Fault::sandbox)?;
            let reuse = end - start == GROW_STEP && end + GROW_STEP <= bytes;
            self.view.discard(start..end, reuse).map_err(Fault::sandbox)?;
            // SAFETY: it has just been grown.
            unsafe { self.view.set_size(end) };
        }
        Ok(())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.view
    }

    fn global(&mut self, name: &str, value: Option<i32>) -> Option<i32> {
        let global = self.instance.get_global(&self.store, name)?;
        value.map(|value| global.set(&mut self.store, Val::I32(value))).transpose().ok()?;
        global.get(&self.store).i32()
    }

    fn clear_refusal(&mut self) {
        let _ = self.refused.map(|global| global.set(&mut self.store, Val::I32(0)));
    }

    fn enter(&mut self, header: u32, deadline: Instant) -> Result<(), Stop> {
        let entry = self.entry.ok_or_else(|| Stop::Fault(Fault::sandbox("it has no entry point")))?;
        run(&mut self.store, entry, &[Val::I32(header as i32)], &mut [], deadline)
    }

    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop> {
        let Some(function) = self.instance.get_func(&self.store, export) else { return Ok(None) };
        let mut results = vec![Val::I32(0); function.ty(&self.store).results().len()];
        HostSlot::lend(&mut self.store, Store::data_mut, host, deadline, |store| {
            run(store, function, &[], &mut results, deadline)
        })?;
        Ok(Some(results.first().map_or(0, integer)))
    }
}
