//! The one reader of YAML, for manifests and configs. A file means here what it means to kubectl.
//!
//! ```text
//! bytes ── text ── granit-parser ── tokens (aliases, limits) ── reader (merges) ── serde
//!                                     └─ scalar (types)
//! ```
//!
//! The syntax is granit-parser's job. serde-saphyr, the serde layer over that parser, cannot be made to agree with
//! kubectl, because it types a scalar before its caller sees the spelling: the commit hash `1234e567` becomes
//! infinity, `08` cannot be told from `"08"`, nor `<<` from `"<<"`.

mod error;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod tokens;

pub use self::error::Error;
pub use self::reader::Reader;
pub use self::text::{NOT_TEXT, decode};
