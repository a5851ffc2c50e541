//! The snapshot's writer. One owner changes it between calls; borrowing it pins it.

mod allocator;
mod arena;
mod change_log;
mod containers;
mod devices;
mod documents;
mod node_indexes;
mod node_keys;
mod nodes;
mod objects;
mod pod_change;
mod pod_indexes;
mod pods;
mod room;
mod snapshot;
mod stores;
mod totals;
mod unique;

pub use self::allocator::{CAPACITY, SEGMENT};
pub use self::change_log::Version;
pub use self::devices::{CapacityRecord, DeviceRecord};
pub use self::node_keys::NodeKey;
pub use self::pods::SetAside;
pub use self::room::Full;
pub use self::snapshot::{Access, Snapshot};
pub use self::stores::{MAX_STORE_BYTES, MAX_STORE_VALUE, StoreFull};
