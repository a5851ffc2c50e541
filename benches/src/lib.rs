//! What the benchmark measures: a generated cluster, and one plugin's cycle over it by each strategy.

mod archive;
pub mod objects;
mod strategy;
mod world;

pub use self::strategy::{Outcome, Pass, Products, Strategy};
pub use self::world::{Form, Version, World};
