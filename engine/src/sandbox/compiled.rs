//! The compiled tier, on headless Wasmer.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use berth_abi::frame::ENTRY_POINT;
use berth_aot_cache::Artifact;
use berth_module::{Module, PAGE, Refusal, names};
use wasmer::sys::NativeEngineExt;
use wasmer::{
    Engine, Function, FunctionEnv, FunctionEnvMut, Imports, MemoryType, RuntimeError, Store, Type, TypedFunction, Value,
};

use super::host::{self, Host, Stop};
use super::layout::{Layout, POLL_PAGE};
use super::memory::{Memory, heap_at};
use super::vm::Vm;
use super::watchdog::Alarm;
use crate::fault::Fault;

pub struct Code {
    /// Code is freed only with its engine, so each artifact has its own.
    engine: Engine,
    module: wasmer::Module,
}

impl Code {
    pub fn load(artifact: &Artifact) -> Result<Self, Fault> {
        let engine = Engine::headless();
        // SAFETY: an `Artifact` is this compiler's output, from a file that no other user can write.
        let module = unsafe { wasmer::Module::deserialize(&engine, artifact.code()) }.map_err(Fault::sandbox)?;
        Ok(Self { engine, module })
    }
}

pub struct Instance {
    /// First, so that the alarm is dropped before the memory that it points into.
    alarm: Alarm,
    view: Memory,
    entry: Option<TypedFunction<u32, ()>>,
    refused: wasmer::Global,
    exports: wasmer::Exports,
    memory: wasmer::Memory,
    store: Store,
}

// SAFETY: the store's raw pointers are to what it owns, its host data and closures are `Send`, it has
// no `on_called` callback, and Wasmer keeps thread-local state only for the length of a call.
unsafe impl Send for Instance {}

impl Instance {
    pub fn new(code: &Code, module: &Module, layout: Layout, timeout: Duration) -> Result<Self, Fault> {
        let mut store = Store::new(code.engine.clone());
        let memory_type = MemoryType::new(module.initial_pages(), None, false);
        let memory = wasmer::Memory::new(&mut store, memory_type).map_err(Fault::in_step("reserving memory"))?;
        let env = FunctionEnv::new(&mut store, ());

        let mut imports = Imports::new();
        imports.define(names::MEMORY.0, names::MEMORY.1, memory.clone());
        for wanted in code.module.imports().functions() {
            let Some(index) = host::import_index(module, wanted.module(), wanted.name()) else { continue };
            let result = wanted.ty().results().first().copied();
            let import = Import { index, result, memory: memory.clone(), layout };
            let body = move |env: FunctionEnvMut<()>, arguments: &[Value]| import.call(env, arguments);
            let function = Function::new_with_env(&mut store, &env, wanted.ty(), body);
            imports.define(wanted.module(), wanted.name(), function);
        }
        let exports = wasmer::Instance::new(&mut store, &code.module, &imports)
            .map_err(Fault::in_step("making an instance"))?
            .exports;
        let entry = exports.get_typed_function(&store, ENTRY_POINT).ok();
        let refused = exports.get_global(names::REFUSED).map_err(Fault::sandbox)?.clone();

        let base = memory.view(&store).data_ptr();
        // SAFETY: Wasmer reserves a memory's whole address space, and never moves it. The memory lives in
        // `store`, which outlives the view.
        let mut view = unsafe { Memory::new(base, module.initial_pages(), layout) }.map_err(Fault::sandbox)?;
        // SAFETY: `store` also outlives the alarm, which owns the page.
        let poll_page = unsafe { view.poll_page() }.map_err(Fault::sandbox)?;
        let alarm = Alarm::new(poll_page, timeout).map_err(Fault::sandbox)?;
        Ok(Self { alarm, view, entry, refused, exports, memory, store })
    }
}

impl Vm for Instance {
    fn grow_to(&mut self, bytes: usize) -> Result<(), Fault> {
        let size = self.view.size();
        if bytes <= size {
            return Ok(());
        }
        self.memory.grow(&mut self.store, ((bytes - size) / PAGE) as u32).map_err(Fault::in_step("growing memory"))?;
        // SAFETY: the memory has just been grown.
        unsafe { self.view.set_size(bytes) };
        if (size..bytes).contains(&POLL_PAGE.start) {
            self.view.close_gap().map_err(Fault::in_step("protecting memory"))?;
        }
        Ok(())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.view
    }

    fn set_global(&mut self, name: &str, value: i32) -> Result<(), Fault> {
        let global = self.exports.get_global(name).map_err(Fault::sandbox)?;
        global.set(&mut self.store, Value::I32(value)).map_err(Fault::sandbox)
    }

    fn refusal(&mut self) -> Option<Refusal> {
        Refusal::from_number(self.refused.get(&mut self.store).i32()?)
    }

    fn clear_refusal(&mut self) {
        // The global is a mutable i32, so this cannot fail.
        let _ = self.refused.set(&mut self.store, Value::I32(0));
    }

    fn enter(&mut self, header: u32, host: &mut dyn Host, deadline: Instant) -> Result<(), Stop> {
        self.alarm.arm(deadline);
        let result = host::lend(host, deadline, || {
            let entry =
                self.entry.as_ref().ok_or_else(|| Stop::Fault(Fault::sandbox("the instance has no entry point")))?;
            entry.call(&mut self.store, header).map_err(stopped)
        });
        let has_rung = self.alarm.disarm();
        if has_rung {
            return Err(Stop::Deadline);
        }
        result
    }

    fn invoke(&mut self, export: &str, host: &mut dyn Host, deadline: Instant) -> Result<Option<i64>, Stop> {
        let Ok(function) = self.exports.get_function(export).cloned() else { return Ok(None) };
        self.alarm.arm(deadline);
        let results = host::lend(host, deadline, || function.call(&mut self.store, &[]).map_err(stopped));
        let has_rung = self.alarm.disarm();
        if has_rung {
            return Err(Stop::Deadline);
        }
        Ok(Some(results?.first().map_or(0, integer)))
    }
}

/// One imported function of one instance.
struct Import {
    index: usize,
    result: Option<Type>,
    memory: wasmer::Memory,
    layout: Layout,
}

impl Import {
    fn call(&self, env: FunctionEnvMut<()>, arguments: &[Value]) -> Result<Vec<Value>, RuntimeError> {
        let view = self.memory.view(&env);
        // SAFETY: the guest is suspended in this call, and nothing else reads its memory.
        let heap = unsafe { heap_at(view.data_ptr(), view.data_size() as usize, self.layout) };
        let arguments = Vec::from_iter(arguments.iter().map(integer));
        let value =
            host::call_import(self.index, &arguments, heap).ok_or_else(|| RuntimeError::new("stopped by the host"))?;
        Ok(match self.result {
            None => Vec::new(),
            Some(Type::I64) => vec![Value::I64(value)],
            Some(_) => vec![Value::I32(value as i32)],
        })
    }
}

fn integer(value: &Value) -> i64 {
    match *value {
        Value::I32(value) => value.into(),
        Value::I64(value) => value,
        _ => 0,
    }
}

/// Every trap of a guest's own has a code. An error without one is Wasmer's, such as having no memory for a stack.
fn stopped(error: RuntimeError) -> Stop {
    let message = error.message();
    Stop::Fault(if error.to_trap().is_some() { Fault::Trap(message) } else { Fault::Sandbox(message) })
}
