//! NodeAffinity.

mod args;
mod matcher;
mod plugin;

pub use self::matcher::Matcher;
pub use self::plugin::NodeAffinity;
