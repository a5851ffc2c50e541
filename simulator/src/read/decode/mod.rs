//! From YAML or JSON to the picker. A list's items are handed over one at a time, as they are read.

mod document;
mod json;
mod list;
mod tree;
mod yaml;

pub use berth_objects::yaml::NOT_TEXT;

pub use self::json::read as json;
pub use self::yaml::read as yaml;
