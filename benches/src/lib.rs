//! What the benchmark measures: a generated cluster, and one plugin's cycle over it by each strategy.

mod archive;
pub mod load;
pub mod objects;
mod pass;
mod products;
mod strategy;
mod world;

pub use self::pass::{Outcome, Pass};
pub use self::products::Products;
pub use self::strategy::Strategy;
pub use self::world::{Form, Version, World};
