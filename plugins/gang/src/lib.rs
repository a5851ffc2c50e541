//! Places the pods of a gang all at once and close together, or not at all.
//!
//! The plugin says who the members are and where they may go. Berth tries them, evicts for them and saves up room.

mod annotations;
mod domains;
mod layout;
mod levels;
mod members;
mod plugin;
mod pod_group;
mod progress;
mod room;
mod settings;
mod slices;
mod sources;
mod status;

pub use self::plugin::Gang;
