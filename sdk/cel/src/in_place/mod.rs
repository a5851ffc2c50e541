//! Evaluating a formula on its subject's data where that lies, with no copy and no allocation.
//!
//! Only the commonest operations are known here, on the operands that they are meant for. At anything else, and at any
//! error, this gives up, and the `cel` crate evaluates the whole formula.

mod constant;
mod data;
mod evaluation;
mod term;

pub use self::data::{Data, Item};
pub(crate) use self::evaluation::evaluate;
pub(crate) use self::term::Term;
