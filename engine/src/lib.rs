//! Runs plugins.
//!
//! ```text
//! Plugin ── Pool (one per tier) ── Lease ── Guest (Berth's or the protobuf ABI) ── Sandbox (wasmi or Wasmer)
//! ```
//!
//! A [`Plugin`] serves from the interpreter until its artifact is in the cache. A cycle takes a
//! [`Lease`] and makes all its calls through it, so a change of tier never touches a cycle in
//! progress. Replies are the guest's own words: the caller validates them.

mod background;
mod berth_guest;
mod fault;
mod guest;
mod plugin;
mod pool;
mod protobuf_abi;
mod sandbox;
mod settings;
mod wasi;

pub use berth_module::Tier;

pub use self::background::Compilation;
pub use self::fault::Fault;
pub use self::plugin::Plugin;
pub use self::pool::{Lease, PoolUse};
pub use self::settings::Settings;
