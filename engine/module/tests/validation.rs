//! What the validator accepts and refuses, and what the rewrite gives.

use berth_abi::Hook;
use berth_module::{Abi, MAX_MODULE_BYTES, Module, REWRITE_VERSION, Tier, digest};

const SECTION: &str = r#"(@custom "berth" "abi 1\nhook Filter\n")"#;
const ENTRY: &str = r#"(func (export "berth_call") (param i32))"#;

fn module(items: &str) -> Vec<u8> {
    wat::parse_str(format!("(module {items})")).unwrap()
}

fn plugin(items: &str) -> Vec<u8> {
    module(&format!("{SECTION} {items} {ENTRY}"))
}

fn with_huge_function() -> Vec<u8> {
    use wasm_encoder::{CodeSection, Function, FunctionSection, MemorySection, MemoryType, TypeSection};
    let (mut types, mut functions, mut code) = (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    let (mut memories, mut body) = (MemorySection::new(), Function::new([]));
    types.ty().function([], []);
    memories.memory(MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None });
    for _ in 0..230_000 {
        body.instructions().v128_const(0).drop();
    }
    body.instructions().end();
    let mut module = wasm_encoder::Module::new();
    module.section(&types).section(functions.function(0)).section(&memories).section(code.function(&body));
    module.finish()
}

macro_rules! refuses {
    ($($name:ident: $bytes:expr => $cause:literal,)*) => {
        mod refuses {
            use super::*;
            $(#[test]
            fn $name() {
                let error = Module::parse($bytes).err().expect("it was accepted").to_string();
                assert!(error.contains($cause), "{error}");
            })*
        }
    };
}

refuses! {
    a_huge_file: vec![0; MAX_MODULE_BYTES + 1] => "64 MiB",
    an_empty_file: Vec::new() => "not a WebAssembly module",
    text: b"(module)".into() => "not a WebAssembly module",
    a_component: b"\0asm\x0d\0\x01\0".into() => "not a WebAssembly module",
    a_truncated_module: plugin("(memory 1)")[..20].into() => "not a valid module",
    ill_typed_code: plugin("(memory 1) (func (result i32))") => "type mismatch",
    no_memory: plugin("") => "no memory",
    two_memories: plugin("(memory 1) (memory 1)") => "multiple memories",
    shared_memory: plugin("(memory 1 1 shared)") => "threads",
    a_64_bit_memory: plugin("(memory i64 1)") => "memory64",
    a_huge_memory: plugin("(memory 16385)") => "1 GiB",
    huge_tables: plugin("(memory 1) (table 600000 funcref) (table 600000 funcref)") => "tables hold more",
    a_large_table_written_many_times: plugin(&format!("(memory 1) (table 1000000 funcref) {}", "(elem (i32.const 0))".repeat(5))) => "element segments",
    a_huge_function: with_huge_function() => "4 MiB",
    tail_calls: plugin("(memory 1) (func $f (return_call $f))") => "tail calls",
    exceptions: plugin("(memory 1) (tag)") => "exceptions",
    relaxed_simd: plugin("(memory 1) (func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))") => "relaxed SIMD",
    an_imported_global: plugin(r#"(import "env" "g" (global i32)) (memory 1)"#) => r#""g", which is not a function"#,
    an_imported_table: plugin(r#"(import "env" "t" (table 1 funcref)) (memory 1)"#) => r#""t", which is not a function"#,
    an_imported_function: plugin(r#"(import "env" "f" (func)) (memory 1)"#) => r#"the function "env" "f""#,
    two_declarations: plugin(&format!("(memory 1) {SECTION}")) => "more than one `berth` section",
    a_later_abi: module(&format!(r#"(@custom "berth" "abi 2") (memory 1) {ENTRY}"#)) => "guest ABI 2",
    no_entry_point: module(&format!("{SECTION} (memory 1)")) => "`berth_call`",
    a_mistyped_entry_point: module(&format!(r#"{SECTION} (memory 1) (func (export "berth_call"))"#)) => "`berth_call`",
    no_declaration: module(&format!("(memory 1) {ENTRY}")) => "no `berth` section",
    a_mistyped_protobuf_hook: module(r#"(memory 1) (func (export "filter"))"#) => "`filter` has the wrong signature",
}

#[test]
fn memory_may_be_defined_or_imported() {
    for memory in ["(memory 2 5)", r#"(import "env" "memory" (memory 2 5))"#] {
        let module = Module::parse(plugin(memory)).unwrap();
        assert_eq!((module.abi(), module.initial_pages(), module.maximum_pages()), (Abi::Berth, 2, Some(5)));
        assert_eq!(Vec::from_iter(module.declaration().hooks.iter()), [Hook::Filter]);
        wasmparser::validate(&module.prepare(Tier::Compiled).unwrap()).unwrap();
    }
}

#[test]
fn a_protobuf_guests_hooks_follow_from_its_exports() {
    let export = |name| format!(r#"(func (export "{name}") (result i32) (i32.const 0))"#);
    let module = Module::parse(module(&format!("(memory 1) {} {}", export("filter"), export("prescore")))).unwrap();
    assert_eq!((module.abi(), Vec::from_iter(module.declaration().hooks.iter())), (Abi::Protobuf, vec![Hook::Filter]));
}

/// Has everything that the rewrite touches.
fn sample() -> Module {
    let items = r#"(memory (export "memory") 1) (table 2 10 funcref) (global $g (export "g") (mut i32) (i32.const 1))
        (elem (i32.const 0) $leaf) (elem $spare func $leaf) (data (i32.const 8) "active") (data $text "passive")
        (start $leaf) (func $leaf (export "berth:start"))
        (func (param i32) (local i64)
            (loop (call $leaf) (call_indirect (i32.const 0)) (br_if 0 (memory.grow (memory.size))))
            (i32.store8 offset=4 (local.get 0) (global.get $g)) (i64.store (local.get 0) (local.get 1))
            (f32.store (local.get 0) (f32.const 1)) (f64.store (local.get 0) (f64.const 1))
            (v128.store32_lane 1 (local.get 0) (v128.load (local.get 0)))
            (memory.fill (local.get 0) (local.get 0) (local.get 0))
            (memory.copy (local.get 0) (local.get 0) (local.get 0))
            (memory.init $text (local.get 0) (local.get 0) (local.get 0))
            (table.fill (local.get 0) (ref.null func) (local.get 0))
            (table.copy (local.get 0) (local.get 0) (local.get 0))
            (table.init $spare (local.get 0) (local.get 0) (local.get 0))
            unreachable i64.store)"#;
    Module::parse(plugin(items)).unwrap()
}

#[test]
fn the_rewrite_gives_valid_modules() {
    for tier in [Tier::Interpreted, Tier::Compiled] {
        wasmparser::validate(&sample().prepare(tier).unwrap()).unwrap();
    }
}

#[test]
fn the_compiled_rewrite_changes_only_with_its_version() {
    // One per version, from 1. Append to it: cached artifacts were made by the earlier ones.
    const DIGESTS: &[&str] = &[
        "a62da3a4e03769aebac8f1a0c681ea3e8af0290a12b3ae2c6c0cfb353735a501",
        "272d7463fa7fcf29d6671debd6e4f6e16951913c3e903c714eb7f090284157c8",
    ];
    let actual = digest(&sample().prepare(Tier::Compiled).unwrap());
    assert_eq!(DIGESTS.len(), REWRITE_VERSION as usize, "append {actual}");
    assert_eq!(DIGESTS.last(), Some(&&*actual), "the rewrite changed: raise REWRITE_VERSION and append the digest");
}
