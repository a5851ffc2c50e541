//! What a simulation found. These types are the JSON output.

mod comparison;
mod node_map;
mod outcome;
mod summary;
mod whole;

pub use self::comparison::{Comparison, Move};
pub use self::node_map::{Maps, node_map};
pub use self::outcome::Outcome;
pub use self::summary::{Summary, reason_of};
pub use self::whole::{Report, Sample};
