//! The guest ABI of kube-scheduler-wasm-extension.
//!
//! Such a guest has one export per hook, called once per node. It fetches its inputs and hands
//! over its results through imports.
//!
//! ```text
//! Call ── hooks ── cycle (resets, dry runs) ── session ── export ── host, wasi ── heap
//! ```

mod cycle;
mod events;
mod guest;
mod hooks;
mod host;
mod imports;
mod loading;
mod output;
mod session;

pub(crate) use self::guest::ProtobufGuest;
pub(crate) use self::loading::{check_imports, declaration};
