//! The rules on how the repository is laid out, what may depend on what, and who owns a type's state.

mod crates;
mod folders;
mod imports;
mod modules;
mod sources;
mod types;
