//! The snapshot's records as they lie in memory, for the host's crates that make and write them.
//!
//! Without `unsafe`, these are plain data: a handle is made only by `Handle::at`, and is followed or turned into an
//! id only by a `Region`, which comes only from `Region::new`.

pub use crate::selector::tolerates_value;

pub mod container {
    pub use crate::container::*;
}

pub mod detail {
    pub use crate::detail::*;
}

pub mod document {
    pub use crate::document::*;
}

pub mod handle {
    pub use crate::handle::*;
}

pub mod layout {
    pub use crate::layout::*;
}

pub mod region {
    pub use crate::region::*;
}

/// Each key and value as rkyv stores it, so that another record can point at the same text.
pub fn stored_pairs(labels: &crate::Labels) -> impl Iterator<Item = [&rkyv::string::ArchivedString; 2]> {
    labels.pairs.iter().map(|pair| [&pair.key, &pair.value])
}
