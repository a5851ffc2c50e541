//! The one validator for plugins, and the rewrite that makes them containable.
//!
//! Both tiers run what [`Module::prepare`] gives, so they accept the same modules.

mod protobuf_abi;
mod rewrite;

use berth_abi::declaration::{self, Declaration};
use berth_abi::frame::ENTRY_POINT;
use sha2::{Digest, Sha256};
use wasmparser::types::{EntityType, Types};
pub use wasmparser::{FuncType, ValType};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

pub use self::rewrite::{MAX_HEAP, REWRITE_VERSION, Tier, names};

/// The largest module accepted.
pub const MAX_MODULE_BYTES: usize = 64 << 20;
/// The size of a WebAssembly page.
pub const PAGE: usize = 1 << 16;
const MAX_TABLE_ELEMENTS: u64 = 1 << 20;
/// LLVM takes far more than linear time on one huge function.
const MAX_FUNCTION_BYTES: usize = 4 << 20;

/// Why a module cannot be a plugin.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidModule(String);

impl From<wasmparser::Error> for InvalidModule {
    fn from(error: wasmparser::Error) -> Self {
        Self(format!("it is not a valid module for Berth: {error}"))
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, InvalidModule> {
    Err(InvalidModule(reason.into()))
}

/// How a guest is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// Berth's own, over the mapped snapshot.
    Berth,
    /// That of kube-scheduler-wasm-extension.
    Protobuf,
}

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
    types: Types,
}

/// SHA-256, in lower-case hex.
pub fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Module {
    pub fn parse(bytes: Vec<u8>) -> Result<Self, InvalidModule> {
        if bytes.len() > MAX_MODULE_BYTES {
            return refuse("it is larger than the limit of 64 MiB");
        }
        if !Parser::is_core_wasm(&bytes) {
            return refuse("it is not a WebAssembly module (a component, text or a damaged download, perhaps)");
        }
        let features = WasmFeatures::WASM2 | WasmFeatures::EXTENDED_CONST;
        let types = Validator::new_with_features(features).validate_all(&bytes)?;
        let view = types.as_ref();
        if view.memory_count() != 1 {
            return refuse("it has no memory");
        }
        if view.memory_at(0).initial > (MAX_HEAP / PAGE) as u64 {
            return refuse("its memory starts larger than the limit of 1 GiB");
        }
        if (0..view.table_count()).map(|table| view.table_at(table).initial).sum::<u64>() > MAX_TABLE_ELEMENTS {
            return refuse(format!("its tables hold more than the limit of {MAX_TABLE_ELEMENTS} elements"));
        }

        let mut imports = Vec::new();
        for (module, name, entity) in view.core_imports().into_iter().flatten() {
            match entity {
                EntityType::Func(id) => {
                    imports.push(Import {
                        module: module.into(),
                        name: name.into(),
                        signature: view[id].unwrap_func().clone(),
                    });
                }
                EntityType::Memory(_) => {}
                _ => return refuse(format!("it imports {module:?} {name:?}, which is not a function")),
            }
        }
        let exports =
            Vec::from_iter(view.core_exports().into_iter().flatten().filter_map(|(name, entity)| match entity {
                EntityType::Func(id) => Some((name.to_owned(), view[id].unwrap_func().clone())),
                _ => None,
            }));

        let mut sections = Vec::new();
        for payload in Parser::new(0).parse_all(&bytes) {
            match payload? {
                Payload::CustomSection(section) if section.name() == declaration::SECTION => {
                    sections.push(section.data())
                }
                Payload::CodeSectionEntry(body) if body.range().len() > MAX_FUNCTION_BYTES => {
                    return refuse("one of its functions is larger than the limit of 4 MiB");
                }
                _ => {}
            }
        }
        let (abi, declaration) = match sections[..] {
            [] => (Abi::Protobuf, protobuf_abi::declaration(&exports)?),
            [section] => (Abi::Berth, Declaration::parse(section).or_else(|error| refuse(error.to_string()))?),
            _ => return refuse("it has more than one `berth` section"),
        };
        let module = Self { digest: digest(&bytes), bytes, abi, declaration, imports, exports, types };
        if abi == Abi::Berth {
            module.check_berth_abi()?;
        }
        Ok(module)
    }

    fn check_berth_abi(&self) -> Result<(), InvalidModule> {
        if let Some(Import { module, name, .. }) = self.imports.first() {
            return refuse(format!(
                "it imports the function {module:?} {name:?}, and plugins import none; build it for wasm32-unknown-unknown"
            ));
        }
        if self.export(ENTRY_POINT) != Some(&FuncType::new([ValType::I32], [])) {
            return refuse(format!("it does not export `{ENTRY_POINT}`, taking one i32 and returning nothing"));
        }
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The SHA-256 of its bytes.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// What it implements and reads. For the peer's ABI this follows from the exports.
    pub fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The distinct functions that it imports.
    pub fn imports(&self) -> &[Import] {
        &self.imports
    }

    /// The signature of an exported function.
    pub fn export(&self, name: &str) -> Option<&FuncType> {
        self.exports.iter().find(|(export, _)| export == name).map(|(_, signature)| signature)
    }

    /// The pages that its memory starts with.
    pub fn initial_pages(&self) -> u32 {
        self.types.as_ref().memory_at(0).initial as u32
    }

    /// The most pages that it asks for.
    pub fn maximum_pages(&self) -> Option<u32> {
        self.types.as_ref().memory_at(0).maximum.map(|pages| pages as u32)
    }

    /// The module as a tier runs it.
    pub fn prepare(&self, tier: Tier) -> Result<Vec<u8>, InvalidModule> {
        rewrite::rewrite(self, tier).or_else(|error| refuse(format!("it could not be prepared: {error}")))
    }
}
