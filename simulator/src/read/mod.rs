//! From files to checked objects.
//!
//! ```text
//! files ─▶ decode ─▶ picker ─▶ object (+ defaults) ─▶ repeats ─▶ uids ─▶ Contents
//! ```
//!
//! Only one object at a time is a tree. The tree is then dropped, or kept as compact JSON, so a large dump stays cheap.

mod contents;
mod custom;
mod decode;
pub mod defaults;
mod files;
pub mod json;
pub mod key;
mod logs;
mod manifest;
pub mod object;
pub mod operators;
mod picker;
mod repeats;
mod request;
pub mod schema;
mod uids;
pub mod wanted;
pub mod warnings;

pub use self::contents::Contents;
pub use self::manifest::{Manifest, Turn};
pub use self::request::Request;
pub use self::warnings::Omissions;
