//! The rules of docs/architecture.md on what may depend on what.

mod crates;
mod imports;
mod modules;
