//! Writes the shared memory from which plugins read the cluster.
//!
//! A [`Snapshot`] has one owner, who changes it between calls; a borrow keeps it unchanged for a call.
//! It checks ids and room, and passes each write to the part that owns it:
//!
//! ```text
//! Snapshot ─┬─ Arena           the memory, with its blocks, lists and maps
//!           ├─ Nodes           nodes' rows, keys and revisions; `PodWriter` puts pods on them
//!           ├─ Views           nodes as they would be with other pods
//!           ├─ DeviceLists     the devices that nodes reach
//!           ├─ CycleDocument   the one pod that every plugin may read whole
//!           ├─ Objects         the objects of declared kinds
//!           └─ Stores          what plugins keep across cycles
//! ```
//!
//! Callers hold ids, which may be stale. The parts take handles, which are live.

mod allocator;
mod arena;
mod change_log;
mod containers;
mod cycle_document;
mod devices;
mod documents;
mod images;
mod label_columns;
mod node_keys;
mod nodes;
mod objects;
mod pod_change;
mod pod_indexes;
mod pods;
mod read_only_file;
mod room;
mod snapshot;
mod stores;
mod totals;
mod unique;
mod views;

pub use berth_abi::raw::layout::{CAPACITY, SEGMENT};

pub use self::change_log::Version;
pub use self::devices::{CapacityRecord, DeviceRecord};
pub use self::node_keys::NodeKey;
pub use self::pods::SetAside;
pub use self::read_only_file::ReadOnlyFile;
pub use self::room::Full;
pub use self::snapshot::{Access, Snapshot};
pub use self::stores::{MAX_STORE_BYTES, MAX_STORE_VALUE, StoreFull};
