//! The cluster as the scheduler knows it.

mod amounts;
mod cluster;
mod evictions;
mod footprints;
mod group_priorities;
mod manifest;
mod node_selection;
mod priorities;
mod set_aside;
mod stores;
mod unreadable;

pub(crate) use self::amounts::Tally;
pub(crate) use self::cluster::{Cache, PodUpdate};
pub(crate) use self::manifest::PendingManifest;
pub(crate) use self::set_aside::SetAside;
pub(crate) use self::unreadable::UnreadableObjects;
