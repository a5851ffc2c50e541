//! The compiled tier, on headless Wasmer.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use berth_abi::frame::ENTRY_POINT;
use berth_aot_cache::Artifact;
use berth_module::{MAX_HEAP, Module, PAGE, ValType, names};
use rustix::mm::MprotectFlags;
use wasmer::sys::NativeEngineExt;
use wasmer::{
    Engine, Function, FunctionEnv, FunctionEnvMut, Imports, MemoryType, RuntimeError, Store, TypedFunction, Value,
};

use super::Vm;
use super::host::{Host, HostSlot, Stop};
use super::memory::{Layout, Memory};
use super::watchdog::Alarm;
use crate::Fault;

/// Code is freed only with its engine, so each artifact has its own.
pub fn load(artifact: &Artifact) -> Result<(Engine, wasmer::Module), Fault> {
    let engine = Engine::headless();
    // SAFETY: an `Artifact` is this compiler's output, from a file that no other user can write.
    let module = unsafe { wasmer::Module::deserialize(&engine, artifact.code()) }.map_err(Fault::sandbox)?;
    Ok((engine, module))
}

pub struct Instance {
    /// First, so that it is dropped before the memory that it points into.
    alarm: Alarm,
    view: Memory,
    layout: Layout,
    entry: Option<TypedFunction<u32, ()>>,
    refused: Option<wasmer::Global>,
    exports: wasmer::Exports,
    memory: wasmer::Memory,
    state: (Store, FunctionEnv<HostSlot>),
}

// SAFETY: the store's raw pointers are to what it owns, its host data and closures are `Send`, it has
// no `on_called` callback, and Wasmer keeps thread-local state only for the length of a call.
unsafe impl Send for Instance {}

fn integer(value: &Value) -> i64 {
    value.i64().or(value.i32().map(i64::from)).unwrap_or(0)
}

fn trapped(error: RuntimeError) -> Stop {
    Stop::Fault(Fault::Trap(error.message()))
}

impl Instance {
    pub fn new(
        engine: &Engine,
        code: &wasmer::Module,
        module: &Module,
        layout: Layout,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let mut store = Store::new(engine.clone());
        let memory = wasmer::Memory::new(&mut store, MemoryType::new(module.initial_pages(), None, false))
            .map_err(Fault::sandbox)?;
        let (mut imports, slot) = (Imports::new(), FunctionEnv::new(&mut store, HostSlot::default()));
        imports.define(names::MEMORY.0, names::MEMORY.1, memory.clone());
        for wanted in code.imports().functions() {
            let known = module.imports().iter().enumerate();
            let Some((index, import)) =
                known.into_iter().find(|(_, it)| it.module == wanted.module() && it.name == wanted.name())
            else {
                continue;
            };
            let (memory, result) = (memory.clone(), import.signature.results().first().copied());
            let function = move |mut env: FunctionEnvMut<HostSlot>, arguments: &[Value]| {
                let (slot, store) = env.data_and_store_mut();
                let view = memory.view(&store);
                // SAFETY: the guest is suspended in this call, and nothing else reads its memory.
                let heap = unsafe { view.data_unchecked_mut() }.get_mut(..layout.heap).unwrap_or_default();
                let value = slot.call(index, &Vec::from_iter(arguments.iter().map(integer)), heap);
                let value = value.ok_or_else(|| RuntimeError::new("stopped by the host"))?;
                Ok(Vec::from_iter(
                    result.map(|kind| if kind == ValType::I64 { Value::I64(value) } else { Value::I32(value as i32) }),
                ))
            };
            imports.define(
                wanted.module(),
                wanted.name(),
                Function::new_with_env(&mut store, &slot, wanted.ty(), function),
            );
        }
        let exports = wasmer::Instance::new(&mut store, code, &imports).map_err(Fault::sandbox)?.exports;

        // SAFETY: Wasmer reserves a memory's whole address space, and never moves it. It lives in
        // `store`, which outlives both the view and the alarm.
        let (view, page) = unsafe {
            let mut view =
                Memory::new(memory.view(&store).data_ptr(), module.initial_pages()).map_err(Fault::sandbox)?;
            let page = view.poll_page().map_err(Fault::sandbox)?;
            (view, page)
        };
        Ok(Self {
            alarm: Alarm::new(page, timeout).map_err(Fault::sandbox)?,
            entry: exports.get_typed_function(&store, ENTRY_POINT).ok(),
            refused: exports.get_global(names::REFUSED).ok().cloned(),
            state: (store, slot),
            view,
            layout,
            exports,
            memory,
        })
    }
}

impl Vm for Instance {
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault> {
        let size = self.view.size();
        if bytes > size {
            self.memory.grow(&mut self.state.0, ((bytes - size) / PAGE) as u32).map_err(Fault::sandbox)?;
            // SAFETY: it has just been grown.
            unsafe { self.view.set_size(bytes) };
            // Growing made it all writable.
            if size <= MAX_HEAP && bytes > MAX_HEAP {
                self.view.protect(self.layout.heap..MAX_HEAP, MprotectFlags::empty()).map_err(Fault::sandbox)?;
                self.view.protect(MAX_HEAP..MAX_HEAP + PAGE, MprotectFlags::READ).map_err(Fault::sandbox)?;
            }
        }
        Ok(())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.view
    }

    fn global(&mut self, name: &str, value: Option<i32>) -> Option<i32> {
        let (global, store) = (self.exports.get_global(name).ok()?, &mut self.state.0);
        value.map(|value| global.set(store, value.into())).transpose().ok()?;
        global.get(store).i32()
    }

    fn clear_refusal(&mut self) {
        let _ = self.refused.as_ref().map(|global| global.set(&mut self.state.0, Value::I32(0)));
    }

    fn enter(&mut self, header: u32, deadline: Instant) -> Result<(), Stop> {
        let entry = self.entry.as_ref().ok_or_else(|| Stop::Fault(Fault::sandbox("it has no entry point")))?;
        self.alarm.arm(deadline);
        let result = entry.call(&mut self.state.0, header);
        if self.alarm.disarm() { Err(Stop::Deadline) } else { result.map_err(trapped) }
    }

    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop> {
        let Ok(function) = self.exports.get_function(export) else { return Ok(None) };
        self.alarm.arm(deadline);
        let call = |(store, _): &mut (Store, _)| function.call(store, &[]).map_err(trapped);
        let result = HostSlot::lend(&mut self.state, |(store, slot)| slot.as_mut(store), host, deadline, call);
        if self.alarm.disarm() { Err(Stop::Deadline) } else { Ok(Some(result?.first().map_or(0, integer))) }
    }
}
