//! The cluster as the scheduler knows it.

mod cluster;
mod priorities;
mod stores;
mod unreadable;

pub(crate) use self::cluster::Cache;
pub(crate) use self::unreadable::UnreadableObjects;
