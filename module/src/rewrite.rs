//! Rewrites a module so that the host controls its memory and can stop it.
//!
//! - The memory becomes an import, and `memory.size` and `memory.grow` see only the guest's own
//!   heap, so the host can put the frame and the snapshot above it.
//! - Tables cannot grow, and the start function is exported, to run under a deadline.
//! - Compiled code reads the poll page in every loop and calling function. Protecting that page
//!   traps it, with no asynchronous signal and no counter.
//! - Interpreted code checks each store, because there a fault would be the host's own.
//!
//! Everything is appended, so no index changes, and validated code cannot name what is added.

use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, Function, FunctionSection, GlobalSection,
    GlobalType, ImportSection, InstructionSink, MemArg, MemoryType, RawSection, TableSection, TypeSection, ValType,
};
use wasmparser::{ExternalKind, FunctionBody, Operator, Parser, Payload, TypeRef};

use crate::{Abi, Module};

/// Part of every artifact's key: raise it with any change to the compiled tier's rewrite.
pub const REWRITE_VERSION: u32 = 1;
/// The largest heap, and the address of the poll page.
pub const MAX_HEAP: usize = 1 << 30;

/// What the rewrite imports and exports.
pub mod names {
    pub const MEMORY: (&str, &str) = ("berth", "memory");
    pub const START: &str = "berth:start";
    /// An i32 global: the most pages that the heap may grow to.
    pub const HEAP_LIMIT: &str = "berth:heap_limit";
    /// An i32 global: 1 once the heap has been refused growth, 2 once a store has been refused.
    pub const REFUSED: &str = "berth:refused";
    /// An i32 global: the end of what interpreted code may write.
    pub const WRITABLE_END: &str = "berth:writable_end";
}

/// How a plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Interpreted,
    Compiled,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interpreted => "interpreted",
            Self::Compiled => "compiled",
        }
    }
}

/// The indexes of what is appended.
#[derive(Clone, Copy)]
struct Added {
    grow: u32,
    heap_pages: u32,
    heap_limit: u32,
    refused: u32,
    writable_end: u32,
}

const SCRATCH: [ValType; 7] =
    [ValType::I32, ValType::I32, ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];

pub(crate) fn rewrite(module: &Module, tier: Tier) -> Result<Vec<u8>, Error> {
    let (view, copy) = (module.types.as_ref(), &mut RoundtripReencoder);
    let first = view.global_count();
    let added = Added {
        grow: view.function_count(),
        heap_pages: first,
        heap_limit: first + 1,
        refused: first + 2,
        writable_end: first + 3,
    };
    let (mut types, mut imports, mut functions) = (TypeSection::new(), ImportSection::new(), FunctionSection::new());
    let (mut tables, mut globals, mut exports) = (TableSection::new(), GlobalSection::new(), ExportSection::new());
    let (mut code, mut next_function) = (CodeSection::new(), 0);
    let (mut before_code, mut after_code) = (Vec::new(), Vec::new());

    for payload in Parser::new(0).parse_all(&module.bytes) {
        let payload = payload?;
        let raw = payload.as_section().map(|(id, range)| RawSection { id, data: &module.bytes[range] });
        match payload {
            Payload::TypeSection(section) => copy.parse_type_section(&mut types, section)?,
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    if let TypeRef::Func(signature) = import.ty {
                        imports.import(import.module, import.name, EntityType::Function(signature));
                        next_function += 1;
                    }
                }
            }
            Payload::FunctionSection(section) => copy.parse_function_section(&mut functions, section)?,
            Payload::TableSection(section) => {
                for table in section {
                    let table = copy.table_type(table?.ty)?;
                    tables.table(wasm_encoder::TableType { maximum: Some(table.minimum), ..table });
                }
            }
            Payload::GlobalSection(section) => copy.parse_global_section(&mut globals, section)?,
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    if export.kind == ExternalKind::Func && !export.name.starts_with("berth:") {
                        exports.export(export.name, ExportKind::Func, export.index);
                    }
                }
            }
            Payload::StartSection { func, .. } => drop(exports.export(names::START, ExportKind::Func, func)),
            Payload::CodeSectionEntry(body) => {
                let parameters = view[view.core_function_at(next_function)].unwrap_func().params().len() as u32;
                code.function(&function(&body, parameters, tier, module.abi, added)?);
                next_function += 1;
            }
            Payload::ElementSection(_) | Payload::DataCountSection { .. } => before_code.extend(raw),
            Payload::DataSection(_) => after_code.extend(raw),
            _ => {}
        }
    }

    let minimum = module.initial_pages().into();
    let memory = MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None };
    imports.import(names::MEMORY.0, names::MEMORY.1, memory);
    functions.function(types.len());
    types.ty().function([ValType::I32], [ValType::I32]);
    code.function(&grow(added));
    for initial in [minimum as i32, 0, 0, 0] {
        globals.global(
            GlobalType { val_type: ValType::I32, mutable: true, shared: false },
            &ConstExpr::i32_const(initial),
        );
    }
    exports.export(names::HEAP_LIMIT, ExportKind::Global, added.heap_limit);
    exports.export(names::REFUSED, ExportKind::Global, added.refused);
    exports.export(names::WRITABLE_END, ExportKind::Global, added.writable_end);

    let mut out = wasm_encoder::Module::new();
    out.section(&types).section(&imports).section(&functions).section(&tables).section(&globals).section(&exports);
    before_code.iter().for_each(|section| _ = out.section(section));
    out.section(&code);
    after_code.iter().for_each(|section| _ = out.section(section));
    Ok(out.finish())
}

/// `memory.grow` on the heap, which the host has set aside whole.
fn grow(added: Added) -> Function {
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.local_get(0).global_get(added.heap_limit).global_get(added.heap_pages).i32_sub().i32_gt_u();
    code.if_(BlockType::Empty).i32_const(1).global_set(added.refused).i32_const(-1).return_().end();
    code.global_get(added.heap_pages)
        .global_get(added.heap_pages)
        .local_get(0)
        .i32_add()
        .global_set(added.heap_pages)
        .end();
    function
}

fn function(body: &FunctionBody, parameters: u32, tier: Tier, abi: Abi, added: Added) -> Result<Function, Error> {
    use Operator as Op;
    let (polls, checks) = (tier == Tier::Compiled, tier == Tier::Interpreted && abi == Abi::Berth);
    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, kind) = group?;
        locals.push((count, RoundtripReencoder.val_type(kind)?));
    }
    let scratch = parameters + locals.iter().map(|(count, _)| count).sum::<u32>();
    locals.extend(SCRATCH.iter().filter(|_| checks).map(|kind| (1, *kind)));
    let mut function = Function::new(locals);

    let operators = body.get_operators_reader()?.into_iter().collect::<Result<Vec<_>, _>>()?;
    if polls && operators.iter().any(|operator| matches!(operator, Op::Call { .. } | Op::CallIndirect { .. })) {
        poll(&mut function.instructions());
    }
    for operator in operators {
        let code = &mut function.instructions();
        let writes_range = matches!(operator, Op::MemoryCopy { .. } | Op::MemoryFill { .. } | Op::MemoryInit { .. });
        let is_slow =
            writes_range || matches!(operator, Op::TableCopy { .. } | Op::TableFill { .. } | Op::TableInit { .. });
        let is_entered_again = matches!(operator, Op::Loop { .. });
        if polls && is_slow {
            poll(code);
        } else if checks && writes_range {
            code.local_set(scratch + 2).local_set(scratch + 1).local_tee(scratch).i64_extend_i32_u();
            refuse_past_end(code.local_get(scratch + 2).i64_extend_i32_u(), added);
            code.local_get(scratch).local_get(scratch + 1).local_get(scratch + 2);
        } else if let Some((target, value)) = store(&operator).filter(|_| checks) {
            code.local_set(scratch + value).local_tee(scratch).i64_extend_i32_u();
            refuse_past_end(code.i64_const(target.offset as i64 + (1 << target.max_align)), added);
            code.local_get(scratch).local_get(scratch + value);
        }
        match operator {
            Op::MemorySize { .. } => _ = code.global_get(added.heap_pages),
            Op::MemoryGrow { .. } => _ = code.call(added.grow),
            _ => _ = function.instruction(&RoundtripReencoder.instruction(operator)?),
        }
        if polls && is_entered_again {
            poll(&mut function.instructions());
        }
    }
    Ok(function)
}

/// Wasmer compiles loads as volatile, so this one stays although its value is dropped.
fn poll(code: &mut InstructionSink) {
    code.i32_const(0).i32_load(MemArg { offset: MAX_HEAP as u64, align: 2, memory_index: 0 }).drop();
}

/// Takes an address and a length, both i64.
fn refuse_past_end(code: &mut InstructionSink, added: Added) {
    code.i64_add().global_get(added.writable_end).i64_extend_i32_u().i64_gt_u();
    code.if_(BlockType::Empty).i32_const(2).global_set(added.refused).unreachable().end();
}

/// A store's target, and the place in [`SCRATCH`] for its value.
fn store(operator: &Operator) -> Option<(wasmparser::MemArg, u32)> {
    use Operator as Op;
    Some(match *operator {
        Op::I32Store { memarg } | Op::I32Store8 { memarg } | Op::I32Store16 { memarg } => (memarg, 1),
        Op::I64Store { memarg } | Op::I64Store8 { memarg } | Op::I64Store16 { memarg } | Op::I64Store32 { memarg } => {
            (memarg, 3)
        }
        Op::F32Store { memarg } => (memarg, 4),
        Op::F64Store { memarg } => (memarg, 5),
        Op::V128Store { memarg }
        | Op::V128Store8Lane { memarg, .. }
        | Op::V128Store16Lane { memarg, .. }
        | Op::V128Store32Lane { memarg, .. }
        | Op::V128Store64Lane { memarg, .. } => (memarg, 6),
        _ => return None,
    })
}
