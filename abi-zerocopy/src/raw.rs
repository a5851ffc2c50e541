//! The snapshot's records as they lie in memory, for the host's crates that make and write them.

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
