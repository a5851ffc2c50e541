//! The typed rkyv records of nodes and pods. Each `…Data` type is what the host serializes; guests
//! see its archived twin. Field order is ABI: a new field goes at the end of a `…Detail`.
#![cfg_attr(not(feature = "host"), allow(dead_code))]

mod accessors;
mod devices;
mod placement;
mod pod_parts;
mod records;

pub use self::devices::*;
pub use self::placement::*;
pub use self::pod_parts::*;
pub use self::records::*;
