//! The one validator for plugins, and the rewrite that makes them containable.
//!
//! Both tiers run what [`Module::prepare`] gives, so they accept the same modules.

mod error;
mod limits;
mod module;
mod protobuf_abi;
mod rewrite;
mod target;

pub use wasmparser::{FuncType, ValType};

pub use self::error::InvalidModule;
pub use self::limits::{MAX_HEAP, MAX_MODULE_BYTES, PAGE};
pub use self::module::{Import, Module, digest};
pub use self::rewrite::{REWRITE_VERSION, Refusal, names};
pub use self::target::{Abi, Tier};
