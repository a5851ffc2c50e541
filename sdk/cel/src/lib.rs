//! The Common Expression Language, as Kubernetes has it.
//!
//! The `cel` crate parses and evaluates. This one adds Kubernetes' libraries, finds undeclared names
//! before anything runs, and bounds the work, because any user can write an [`Expression`].
//! An operator's [`Formula`] runs in a sandbox, which bounds it instead.

mod budget;
mod comparisons;
mod dispatch;
mod expression;
mod formula;
mod hoist;
mod in_place;
mod library;
mod lists;
mod meter;
mod reads;
mod rewrite;
mod shape;
mod tables;
mod tree;
mod value;

pub use self::budget::Budget;
pub use self::comparisons::FieldTypes;
pub use self::expression::{Error, Expression};
pub use self::formula::{Formula, Prepared};
pub use self::in_place::{Data, Item};
pub use self::reads::Path;
pub use self::shape::Shape;
pub use self::value::Value;
