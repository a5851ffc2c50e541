//! Takes a module apart into its sections, and puts it together with what is added.

use wasm_encoder::reencode::{Error, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType,
    ImportSection, MemoryType, RawSection, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::types::TypesRef;
use wasmparser::{
    ExportSectionReader, ExternalKind, ImportSectionReader, Parser, Payload, TableSectionReader, TypeRef,
};

use super::added::Added;
use super::{function, names};
use crate::target::{Abi, Tier};

#[derive(Default)]
struct Sections<'a> {
    types: TypeSection,
    imports: ImportSection,
    functions: FunctionSection,
    tables: TableSection,
    globals: GlobalSection,
    exports: ExportSection,
    before_code: Vec<RawSection<'a>>,
    code: CodeSection,
    after_code: Vec<RawSection<'a>>,
}

/// `types` are what validating `bytes` gave.
pub fn rewrite(bytes: &[u8], types: TypesRef, abi: Abi, tier: Tier) -> Result<Vec<u8>, Error> {
    let mut sections = Sections::default();
    let mut added = Added::after(types);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::CodeSectionEntry(body) => {
                // So far only functions are imported.
                let index = sections.imports.len() + sections.code.len();
                let parameters = types[types.core_function_at(index)].unwrap_func().params().len() as u32;
                sections.code.function(&function::rewrite(&body, parameters, abi, tier, &mut added)?);
            }
            payload => sections.copy(payload, bytes)?,
        }
    }
    sections.add_memory(types.memory_at(0).initial, &added);
    sections.add_functions(&added, tier);
    Ok(sections.finish())
}

impl<'a> Sections<'a> {
    fn copy(&mut self, payload: Payload, bytes: &'a [u8]) -> Result<(), Error> {
        let Some((id, range)) = payload.as_section() else { return Ok(()) };
        let unchanged = RawSection { id, data: bytes.get(range).unwrap_or_default() };
        match payload {
            Payload::TypeSection(section) => RoundtripReencoder.parse_type_section(&mut self.types, section)?,
            Payload::ImportSection(section) => self.copy_imported_functions(section)?,
            Payload::FunctionSection(section) => {
                RoundtripReencoder.parse_function_section(&mut self.functions, section)?;
            }
            Payload::TableSection(section) => self.copy_tables_at_fixed_size(section)?,
            Payload::GlobalSection(section) => RoundtripReencoder.parse_global_section(&mut self.globals, section)?,
            Payload::ExportSection(section) => self.copy_exported_functions(section)?,
            Payload::StartSection { func, .. } => {
                self.exports.export(names::START, ExportKind::Func, func);
            }
            Payload::ElementSection(_) | Payload::DataCountSection { .. } => self.before_code.push(unchanged),
            Payload::DataSection(_) => self.after_code.push(unchanged),
            _ => {}
        }
        Ok(())
    }

    fn copy_imported_functions(&mut self, section: ImportSectionReader) -> Result<(), Error> {
        for import in section.into_imports() {
            let import = import?;
            if let TypeRef::Func(signature) = import.ty {
                self.imports.import(import.module, import.name, EntityType::Function(signature));
            }
        }
        Ok(())
    }

    fn copy_tables_at_fixed_size(&mut self, section: TableSectionReader) -> Result<(), Error> {
        for table in section {
            let table = RoundtripReencoder.table_type(table?.ty)?;
            self.tables.table(TableType { maximum: Some(table.minimum), ..table });
        }
        Ok(())
    }

    fn copy_exported_functions(&mut self, section: ExportSectionReader) -> Result<(), Error> {
        for export in section {
            let export = export?;
            if export.kind == ExternalKind::Func && !export.name.starts_with("berth:") {
                self.exports.export(export.name, ExportKind::Func, export.index);
            }
        }
        Ok(())
    }

    /// Imports the memory, and adds the globals that describe the heap in it.
    fn add_memory(&mut self, pages: u64, added: &Added) {
        let memory = MemoryType { minimum: pages, maximum: None, memory64: false, shared: false, page_size_log2: None };
        self.imports.import(names::MEMORY.0, names::MEMORY.1, memory);

        let global = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        self.globals.global(global, &ConstExpr::i32_const(pages as i32));
        for (name, index) in [
            (names::HEAP_LIMIT, added.indexes().heap_limit),
            (names::REFUSED, added.indexes().refused),
            (names::WRITABLE_END, added.indexes().writable_end),
        ] {
            self.globals.global(global, &ConstExpr::i32_const(0));
            self.exports.export(name, ExportKind::Global, index);
        }
    }

    fn add_functions(&mut self, added: &Added, tier: Tier) {
        self.types.ty().function([ValType::I32], [ValType::I32]);
        self.functions.function(added.indexes().grow_type);
        self.code.function(&added.grow_function());

        self.types.ty().function([ValType::I32; 3], []);
        for bulk in added.chunked_operations() {
            self.functions.function(added.indexes().bulk_type);
            self.code.function(&bulk.chunked_function(tier));
        }
    }

    fn finish(self) -> Vec<u8> {
        let mut module = wasm_encoder::Module::new();
        module.section(&self.types).section(&self.imports).section(&self.functions);
        module.section(&self.tables).section(&self.globals).section(&self.exports);
        for section in &self.before_code {
            module.section(section);
        }
        module.section(&self.code);
        for section in &self.after_code {
            module.section(section);
        }
        module.finish()
    }
}
