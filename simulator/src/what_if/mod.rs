//! Questions about a cluster that is not quite the one in the files.

mod changes;
mod fit;
mod new_nodes;
mod selector;

pub use self::changes::Changes;
pub(crate) use self::fit::count_copies;
pub use self::new_nodes::NewNodes;
pub use self::selector::NodeSelector;
