//! The Common Expression Language, as Kubernetes has it.
//!
//! The `cel` crate parses and evaluates. This one adds Kubernetes' libraries, finds undeclared names
//! before anything runs, and bounds the work, because any user can write an expression.

mod budget;
mod expression;
mod library;
mod meter;
mod reads;
mod value;

pub use self::budget::Budget;
pub use self::expression::{Error, Expression};
pub use self::reads::Path;
pub use self::value::Value;
