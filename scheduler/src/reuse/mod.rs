//! What plugins have answered for earlier pods, kept for later pods with the same signatures.
//!
//! A *node group* is a set of nodes that are alike to every plugin. `search` says when answers are asked for and
//! trusted, and the other files only hold them.

mod found;
mod marks;
mod memo;
mod node_groups;
mod ranking;
mod recent;
mod search;
mod signing;
mod verdicts;

pub(crate) use self::found::{Found, KnownRejection, NoFit};
pub(crate) use self::memo::{Memo, Memos};
pub(crate) use self::search::{may_reuse, search};
pub(crate) use self::signing::filter_signature;
pub(crate) use self::verdicts::{Hopeless, Verdicts};
