//! The four plugins that place a pod by its volumes.

mod binding;
mod limits;
mod migration;
mod mirror;
mod node_selector;
mod objects;
mod restrictions;
mod zone;

pub use binding::VolumeBinding;
pub use limits::NodeVolumeLimits;
pub use restrictions::VolumeRestrictions;
pub use zone::VolumeZone;
