//! The interpreted tier, on wasmi.
#![allow(unsafe_code)]

use std::time::Instant;

use berth_abi::frame::ENTRY_POINT;
use berth_module::{Module, PAGE, Refusal, Tier, names};
use memmap2::{MmapOptions, MmapRaw};
use wasmi::{
    Caller, CompilationMode, Config, CustomFuelCosts, Engine, ExternType, Func, Linker, MemoryType, OperatorCost,
    ResumableCall, Store, TrapCode, Val, ValType,
};

use super::host::{self, Host, Stop};
use super::layout::{ADDRESS_SPACE, Layout};
use super::memory::{Memory, heap_at};
use super::vm::Vm;
use crate::fault::Fault;

/// A poll pays for the instructions up to the next poll, each of which costs about 1.
const POLL_FUEL: u8 = u8::MAX;
/// Usually well under a millisecond between looks at the clock.
const FUEL_SLICE: u64 = 512 * POLL_FUEL as u64;
/// A branch costs 1 however many values it carries, so beyond this many, slices are made smaller.
const USUAL_SIGNATURE_WIDTH: usize = 16;
/// A larger module's functions are translated when first called, which brings its first decision
/// forward but counts against that call's deadline.
const MAX_EAGER_MODULE_BYTES: usize = 512 << 10;
/// Translating a function cannot be interrupted, so a module with a larger function is translated at load.
const MAX_LAZY_FUNCTION_BYTES: usize = 256 << 10;
/// Small enough to stay in the processor's cache while it is zeroed over and over.
const GROW_STEP: usize = 2 << 20;

pub struct Code {
    module: wasmi::Module,
    fuel_slice: u64,
}

impl Code {
    pub fn load(module: &Module) -> Result<Self, Fault> {
        let slowdown = module.widest_signature().div_ceil(USUAL_SIGNATURE_WIDTH).max(1);
        let is_lazy = module.bytes().len() > MAX_EAGER_MODULE_BYTES
            && module.largest_function() * slowdown <= MAX_LAZY_FUNCTION_BYTES;

        let mut config = Config::default();
        config.compilation_mode(if is_lazy { CompilationMode::Lazy } else { CompilationMode::Eager });
        config.consume_fuel(true);
        // The rewrite writes a poll as `nop`.
        config.operator_cost(OperatorCost { nop: POLL_FUEL, ..OperatorCost::default() });
        // Polls pay for translation: a call that runs out of fuel in translating its export cannot be resumed.
        config.fuel_cost(CustomFuelCosts {
            bytes_copied_per_fuel: 64,
            fuel_per_bytes_translated: 0,
            fuel_per_bytes_validated: 0,
        });
        // The depth is near Wasmer's 1 MiB stack.
        config.set_max_recursion_depth(16_384).set_max_stack_height(8 << 20);

        let prepared = module.prepare(Tier::Interpreted).map_err(Fault::sandbox)?;
        let module = wasmi::Module::new(&Engine::new(&config), prepared).map_err(Fault::sandbox)?;
        Ok(Self { module, fuel_slice: FUEL_SLICE / slowdown as u64 })
    }
}

pub struct Instance {
    view: Memory,
    fuel_slice: u64,
    entry: Option<Func>,
    refused: wasmi::Global,
    instance: wasmi::Instance,
    memory: wasmi::Memory,
    store: Store<()>,
    /// Last, so that the reservation outlives all that points into it.
    _reservation: MmapRaw,
}

impl Instance {
    pub fn new(code: &Code, module: &Module, layout: Layout) -> Result<Self, Fault> {
        let reservation = MmapOptions::new().len(ADDRESS_SPACE + GROW_STEP).no_reserve_swap().map_anon();
        let reservation = MmapRaw::from(reservation.map_err(Fault::in_step("reserving memory"))?);
        let base = reservation.as_mut_ptr().map_addr(|address| address.next_multiple_of(GROW_STEP));
        // SAFETY: aligning kept the range inside the reservation, which outlives the store. In this tier every page
        // stays readable and writable. wasmi keeps only a pointer, and all later access derives from that pointer.
        let bytes = unsafe { std::slice::from_raw_parts_mut(base, ADDRESS_SPACE) };

        let mut store = Store::new(code.module.engine(), ());
        let memory_type = MemoryType::new(module.initial_pages(), None);
        let memory = wasmi::Memory::new_static(&mut store, memory_type, bytes).map_err(Fault::sandbox)?;
        // SAFETY: the same range, and the reservation outlives the view too. The view is used only while the guest
        // is not running.
        let view =
            unsafe { Memory::new(memory.data_ptr(&store), module.initial_pages(), layout) }.map_err(Fault::sandbox)?;
        let linker = link(&code.module, module, memory, layout)?;
        let instance =
            linker.instantiate_and_start(&mut store, &code.module).map_err(Fault::in_step("making an instance"))?;
        Ok(Self {
            view,
            fuel_slice: code.fuel_slice,
            entry: instance.get_func(&store, ENTRY_POINT),
            refused: instance.get_global(&store, names::REFUSED).ok_or_else(|| no_global(names::REFUSED))?,
            instance,
            memory,
            store,
            _reservation: reservation,
        })
    }

    /// Runs a slice of fuel at a time, and looks at the clock in between.
    fn run(&mut self, function: Func, arguments: &[Val], results: &mut [Val], deadline: Instant) -> Result<(), Stop> {
        self.refuel(self.fuel_slice)?;
        let mut call = function.call_resumable(&mut self.store, arguments, results);
        loop {
            let paused = match call.map_err(|error| stopped(&error))? {
                ResumableCall::Finished => return Ok(()),
                ResumableCall::HostTrap(call) => return Err(stopped(call.host_error())),
                ResumableCall::OutOfFuel(paused) => paused,
            };
            if Instant::now() > deadline {
                return Err(Stop::Deadline);
            }
            self.refuel(paused.required_fuel().max(self.fuel_slice))?;
            call = paused.resume(&mut self.store, results);
        }
    }

    fn refuel(&mut self, fuel: u64) -> Result<(), Stop> {
        self.store.set_fuel(fuel).map_err(|error| Stop::Fault(Fault::sandbox(error)))
    }
}

/// wasmi reports as a trap that the host has no memory for the guest's stack.
fn stopped(error: &wasmi::Error) -> Stop {
    Stop::Fault(match error.as_trap_code() {
        Some(TrapCode::OutOfSystemMemory) => Fault::sandbox(error),
        _ => Fault::Trap(error.to_string()),
    })
}

impl Vm for Instance {
    /// wasmi writes zeros over what it grows. Sliding one set of pages along keeps that from
    /// costing a page fault, and memory, for every page.
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault> {
        while self.view.size() < bytes {
            let start = self.view.size();
            let end = (start + 1).next_multiple_of(GROW_STEP).min(bytes);
            self.memory
                .grow(&mut self.store, ((end - start) / PAGE) as u64)
                .map_err(Fault::in_step("growing memory"))?;
            let reuse = end - start == GROW_STEP && end + GROW_STEP <= bytes;
            self.view.discard(start..end, reuse).map_err(Fault::in_step("growing memory"))?;
            // SAFETY: the memory has just been grown.
            unsafe { self.view.set_size(end) };
        }
        Ok(())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.view
    }

    fn set_global(&mut self, name: &str, value: i32) -> Result<(), Fault> {
        let global = self.instance.get_global(&self.store, name).ok_or_else(|| no_global(name))?;
        global.set(&mut self.store, Val::I32(value)).map_err(Fault::sandbox)
    }

    fn refusal(&mut self) -> Option<Refusal> {
        Refusal::from_number(self.refused.get(&self.store).i32()?)
    }

    fn clear_refusal(&mut self) {
        // The global is a mutable i32, so this cannot fail.
        let _ = self.refused.set(&mut self.store, Val::I32(0));
    }

    fn enter(&mut self, header: u32, host: &mut dyn Host, deadline: Instant) -> Result<(), Stop> {
        let entry = self.entry.ok_or_else(|| Stop::Fault(Fault::sandbox("the instance has no entry point")))?;
        host::lend(host, deadline, || self.run(entry, &[Val::I32(header as i32)], &mut [], deadline))
    }

    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop> {
        let Some(function) = self.instance.get_func(&self.store, export) else { return Ok(None) };
        let mut results = vec![Val::I32(0); function.ty(&self.store).results().len()];
        host::lend(host, deadline, || self.run(function, &[], &mut results, deadline))?;
        Ok(Some(results.first().map_or(0, integer)))
    }
}

fn link(code: &wasmi::Module, module: &Module, memory: wasmi::Memory, layout: Layout) -> Result<Linker<()>, Fault> {
    let mut linker = Linker::new(code.engine());
    // A module may import one function twice.
    linker.allow_shadowing(true);
    linker.define(names::MEMORY.0, names::MEMORY.1, memory).map_err(Fault::sandbox)?;
    for wanted in code.imports() {
        let ExternType::Func(signature) = wanted.ty() else { continue };
        let Some(index) = host::import_index(module, wanted.module(), wanted.name()) else { continue };
        let returns_i64 = signature.results() == [ValType::I64];
        let function = move |caller: Caller<()>, arguments: &[Val], results: &mut [Val]| {
            // SAFETY: the guest is suspended in this call, and nothing else reads its memory.
            let heap = unsafe { heap_at(memory.data_ptr(&caller), memory.data_size(&caller), layout) };
            let arguments = Vec::from_iter(arguments.iter().map(integer));
            let value =
                host::call_import(index, &arguments, heap).ok_or_else(|| wasmi::Error::new("stopped by the host"))?;
            results.fill(if returns_i64 { Val::I64(value) } else { Val::I32(value as i32) });
            Ok(())
        };
        linker.func_new(wanted.module(), wanted.name(), signature.clone(), function).map_err(Fault::sandbox)?;
    }
    Ok(linker)
}

fn integer(value: &Val) -> i64 {
    match *value {
        Val::I32(value) => value.into(),
        Val::I64(value) => value,
        _ => 0,
    }
}

fn no_global(name: &str) -> Fault {
    Fault::sandbox(format!("the instance has no global {name}"))
}
