//! What language runtimes such as Go's import, under either guest ABI.

mod heap;
mod imports;
mod system;

pub(crate) use self::heap::{Heap, pair};
pub(crate) use self::imports::{WasiImports, arguments_of, signature};
pub(crate) use self::system::{Function, Wasi, find};
