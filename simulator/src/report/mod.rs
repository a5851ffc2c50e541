//! What a simulation found. The types are the JSON output, which `print` shows as tables and `html` as a page.

mod comparison;
pub mod html;
mod node_map;
mod outcome;
pub mod plan;
pub mod print;
pub mod replay;
mod summary;
pub mod usage;
mod whole;

pub use self::comparison::Comparison;
pub use self::node_map::{Maps, node_map};
pub use self::outcome::Outcome;
pub use self::summary::{BlockingBudget, Summary};
pub use self::whole::Report;
