//! The cluster as the scheduler knows it.

mod cluster;
mod leaving_claim;
mod priorities;
mod stores;
mod unreadable;
mod victims;

pub(crate) use self::cluster::Cache;
pub(crate) use self::unreadable::UnreadableObjects;
pub(crate) use self::victims::SetAside;
