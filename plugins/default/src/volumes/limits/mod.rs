//! NodeVolumeLimits: `attachable` finds the volumes that count; `usage` counts them on one node; `usages` keeps those
//! counts, with `attachments`, until they are outdated.

mod attachable;
mod attachments;
mod plugin;
mod usage;
mod usages;

pub use self::plugin::NodeVolumeLimits;
