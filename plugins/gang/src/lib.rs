//! Places the pods of a PodGroup all at once and close together, or not at all.
//!
//! The plugin says who the members are and where they may go. Berth tries them, evicts for them and saves up room.

mod domains;
mod members;
mod min_resources;
mod plugin;
mod pod_group;
mod room;
mod topology;

pub use self::plugin::Gang;
