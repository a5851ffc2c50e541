use berth_abi::declaration::{self, Declaration};
use berth_abi::frame::ENTRY_POINT;
use sha2::{Digest, Sha256};
use wasmparser::types::{EntityType, Types, TypesRef};
use wasmparser::{FuncType, Parser, Payload, ValType, Validator, WasmFeatures};

use crate::error::{InvalidModule, refuse};
use crate::limits::{self, MAX_MODULE_BYTES};
use crate::protobuf_abi;
use crate::rewrite::rewrite;
use crate::target::{Abi, Tier};

/// A function that a module imports.
#[derive(Clone, Debug)]
pub struct Import {
    pub module: String,
    pub name: String,
    pub signature: FuncType,
}

/// A validated plugin.
pub struct Module {
    bytes: Vec<u8>,
    digest: String,
    abi: Abi,
    declaration: Declaration,
    imports: Vec<Import>,
    exports: Vec<(String, FuncType)>,
    largest_function: usize,
    types: Types,
}

/// SHA-256, in lower-case hex.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Module {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, InvalidModule> {
        let types = validate(&bytes)?;
        let imports = imported_functions(types.as_ref())?;
        let exports = exported_functions(types.as_ref());

        let mut berth_sections = Vec::new();
        let mut largest_function = 0;
        for payload in Parser::new(0).parse_all(&bytes) {
            match payload? {
                Payload::CustomSection(section) if section.name() == declaration::SECTION => {
                    berth_sections.push(section.data());
                }
                Payload::ElementSection(segments) => limits::check_element_segments(segments, types.as_ref())?,
                Payload::CodeSectionEntry(body) => largest_function = largest_function.max(body.range().len()),
                _ => {}
            }
        }
        limits::check_function_size(largest_function)?;

        let abi = if berth_sections.is_empty() { Abi::Protobuf } else { Abi::Berth };
        let declaration = match berth_sections[..] {
            [] => protobuf_abi::declaration(&exports)?,
            [section] => Declaration::parse(section).or_else(|error| refuse(error.to_string()))?,
            _ => return refuse("it has more than one `berth` section"),
        };
        let digest = digest(&bytes);
        let module = Self { bytes, digest, abi, declaration, imports, exports, largest_function, types };
        if abi == Abi::Berth {
            module.check_berth_abi()?;
        }
        Ok(module)
    }

    fn check_berth_abi(&self) -> Result<(), InvalidModule> {
        if let Some(Import { module, name, .. }) = self.imports.iter().find(|it| it.module != "wasi_snapshot_preview1")
        {
            return refuse(format!("it imports the function {module:?} {name:?}, and plugins import none but WASI's"));
        }
        if self.export(ENTRY_POINT) != Some(&FuncType::new([ValType::I32], [])) {
            return refuse(format!("it does not export `{ENTRY_POINT}`, taking one i32 and returning nothing"));
        }
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The SHA-256 of the module's bytes.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// What the module implements and reads. For the protobuf ABI this follows from the exports.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The functions that the module imports.
    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// The signature of an exported function.
    pub fn export(&self, name: &str) -> Option<&FuncType> {
        self.exports.iter().find(|(export, _)| export == name).map(|(_, signature)| signature)
    }

    /// The pages that the module's memory starts with.
    pub fn initial_pages(&self) -> u32 {
        self.types.as_ref().memory_at(0).initial as u32
    }

    /// The most pages that the module asks for.
    pub fn maximum_pages(&self) -> Option<u32> {
        self.types.as_ref().memory_at(0).maximum.map(|pages| pages as u32)
    }

    /// The size of the module's largest function, in bytes.
    pub fn largest_function(&self) -> usize {
        self.largest_function
    }

    /// The most parameters and results that a function or block of the module can have.
    pub fn widest_signature(&self) -> usize {
        let types = self.types.as_ref();
        let width = |index| {
            let signature = types[types.core_type_at_in_module(index)].unwrap_func();
            signature.params().len() + signature.results().len()
        };
        (0..types.core_type_count_in_module()).map(width).max().unwrap_or(0)
    }

    /// The module as a tier runs it.
    pub fn prepare(&self, tier: Tier) -> Result<Vec<u8>, InvalidModule> {
        rewrite(&self.bytes, self.types.as_ref(), self.abi, tier)
            .or_else(|error| refuse(format!("it could not be prepared: {error}")))
    }
}

fn validate(bytes: &[u8]) -> Result<Types, InvalidModule> {
    if bytes.len() > MAX_MODULE_BYTES {
        return refuse("it is larger than the limit of 64 MiB");
    }
    if !Parser::is_core_wasm(bytes) {
        return refuse("it is not a WebAssembly module (a component, text or a damaged download, perhaps)");
    }
    // `rewrite::polls` knows the control flow of these features only: not tail calls, nor exceptions.
    let features = WasmFeatures::WASM2 | WasmFeatures::EXTENDED_CONST;
    let types = Validator::new_with_features(features).validate_all(bytes)?;
    limits::check_memory(types.as_ref())?;
    limits::check_tables(types.as_ref())?;
    Ok(types)
}

fn imported_functions(types: TypesRef) -> Result<Vec<Import>, InvalidModule> {
    let mut imports = Vec::new();
    for (module, name, entity) in types.core_imports().into_iter().flatten() {
        match entity {
            EntityType::Func(id) => {
                let signature = types[id].unwrap_func().clone();
                imports.push(Import { module: module.into(), name: name.into(), signature });
            }
            EntityType::Memory(_) => {}
            _ => return refuse(format!("it imports {module:?} {name:?}, which is not a function")),
        }
    }
    Ok(imports)
}

fn exported_functions(types: TypesRef) -> Vec<(String, FuncType)> {
    let mut exports = Vec::new();
    for (name, entity) in types.core_exports().into_iter().flatten() {
        if let EntityType::Func(id) = entity {
            exports.push((name.to_owned(), types[id].unwrap_func().clone()));
        }
    }
    exports
}
