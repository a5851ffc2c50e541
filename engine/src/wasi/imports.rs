//! Linking a guest that imports nothing but WASI.

use berth_module::{FuncType, Import, Module, ValType};

use super::heap::Heap;
use super::system::{Function, Wasi, find};
use crate::fault::Fault;
use crate::sandbox::Host;

/// Reads the parameters, a colon and the results, with `i` for i32 and `I` for i64.
pub fn signature(text: &str) -> FuncType {
    let types = |text: &str| Vec::from_iter(text.chars().map(|c| if c == 'I' { ValType::I64 } else { ValType::I32 }));
    let (parameters, results) = text.split_once(':').unwrap_or_default();
    FuncType::new(types(parameters), types(results))
}

/// No function reads a 64-bit argument, or a sixth.
pub fn arguments_of(arguments: &[i64]) -> [u32; 5] {
    std::array::from_fn(|at| arguments.get(at).map_or(0, |value| *value as u32))
}

pub struct WasiImports {
    /// In the module's order.
    functions: Vec<Function>,
    wasi: Wasi,
}

impl WasiImports {
    pub fn new(module: &Module) -> Result<Self, Fault> {
        Ok(Self { functions: module.imports().iter().map(resolve).collect::<Result<_, _>>()?, wasi: Wasi::default() })
    }

    pub fn wasi(&mut self) -> &mut Wasi {
        &mut self.wasi
    }
}

fn resolve(import: &Import) -> Result<Function, Fault> {
    let found = find(&import.name).filter(|(_, expected)| signature(expected) == import.signature);
    let refusal = || format!("it imports {:?} as {}, which WASI does not have", import.name, import.signature);
    found.map(|(function, _)| function).ok_or_else(|| Fault::Protocol(refusal()))
}

impl Host for WasiImports {
    fn call(&mut self, import: usize, arguments: &[i64], heap: &mut [u8]) -> Result<i64, Fault> {
        let function = self.functions.get(import).ok_or_else(|| Fault::sandbox("an import is not linked"))?;
        self.wasi.call(*function, arguments_of(arguments), &[], &mut Heap::new(heap)).map(i64::from)
    }
}
